/*
 * The entries of the offcpu view, which the threads view reads too. The kind of a wait is the enum
 * wait_state in which its thread left the CPU, and its culprit is the waker. Beside its waits, each
 * thread has an entry for its time on the CPU.
 */
#pragma once

#include "bpf/scheduler.h"
#include "table/aggregator.h"

#define STATE_UNKNOWN WAIT_STATES
#define KIND_ON_CPU (WAIT_STATES + 1)

/* A thread's time on the CPU, and the parts of it that interrupts and a hypervisor took. */
struct run_times {
	uint64_t on_cpu_ns, interrupted_ns, stolen_ns;
};

static inline uint64_t run_times_own_ns(struct run_times run)
{
	return run.on_cpu_ns - run.interrupted_ns - run.stolen_ns;
}

extern const struct entry_type offcpu_entries;

/* Parts that come to more than the whole are cut, the stolen one first. */
void offcpu_add_run(struct aggregator *aggregator, const struct key *thread, struct run_times run);
/* All zeroes for waits. */
struct run_times run_times_of(const struct stats *stats);

struct cause offcpu_cause(const struct key *wait);
/* Whether a wait holds up a thread that has work to do: for a lock, the disk or memory. */
bool offcpu_is_hindered(const struct key *wait);
/* The part of a wait that was spent on a run queue. */
uint64_t offcpu_runnable_ns(const struct key *wait, const struct stats *stats);
/* A timer that broke a wait for a lock is not what the thread waited for, so this drops it. */
void offcpu_forget_timeout(struct key *wait);
