/* Measures each tick, and plans the next. */
#include "collect/governor/governor.h"

#include <sys/sysinfo.h>

#define EARLY_NS (10 * NS_PER_MS)
/* A shorter tick leaves the plan as it is, and is measured with the next. */
#define SHORTEST_MEASURE_NS (20 * NS_PER_MS)
/* What a sweep is taken to cost, until one has been timed. */
#define SWEEP_NS 150000
#define SWEEP_NS_PER_THREAD 1500

void governor_init(struct governor *governor, const struct overhead_options *options)
{
	*governor = (struct governor){ .options = *options };
	bursts_init(&governor->bursts);
}

void governor_stop(struct governor *governor)
{
	bursts_stop(&governor->bursts);
	governor->bursts.plan = FULL_TRACING;
}

void governor_free(struct governor *governor)
{
	hooks_free(&governor->bursts.hooks);
}

/* In CPUs; 0 if there is none. */
static double budget_of(const struct governor *governor)
{
	return (double)governor->options.share / SHARE_UNIT * get_nprocs();
}

/* Ticks are never quite on time. */
static bool budget_holds(const struct governor *governor, uint64_t time_ns)
{
	return governor->options.share && governor->start_ns &&
	       time_ns + EARLY_NS >= governor->start_ns + governor->options.grace_ns;
}

static void read_spending(struct governor *governor)
{
	bursts_read_meters(&governor->bursts);
	governor->checked = governor->bursts.meter;
	governor->spent_ns =
		own_cpu_ns() + cost_meter_spent_ns(&governor->bursts.meter, UINT32_MAX);
}

static void begin_measure(struct governor *governor, uint64_t now)
{
	governor->measure = (struct measure){ .start_ns = now,
					      .own_cpu_ns = own_cpu_ns(),
					      .stacks = governor->stacks };
	memcpy(governor->measure.spent_ns, governor->bursts.meter.spent_ns,
	       sizeof(governor->measure.spent_ns));
}

void governor_begin(struct governor *governor, uint64_t start_ns)
{
	struct bursts *bursts = &governor->bursts;

	pthread_mutex_lock(&bursts->lock);
	governor->start_ns = governor->tick_ns = start_ns;
	read_spending(governor);
	begin_measure(governor, start_ns);
	bursts->plan = FULL_TRACING;
	if (budget_holds(governor, start_ns))
		bursts->plan = plan_first(budget_of(governor));
	pthread_mutex_unlock(&bursts->lock);
}

bool governor_ask_for_full_tracing(struct governor *governor)
{
	if (!governor_plan(governor)->bursting_groups)
		return false;
	governor->start_ns = 0;
	return true;
}

static void find_coverage(struct governor *governor, const struct burst_tally *tally,
			  uint64_t length_ns)
{
	struct coverage *coverage = &governor->coverage;
	uint64_t traced_ns = tally->exposures[HOOKS_OF_SWITCHES].total_ns;

	*coverage = (struct coverage){ .bursting_groups = governor_plan(governor)->bursting_groups,
				       .represented_ns = governor->unscaled_ns + length_ns };
	memcpy(coverage->exposures, tally->exposures, sizeof(coverage->exposures));
	if (coverage->bursting_groups)
		coverage->untraced_ns = length_ns - MIN(length_ns, traced_ns);
	governor->unscaled_ns =
		coverage->bursting_groups && !traced_ns ? coverage->represented_ns : 0;
}

/* An event is counted only if all of it lies in a burst, which is less likely the longer it is. */
double governor_scale(const struct governor *governor, enum hook_group group, uint64_t length_ns)
{
	struct exposure exposure = governor->coverage.exposures[group];
	uint64_t too_late_ns = MIN(exposure.bursts * length_ns, exposure.total_ns * 3 / 4);

	if (!exposure.total_ns)
		return 1;
	return MAX((double)governor->coverage.represented_ns /
			   (double)(exposure.total_ns - too_late_ns),
		   1);
}

