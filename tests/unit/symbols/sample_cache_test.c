/* When the stack of an earlier sample may be used again. */
#include "symbols/sample_cache.h"
#include "unit.h"

#define PID 7
#define STACK_POINTER 0x7000

static struct stack_table stacks;
static struct sample_cache cache;
static struct stack *stack;
static uint64_t words[4];
static struct registers registers;
static struct trail trail;

static struct raw_stack sample_at(uint64_t time_ns)
{
	return (struct raw_stack){ .user = { .pid = PID,
					     .registers = &registers,
					     .stack = { .address = STACK_POINTER,
							.bytes = (const uint8_t *)words,
							.size = sizeof(words) },
					     .time_ns = time_ns,
					     .trail = &trail } };
}

static bool is_found_at(uint64_t time_ns)
{
	struct raw_stack raw = sample_at(time_ns);

	return sample_cache_find(&cache, &raw) == stack;
}

static void add_at(uint64_t time_ns)
{
	struct raw_stack raw = sample_at(time_ns);

	sample_cache_add(&cache, &raw, stack);
}

/* The one frame is found by its frame pointer, and has its return address in the third word. */
static int set_up(void **state)
{
	const struct cfi_row row = { .cfa_register = REGISTER_FRAME,
				     .cfa_offset = 16,
				     .saved_count = 1,
				     .saved = { { .number = REGISTER_RETURN, .offset = -8 } } };
	struct registers caller = { .values[REGISTER_STACK] = STACK_POINTER + 24,
				    .values[REGISTER_RETURN] = words[2] = 0x401000 };

	(void)state;
	registers = (struct registers){ .pc = 0x402000,
					.values[REGISTER_STACK] = STACK_POINTER,
					.values[REGISTER_FRAME] = STACK_POINTER + 8 };
	trail_begin(&trail);
	trail_add_step(&trail, &row, &registers, &caller);
	stack = stack_intern(&stacks, &(struct buffer){ 0 }, false);
	cache = (struct sample_cache){ .complete_ns = 100 };
	add_at(10);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	sample_cache_free(&cache);
	stack_release(stack);
	stack_table_clear(&stacks);
	return 0;
}

TEST(only_the_words_that_the_unwinder_used_must_be_the_same)
{
	words[0]++;
	registers.values[0]++;
	assert_true(is_found_at(20));
	words[2]++;
	assert_false(is_found_at(20));
	words[2]--;
	registers.values[REGISTER_FRAME] += 8;
	assert_false(is_found_at(20));
}

TEST(a_mapping_may_have_changed_unseen)
{
	assert_false(is_found_at(101));
}

TEST(a_sample_from_before_a_change_does_not_serve_for_one_after_it)
{
	sample_cache_invalidate(
		&cache, &(struct process_event){ .kind = PROCESS_MAP, .pid = PID, .time_ns = 50 });
	add_at(40);
	assert_false(is_found_at(60));
	add_at(55);
	assert_true(is_found_at(60));
	assert_false(is_found_at(45));
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(only_the_words_that_the_unwinder_used_must_be_the_same),
		CASE(a_mapping_may_have_changed_unseen),
		CASE(a_sample_from_before_a_change_does_not_serve_for_one_after_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
