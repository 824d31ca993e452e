/* The limiter of wake-ups, on a source that is always readable and a made-up clock. */
#include <poll.h>
#include <sys/eventfd.h>

#include "base/memory.h"
#include "collect/perf/wake_limiter.h"
#include "unit.h"

#define COST_NS (10 * MS)
/* The real timer never gets there. */
#define FUTURE_NS (UINT64_C(1) << 62)

static struct wake_limiter limiter;

static int set_up(void **state __attribute__((unused)))
{
	return !wake_limiter_init(&limiter, eventfd(1, EFD_CLOEXEC));
}

static int tear_down(void **state __attribute__((unused)))
{
	wake_limiter_free(&limiter);
	close_fd(&limiter.source);
	return 0;
}

static bool wakes(int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = limiter.fd, .events = POLLIN }, 1, timeout_ms) == 1;
}

/* How often a loop is woken in one second, if it could be once in each step. */
static uint32_t count_wakeups(uint64_t start_ns, uint64_t step_ns)
{
	uint32_t count = 0;

	for (uint64_t now = start_ns; now < start_ns + SECOND; now += step_ns) {
		wake_limiter_update(&limiter, now);
		if (wakes(0))
			count++;
		wake_limiter_charge(&limiter, COST_NS, now);
	}
	return count;
}

TEST(a_flood_gets_a_burst_and_then_one_wakeup_in_each_period)
{
	assert_int_equal(count_wakeups(FUTURE_NS, MS), (WAKE_BURST_NS + SECOND) / COST_NS);
	assert_int_equal(count_wakeups(FUTURE_NS + SECOND, MS), SECOND / COST_NS);
}

TEST(rare_events_all_wake_the_loop)
{
	assert_int_equal(count_wakeups(FUTURE_NS, SECOND / 50), 50);
}

TEST(the_end_of_a_pause_wakes_the_loop_until_it_has_looked)
{
	eventfd_read(limiter.source, &(eventfd_t){ 0 });
	wake_limiter_charge(&limiter, WAKE_BURST_NS + MS, now_ns());
	assert_true(wakes(60000));
	wake_limiter_update(&limiter, now_ns());
	assert_false(wakes(0));
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_flood_gets_a_burst_and_then_one_wakeup_in_each_period),
		CASE(rare_events_all_wake_the_loop),
		CASE(the_end_of_a_pause_wakes_the_loop_until_it_has_looked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
