/* Reads and remembers the instructions at which samples stop. */
#include "collect/memory/code.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/watchdog.h"
#include "bpf/text.skel.h"
#include "symbols/process/live_process.h"

#define BYTES_AROUND 1024
#define CODE_PAGE 4096
#define OPERAND_LIMIT 65536

bool code_reader_add_kernel(struct code_reader *reader)
{
	reader->kernel = text_bpf__open_and_load();
	return reader->kernel;
}

void code_reader_forget(struct code_reader *reader)
{
	map_clear(&reader->operands);
}

void code_reader_free(struct code_reader *reader)
{
	code_reader_forget(reader);
	text_bpf__destroy(reader->kernel);
}

/* It neither stops the thread nor traces it. The kernel's memory is read by a BPF program. */
static bool read_memory(const struct code_reader *reader, const struct perf_record *sample,
			uint64_t address, void *bytes, size_t size)
{
	struct bpf_test_run_opts run = { .sz = sizeof(run) };

	if (!(address >> 63))
		return live_process_read_memory(sample->pid, sample->tid, address, bytes, size);
	if (!reader->kernel || !(sample->ip >> 63))
		return false;
	reader->kernel->bss->address = address;
	reader->kernel->bss->size = (uint32_t)size;
	if (bpf_prog_test_run_opts(bpf_program__fd(reader->kernel->progs.copy_text), &run) ||
	    run.retval)
		return false;
	memcpy(bytes, reader->kernel->bss->bytes, size);
	return true;
}

static struct memory_operand read_operand(const struct code_reader *reader,
					  const struct perf_record *sample)
{
	uint64_t page = (sample->ip - 1) & ~(uint64_t)(CODE_PAGE - 1);
	uint64_t start = sample->ip - BYTES_AROUND, end = sample->ip + BYTES_AROUND;
	uint8_t code[2 * BYTES_AROUND];

	if (!read_memory(reader, sample, start, code, end - start)) {
		/* A neighbouring page may be unmapped, so keep to that of the instruction. */
		start = MAX(start, page);
		end = MIN(end, page + CODE_PAGE);
		if (end - start > sizeof(code) ||
		    !read_memory(reader, sample, start, code, end - start))
			return (struct memory_operand){ .state = OPERAND_LOST };
	}
	return instruction_before(code, end - start, sample->ip - start, start);
}

static const struct memory_operand *operand_at(struct code_reader *reader,
					       const struct perf_record *sample)
{
	uint64_t key[] = { sample->ip >> 63 ? 0 : sample->pid, sample->ip };
	uint64_t recoveries = watchdog_recoveries();
	bool is_new;

	/* Code that could not be read during a stall can be now. */
	if (reader->operands.count == OPERAND_LIMIT || reader->recoveries_seen != recoveries)
		code_reader_forget(reader);
	reader->recoveries_seen = recoveries;

	struct memory_operand *operand =
		map_obtain(&reader->operands, key, sizeof(key), sizeof(*operand), &is_new);

	if (is_new)
		*operand = read_operand(reader, sample);
	return operand;
}

struct sampled_access code_reader_decode(struct code_reader *reader,
					 const struct perf_record *sample)
{
	if (sample->interrupt_abi != PERF_SAMPLE_REGS_ABI_64)
		return (struct sampled_access){ .state = OPERAND_LOST, .code = sample->ip };

	const struct memory_operand *operand = operand_at(reader, sample);
	struct sampled_access access = { .state = operand->state,
					 .code = sample->ip - operand->length,
					 .size = operand->size,
					 .write = operand->write,
					 .is_skippable = operand->is_skippable };
	struct registers registers;

	if (access.state != OPERAND_KNOWN)
		return access;
	registers_from_perf(&registers, PERF_REGISTERS, sample->interrupt_registers);
	if (operand->overwritten != NO_REGISTER) {
		uint64_t value = address_sum_value(&operand->definition, &registers);

		if (operand->definition_is_loaded &&
		    !read_memory(reader, sample, value, &value, sizeof(value)))
			access.state = OPERAND_LOST;
		registers.values[operand->overwritten] = value;
	}
	access.address = address_sum_value(&operand->address, &registers);
	return access;
}
