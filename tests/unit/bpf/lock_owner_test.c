/* Which owner a wait is attributed to, and what a futex operation tells. */
#include "unit.h"

#include "bpf/futex.h"
#include "bpf/lock_owner.h"

#define LOCK 0x1000

static struct attribution release(uint32_t tid, const struct attribution *own, uint64_t start_ns,
				  uint64_t end_ns)
{
	struct attribution attribution = { 0 };

	attribution_begin(&attribution, LOCK);
	attribute_release(&attribution, (struct interval){ .start_ns = start_ns, .end_ns = end_ns },
			  &(struct culprit_record){ .context = CONTEXT_TASK, .tid = tid }, own);
	return attribution;
}

static struct culprit_record explain(const struct past_wait *past, uint64_t start_ns,
				     uint64_t end_ns, uint64_t free_ns)
{
	struct attribution attribution = release(1, NULL, start_ns, end_ns);

	explain_hold(&attribution, &(struct attribution){ 0 }, past, free_ns);
	return attribution.owner;
}

TEST(a_convoy_is_attributed_to_the_long_holder_at_its_head)
{
	struct attribution first = release(1, NULL, 10, 100), second = release(2, &first, 20, 101);

	assert_int_equal(second.owner.tid, 1);
	assert_int_equal(release(3, &second, 30, 102).owner.tid, 1);
	/* These two waited longer for their wakers than for the first. */
	assert_int_equal(release(2, &first, 99, 105).owner.tid, 2);
	assert_int_equal(release(2, &first, 20, 300).owner.tid, 2);
}

TEST(an_owner_does_not_pass_from_one_lock_to_another)
{
	struct attribution other = release(1, NULL, 10, 100);

	other.lock = 2 * LOCK;
	assert_int_equal(release(2, &other, 20, 101).owner.tid, 2);
}

TEST(only_a_wait_inside_the_hold_explains_it)
{
	struct past_wait past[PAST_WAITS] = { { .time = { 110, 150 }, .has_stack = true },
					      { .time = { 1, 99 }, .has_stack = true } };

	assert_int_equal(explain(past, 100, 160, 0).stack_id, 110);
	assert_false(explain(past, 151, 160, 0).waited);
}

TEST(a_long_wait_explains_a_hold_that_ends_with_short_ones)
{
	const uint64_t lengths_us[] = { 60000000, 300000, 20, 2000, 50, 30, 10 };
	struct past_wait past[PAST_WAITS] = { 0 };
	uint64_t now = 1, taken_ns = now + lengths_us[0] * 1000;

	for (size_t i = 0; i < sizeof(lengths_us) / sizeof(*lengths_us); i++) {
		age_past_waits(past);
		past[0] = (struct past_wait){ .time = { now, now + lengths_us[i] * 1000 },
					      .has_stack = true };
		now = past[0].time.end_ns;
	}
	assert_int_equal(explain(past, taken_ns, now, 0).stack_id, taken_ns);
}

TEST(a_wait_that_began_before_the_lock_was_free_explains_nothing)
{
	struct past_wait past[PAST_WAITS] = { { .time = { 110, 150 }, .has_stack = true } };

	assert_false(explain(past, 100, 160, 111).waited);
}

TEST(a_wait_through_many_holds_is_explained_by_the_last)
{
	struct past_wait past[PAST_WAITS] = { { .time = { 910, 950 }, .has_stack = true } };

	assert_int_equal(explain(past, 100, 960, 900).stack_id, 910);
}

TEST(a_release_that_wakes_many_is_one_release)
{
	struct past_wait slept[PAST_WAITS] = { { .time = { 20, 30 } } };
	struct past_wait preempted[PAST_WAITS] = { { .time = { 42, 48 }, .state = STATE_PREEMPTED },
						   slept[0] };
	struct past_wait slept_again[PAST_WAITS] = { { .time = { 60, 70 } }, preempted[0] };
	struct last_release last = { 0 };

	assert_int_equal(note_release(&last, LOCK, 1, slept, 10), 0);
	assert_int_equal(note_release(&last, LOCK, 2, slept, 40), 10);
	assert_int_equal(note_release(&last, LOCK, 2, slept, 41), 10);
	assert_int_equal(note_release(&last, LOCK, 2, preempted, 50), 10);
	assert_int_equal(note_release(&last, LOCK, 2, slept_again, 80), 40);
	assert_int_equal(note_release(&last, 2 * LOCK, 1, slept, 90), 0);
}

