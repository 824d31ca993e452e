/*
 * Takes task samples (task_sample.h), which need no hook on switches. Between bursts they are all
 * that is known of a thread.
 *
 * A sweep also opens the wait that it finds a thread in, as sched_switch would have. So a burst
 * sees who ends a wait that began before it. The thread's count of switches tells whether a wait is
 * still the same one.
 *
 * Samples go through the ring, so that user space reads them in order with stacks and wake-ups. The
 * counters only grow, so a sample that finds no room is made up for by the next.
 */
#pragma once

#include "open_wait.bpf.h"
#include "task_sample.h"

/* A preempted thread is queued again as it leaves, and a woken one only later. */
#define REQUEUED_WITHIN_NS 1000
#define DISPLACED_WITHIN_NS 5000
/* Of the granted stacks, so many are not spent on new call sites. */
#define RESERVED_FOR_OLD_WAITS 32

struct sweep_control sweep_control;

/* Scratch space. Only one sweep runs at a time. */
struct task_sample sample_of_sweep;

/* User space takes no samples without them. This only lets the verifier drop the code. */
static __always_inline bool has_task_counters(const struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info.run_delay) &&
	       bpf_core_field_exists(task->se.cfs_rq);
}

static __always_inline uint64_t clamp_ns(uint64_t time_ns, uint64_t least_ns, uint64_t most_ns)
{
	if (time_ns < least_ns)
		time_ns = least_ns;
	return time_ns < most_ns ? time_ns : most_ns;
}

/* User space has just read its own CPU time, which brings this CPU's clock up to date. */
static __always_inline void find_clock_offset(void)
{
	const struct task_struct *current = bpf_get_current_task_btf();

	if (!sweep_control.finds_clock_offset || !has_task_counters(current))
		return;
	sweep_control.finds_clock_offset = false;
	sweep_control.clock_offset_ns = bpf_ktime_get_ns() - current->se.cfs_rq->rq->clock;
}

static __always_inline void read_counters(struct task_sample *sample,
					  const struct task_struct *task,
					  const struct task_storage *storage)
{
	const struct rq *queue = task->se.cfs_rq->rq;

	sample->time_ns = bpf_ktime_get_ns();
	sample->arrived_ns = task->sched_info.last_arrival + sweep_control.clock_offset_ns;
	sample->counters.voluntary = task->nvcsw;
	sample->counters.involuntary = task->nivcsw;
	sample->counters.running_ns = task->se.sum_exec_runtime;
	sample->counters.queued_ns = task->sched_info.run_delay;
	sample->counters.interrupted_ns = storage->sampled.interrupted_ns;
	sample->cpu = task->thread_info.cpu;
	sample->clocks.clock_ns = queue->clock;
	sample->clocks.uncounted_ns = sample->clocks.clock_ns - queue->clock_task;
	sample->clocks.stolen_ns = steal_clock_of(task).ns;
}

/* Fills in all but the wait. */
static __always_inline void describe_sample(struct task_sample *sample, enum sample_role role,
					    const struct task_struct *task,
					    const struct task_storage *storage)
{
	sample->kind = RECORD_TASK_SAMPLE;
	sample->role = role;
	sample->first_tid = storage->tid;
	sample->born_ns = storage->born_ns;
	sample->followed_ns = storage->followed_ns;
	sample->seen_ns = storage->sampled.seen_ns;
	sample->is_displaced = false;
	sample->open = sample->woken_ns = 0;
	read_counters(sample, task, storage);
	sample->is_outside = !passes_filters(task, storage, sample->cpu);
	identify(&sample->task, task, storage);
}

/*
 * When the scheduler last counted the task as running. Its own timestamp is by a clock that differs
 * between CPUs and stops for steal. So it is kept within what the task's last run can have lasted.
 */
static __always_inline uint64_t last_ran_ns(const struct task_sample *sample,
					    const struct task_struct *task,
					    const struct task_storage *storage)
{
	uint64_t ran_ns = sample->counters.running_ns - storage->sampled.running_ns;
	uint64_t from_ns = clamp_ns(traced_since(storage, control.start_ns), storage->born_ns,
				    sample->time_ns);

	from_ns = clamp_ns(sample->seen_ns, from_ns, sample->time_ns);
	if (!sample->counters.running_ns)
		return from_ns;
	from_ns = clamp_ns(sample->arrived_ns, from_ns, sample->time_ns);
	return clamp_ns(task->se.exec_start + sample->clocks.uncounted_ns +
				sweep_control.clock_offset_ns,
			from_ns, clamp_ns(from_ns + 2 * ran_ns, 0, sample->time_ns));
}

