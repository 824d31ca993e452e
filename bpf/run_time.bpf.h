/* Counts each task's time on the CPU, and the parts that interrupts and a hypervisor took. */
#pragma once

#include "collector.bpf.h"
#include "tasks.h"
#include "work.bpf.h"

/*
 * A stopwatch is one word, so that another CPU can read it atomically: a total, above one bit that
 * says it is running. While it runs, the clock's reading at its start has been subtracted from the
 * total.
 */
#define STOPWATCH_RUNNING 1

static __always_inline uint64_t stopwatch_start(uint64_t watch, uint64_t clock)
{
	return (watch - (clock << 1)) | STOPWATCH_RUNNING;
}

static __always_inline uint64_t stopwatch_stop(uint64_t watch, uint64_t clock)
{
	return watch & STOPWATCH_RUNNING ? watch - STOPWATCH_RUNNING + (clock << 1) : watch;
}

static __always_inline uint64_t stopwatch_read(uint64_t watch, uint64_t clock)
{
	int64_t total = (int64_t)stopwatch_stop(watch, clock) >> 1;

	return total > 0 ? (uint64_t)total : 0;
}

static __always_inline uint64_t interrupt_clock(uint32_t cpu)
{
	const struct kwork_cpu *kwork = array_at(&shared_kwork, cpu);

	return kwork ? nested_ns(kwork) : 0;
}

/*
 * What the scheduler has left out of its tasks' running time on one CPU, because the hypervisor ran
 * something else. It is brought up to date with the run queue's clock.
 */
struct steal_clock {
	uint64_t ns;
	uint32_t cpu;
};

static __always_inline struct steal_clock steal_clock_of(const struct task_struct *task)
{
	if (!bpf_core_field_exists(task->se.cfs_rq))
		return (struct steal_clock){ 0 };

	const struct rq *queue = task->se.cfs_rq->rq;

	if (!bpf_core_field_exists(queue->prev_steal_time_rq))
		return (struct steal_clock){ 0 };
	return (struct steal_clock){ .ns = queue->prev_steal_time_rq, .cpu = (uint32_t)queue->cpu };
}

/* A clock that advances only while the scheduler does not count the task as running. */
static __always_inline uint64_t uncounted_clock(const struct task_struct *task, uint64_t now)
{
	return now - task->se.sum_exec_runtime;
}

/*
 * The steal time of the current run. It is 0 if no hook saw the run start, or if the task has moved
 * to another CPU unseen.
 *
 * After a wake-up the scheduler may switch without updating its clock. What was stolen before the
 * run then appears during it, so a run is charged no more than the scheduler left out of it.
 */
static __always_inline uint64_t stolen_from_run(const struct run_time *run,
						const struct task_struct *task,
						struct steal_clock clock, uint64_t now)
{
	uint64_t start = READ_ONCE(run->steal_at_start);

	if (!start || clock.ns <= start || clock.cpu != READ_ONCE(run->cpu))
		return 0;

	uint64_t stolen_ns = clock.ns - start;
	uint64_t uncounted_ns = uncounted_clock(task, now) - READ_ONCE(run->uncounted_at_start);

	if ((int64_t)uncounted_ns < 0)
		return 0;
	return stolen_ns < uncounted_ns ? stolen_ns : uncounted_ns;
}

/* This CPU's clocks, read once for both tasks of a switch. */
struct clocks {
	uint64_t now, interrupts;
	struct steal_clock steal;
};

static __always_inline struct clocks read_clocks(const struct task_struct *arriving)
{
	return (struct clocks){ .now = bpf_ktime_get_ns(),
				.interrupts = interrupt_clock(bpf_get_smp_processor_id()),
				.steal = steal_clock_of(arriving) };
}

static __always_inline void start_running(struct run_time *run, const struct task_struct *task,
					  struct clocks clocks)
{
	if (run->on_cpu & STOPWATCH_RUNNING)
		return;
	WRITE_ONCE(run->cpu, bpf_get_smp_processor_id());
	WRITE_ONCE(run->uncounted_at_start, uncounted_clock(task, clocks.now));
	WRITE_ONCE(run->steal_at_start, clocks.steal.ns);
	WRITE_ONCE(run->interrupted, stopwatch_start(run->interrupted, clocks.interrupts));
	WRITE_ONCE(run->on_cpu, stopwatch_start(run->on_cpu, clocks.now));
}

static __always_inline void stop_running(struct run_time *run, const struct task_struct *task,
					 struct clocks clocks)
{
	uint64_t stolen_ns = run->on_cpu & STOPWATCH_RUNNING
				     ? stolen_from_run(run, task, clocks.steal, clocks.now)
				     : 0;

	WRITE_ONCE(run->on_cpu, stopwatch_stop(run->on_cpu, clocks.now));
	WRITE_ONCE(run->stolen_ns, run->stolen_ns + stolen_ns);
	/* They differ only if the task has moved in a switch that no hook saw. */
	if (run->cpu != bpf_get_smp_processor_id())
		clocks.interrupts = interrupt_clock(run->cpu);
	WRITE_ONCE(run->interrupted, stopwatch_stop(run->interrupted, clocks.interrupts));
}

/* For a task that was on its CPU when counting began, and has not left it since. */
static __always_inline void backfill_run(struct run_time *run, const struct task_struct *task,
					 uint64_t since_ns)
{
	uint32_t cpu = task->thread_info.cpu;
	struct steal_clock steal = steal_clock_of(task);

	if (!compare_and_swap(&run->on_cpu, 0, stopwatch_start(0, since_ns)))
		return;
	WRITE_ONCE(run->cpu, cpu);
	__sync_val_compare_and_swap(&run->interrupted, 0, stopwatch_start(0, interrupt_clock(cpu)));
	__sync_val_compare_and_swap(&run->uncounted_at_start, 0, uncounted_clock(task, since_ns));
	if (steal.cpu == cpu)
		__sync_val_compare_and_swap(&run->steal_at_start, 0, steal.ns);
}

static __always_inline uint64_t read_stolen(const struct run_time *run,
					    const struct task_struct *task, uint64_t until_ns)
{
	uint64_t watch = READ_ONCE(run->on_cpu), stolen_ns = READ_ONCE(run->stolen_ns);

	if (watch & STOPWATCH_RUNNING)
		stolen_ns += stolen_from_run(run, task, steal_clock_of(task), until_ns);
	return watch == READ_ONCE(run->on_cpu) ? stolen_ns : 0;
}

/* The interrupted or the stolen time is 0 if the task switched while it was being read. */
static __always_inline void read_run_time(struct task_record *record, const struct run_time *run,
					  const struct task_struct *task, uint64_t until_ns)
{
	uint64_t watch = READ_ONCE(run->interrupted), clock = interrupt_clock(READ_ONCE(run->cpu));

	record->interrupted_ns =
		watch == READ_ONCE(run->interrupted) ? stopwatch_read(watch, clock) : 0;
	record->stolen_ns = read_stolen(run, task, until_ns);
	record->on_cpu_ns = stopwatch_read(READ_ONCE(run->on_cpu), until_ns);
}
