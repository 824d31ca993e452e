/* Divides the budget. */
#include "collect/governor/plan.h"

#include <math.h>

/* Hooks also slow their tasks by the cache lines that they take, which no meter sees. */
#define AIM 0.7

/* These are shares of what is aimed at. */
#define FULL_TRACING_UP_TO 0.5
#define FULL_TRACING_AGAIN_BELOW 0.35
#define CHEAP_GROUP 0.02 /* it is left attached */
#define BURSTS_SHARE 0.14
#define SWEEPS_SHARE 0.2
#define FIRST_STACKS_SHARE 0.4
#define LEAST_TICKS_SHARE 0.3

/* Under a budget from the start, the first two ticks are short, so that a plan comes soon. */
#define FIRST_TICK_NS (30 * NS_PER_MS)
#define FAIR_MEASURE_NS (200 * NS_PER_MS)
#define MOST_SLOTS 250
#define SHORTEST_SWEEP_PERIOD_NS (25 * NS_PER_MS)
/* With its jitter, that leaves a sweep some 20 ms to be late in. */
#define PROMISED_SWEEP_PERIOD_NS (150 * NS_PER_MS)
#define TICK_GROWTH 3
#define MANY_THREADS 300
#define LONGEST_TICK_NS (10 * NS_PER_SECOND) /* the screen's window */

/* In seconds, with its share of the tables that it makes larger. */
#define USUAL_STACK_COST 50e-6
#define HIGHEST_STACK_COST 250e-6
#define FEWEST_STACKS 64.0
#define WANTED_STACKS 128.0 /* ticks grow longer before there are fewer */
#define MOST_STACKS 4000.0

static double first_rate_of_stacks(double aim)
{
	return CLAMP(aim * FIRST_STACKS_SHARE / USUAL_STACK_COST, FEWEST_STACKS, MOST_STACKS);
}

struct plan plan_first(double budget)
{
	return (struct plan){ .stacks_per_second = first_rate_of_stacks(budget * AIM),
			      .tick_ns = FIRST_TICK_NS };
}

static double cost_of_groups(const struct spending *spent, uint32_t groups)
{
	double cost = 0;

	for (uint32_t group = 0; group < HOOK_GROUPS; group++)
		cost += groups >> group & 1 ? spent->hooks[group] : 0;
	return cost;
}

static void plan_bursts(struct plan *plan, const struct plan *last, const struct spending *spent,
			double aim)
{
	double limit =
		aim * (last->bursting_groups ? FULL_TRACING_AGAIN_BELOW : FULL_TRACING_UP_TO);

	/* A moment's measure, as at the start, is mostly of pxtop's own threads. */
	if (!last->bursting_groups && spent->length_ns < FAIR_MEASURE_NS)
		limit *= (double)FAIR_MEASURE_NS / (double)spent->length_ns;
	if (!spent->can_sweep || cost_of_groups(spent, (1U << PAUSABLE_GROUPS) - 1) <= limit)
		return;
	/* Threads' totals cannot come from the hooks on switches if any other is missing. */
	plan->bursting_groups = 1U << HOOKS_OF_SWITCHES;
	for (uint32_t group = 0; group < PAUSABLE_GROUPS; group++) {
		if (spent->hooks[group] > MAX(aim * CHEAP_GROUP, spent->toggling[group]))
			plan->bursting_groups |= 1U << group;
	}
	plan->hooks_in_bursts = aim * BURSTS_SHARE;
	plan->slots = (uint32_t)CLAMP(
		ceil(cost_of_groups(spent, plan->bursting_groups) / plan->hooks_in_bursts), 2,
		MOST_SLOTS);
}

static void plan_sweeps(struct plan *plan, const struct spending *spent, double aim)
{
	double period_ns = (double)spent->sweep_ns / (aim * SWEEPS_SHARE);

	if (!plan->bursting_groups || !spent->sweep_ns)
		return;
	if (spent->target_threads <= PROMISED_THREADS)
		period_ns = MIN(period_ns, (double)PROMISED_SWEEP_PERIOD_NS);
	if (period_ns <= (double)USUAL_TICK_NS / 2)
		plan->sweep_period_ns = MAX((uint64_t)period_ns, SHORTEST_SWEEP_PERIOD_NS);
}

