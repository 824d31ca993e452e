/* Sentences have no template arguments or ABI tags, and the fields of tables keep them. */
#include "symbols/brief_name.h"

#include "symbols/callers.h"
#include "unit.h"

#define FETCH "shop::Cache<std::map<int, long> >::fetch[abi:cxx11]"

TEST(a_place_is_whole_in_a_table_and_brief_in_a_sentence)
{
	struct stack_table stacks = { 0 };
	scoped_buffer struct buffer packed = { 0 };
	scoped_buffer struct buffer whole = { 0 };
	scoped_buffer struct buffer place = { 0 };
	scoped_buffer struct buffer function = { 0 };

	frame_pack(&packed, &(struct frame){ .symbol = "do_nanosleep", .kernel = true });
	frame_pack(&packed, &(struct frame){ .symbol = FETCH, .object = "shop" });

	struct stack *stack = stack_intern(&stacks, &packed, false);

	stack_describe_place(stack, PLACE_IN_PROGRAM, &whole);
	assert_string_equal(buffer_text(&whole), FETCH);
	stack_say_place(stack, PLACE_OF_WAIT, &place);
	assert_string_equal(buffer_text(&place), "shop::Cache::fetch > do_nanosleep");
	stack_name_function(stack, stack_running_function(stack), &function);
	assert_string_equal(buffer_text(&function), "shop::Cache::fetch");
	stack_release(stack);
	stack_table_clear(&stacks);
}

static void assert_variable(const char *name, const char *expected)
{
	scoped_buffer struct buffer out = { 0 };

	variable_name_briefly(&out, name);
	assert_string_equal(buffer_text(&out), expected);
}

TEST(a_variable_keeps_its_indexes_and_members)
{
	assert_variable("c[abi:cxx11].m", "c.m");
	assert_variable("Pool<int [4]>::shards[abi:cxx11][3].lock", "Pool::shards[3].lock");
	assert_variable("locks[12]+0x8", "locks[12]+0x8");
	assert_variable("&mm->mmap_lock", "&mm->mmap_lock");
	assert_variable("", "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_place_is_whole_in_a_table_and_brief_in_a_sentence),
		cmocka_unit_test(a_variable_keeps_its_indexes_and_members),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