/* Whether a task that waits on a run queue was preempted, and not woken. */
static __always_inline bool was_preempted(const struct task_sample *sample,
					  struct task_struct *task,
					  const struct task_storage *storage, uint64_t left_ns)
{
	uint64_t voluntary = sample->counters.voluntary - storage->sampled.voluntary;
	uint32_t switches = (uint32_t)switches_of(task) - storage->sampled.switches;

	if (!voluntary || voluntary == switches)
		return !voluntary;
	if (!(task->flags & PF_KTHREAD) && (int32_t)call_number(saved_registers(task)) < 0)
		return !is_in_iowait(task);
	return sample->woken_ns <= left_ns + REQUEUED_WITHIN_NS;
}

/* The state in which a task left its CPU. A wake-up has overwritten the kernel's own. */
static __always_inline enum wait_state state_at_leaving(const struct task_sample *sample,
							struct task_struct *task,
							const struct task_storage *storage,
							uint64_t left_ns)
{
	unsigned int state = task->__state;

	if (state)
		return classify_state(task, state);
	if (was_preempted(sample, task, storage, left_ns))
		return STATE_PREEMPTED;
	// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): libbpf's macro covers each size
	return BPF_CORE_READ_BITFIELD(task, sched_contributes_to_load) ? STATE_UNINTERRUPTIBLE
								       : STATE_SLEEPING;
}

/* Opens the wait of a task that left its CPU unseen. If a hook gets there first, the hook wins. */
static OUT_OF_LINE void open_unseen_wait(struct task_sample *sample, struct task_struct *task,
					 struct task_storage *storage, uint64_t stale_word)
{
	uint64_t left_ns = last_ran_ns(sample, task, storage);
	enum wait_state state = state_at_leaving(sample, task, storage, left_ns);
	struct futex_wait *futex = &sample->futex;
	struct futex_call call = { 0 };

	if (read_other_futex(task, state, &call, futex))
		identify_futex(futex, &call, task, false, NULL, 0);
	if (!compare_and_swap(&storage->open, stale_word, OPEN_IGNORED))
		return;
	storage->futex = *futex;
	storage->woken_ns = 0;
	storage->draw.is_drawn = false;
	if (futex->identity)
		begin_futex_attribution(storage);
	else if (is_in_iowait(task))
		note_disk_requests(&storage->disk, task);
	WRITE_ONCE(storage->switches,
		   (uint32_t)(sample->counters.voluntary + sample->counters.involuntary));
	__sync_val_compare_and_swap(&storage->open, OPEN_IGNORED, open_word(left_ns, state));
}

/* Whether the sweep's own thread came on this task's CPU as the task left it. */
static __always_inline bool is_displaced(const struct task_sample *sample)
{
	uint64_t arrived_ns =
		bpf_get_current_task_btf()->sched_info.last_arrival + sweep_control.clock_offset_ns;

	return sample->cpu == bpf_get_smp_processor_id() &&
	       open_start_ns(sample->open) + DISPLACED_WITHIN_NS >= arrived_ns;
}

/* Leaves sample->open 0 if the task turns out to be running. */
static OUT_OF_LINE void describe_sampled_wait(struct task_sample *sample, struct task_struct *task,
					      struct task_storage *storage)
{
	uint32_t switches = (uint32_t)(sample->counters.voluntary + sample->counters.involuntary);
	uint64_t word = READ_ONCE(storage->open), queued_ns = task->sched_info.last_queued;

	if (!task->__state)
		sample->woken_ns =
			queued_ns ? queued_ns + sweep_control.clock_offset_ns : sample->time_ns;
	if (!open_start_ns(word) || READ_ONCE(storage->switches) != switches)
		open_unseen_wait(sample, task, storage, word);
	else
		follow_freezer(task, storage, sweep_control.previous_ns);
	word = READ_ONCE(storage->open);
	if (!open_start_ns(word) || !stays_off_cpu(task, switches))
		return;
	sample->open = word;
	sample->futex = storage->futex;
	if (sample->role != SAMPLE_ROUTINE)
		sample->futex.holder = present_holder(task, storage);
	refresh_hint(&sample->futex);
	sample->hint = sample->futex.hint;
	if (!sample->hint)
		sample->hint = hint_of(task, storage, word & OPEN_STATE);
	sample->site = (word & OPEN_STATE) == STATE_PREEMPTED ? 0 : call_site_of(task);
	sample->is_displaced = is_displaced(sample);
}

