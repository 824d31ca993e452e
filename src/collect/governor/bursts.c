/* The thread that runs bursts and sweeps. */
#include "collect/governor/bursts.h"

#include <math.h>
#include <stdlib.h>

#include "base/thread.h"

#define GOLDEN_RATIO 0.6180339887498949
#define PHASE_JITTER 0.05
#define SWEEP_JITTER 0.2
/* A tick may be early or late by this part of a cycle. */
#define ALIGNING_DIVISOR 8
#define LONGEST_MAKE_UP_NS (10 * NS_PER_MS)
/* A burst is cut short once it has cost this many times its share: the load has jumped. */
#define OVERSPENDING_FACTOR 2
#define SPENDING_CHECK_NS (20 * NS_PER_MS)

/* From -1 to 1. */
static double jitter(struct bursts *bursts)
{
	return 2 * erand48(bursts->random_state) - 1;
}

void bursts_init(struct bursts *bursts)
{
	*bursts = (struct bursts){ .lock = PTHREAD_MUTEX_INITIALIZER,
				   .meters_fd = -1,
				   .plan = FULL_TRACING,
				   .cycle_ns = USUAL_TICK_NS,
				   .phase = (double)(now_ns() % NS_PER_MS) / NS_PER_MS };
	monotonic_cond_init(&bursts->changed);
}

void bursts_read_meters(struct bursts *bursts)
{
	struct hook_meters reading;

	if (bursts->meters_fd < 0)
		return;
	reading = hook_meters_read(bursts->meters_fd);
	cost_meter_update(&bursts->meter, &reading);
}

static void begin_cycle(struct bursts *bursts, uint64_t start_ns)
{
	uint64_t slot_ns = bursts->cycle_ns / bursts->plan.slots;

	bursts->phase = fmod(bursts->phase + GOLDEN_RATIO + PHASE_JITTER * jitter(bursts), 1);
	bursts->cycle_start_ns = start_ns;
	bursts->slot_start_ns = start_ns + (uint64_t)(bursts->phase * bursts->plan.slots) * slot_ns;
	bursts->slot_end_ns = bursts->slot_start_ns + slot_ns;
}

static void begin_burst(struct bursts *bursts)
{
	bursts->spent_at_attaching_ns =
		cost_meter_spent_ns(&bursts->meter, bursts->plan.bursting_groups);
	hooks_attach(&bursts->hooks, bursts->plan.bursting_groups);
	bursts->is_attached = true;

	/* However late it begins, it is as long as any other. */
	uint64_t now = now_ns();

	bursts->slot_end_ns += now - bursts->slot_start_ns;
	bursts->slot_start_ns = now;
}

static void end_burst(struct bursts *bursts)
{
	if (bursts->is_attached)
		hooks_detach(&bursts->hooks, bursts->plan.bursting_groups, bursts->tally.exposures);
	bursts->is_attached = false;
}

static bool is_overspending(struct bursts *bursts)
{
	bursts_read_meters(bursts);
	return (double)(cost_meter_spent_ns(&bursts->meter, bursts->plan.bursting_groups) -
			bursts->spent_at_attaching_ns) >
	       OVERSPENDING_FACTOR * bursts->plan.hooks_in_bursts * (double)bursts->cycle_ns;
}

/* Returns when it next has something to do. */
static uint64_t step_burst(struct bursts *bursts, uint64_t now)
{
	if (bursts->is_attached && (now >= bursts->slot_end_ns || is_overspending(bursts))) {
		end_burst(bursts);
		bursts->slot_start_ns = 0;
	}

	uint64_t cycle_end_ns = bursts->cycle_start_ns + bursts->cycle_ns;
	/* Most often a tick comes first. */
	uint64_t overdue_ns = cycle_end_ns + bursts->cycle_ns / ALIGNING_DIVISOR;

	if (!bursts->slot_start_ns && now < overdue_ns)
		return overdue_ns;
	if (!bursts->slot_start_ns)
		begin_cycle(bursts, now);
	if (now < bursts->slot_start_ns)
		return bursts->slot_start_ns;
	if (hooks_are_closing(&bursts->hooks))
		return now + SPENDING_CHECK_NS;
	if (!bursts->is_attached)
		begin_burst(bursts);
	return MIN(bursts->slot_end_ns, now + SPENDING_CHECK_NS);
}

static void schedule_sweep(struct bursts *bursts)
{
	double period_ns = (double)bursts->plan.sweep_period_ns;

	bursts->sweep_due_ns = 0;
	if (bursts->plan.sweep_period_ns && bursts->sweeper.sweep)
		bursts->sweep_due_ns = bursts->swept_ns +
				       (uint64_t)(period_ns * (1 + SWEEP_JITTER * jitter(bursts)));
}

