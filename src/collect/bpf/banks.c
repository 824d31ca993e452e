/* Reads the counter banks. */
#include "collect/bpf/banks.h"

#include <string.h>
#include <unistd.h>

#define WRITER_POLLS 200
#define WRITER_POLL_US 50

uint32_t bank_slots_for(uint32_t cpu_count, uint32_t total, uint32_t least, uint32_t most)
{
	uint32_t slots = most;

	while (slots > least && slots * cpu_count > total)
		slots /= 2;
	return slots;
}

/* A writer that is seen outside will use the new bank when it next enters. */
static bool writers_have_left(struct cpu_common *cpu)
{
	uint32_t polls = WRITER_POLLS;

	for (size_t writer = 0; writer < BANK_WRITERS; writer++) {
		while (__atomic_load_n(&cpu->writing[writer], __ATOMIC_SEQ_CST)) {
			if (!polls--)
				return false;
			usleep(WRITER_POLL_US);
		}
	}
	return true;
}

struct reader {
	const struct banks *banks;
	enum flush_mode mode;
	bank_visitor *visit;
	void *context;
};

static struct bank_slot *slot_at(const struct banks *banks, uint32_t cpu, uint32_t bank,
				 uint32_t index)
{
	return (void *)(banks->slots +
			(((size_t)cpu * 2 + bank) * banks->bank_size + index) * banks->slot_size);
}

static void empty_bank(const struct reader *reader, uint32_t cpu, uint32_t bank)
{
	const struct banks *banks = reader->banks;
	struct cpu_common *common = banks_cpu(banks, cpu);

	for (uint32_t next = common->bank_first[bank]; next && next <= banks->bank_size;) {
		struct bank_slot *slot = slot_at(banks, cpu, bank, next - 1);

		next = slot->next;
		reader->visit(reader->context, slot, cpu);
		memset(slot, 0, banks->slot_size);
	}
	common->bank_first[bank] = 0;
}

/* The writer may have stopped with the list of used slots cut in two. */
static void scan_bank(const struct reader *reader, uint32_t cpu, uint32_t bank)
{
	for (uint32_t index = 0; index < reader->banks->bank_size; index++) {
		const struct bank_slot *slot = slot_at(reader->banks, cpu, bank, index);

		if (__atomic_load_n(&slot->tag, __ATOMIC_ACQUIRE))
			reader->visit(reader->context, slot, cpu);
	}
}

/* To wait long would let the other collectors count on past the end of the tick. */
static void read_bank(const struct reader *reader, uint32_t cpu, uint32_t bank)
{
	if (writers_have_left(banks_cpu(reader->banks, cpu)))
		empty_bank(reader, cpu, bank);
	else if (reader->mode == FLUSH_FINAL)
		scan_bank(reader, cpu, bank);
}

void banks_swap(const struct banks *banks, enum flush_mode mode, bank_visitor *visit, void *context)
{
	struct reader reader = { .banks = banks, .mode = mode, .visit = visit, .context = context };
	uint32_t bank = banks->control->bank & 1;

	/* The idle bank is empty, unless its CPU was stalled in a write at the previous swap. */
	for (uint32_t cpu = 0; cpu < banks->cpu_count; cpu++) {
		if (banks_cpu(banks, cpu)->bank_first[!bank])
			read_bank(&reader, cpu, !bank);
	}
	__atomic_fetch_xor(&banks->control->bank, 1, __ATOMIC_SEQ_CST);
	for (uint32_t cpu = 0; cpu < banks->cpu_count; cpu++)
		read_bank(&reader, cpu, bank);
}
