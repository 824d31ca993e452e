/* Finding the access that ends at an instruction pointer. */
#include "unit.h"

#include "collect/memory/instruction.h"

#define CODE 0x400000

/* By DWARF number: rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp. */
static const struct registers registers = { .values = { 0x1000, 0x2000, 3, 0x4000, 0x5000, 0x6000,
							0x7000, 0x8000 } };

#define BEFORE_END(text)                                                                           \
	instruction_before((const uint8_t *)(text), sizeof(text) - 1, sizeof(text) - 1, CODE)

static void assert_access(struct memory_operand operand, uint64_t address, int size, bool write)
{
	assert_int_equal(operand.state, OPERAND_KNOWN);
	assert_int_equal(address_sum_value(&operand.address, &registers), address);
	assert_int_equal(operand.size, size);
	assert_int_equal(operand.write, write);
}

TEST(an_access_has_its_address_size_and_direction)
{
	/* mov 8(%rdi,%rcx,4),%eax; lock cmpxchg %edx,(%rbx); test %al,(%rsi) */
	assert_access(BEFORE_END("\x8b\x44\x8f\x08"), 0x6014, 4, false);
	assert_access(BEFORE_END("\xf0\x0f\xb1\x13"), 0x4000, 4, true);
	assert_access(BEFORE_END("\x84\x06"), 0x5000, 1, false);
	/* vmovdqu64 %zmm0,(%rdi); nop and incq 16(%rip) */
	assert_access(BEFORE_END("\x62\xf1\xfe\x48\x7f\x07"), 0x6000, 64, true);
	assert_access(BEFORE_END("\x90\x48\xff\x05\x10\0\0\0"), CODE + 8 + 16, 8, true);
}

TEST(what_only_looks_like_an_access_is_none)
{
	/* lea (%rdi),%rax; nopl (%rax); prefetcht0 (%rdi); call *(%rdi); push %rbx */
	assert_int_equal(BEFORE_END("\x48\x8d\x07").state, OPERAND_NONE);
	assert_int_equal(BEFORE_END("\x0f\x1f\x00").state, OPERAND_NONE);
	assert_int_equal(BEFORE_END("\x0f\x18\x0f").state, OPERAND_NONE);
	assert_int_equal(BEFORE_END("\xff\x17").state, OPERAND_NONE);
	assert_int_equal(BEFORE_END("\x53").state, OPERAND_NONE);
}

TEST(an_address_that_the_registers_no_longer_hold_is_not_guessed)
{
	/* mov (%rax),%rax; mov %fs:(%rdi),%eax */
	assert_int_equal(BEFORE_END("\x48\x8b\x00").state, OPERAND_LOST);
	assert_int_equal(BEFORE_END("\x64\x8b\x07").state, OPERAND_LOST);
	/* mov %rbx,%rax; inc %rbx; mov (%rax),%rax */
	assert_int_equal(BEFORE_END("\x48\x89\xd8\x48\xff\xc3\x48\x8b\x00").state, OPERAND_LOST);
	/* je over the first of: mov %rbx,%rax; mov (%rax),%rax */
	assert_int_equal(BEFORE_END("\x74\x03\x48\x89\xd8\x48\x8b\x00").state, OPERAND_LOST);
}

TEST(an_overwritten_base_is_found_where_it_came_from)
{
	/* lea 8(%rbx),%rax; mov (%rax),%rax */
	struct memory_operand operand = BEFORE_END("\x48\x8d\x43\x08\x48\x8b\x00");

	assert_true(operand.state == OPERAND_KNOWN && operand.overwritten == 0);
	assert_int_equal(address_sum_value(&operand.definition, &registers), 0x4008);
}

TEST(an_access_is_skippable_if_a_jump_leads_to_its_end)
{
	/* incq (%rdi), after je to its end; and after je to its start */
	assert_true(BEFORE_END("\x74\x03\x48\xff\x07").is_skippable);
	assert_false(BEFORE_END("\x74\x00\x48\xff\x07").is_skippable);
}

/* incq (%rdi) among nops, and a jump to its end, which itself ends `distance` bytes later. */
static bool is_skippable_by(const char *opcode, size_t opcode_size, size_t offset_size,
			    int32_t distance)
{
	uint8_t code[2048];
	uint8_t *pointer = code + sizeof(code) / 2, *offset_at = pointer + distance - offset_size;
	const uint8_t increment[] = { 0x48, 0xff, 0x07 };
	int32_t offset = -distance;

	memset(code, 0x90, sizeof(code));
	memcpy(pointer - sizeof(increment), increment, sizeof(increment));
	memcpy(offset_at - opcode_size, opcode, opcode_size);
	memcpy(offset_at, &offset, offset_size);

	struct memory_operand operand =
		instruction_before(code, sizeof(code), sizeof(code) / 2, CODE);

	assert_access(operand, 0x6000, 8, true);
	return operand.is_skippable;
}

TEST(a_jump_is_found_on_either_side_however_it_is_encoded)
{
	/* jmp and je, short and near; and mov $imm32,%eax, which is no jump */
	assert_true(is_skippable_by("\xeb", 1, 1, 128));
	assert_true(is_skippable_by("\x74", 1, 1, -127));
	assert_true(is_skippable_by("\xe9", 1, 4, 1000));
	assert_true(is_skippable_by("\x0f\x84", 2, 4, -1000));
	assert_false(is_skippable_by("\xb8", 1, 4, 1000));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_access_has_its_address_size_and_direction),
		cmocka_unit_test(what_only_looks_like_an_access_is_none),
		cmocka_unit_test(an_address_that_the_registers_no_longer_hold_is_not_guessed),
		cmocka_unit_test(an_overwritten_base_is_found_where_it_came_from),
		cmocka_unit_test(an_access_is_skippable_if_a_jump_leads_to_its_end),
		cmocka_unit_test(a_jump_is_found_on_either_side_however_it_is_encoded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