static uint64_t step_sweep(struct bursts *bursts, uint64_t now)
{
	if (!bursts->sweep_due_ns || now < bursts->sweep_due_ns)
		return bursts->sweep_due_ns;

	uint64_t before_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	bursts->swept_ns = now;
	bursts->sweeper.sweep(bursts->sweeper.context);
	bursts->tally.sweeps++;
	bursts->tally.sweeps_cpu_ns += read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
	schedule_sweep(bursts);
	return bursts->sweep_due_ns;
}

static void *run(void *argument)
{
	struct bursts *bursts = argument;

	/* If it waited for a CPU, its sweeps would tend to follow the targets' own switches. */
	thread_raise_priority();
	thread_shorten_slices();
	pthread_mutex_lock(&bursts->lock);
	while (!bursts->is_ending) {
		if (!bursts->plan.bursting_groups) {
			pthread_cond_wait(&bursts->changed, &bursts->lock);
			continue;
		}

		uint64_t sweep_due_ns = step_sweep(bursts, now_ns());
		struct timespec due =
			ns_timespec(earlier_ns(sweep_due_ns, step_burst(bursts, now_ns())));

		pthread_cond_timedwait(&bursts->changed, &bursts->lock, &due);
	}
	pthread_mutex_unlock(&bursts->lock);
	return NULL;
}

bool bursts_start_thread(struct bursts *bursts)
{
	if (!bursts->has_thread)
		bursts->has_thread = !thread_start(&bursts->thread, run, bursts);
	return bursts->has_thread;
}

void bursts_stop(struct bursts *bursts)
{
	if (!bursts->has_thread)
		return;
	pthread_mutex_lock(&bursts->lock);
	bursts->is_ending = true;
	pthread_cond_signal(&bursts->changed);
	pthread_mutex_unlock(&bursts->lock);
	pthread_join(bursts->thread, NULL);
	bursts->has_thread = false;
}

static bool begins_cycle(const struct bursts *bursts, uint64_t tick_ns)
{
	return tick_ns + SHORTEST_CYCLE_NS / ALIGNING_DIVISOR >=
	       bursts->cycle_start_ns + SHORTEST_CYCLE_NS;
}

void bursts_make_up(struct bursts *bursts)
{
	if (!bursts->plan.bursting_groups || bursts->is_attached ||
	    bursts->tally.exposures[HOOKS_OF_SWITCHES].bursts || !begins_cycle(bursts, now_ns()) ||
	    hooks_are_closing(&bursts->hooks))
		return;

	struct timespec length =
		ns_timespec(MIN(bursts->cycle_ns / bursts->plan.slots, LONGEST_MAKE_UP_NS));

	begin_burst(bursts);
	nanosleep(&length, NULL);
}

struct burst_tally bursts_begin_tick(struct bursts *bursts, uint64_t now)
{
	/* What is left of the slot follows the tick, unless that begins a cycle. */
	if (bursts->is_attached)
		bursts->slot_start_ns = now < bursts->slot_end_ns ? now : 0;
	end_burst(bursts);
	bursts->swept_ns = now;

	struct burst_tally tally = bursts->tally;

	bursts->tally = (struct burst_tally){ 0 };
	return tally;
}

void bursts_adopt(struct bursts *bursts, const struct plan *plan)
{
	/* That includes any which failed to attach the last time. */
	uint32_t detached = bursts->plan.bursting_groups | hooks_detached_groups(&bursts->hooks);

	hooks_attach(&bursts->hooks, detached & ~plan->bursting_groups);
	if (!bursts->plan.bursting_groups)
		bursts->cycle_start_ns = 0;
	bursts->plan = *plan;
}

void bursts_end_tick(struct bursts *bursts, uint64_t tick_ns)
{
	const struct plan *plan = &bursts->plan;
	struct burst_control *control = &bursts->hooks.control;

	control->is_in_bursts = plan->bursting_groups != 0;
	for (uint32_t group = 0; group < PAUSABLE_GROUPS; group++)
		control->unseen_runs[group] =
			plan->bursting_groups >> group & 1 ? plan->slots - 1 : 0;
	hooks_publish(&bursts->hooks);
	if (!plan->bursting_groups)
		return;
	hooks_detach(&bursts->hooks, plan->bursting_groups, NULL);
	if (begins_cycle(bursts, tick_ns))
		begin_cycle(bursts, tick_ns);
	schedule_sweep(bursts);
	pthread_cond_signal(&bursts->changed);
}
