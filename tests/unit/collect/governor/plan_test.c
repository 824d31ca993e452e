/* The plans that follow from made-up spending. */
#include "collect/governor/plan.h"

#include "unit.h"

#define BUDGET 0.02 /* 1% of two CPUs */
#define BIT(group) (1U << (group))

static const struct plan full = FULL_TRACING;

static struct spending spending(double on_switches, uint32_t threads)
{
	return (struct spending){ .length_ns = SECOND,
				  .threads = 0.004,
				  .hooks[HOOKS_OF_SWITCHES] = on_switches,
				  .sweep_ns = 100 * US + threads * US,
				  .target_threads = threads,
				  .can_sweep = true };
}

TEST(a_quiet_machine_stays_fully_traced)
{
	struct spending spent = spending(0.001, 200);
	struct plan plan = plan_next(&full, &spent, BUDGET);

	assert_int_equal(plan.bursting_groups, 0);
	assert_int_equal(plan.sweep_period_ns, 0);
	assert_int_equal(plan.tick_ns, SECOND);
}

TEST(costly_groups_run_in_bursts_and_cheap_ones_stay_attached)
{
	struct spending spent = spending(0.001, 10);

	spent.hooks[HOOKS_OF_SOFTIRQS] = 0.1;
	spent.hooks[HOOKS_OF_WORK] = 0.0001;
	spent.hooks[HOOKS_OF_CONTENTION] = 0.001;
	spent.toggling[HOOKS_OF_CONTENTION] = 0.002;

	struct plan plan = plan_next(&full, &spent, BUDGET);

	assert_int_equal(plan.bursting_groups, BIT(HOOKS_OF_SWITCHES) | BIT(HOOKS_OF_SOFTIRQS));
	assert_true(0.101 / plan.slots < BUDGET / 4);
}

TEST(a_load_near_the_limit_does_not_change_the_way_back_and_forth)
{
	struct spending spent = spending(0.006, 10), busy = spending(0.1, 10);
	struct plan bursts = plan_next(&full, &busy, BUDGET);

	assert_false(plan_next(&full, &spent, BUDGET).bursting_groups);
	assert_true(plan_next(&bursts, &spent, BUDGET).bursting_groups);
	spent = spending(0.001, 10);
	assert_false(plan_next(&bursts, &spent, BUDGET).bursting_groups);
}

TEST(without_task_samples_no_hook_is_detached)
{
	struct spending spent = spending(0.5, 10);

	spent.can_sweep = false;
	assert_false(plan_next(&full, &spent, BUDGET).bursting_groups);
}

TEST(a_thousand_threads_are_swept_often_enough_whatever_that_costs)
{
	struct spending spent = spending(0.1, PROMISED_THREADS);

	spent.sweep_ns = 10 * MS;
	assert_in_range(plan_next(&full, &spent, BUDGET).sweep_period_ns, 1,
			PROMISED_WAIT_NS * 4 / 5);
	spent.target_threads++;
	assert_int_equal(plan_next(&full, &spent, BUDGET).sweep_period_ns, 0);
}

TEST(the_rate_of_stacks_settles_within_the_budget_whatever_a_stack_costs)
{
	for (uint32_t each_us = 10; each_us <= 160; each_us *= 2) {
		struct plan plan = { .stacks_per_second = 2000, .tick_ns = SECOND };
		struct spending spent = spending(0.001, 10);

		for (int tick = 0; tick < 20; tick++) {
			spent.stacks_per_second = plan.stacks_per_second;
			spent.threads = 0.004 + plan.stacks_per_second * each_us / 1e6;
			plan = plan_next(&plan, &spent, BUDGET);
		}
		assert_true(spent.threads + 0.001 < BUDGET && spent.threads > BUDGET / 2);
	}
}

TEST(only_a_large_target_gets_long_ticks)
{
	struct spending spent = spending(0.1, 10000);
	struct plan plan = full;

	spent.threads = 0.3;
	for (int tick = 0; tick < 5; tick++) {
		plan = plan_next(&plan, &spent, BUDGET);
		spent.length_ns = plan.tick_ns;
	}
	assert_true(plan.tick_ns >= 4 * SECOND);
	spent.target_threads = 10;
	assert_int_equal(plan_next(&plan, &spent, BUDGET).tick_ns, 2 * SECOND);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_quiet_machine_stays_fully_traced),
		cmocka_unit_test(costly_groups_run_in_bursts_and_cheap_ones_stay_attached),
		cmocka_unit_test(a_load_near_the_limit_does_not_change_the_way_back_and_forth),
		cmocka_unit_test(without_task_samples_no_hook_is_detached),
		cmocka_unit_test(a_thousand_threads_are_swept_often_enough_whatever_that_costs),
		cmocka_unit_test(
			the_rate_of_stacks_settles_within_the_budget_whatever_a_stack_costs),
		cmocka_unit_test(only_a_large_target_gets_long_ticks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
