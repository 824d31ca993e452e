/* Frames that are worked out from machine code, against what the compiler's tables say of them. */
#include "unit.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>

#include "base/file.h"
#include "symbols/code/frame_layout.h"
#include "symbols/elf/elf_file.h"

struct score {
	size_t right, unknown, wrong;
};

struct program {
	Elf *elf;
	Dwarf_CFI *tables;
	GElf_Shdr text;
	const uint8_t *code;
	struct symbol_table symbols;
};

static bool read_text(void *source, uint64_t address, void *bytes, size_t size)
{
	const struct program *program = source;

	memcpy(bytes, program->code + (address - program->text.sh_addr), size);
	return true;
}

static struct disassembler disassembler_of(struct program *program)
{
	return (struct disassembler){ .start = program->text.sh_addr,
				      .end = program->text.sh_addr + program->text.sh_size,
				      .read = read_text,
				      .source = program,
				      .symbols = &program->symbols };
}

/* The frame's address by the tables, if it is a register and an offset. */
static struct symbolic_value frame_address_by_tables(struct program *program, uint64_t address)
{
	struct symbolic_value value = { .kind = VALUE_UNKNOWN };
	Dwarf_Frame *rules;
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_cfi_addrframe(program->tables, address, &rules))
		return value;
	if (!dwarf_frame_cfa(rules, &operations, &count) && count == 1 &&
	    operations->atom == DW_OP_bregx)
		value = symbolic_value_of(VALUE_SUM, (int)operations->number,
					  (int64_t)operations->number2);
	free(rules);
	return value;
}

static void judge(struct program *program, uint64_t address, bool is_return_address,
		  struct score *score)
{
	struct symbolic_value truth = frame_address_by_tables(program, address - is_return_address);

	if (truth.kind == VALUE_UNKNOWN)
		return;

	struct disassembler code = disassembler_of(program);
	struct frame_layout layout = frame_layout_find(&code, address, is_return_address);
	struct symbolic_value found = layout.registers[REGISTER_STACK];

	disassembler_free(&code);
	/* A switch that was taken for a tail call is found out by the stack's alignment. */
	if (layout.assumes_tail_call && (found.offset - truth.offset) % 16)
		layout.kind = LAYOUT_UNKNOWN;
	/* With a frame pointer, either register will do, and the two cannot be compared. */
	if (layout.kind != LAYOUT_CALLED)
		score->unknown++;
	else if (found.base == truth.base && found.offset == truth.offset)
		score->right++;
	else if (found.base == truth.base)
		score->wrong++;
}

/* Judges one in `stride` of the return addresses, or of all instructions. */
static struct score score_of(const char *path, bool has_symbols, bool at_returns, size_t stride)
{
	scoped_fd int fd = open(path, O_RDONLY);
	struct program program = { .elf = elf_file_open(fd) };
	struct score score = { 0 };
	size_t seen = 0;

	assert_non_null(program.elf);
	program.tables = dwarf_getcfi_elf(program.elf);
	program.code =
		elf_getdata(elf_file_section(program.elf, ".text", &program.text), NULL)->d_buf;
	if (has_symbols)
		symbol_table_add_elf(&program.symbols, program.elf);
	for (uint64_t offset = 0; offset < program.text.sh_size;) {
		uint64_t address = program.text.sh_addr + offset;
		struct opcode opcode;

		if (!opcode_decode(program.code + offset, program.text.sh_size - offset, address,
				   &opcode)) {
			offset++;
			continue;
		}
		offset += opcode.size;
		if (opcode.is_padding || (at_returns && opcode.flow != FLOW_CALL) ||
		    seen++ % stride)
			continue;
		judge(&program, at_returns ? address + opcode.size : address, at_returns, &score);
	}
	symbol_table_free(&program.symbols);
	dwarf_cfi_end(program.tables);
	elf_end(program.elf);
	return score;
}

static void assert_agrees_with_tables(bool has_symbols, bool at_returns, size_t stride)
{
	Dl_info libc;

	assert_true(dladdr(dlsym(RTLD_NEXT, "getpid"), &libc));

	struct score score = score_of(libc.dli_fname, has_symbols, at_returns, stride);

	assert_true(score.right > 1000);
	assert_in_range(score.unknown, 0, score.right / 20);
	/* Some of glibc's assembly has tables that are wrong. */
	assert_in_range(score.wrong, 0, score.right / 500);
}

TEST(frames_of_callers_in_libc_agree_with_its_tables)
{
	assert_agrees_with_tables(true, true, 7);
}

TEST(they_do_so_with_no_symbols)
{
	assert_agrees_with_tables(false, true, 7);
}

TEST(they_do_so_at_any_instruction)
{
	assert_agrees_with_tables(false, false, 101);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_of_callers_in_libc_agree_with_its_tables),
		cmocka_unit_test(they_do_so_with_no_symbols),
		cmocka_unit_test(they_do_so_at_any_instruction),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
