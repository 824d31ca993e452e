/* The owners that a runtime names for the waits of a tick. */
#include "collect/bpf/futexes.h"

#include "base/units.h"
#include "unit.h"

enum {
	PID = 5,
	WAITER,
	OWNER
};

static void add_wait(struct futexes *futexes, enum record_kind kind, uint64_t start_ms,
		     uint64_t end_ms, bool timed_out)
{
	struct wait wait = { .key = { .pid = PID, .tid = WAITER, .address = 0x1000 },
			     .start_ns = start_ms * NS_PER_MS,
			     .end_ns = end_ms * NS_PER_MS,
			     .timed_out = timed_out };

	vector_push(&futexes->events,
		    (struct futex_event){ .kind = kind, .wait = wait, .waiter_tid = WAITER });
}

/* The runtime names the owner at 50 ms. One wait ends at 200 ms, and the next stays open. */
static uint32_t owner_of_second_wait(bool first_timed_out, uint64_t start_ms)
{
	struct aggregator locks = { 0 };
	struct context ctx = { .locks = &locks };
	struct futexes futexes = { .ctx = &ctx };
	uint32_t holders[HOLDER_SLOTS] = { 0 };

	runtime_reports_keep_owner(
		&ctx.runtime_reports,
		&(struct runtime_report){
			.pid = PID, .tid = WAITER, .owner = OWNER, .time_ns = 50 * NS_PER_MS });
	futexes_add_task(&futexes, &(struct task_identity){
					   .pid = PID, .tid = OWNER, .namespace_tid = OWNER });
	add_wait(&futexes, RECORD_WAIT, 1, 200, first_timed_out);
	add_wait(&futexes, RECORD_OPEN, start_ms, 300, false);
	futexes_find_holders(&futexes, holders);

	uint32_t owner = futexes.events.items[1].wait.key.culprit.tid;

	futexes_clear(&futexes);
	runtime_reports_clear(&ctx.runtime_reports);
	return owner;
}

TEST(a_retry_has_the_owner_of_the_attempt_that_timed_out)
{
	assert_int_equal(owner_of_second_wait(true, 201), OWNER);
}

TEST(a_new_wait_has_no_owner_from_before_it)
{
	assert_int_equal(owner_of_second_wait(false, 201), 0);
	assert_int_equal(owner_of_second_wait(true, 280), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_retry_has_the_owner_of_the_attempt_that_timed_out),
		cmocka_unit_test(a_new_wait_has_no_owner_from_before_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
