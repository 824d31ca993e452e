/* Who is blamed for a wait, and what a futex operation tells. */
#include "unit.h"

#include "bpf/blame.h"
#include "bpf/futex.h"

#define LOCK 0x1000

static struct blame release(uint32_t tid, const struct blame *own, const struct past_wait *past,
			    uint64_t start_ns, uint64_t end_ns)
{
	struct blame blame = { 0 };

	blame_begin(&blame, LOCK);
	blame_release(&blame, (struct interval){ .start_ns = start_ns, .end_ns = end_ns },
		      &(struct culprit_record){ .context = CONTEXT_TASK, .tid = tid }, own, past);
	return blame;
}

TEST(a_convoy_is_blamed_on_the_long_holder_at_its_head)
{
	struct blame first = release(1, NULL, NULL, 10, 100),
		     second = release(2, &first, NULL, 20, 101);

	assert_int_equal(second.owner.tid, 1);
	assert_int_equal(release(3, &second, NULL, 30, 102).owner.tid, 1);
	/* These two waited longer for their wakers than for the first. */
	assert_int_equal(release(2, &first, NULL, 99, 105).owner.tid, 2);
	assert_int_equal(release(2, &first, NULL, 20, 300).owner.tid, 2);
}

TEST(blame_does_not_pass_from_one_lock_to_another)
{
	struct blame other = release(1, NULL, NULL, 10, 100);

	other.lock = 2 * LOCK;
	assert_int_equal(release(2, &other, NULL, 20, 101).owner.tid, 2);
}

TEST(only_a_wait_inside_the_hold_explains_it)
{
	struct past_wait past[PAST_WAITS] = { { .time = { 110, 150 }, .has_stack = true },
					      { .time = { 1, 99 }, .has_stack = true } };

	assert_int_equal(release(1, NULL, past, 100, 160).owner.stack_id, 110);
	assert_false(release(1, NULL, past, 151, 160).owner.waited);
}

TEST(blame_passes_between_the_futexes_of_a_queued_lock)
{
	struct blame first = release(1, NULL, NULL, 10, 100), second = { 0 };

	first.is_queued = true;
	blame_begin(&second, 2 * LOCK);
	second.is_queued = true;
	blame_release(&second, (struct interval){ .start_ns = 20, .end_ns = 101 },
		      &(struct culprit_record){ .context = CONTEXT_TASK, .tid = 2 }, &first, NULL);
	assert_int_equal(second.owner.tid, 1);
}

static enum wait_hint hint(uint32_t operation, uint32_t value)
{
	return hint_of_operation(
		&(struct futex_call){ .operation = operation | OP_PRIVATE, .value = value });
}

TEST(the_value_that_a_futex_waits_on_does_not_make_it_a_lock)
{
	assert_int_equal(hint(OP_WAIT, 2), HINT_FUTEX);
	assert_int_equal(hint(OP_WAIT, WORD_HAS_WAITERS | 812), HINT_FUTEX);
	assert_int_equal(hint(OP_WAIT_BITSET | OP_REALTIME, 0), HINT_FUTEX);
	assert_int_equal(hint(OP_LOCK_PI, 0), HINT_MUTEX);
	assert_int_equal(hint(OP_WAIT_REQUEUE_PI, 2), HINT_PARKED);
	assert_int_equal(hint(OP_WAKE, 2), HINT_NONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_convoy_is_blamed_on_the_long_holder_at_its_head),
		cmocka_unit_test(blame_does_not_pass_from_one_lock_to_another),
		cmocka_unit_test(only_a_wait_inside_the_hold_explains_it),
		cmocka_unit_test(blame_passes_between_the_futexes_of_a_queued_lock),
		cmocka_unit_test(the_value_that_a_futex_waits_on_does_not_make_it_a_lock),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
