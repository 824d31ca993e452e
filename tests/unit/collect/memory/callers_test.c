/* The copies of the stack that a site keeps. */
#include "collect/memory/callers.h"
#include "unit.h"

static void add(struct callers *callers, uint64_t code)
{
	static const uint64_t words[64];
	struct perf_record sample = { .stack = cursor_over(words, sizeof(words)),
				      .interrupt_registers = cursor_over(words, sizeof(words)) };

	callers_add(callers, &sample, code);
}

TEST(a_copy_past_the_limit_replaces_the_oldest)
{
	struct callers callers = { 0 };

	for (uint64_t code = 1; code <= CALLER_COPIES + 1; code++)
		add(&callers, code);
	assert_int_equal(callers.copies.count, CALLER_COPIES);
	assert_int_equal(callers.copies.items[0].registers.pc, CALLER_COPIES + 1);
	assert_int_equal(callers.copies.items[1].registers.pc, 2);
	callers_free(&callers);
}

TEST(renewed_copies_stay_until_the_next_one_replaces_them_all)
{
	struct callers callers = { 0 };

	add(&callers, 1);
	add(&callers, 2);
	callers_renew(&callers);
	assert_int_equal(callers.copies.count, 2);
	add(&callers, 3);
	assert_int_equal(callers.copies.count, 1);
	assert_int_equal(callers.copies.items[0].registers.pc, 3);
	callers_free(&callers);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_copy_past_the_limit_replaces_the_oldest),
		cmocka_unit_test(renewed_copies_stay_until_the_next_one_replaces_them_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