/* Sends a sample, and returns false if the ring has no room. The sample is left in its scratch. */
static OUT_OF_LINE bool send_task_sample(struct task_struct *task, struct task_storage *storage,
					 enum sample_role role)
{
	struct task_sample *sample = &sample_of_sweep;

	if (!has_task_counters(task) || !ring_has_room())
		return false;
	describe_sample(sample, role, task, storage);

	uint64_t running_ns = sample->counters.running_ns;

	if (READ_ONCE(task->on_cpu))
		sample->counters.running_ns += sample->time_ns - last_ran_ns(sample, task, storage);
	else if (!sample->is_outside)
		describe_sampled_wait(sample, task, storage);
	if (!ring_send(sample, sizeof(*sample)))
		return false;
	iterator_control.bytes -= (int64_t)sizeof(*sample);
	storage->sampled.seen_ns = sample->time_ns;
	storage->sampled.open = sample->open & ~(uint64_t)OPEN_FLAGS;
	storage->sampled.running_ns = running_ns;
	storage->sampled.voluntary = sample->counters.voluntary;
	storage->sampled.switches =
		(uint32_t)(sample->counters.voluntary + sample->counters.involuntary);
	storage->sampled.is_woken = sample->woken_ns;
	storage->sampled.is_outside = sample->is_outside;
	return true;
}

/* Most threads are where the last sweep left them. */
static __always_inline bool is_unchanged(const struct task_struct *task,
					 const struct task_storage *storage)
{
	return storage->sampled.open && stays_off_cpu(task, storage->sampled.switches) &&
	       storage->sampled.is_woken == !task->__state;
}

static __always_inline bool stays_outside(const struct task_struct *task,
					  const struct task_storage *storage)
{
	return storage->sampled.is_outside && !passes_filters(task, storage, task->thread_info.cpu);
}

/* Systematic sampling: a thread's stacks are evenly spaced, and so date a change better. */
static __always_inline bool earns_stack(uint32_t *credit, uint32_t odds)
{
	uint32_t before = *credit ? *credit : bpf_get_prandom_u32();

	*credit = before + odds;
	return *credit < before;
}

/* A young wait's stack is a sample of time. One at a site that is new to its thread is sure. */
static __always_inline bool young_wait_gets_stack(struct task_storage *storage, uint32_t site)
{
	bool is_new_site = site_bits(site) & ~storage->sampled.sites_with_stack;
	uint32_t is_varied = *(const uint8_t *)&sweep_control.is_varied[site_slot(site)] ? 1 : 0;

	barrier_var(is_varied);
	sweep_control.young_waits[is_varied & 1]++;
	if (earns_stack(&storage->sampled.stack_credit, sweep_control.stack_odds[is_varied & 1]))
		return true;
	if (!is_new_site || sweep_control.granted_stacks <= RESERVED_FOR_OLD_WAITS)
		return false;
	sweep_control.granted_stacks--;
	return true;
}

static __always_inline bool old_wait_gets_stack(struct task_struct *task,
						const struct task_storage *storage, uint64_t word)
{
	bool is_from_earlier_tick = open_start_ns(word) <= iterator_control.old_before_ns;
	int64_t *allowed = is_from_earlier_tick && sweep_control.role != SAMPLE_ROUTINE
				   ? &iterator_control.old_stacks
				   : &sweep_control.granted_stacks;

	if (!wants_stack(task, storage, word) || *allowed <= 0)
		return false;
	--*allowed;
	return true;
}

/* `is_new` says that no earlier sweep has seen this wait. */
static __always_inline void sample_stack(struct task_struct *task, struct task_storage *storage,
					 bool is_new)
{
	const struct task_sample *sample = &sample_of_sweep;
	uint64_t word = READ_ONCE(storage->open);
	bool is_old = storage->sampled.seen_ns - open_start_ns(word) >= OLD_WAIT_NS;

	if (!storage->sampled.open || (word & ~(uint64_t)OPEN_FLAGS) != storage->sampled.open)
		return;
	/* So that a burst sends its end. */
	if (is_old && !(word & OPEN_REPORTED) &&
	    compare_and_swap(&storage->open, word, word | OPEN_REPORTED))
		word |= OPEN_REPORTED;
	if (is_old ? !old_wait_gets_stack(task, storage, word)
		   : !is_new || sample->is_displaced ||
			     !young_wait_gets_stack(storage, sample->site))
		return;
	if (!send_open_stack(task, storage, word, storage->sampled.switches))
		return;
	if (is_old)
		__sync_val_compare_and_swap(&storage->open, word, word | OPEN_STACK_SENT);
	else
		storage->sampled.sites_with_stack |= site_bits(sample->site);
}

