/* A made-up machine with one CPU and a few threads, which runs the scheduler collector's programs.
 */
#pragma once

#include "bpf_host.h"

#include "bpf/scheduler.bpf.c"

#define ORIGIN SECOND
#define TABLE_SLOTS (2 * 16 + FUTEX_KINDS)
#define THREADS 4
#define SLEEPING (TASK_INTERRUPTIBLE | TASK_FREEZABLE)

uint32_t LINUX_KERNEL_VERSION = KERNEL_VERSION(6, 1, 0);

static struct css_set root = { .dfl_cgrp = &(struct cgroup){ .kn = &(struct kernfs_node){ 1 } } };
static struct rq run_queue = { .cfs.rq = &run_queue };
static struct task_struct threads[THREADS]; /* by tid; all but idle are of one process */
static struct task_struct *const idle = &threads[0];
static struct sched_cpu *state_of_cpu;
static struct futex_counter *futex_counters;

/* Tracing has begun, the CPU is idle, and no thread is a target. */
static inline void set_up_machine(void)
{
	settings = (struct settings){
		.counters = { .pool_slots = 16, .most_per_cpu = 16, .overflow_slots = FUTEX_KINDS },
		.ring_bytes = 4096,
		.user_pages = 1
	};
	control = (struct control){ .start_ns = ORIGIN, .threshold_ns = SECOND };
	sched_control =
		(struct sched_control){ .all_since_ns = ORIGIN, .futex_threshold_ns = SECOND };
	budget = (struct budget){ 0 };
	has_resume_hook = true;
	cpu_count = 1;
	/* The preempt count is any word that holds 0, so every waker is in task context. */
	per_cpu = (struct per_cpu_layout){ .preempt_count = offsetof(struct rq, cpu) };
	memset(futex_sites, 0, sizeof(futex_sites));
	memset(last_releases, 0, sizeof(last_releases));
	memset(thread_token_buckets_ns, 0, sizeof(thread_token_buckets_ns));
	for (int tid = 0; tid < THREADS; tid++)
		threads[tid] = (struct task_struct){ .pid = tid,
						     .tgid = tid ? 1 : 0,
						     .group_leader = &threads[tid ? 1 : 0],
						     .cgroups = &root,
						     .se.cfs_rq = &run_queue.cfs };
	state_of_cpu = host_array(&cpus, 1, sizeof(*state_of_cpu));
	futex_counters = host_array(&counter_tables, TABLE_SLOTS, sizeof(*futex_counters));
	host_array(&counter_indexes, 1, sizeof(struct counter_index));
	host_array(&samples, SCRATCH_OF_ITERATOR + 1,
		   sizeof(struct user_sample) + 2 * USER_PAGE + sizeof(struct runtime_walk));
	host_array(&shared_meters, 1, sizeof(struct hook_meters));
	host_array(&shared_writer, 1, sizeof(uint32_t));
	kernel.task = idle;
}

static inline int tear_down_machine(void **state)
{
	host_reset();
	return 0;
}

static inline void *at(uint64_t us)
{
	kernel.now = ORIGIN + us * US;
	return NULL;
}

/* Only sched_switch. The running task leaves in this state, or is preempted. */
static inline void begin_switch(uint64_t us, bool preempt, unsigned int state,
				struct task_struct *next)
{
	struct task_struct *prev = kernel.task;

	prev->__state = state;
	next->on_cpu = true;
	on_switch(at(us), preempt, prev, next, state);
	prev->on_cpu = false;
	kernel.task = next;
}

/* A whole switch, in which the running task blocks in this state. */
static inline void switch_to(uint64_t us, unsigned int state, struct task_struct *next)
{
	begin_switch(us, false, state, next);
	resume_tracepoint(NULL, true);
}

/* The running task is the waker. */
static inline void wake(uint64_t us, struct task_struct *woken)
{
	on_waking(at(us), woken);
	woken->__state = 0;
}

/* Runs the task iterator on one task. */
static inline void iterate(uint64_t us, struct task_struct *task)
{
	at(us);
	iterator_control = (struct iterator_control){ .young_stacks = 1,
						      .bytes = 4096,
						      .until_ns = kernel.now };
	sched_iterator(
		&(struct bpf_iter__task){ .meta = &(struct bpf_iter_meta){ 0 }, .task = task });
}
