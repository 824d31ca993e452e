/*
 * The steps that the lock and scheduler collectors share: filtering, sampling and describing a
 * wait.
 */
#pragma once

#include "collector.bpf.h"
#include "tasks.bpf.h"

/* Whether a wait that this task begins on this CPU passes the CPU and cgroup filters. */
static __always_inline bool passes_filters(const struct task_struct *task,
					   const struct task_storage *storage, uint32_t cpu)
{
	if (settings.some_cpus && !(settings.cpus[cpu / 64 % (FILTER_CPUS / 64)] >> cpu % 64 & 1))
		return false;
	return is_in_target(task, storage, settings.cgroup_hierarchy, settings.cgroup_id);
}

static __always_inline bool is_direct(uint64_t duration_ns)
{
	return duration_ns >= READ_ONCE(control.threshold_ns);
}

/*
 * The generation (see lock_pairing.h) of a sleeping wait. A task that waits for a kernel lock does
 * not run in user mode, so its user time stands still.
 */
static __always_inline uint64_t sleep_generation(const struct task_struct *task)
{
	return task->utime;
}

/*
 * Whether a wait that has lasted this long gets a stack. It makes the draw if none has been made. A
 * direct event is always sampled while the token bucket for their stacks lasts.
 */
static __always_inline bool should_sample(struct cpu_common *cpu, struct budget_rates rates,
					  uint64_t *token_bucket_ns, uint64_t duration_ns,
					  uint64_t now, struct sampling_draw *draw)
{
	if (!draw->is_drawn) {
		budget_set_cutoff(&budget, rates, *token_bucket_ns, now, draw);
		make_draw(draw, cpu->draws, duration_ns, now);
	}
	if (draw->cutoff_ns &&
	    (settings.exact || (is_direct(duration_ns) &&
				take_token(&budget.direct_stack_ns, DIRECT_STACK_RATE, now)))) {
		draw->cutoff_ns = 0;
		draw->is_sampled = true;
	}
	if (!budget_try_sample(&budget, rates, token_bucket_ns, now, duration_ns, draw))
		return false;
	if (ring_has_room())
		return true;
	cpu->lost++;
	return false;
}

/* The sleeping wait for a kernel lock that the lock programs have open, or NULL. */
static __always_inline const struct lock_wait *awaited_lock(const struct task_struct *task,
							    const struct task_storage *storage)
{
	const struct lock_wait *wait = &storage->locks.slots[0];

	if (!wait->address || wait->generation != sleep_generation(task))
		return NULL;
	return has_traced_since(HOOKS_OF_CONTENTION, open_start_ns(wait->open)) ? wait : NULL;
}

/* Fills in all but the task, for a wait with no stack that is no sample of others. */
static __always_inline void describe_wait(struct wait_record *wait, enum record_kind kind,
					  uint8_t type, uint64_t word, uint64_t now)
{
	wait->kind = kind;
	wait->type = type;
	wait->cpu = bpf_get_smp_processor_id();
	wait->start_ns = open_start_ns(word);
	wait->end_ns = now;
	wait->direct = is_direct(now - wait->start_ns);
	wait->began_before_tracing = word & OPEN_BEFORE_TRACING;
	wait->overflow = false;
	wait->has_user_stack = false;
	wait->kernel_frames = 0;
	wait->cutoff_ns = wait->bonus_ns = 0;
	wait->sites = wait->hold_ns = 0;
	wait->futex_site = wait->site = 0;
	wait->hint = HINT_NONE;
	wait->woken_ns = 0;
	wait->address = 0;
	wait->label = (struct lock_label){ 0 };
	wait->waker.context = wait->owner.context = CONTEXT_UNKNOWN;
}

/* `size` is what a stack helper returned. */
static __always_inline void set_frames(struct kernel_sample *sample, long size)
{
	sample->wait.kernel_frames = size > 0 ? (uint32_t)size / sizeof(uint64_t) : 0;
}

static __always_inline uint64_t kernel_sample_size(const struct kernel_sample *sample)
{
	/* The mask tells the verifier the bound: KERNEL_FRAMES is 2^7 - 1. */
	return sizeof(sample->wait) +
	       (sample->wait.kernel_frames & KERNEL_FRAMES) * sizeof(uint64_t);
}
