/* The entries of the offcpu view. */
#include "entries/offcpu.h"

#include <string.h>

#include "entries/cause.h"

static void merge_runs(void *into, const void *from)
{
	struct run_times *run = into;
	const struct run_times *other = from;

	run->on_cpu_ns += other->on_cpu_ns;
	run->interrupted_ns += other->interrupted_ns;
	run->stolen_ns += other->stolen_ns;
}

static const struct own_stats_type run_type = { .size = sizeof(struct run_times),
						.merge = merge_runs };

void offcpu_add_run(struct aggregator *aggregator, const struct key *thread, struct run_times run)
{
	struct key key = { .pid = thread->pid,
			   .tid = thread->tid,
			   .cgroup = thread->cgroup,
			   .kind = KIND_ON_CPU };

	if (!run.on_cpu_ns)
		return;
	memcpy(key.comm, thread->comm, sizeof(key.comm));
	memcpy(key.process, thread->process, sizeof(key.process));
	run.interrupted_ns = MIN(run.interrupted_ns, run.on_cpu_ns);
	run.stolen_ns = MIN(run.stolen_ns, run.on_cpu_ns - run.interrupted_ns);
	aggregator_add_stats(
		aggregator, &key,
		&(struct stats){ .total_ns = run.on_cpu_ns, .own_type = &run_type, .own = &run });
}

struct run_times run_times_of(const struct stats *stats)
{
	const struct run_times *run = stats->own;

	return run ? *run : (struct run_times){ 0 };
}

struct cause offcpu_cause(const struct key *wait)
{
	return cause_of_wait(wait, wait->kind, wait->hint);
}

bool offcpu_is_hindered(const struct key *wait)
{
	enum reason reason = offcpu_cause(wait).reason;

	return wait->kind == STATE_UNINTERRUPTIBLE ||
	       (reason >= REASON_LOCK && reason <= REASON_MEMORY);
}

uint64_t offcpu_runnable_ns(const struct key *wait, const struct stats *stats)
{
	if (wait->kind == STATE_PREEMPTED)
		return stats->total_ns;
	return MIN(stats->runnable_ns, stats->total_ns);
}

void offcpu_forget_timeout(struct key *wait)
{
	bool was_woken_by_interrupt = wait->culprit.context > CONTEXT_TASK;

	if (was_woken_by_interrupt && wait->kind == STATE_SLEEPING &&
	    offcpu_cause(wait).reason == REASON_LOCK)
		wait->culprit = (struct culprit){ 0 };
}

static uint32_t counter(const struct key *wait)
{
	return wait_class(wait->kind, wait->hint);
}

/* More may be learnt of a futex while its thread waits. */
static void update(struct key *known, const struct key *report)
{
	if (known->hint == HINT_FUTEX && hint_is_futex(report->hint))
		known->hint = report->hint;
}

static bool is_idle(const struct key *key)
{
	return key->kind != KIND_ON_CPU && offcpu_cause(key).is_idle;
}

/* With no stack left to show that a wait is idle, the hint must. */
static void downsample(const struct key *key, struct key *rest)
{
	if (!rest->stack && is_idle(key))
		rest->hint = HINT_PARKED;
}

const struct entry_type offcpu_entries = {
	.cause = offcpu_cause,
	.counter = counter,
	.update = update,
	.is_idle = is_idle,
	.downsample = downsample,
};
