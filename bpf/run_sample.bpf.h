/*
 * Samples what targets run. User space attaches on_timer() to a cpu-clock event on each CPU, and
 * sets those timers to keep within the budget. The token bucket here covers the time until it has.
 *
 * A sample says nothing of who waits for its thread. That is known only when the thread wakes
 * another, so blame_samples() reports it then.
 */
#pragma once

#include "off_cpu.bpf.h"

#define MOST_THINNING_SHIFT 12

struct run_budget run_budget;

/* With debt, only one hit in this many is sampled. */
static __always_inline uint32_t thinning_for_budget(struct token_rate rate, uint64_t now)
{
	int64_t level = debt_level(run_budget.paid_until_ns, rate, now);

	if (level <= 0)
		return 1;

	uint64_t shift = (uint64_t)level / LEVELS_PER_DOUBLING + 1;

	return 1U << (shift < MOST_THINNING_SHIFT ? shift : MOST_THINNING_SHIFT);
}

/*
 * Among hundreds of busy threads, pxtop may wait for a CPU for long. To drop what does not fit
 * would favour the start of each such wait, so samples grow rarer and heavier as the ring fills.
 * Returns 0 once it is half full: the rest is left to the waits.
 */
static __always_inline uint32_t thinning_for_ring(void)
{
	uint64_t sixteenths =
		bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) * 16 / settings.ring_bytes;

	if (sixteenths >= 8)
		return 0;
	return sixteenths < 4 ? 1 : 4U << (sixteenths - 4);
}

static long count_if_busy(uint32_t index, uint32_t *count)
{
	const struct sched_cpu *cpu = array_at(&cpus, index);

	if (cpu && READ_ONCE(cpu->sampling.runs_target))
		++*count;
	return 0;
}

static __always_inline uint32_t count_running_targets(void)
{
	uint32_t count = 0;

	bpf_loop(cpu_count, count_if_busy, &count, 0);
	return count;
}

/* Returns the size of the sample. Where memory must not be read, it still has its instruction. */
static __always_inline uint64_t take_stack(void *context, struct user_sample *sample,
					   struct task_struct *task)
{
	struct kernel_sample *kernel = &sample->kernel;

	set_frames(kernel, bpf_get_stack(context, kernel->frames, sizeof(kernel->frames), 0));
	kernel->wait.has_user_stack = has_user_stack(task);
	if (!kernel->wait.has_user_stack)
		return kernel_sample_size(kernel);
	if (settings.avoids_user_memory) {
		copy_user_registers(sample, task);
		return sizeof(*sample);
	}

	uint64_t size = copy_user_sample(sample, task, true);

	return size ? size : kernel_sample_size(kernel);
}

SEC("perf_event")
int on_timer(void *context)
{
	METER_HOOK(HOOKS_OF_TIMERS);
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_storage *storage = storage_of(task);
	struct user_sample *sample = scratch_for(SCRATCH_OF_TIMERS);
	struct sched_cpu *cpu = this_cpu(&cpus);

	if (!cpu || !sample)
		return 0;

	struct run_sampling *sampling = &cpu->sampling;

	sampling->fires++;
	sampling->runs_target =
		storage && passes_filters(task, storage, bpf_get_smp_processor_id());
	if (!storage || !sampling->runs_target ||
	    (run_budget.samples_only_owners && !storage->has_held_lock))
		return 0;

	bool has_turned_busy = ++sampling->hits >= sampling->busy_at_hits;
	uint64_t now = bpf_ktime_get_ns();
	struct token_rate rate = RUN_RATE;
	uint32_t thinning = thinning_for_budget(rate, now), for_ring = thinning_for_ring();

	if (for_ring != 1)
		run_budget.has_lacked_room = true;
	if (!for_ring) {
		sampling->dropped++;
		return 0;
	}
	if (for_ring > thinning)
		thinning = for_ring;
	if (bpf_get_prandom_u32() & (thinning - 1))
		return 0;
	rate.discount_shift = run_budget.has_discount & 1;
	charge_token(&run_budget.paid_until_ns, rate, now);

	struct kernel_sample *kernel = &sample->kernel;
	uint64_t weight_ns = sampling->period_ns * thinning;

	describe_wait(&kernel->wait, RECORD_RUN, 0, open_word(now - weight_ns, 0), now);
	identify(&kernel->wait.task, task, storage);
	kernel->wait.parallelism = count_running_targets();
	kernel->wait.has_turned_busy = has_turned_busy;
	kernel->wait.sleeps = task->nvcsw;

	uint64_t size = take_stack(context, sample, task);

	if (!ring_write(sample, size, has_turned_busy || ring_needs_wakeup(size))) {
		sampling->dropped++;
		return 0;
	}
	if (has_turned_busy)
		sampling->busy_at_hits = UINT64_MAX;
	sampling->task = (uint64_t)task;
	sampling->time_ns = now;
	sampling->has_woken = false;
	return 0;
}

/*
 * The current task is ending a wait that began at `start_ns`, before this CPU's last sample.
 * `woken` is the waiter's storage. A lock has been the current task's only since its last release.
 */
static OUT_OF_LINE void blame_samples(struct run_sampling *sampling,
				      const struct task_storage *woken, uint64_t start_ns,
				      bool is_of_lock)
{
	struct blame_record blame = { 0 };

	if (sampling->task != bpf_get_current_task() || woken->waker.context != CONTEXT_TASK)
		return;
	blame.kind = RECORD_BLAME;
	blame.pid = woken->waker.pid;
	blame.tid = woken->waker.tid;
	blame.since_ns = start_ns;
	if (is_of_lock) {
		const struct last_release *last = last_release_of(woken->attribution.lock);

		blame.lock = woken->attribution.lock;
		if (last->lock == blame.lock && last->time_ns > start_ns)
			blame.since_ns = last->time_ns;
		if (sampling->time_ns < blame.since_ns)
			return;
		sampling->time_ns = 0;
	} else if (sampling->has_woken) {
		return;
	}
	sampling->has_woken = true;
	ring_send(&blame, sizeof(blame));
}