TEST(an_owner_passes_between_the_futexes_of_a_queued_lock)
{
	struct attribution first = release(1, NULL, 10, 100), second = { 0 };

	first.is_queued = true;
	attribution_begin(&second, 2 * LOCK);
	second.is_queued = true;
	attribute_release(&second, (struct interval){ .start_ns = 20, .end_ns = 101 },
			  &(struct culprit_record){ .context = CONTEXT_TASK, .tid = 2 }, &first);
	assert_int_equal(second.owner.tid, 1);
}

static uint32_t owner_after_wait_elsewhere(bool was_for_lock)
{
	struct attribution first = release(1, NULL, 10, 100), second = { .site = 16 };

	first.is_queued = true;
	first.is_of_lock = was_for_lock;
	attribution_begin(&second, 2 * LOCK);
	second.is_queued = true;
	attribute_release(&second, (struct interval){ .start_ns = 20, .end_ns = 101 },
			  &(struct culprit_record){ .context = CONTEXT_TASK, .tid = 2 }, &first);
	return second.owner.tid;
}

TEST(whoever_completes_a_holders_future_is_no_owner)
{
	assert_int_equal(owner_after_wait_elsewhere(false), 2);
	assert_int_equal(owner_after_wait_elsewhere(true), 1);
}

TEST(an_owners_time_in_the_queue_gives_way_to_a_later_wait)
{
	struct past_wait past[PAST_WAITS] = { { .time = { 300, 400 },
						.lock = 2 * LOCK,
						.has_stack = true,
						.may_be_in_queue = true },
					      { .time = { 10, 299 },
						.lock = 3 * LOCK,
						.has_stack = true,
						.may_be_in_queue = true } };
	struct attribution waiter = release(1, NULL, 20, 401);
	struct attribution releaser = { .lock = 2 * LOCK, .site = 16, .is_queued = true };

	waiter.is_queued = true;
	explain_hold(&waiter, &releaser, past, 0);
	assert_int_equal(waiter.owner.stack_id, 300);
	past[1].may_be_in_queue = false;
	explain_hold(&waiter, &releaser, past, 0);
	assert_int_equal(waiter.owner.stack_id, 10);
}

static enum wait_hint hint(uint32_t operation, uint32_t value)
{
	return hint_of_operation(
		&(struct futex_call){ .operation = operation | OP_PRIVATE, .value = value });
}

TEST(the_value_that_a_futex_waits_on_does_not_make_it_a_lock)
{
	assert_int_equal(hint(OP_WAIT, 2), HINT_FUTEX);
	assert_int_equal(hint(OP_WAIT, FUTEX_WORD_WAITERS | 812), HINT_FUTEX);
	assert_int_equal(hint(OP_WAIT_BITSET | OP_REALTIME, 0), HINT_FUTEX);
	assert_int_equal(hint(OP_LOCK_PI, 0), HINT_PI_FUTEX);
	assert_int_equal(hint(OP_WAIT_REQUEUE_PI, 2), HINT_PARKED);
	assert_int_equal(hint(OP_WAKE, 2), HINT_NONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_convoy_is_attributed_to_the_long_holder_at_its_head),
		cmocka_unit_test(an_owner_does_not_pass_from_one_lock_to_another),
		cmocka_unit_test(whoever_completes_a_holders_future_is_no_owner),
		cmocka_unit_test(an_owners_time_in_the_queue_gives_way_to_a_later_wait),
		cmocka_unit_test(only_a_wait_inside_the_hold_explains_it),
		cmocka_unit_test(a_long_wait_explains_a_hold_that_ends_with_short_ones),
		cmocka_unit_test(a_wait_that_began_before_the_lock_was_free_explains_nothing),
		cmocka_unit_test(a_wait_through_many_holds_is_explained_by_the_last),
		cmocka_unit_test(a_release_that_wakes_many_is_one_release),
		cmocka_unit_test(an_owner_passes_between_the_futexes_of_a_queued_lock),
		cmocka_unit_test(the_value_that_a_futex_waits_on_does_not_make_it_a_lock),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
