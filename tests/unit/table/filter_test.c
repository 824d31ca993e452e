/* What the terms of a filter match. */
#include "table/filter.h"

#include "tables.h"

TEST(only_a_loose_filter_matches_the_culprits_stack)
{
	struct stack_table stacks = { 0 };
	struct key wait = { .stack = make_stack(&stacks, "lookup"),
			    .culprit.stack = make_stack(&stacks, "fetch_from_backend") };
	struct stack_filter filter = { 0 };

	stack_filter_add(&filter, "fetch_from");
	assert_false(stack_filter_keeps(&filter, &wait));
	filter.is_loose = true;
	assert_true(stack_filter_keeps(&filter, &wait));
	stack_filter_free(&filter);
	key_release(&wait);
	stack_table_clear(&stacks);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_loose_filter_matches_the_culprits_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