/* Task samples have accounted for all that the hooks counted in bursts. */
static OUT_OF_LINE void clear_hooks_counts(struct task_storage *storage)
{
	__builtin_memset(storage->counters, 0, sizeof(storage->counters));
	__builtin_memset(storage->reported, 0, sizeof(storage->reported));
	storage->run = (struct run_time){ 0 };
}

/* The hooks are attached for good, and go on from the sample that was just sent. */
static OUT_OF_LINE void hand_over_to_hooks(struct task_struct *task, struct task_storage *storage)
{
	uint64_t word = sample_of_sweep.open;

	if (word) {
		__sync_val_compare_and_swap(&storage->open, word, word | OPEN_REPORTED);
		return;
	}
	if (READ_ONCE(task->on_cpu) && !sample_of_sweep.is_outside)
		backfill_run(&storage->run, task, sample_of_sweep.time_ns);
	word = READ_ONCE(storage->open);
	if (open_start_ns(word) < sample_of_sweep.time_ns)
		__sync_val_compare_and_swap(&storage->open, word,
					    sample_of_sweep.is_outside ? OPEN_IGNORED
								       : OPEN_RUNNING);
}

SEC("iter.s/task")
int sweep_iterator(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct task_storage *storage = task ? storage_of(task) : NULL;
	enum sample_role role = sweep_control.role;

	find_clock_offset();
	if (!storage)
		return 0;
	/* No hook may have seen a zombie die, and its last wait would stay open. */
	if (task->exit_state) {
		storage->dead = true;
		WRITE_ONCE(storage->open, OPEN_IGNORED);
		clear_hooks_counts(storage);
		return 0;
	}
	/* At a tick, this ends the read so that the ring gets drained. */
	if (role != SAMPLE_ROUTINE && iterator_control.bytes <= 0)
		return 1;

	uint64_t seen_open = storage->sampled.open;

	note_if_holder(storage);
	if (role == SAMPLE_LAST)
		clear_hooks_counts(storage);
	if ((role == SAMPLE_ROUTINE && is_unchanged(task, storage)) ||
	    (role != SAMPLE_LAST && stays_outside(task, storage))) {
		storage->sampled.seen_ns = sweep_control.began_ns;
	} else if (!send_task_sample(task, storage, role)) {
		sweep_control.has_lacked_room = true;
		return 0;
	}
	if (role == SAMPLE_LAST)
		hand_over_to_hooks(task, storage);
	else
		sample_stack(task, storage, storage->sampled.open != seen_open);
	return 0;
}

/*
 * The two hooks that stay attached between bursts, for threads that no sweep will find again. A
 * process goes on to free its memory after the first, so its leader is read once more as it is
 * freed.
 */
static OUT_OF_LINE void send_last_sample(struct task_struct *task, enum sample_role role)
{
	struct task_storage *storage = storage_of(task);
	struct task_sample sample = { 0 };

	if (!storage || !has_task_counters(task) || !is_in_bursts())
		return;
	describe_sample(&sample, role, task, storage);

	uint64_t ran_ns = last_ran_ns(&sample, task, storage);

	if (role == SAMPLE_AT_EXIT)
		sample.counters.running_ns += sample.time_ns - ran_ns;
	else
		sample.time_ns = ran_ns;
	if (ring_send(&sample, sizeof(sample)))
		return;

	struct sched_cpu *cpu = this_cpu(&cpus);

	if (cpu)
		cpu->common.lost++;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit_begun, struct task_struct *task)
{
	METER_HOOK(HOOKS_OF_LIFETIMES);

	send_last_sample(task, SAMPLE_AT_EXIT);
	return 0;
}

SEC("tp_btf/sched_process_free")
int BPF_PROG(on_task_freed, struct task_struct *task)
{
	METER_HOOK(HOOKS_OF_LIFETIMES);

	if (task->pid == task->tgid)
		send_last_sample(task, SAMPLE_AT_FREEING);
	return 0;
}