/* What was not seen in this measure stays as it was in the last. */
static void find_spending(struct governor *governor, uint64_t now)
{
	const struct measure *measure = &governor->measure;
	struct spending *spent = &governor->spending;
	double length_ns = (double)(now - measure->start_ns);

	spent->length_ns = now - measure->start_ns;
	spent->threads = (double)(own_cpu_ns() - measure->own_cpu_ns) / length_ns;
	spent->sweeps = (double)measure->tally.sweeps_cpu_ns / length_ns;
	spent->stacks_per_second =
		(double)(governor->stacks - measure->stacks) * NS_PER_SECOND / length_ns;
	spent->target_threads = governor->target_threads;
	spent->can_sweep = !governor->cannot_sweep;
	if (measure->tally.sweeps)
		spent->sweep_ns = measure->tally.sweeps_cpu_ns / measure->tally.sweeps;
	else if (governor->bursts.sweeper.sweep)
		spent->sweep_ns = SWEEP_NS + SWEEP_NS_PER_THREAD * (uint64_t)spent->target_threads;
	for (uint32_t group = 0; group < HOOK_GROUPS; group++) {
		uint64_t spent_ns =
			governor->bursts.meter.spent_ns[group] - measure->spent_ns[group];
		uint64_t traced_ns = measure->tally.exposures[group].total_ns;

		spent->toggling[group] = (double)hooks_toggling_ns(&governor->bursts.hooks, group) /
					 (double)governor->bursts.cycle_ns;
		if (!governor_scales(governor, group))
			spent->hooks[group] =
				MAX((double)spent_ns / length_ns, governor->overruns[group]);
		else if (traced_ns)
			spent->hooks[group] = (double)spent_ns / (double)traced_ns;
		governor->overruns[group] = 0;
	}
}

static struct plan make_plan(struct governor *governor, uint64_t now)
{
	const struct plan *last = governor_plan(governor);

	if (!governor->options.share || !governor->start_ns)
		return FULL_TRACING;
	if (now - governor->measure.start_ns < SHORTEST_MEASURE_NS)
		return *last;
	find_spending(governor, now);
	begin_measure(governor, now);
	if (!budget_holds(governor, now))
		return plan_in_grace(last, &governor->spending, budget_of(governor),
				     governor->start_ns + governor->options.grace_ns - now);

	struct plan plan = plan_next(last, &governor->spending, budget_of(governor));

	if (plan.bursting_groups && !bursts_start_thread(&governor->bursts))
		plan.bursting_groups = 0;
	return plan;
}

void governor_begin_tick(struct governor *governor, uint64_t end_ns)
{
	struct bursts *bursts = &governor->bursts;
	struct burst_tally tally = bursts_begin_tick(bursts, end_ns);

	for (uint32_t group = 0; group < HOOK_GROUPS; group++)
		governor->measure.tally.exposures[group].total_ns +=
			tally.exposures[group].total_ns;
	governor->measure.tally.sweeps += tally.sweeps;
	governor->measure.tally.sweeps_cpu_ns += tally.sweeps_cpu_ns;
	find_coverage(governor, &tally, end_ns - governor->tick_ns);
	governor->tick_ns = end_ns;
	read_spending(governor);

	struct plan plan = make_plan(governor, end_ns);

	bursts_adopt(bursts, &plan);
	bursts->cycle_ns = MAX(plan.tick_ns, USUAL_TICK_NS);
	if (governor->options.interval_ns)
		bursts->cycle_ns =
			CLAMP(governor->options.interval_ns, SHORTEST_CYCLE_NS, bursts->cycle_ns);
}

uint64_t governor_check_due_ns(const struct governor *governor)
{
	if (governor_plan(governor)->tick_ns <= USUAL_TICK_NS)
		return 0;
	return MAX(governor->tick_ns, governor->checked_ns) + USUAL_TICK_NS;
}

bool governor_check(struct governor *governor)
{
	struct bursts *bursts = &governor->bursts;
	uint64_t now = now_ns(), since_ns = MAX(governor->tick_ns, governor->checked_ns);
	double costs[HOOK_GROUPS] = { 0 }, sum = 0;

	pthread_mutex_lock(&bursts->lock);
	bursts_read_meters(bursts);
	for (uint32_t group = 0; group < PAUSABLE_GROUPS; group++) {
		uint64_t spent_ns =
			bursts->meter.spent_ns[group] - governor->checked.spent_ns[group];

		if (!(bursts->plan.bursting_groups >> group & 1))
			costs[group] = (double)spent_ns / (double)(now - since_ns);
		sum += costs[group];
	}
	governor->checked = bursts->meter;
	governor->checked_ns = now;

	bool is_overrun = budget_holds(governor, now) && plan_is_overrun(sum, budget_of(governor));

	/* The mean over a long tick would hide the jump from the next plan. */
	if (is_overrun) {
		memcpy(governor->overruns, costs, sizeof(costs));
		bursts->plan.tick_ns = USUAL_TICK_NS;
	}
	pthread_mutex_unlock(&bursts->lock);
	return is_overrun;
}

void governor_pause(struct governor *governor)
{
	pthread_mutex_lock(&governor->bursts.lock);
	bursts_make_up(&governor->bursts);
}

void governor_end_tick(struct governor *governor)
{
	bursts_end_tick(&governor->bursts, governor->tick_ns);
	pthread_mutex_unlock(&governor->bursts.lock);
}