/* What the plan would cost with as many stacks as were just taken. */
static double predict_cost(const struct plan *plan, const struct spending *spent)
{
	double cost =
		spent->threads - spent->sweeps + cost_of_groups(spent, ~plan->bursting_groups);

	if (plan->bursting_groups)
		cost += cost_of_groups(spent, plan->bursting_groups) / plan->slots;
	if (plan->sweep_period_ns)
		cost += (double)spent->sweep_ns / (double)plan->sweep_period_ns;
	return cost;
}

/* A stack's mean cost is more than what one more adds, so the steps fall short and do not swing. */
static void plan_stacks(struct plan *plan, const struct plan *last, const struct spending *spent,
			double aim)
{
	double spare = aim - predict_cost(plan, spent), taken = spent->stacks_per_second;
	double each = CLAMP((spent->threads - spent->sweeps) / MAX(taken, 1), USUAL_STACK_COST,
			    HIGHEST_STACK_COST);
	double allowed = last->stacks_per_second ? last->stacks_per_second : taken;

	if (spare >= 0 && taken < allowed / 2)
		allowed = MAX(first_rate_of_stacks(aim), taken);
	else
		allowed += spare / each;
	/* What was spent with no limit says little of what so many fewer will cost. */
	if (!last->stacks_per_second)
		allowed = MIN(allowed, first_rate_of_stacks(aim));
	plan->stacks_per_second = CLAMP(allowed, FEWEST_STACKS, MOST_STACKS);
}

/* A tick's tables cost more for each thread that has run, and no more if the tick was long. */
static uint64_t plan_tick_ns(const struct plan *plan, const struct plan *last,
			     const struct spending *spent, double aim)
{
	double of_stacks = spent->stacks_per_second * USUAL_STACK_COST;
	double of_ticks = MAX(spent->threads - spent->sweeps - of_stacks, 0);
	double of_rest = predict_cost(plan, spent) - of_ticks - of_stacks;
	double for_ticks =
		MAX(aim - of_rest - WANTED_STACKS * USUAL_STACK_COST, aim * LEAST_TICKS_SHARE);
	uint64_t wanted_ns =
		(uint64_t)ceil(of_ticks * (double)spent->length_ns / for_ticks / USUAL_TICK_NS) *
		USUAL_TICK_NS;

	/* Few threads cannot make ticks costly for long: more likely some symbols were loaded. */
	if (spent->target_threads <= MANY_THREADS)
		wanted_ns =
			MIN(wanted_ns, plan->bursting_groups ? 2 * USUAL_TICK_NS : USUAL_TICK_NS);
	return CLAMP(MIN(wanted_ns,
			 TICK_GROWTH * MAX(MIN(last->tick_ns, spent->length_ns), USUAL_TICK_NS)),
		     USUAL_TICK_NS, LONGEST_TICK_NS);
}

struct plan plan_in_grace(const struct plan *last, const struct spending *spent, double budget,
			  uint64_t left_ns)
{
	struct plan plan = FULL_TRACING;

	if (spent->target_threads > PROMISED_THREADS)
		plan.tick_ns = MIN(plan_tick_ns(&plan, last, spent, budget * AIM),
				   MAX(left_ns, USUAL_TICK_NS));
	return plan;
}

struct plan plan_next(const struct plan *last, const struct spending *spent, double budget)
{
	struct plan plan = FULL_TRACING;
	double aim = budget * AIM;

	plan_bursts(&plan, last, spent, aim);
	plan_sweeps(&plan, spent, aim);
	plan_stacks(&plan, last, spent, aim);
	plan.tick_ns = plan_tick_ns(&plan, last, spent, aim);
	if (!plan.bursting_groups && last->tick_ns == FIRST_TICK_NS)
		plan.tick_ns = FAIR_MEASURE_NS;
	return plan;
}

bool plan_is_overrun(double hooks, double budget)
{
	return hooks > budget * AIM * FULL_TRACING_UP_TO;
}
