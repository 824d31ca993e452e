/*
 * Accounts for a wait as its task comes back on the CPU. end_wait(), at the bottom, either adds it
 * to the task's counters or sends it as a record. It is sent if it is sampled for a stack, or if
 * the task iterator has reported it open.
 */
#pragma once

#include "off_cpu.bpf.h"

/* Whether one of the hooks that run in the task that has just come back is attached. */
bool has_resume_hook;

/*
 * The common token bucket gives 238 stacks a second to any wait. Three pools have 60 more each, for
 * waiters that have had few stacks of their own. sched_control.discount_shift scales all four.
 */
enum pool_index {
	POOL_OF_THREADS, /* for kinds of thread that have had under 15 a second */
	POOL_OF_FUTEXES, /* for call sites of possible locks, under 60 a second */
	POOL_OF_OWNERS,	 /* for threads that block while they hold a lock */
};

#define COMMON_RATE ((struct token_rate){ .period_shift = 22, .burst = 512 })
#define POOL_RATE ((struct token_rate){ .period_shift = 24, .burst = 256 })
#define THREAD_OWN_SHIFT 26
#define FUTEX_OWN_SHIFT 24
#define OWN_BURST 16

#define THREAD_KINDS 1024
/* For a shorter wait, reading its call site would be a large part of the cost. */
#define MIN_WAIT_FOR_SITE_NS 20000
/* After a thread's first waits its call sites are mostly known, and only some waits are read. */
#define WAITS_WITH_EVERY_SITE 64
#define WAITS_PER_SITE_READ 8

/* Threads share a token bucket if they wait at the same call sites and their names are alike. */
uint64_t thread_token_buckets_ns[THREAD_KINDS];

static __always_inline bool is_one_in(uint32_t count, uint64_t now)
{
	/* A hash of the time is random enough. */
	return now * 0x9e3779b97f4a7c15 < UINT64_MAX / count;
}

/*
 * Adds the wait's call site to the task's set. The saved registers and the name are seldom in this
 * CPU's cache, so after the first waits it reads them only for a long wait, or at random.
 */
static OUT_OF_LINE void note_call_site(struct task_struct *task, struct task_storage *storage,
				       uint64_t duration_ns, uint64_t now)
{
	if (storage->waits_with_site < WAITS_WITH_EVERY_SITE)
		storage->waits_with_site++;
	else if (duration_ns < WAITS_PER_SITE_READ * storage->mean_wait_ns / 2 &&
		 !is_one_in(WAITS_PER_SITE_READ, now))
		return;
	storage->sites |= bits_of_call_site(task);
	storage->thread_kind =
		(uint16_t)((storage->sites + letters_of_name(task)) * 0x9e3779b97f4a7c15 >> 48);
}

/* Picks the wait's own token bucket and pool, and asks the budget. */
static __always_inline bool should_sample_wait(struct sched_cpu *cpu, struct task_storage *storage,
					       uint64_t duration_ns, uint64_t now)
{
	uint64_t *token_bucket_ns = &thread_token_buckets_ns[storage->thread_kind % THREAD_KINDS];
	struct budget_rates rates = { .common = COMMON_RATE,
				      .pool = POOL_RATE,
				      .own = { .period_shift = THREAD_OWN_SHIFT,
					       .burst = OWN_BURST } };

	/* An eighth of the thread's mean wait gets samples for its waits that are many but short.
	 */
	if (!storage->draw.is_drawn)
		storage->draw.bonus_ns = storage->mean_wait_ns / 8;
	rates.common.discount_shift = rates.pool.discount_shift = sched_control.discount_shift;
	if (storage->blocks_in_locks && !storage->futex.identity) {
		rates.pool_index = POOL_OF_OWNERS;
		/* An owner's stack is of use only if it is of the very wait that held another up.
		 */
		if (rates.pool.discount_shift < 0)
			rates.pool.discount_shift = 0;
	}
	if (storage->futex.identity) {
		rates.own.period_shift = FUTEX_OWN_SHIFT;
		rates.pool_index = POOL_OF_FUTEXES;
		token_bucket_ns = &entry_of_site(storage->futex.site)->token_bucket_ns;
	}
	return should_sample(&cpu->common, rates, token_bucket_ns, duration_ns, now,
			     &storage->draw);
}

/*
 * For the few waits that are not ruled out already. It is out of line so that the hot path keeps
 * its registers.
 */
static OUT_OF_LINE bool should_sample_at_end(struct sched_cpu *cpu, struct task_storage *storage,
					     uint64_t duration_ns, uint64_t now)
{
	return should_sample_wait(cpu, storage, duration_ns, now);
}

/*
 * Counts a futex wait for the lock view, by futex and thread. A wait that is sent as a record only
 * claims its slot. Returns whether that is the overflow slot.
 */
static OUT_OF_LINE bool count_futex(struct sched_cpu *cpu, struct task_struct *task,
				    const struct task_storage *storage, uint64_t duration_ns,
				    bool is_sent)
{
	uint8_t kind = (uint8_t)(wait_class(STATE_SLEEPING, storage->futex.hint) - CLASS_FUTEX);
	bool claimed = false;

	if (!storage->futex.identity || !counters_enter(&cpu->common, 0))
		return false;

	struct futex_counter *counter =
		find_counter(&counter_tables, FUTEX_KINDS, &cpu->common,
			     make_tag(kind, (uint32_t)task->tgid, (uint32_t)task->pid),
			     storage->futex.identity, &claimed);
	bool overflows = counter && (counter->slot.tag & TAG_OVERFLOW);

	if (counter && !is_sent) {
		if (!counter->waits.count) {
			identify(&counter->task, task, storage);
			counter->address = storage->futex.address;
		}
		if (!counter->waits.count || duration_ns < counter->min_ns)
			counter->min_ns = duration_ns;
		counter->sites |= site_bits(storage->futex.site);
		wait_counter_add(&counter->waits, duration_ns);
	}
	counters_leave(&cpu->common, 0);
	return overflows;
}

/* Adds the wait to its task's counter, and if it is on a futex, to that futex's as well. */
static __always_inline void count_wait(struct sched_cpu *cpu, struct task_struct *task,
				       struct task_storage *storage, uint64_t word,
				       uint64_t woken_ns, uint64_t now)
{
	uint32_t state = word & OPEN_STATE, hint = storage->futex.hint;

	if (state == STATE_UNINTERRUPTIBLE && awaited_lock(task, storage))
		hint = HINT_KERNEL_LOCK;

	struct wait_counter *counter = &storage->counters[wait_class(state, hint) % WAIT_CLASSES];

	wait_counter_add(counter, now - open_start_ns(word));
	counter->runnable_ns += runnable_part(open_start_ns(word), woken_ns, now);
	if (storage->futex.identity && state != STATE_STOPPED)
		count_futex(cpu, task, storage, now - open_start_ns(word), false);
}

/*
 * The first sample of a call site wakes user space at once, to have the site classified. Until
 * then, its waits are of unknown kind.
 */
static __always_inline bool is_first_of_site(const struct wait_record *wait)
{
	return wait->hint == HINT_FUTEX && wait->has_user_stack &&
	       READ_ONCE(entry_of_site(wait->futex_site)->classified) == 0;
}

/*
 * Sends the record of an ended wait, whose open word is in cpu->pending. If the ring is full the
 * wait is counted instead, unless user space already has it as an open wait.
 */
static __always_inline void send_wait(struct sched_cpu *cpu, struct task_struct *task,
				      struct task_storage *storage, struct user_sample *sample,
				      uint64_t size)
{
	const struct wait_record *wait = &sample->kernel.wait;

	if (ring_write(sample, size, is_first_of_site(wait) || ring_needs_wakeup(size)))
		return;
	cpu->common.lost++;
	if (storage && !(cpu->pending & OPEN_REPORTED))
		count_wait(cpu, task, storage, cpu->pending, wait->woken_ns, wait->end_ns);
}

/* Sends the sample that sched_switch prepared for the current task. */
static OUT_OF_LINE void send_pending(struct sched_cpu *cpu, bool with_user_stack)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct user_sample *sample = scratch_for(SCRATCH_OF_WAITERS);

	if (sample) {
		uint64_t size = with_user_stack ? copy_user_sample(sample, task, true) : 0;

		send_wait(cpu, task, storage_of(task), sample,
			  size ? size : kernel_sample_size(&sample->kernel));
	}
	cpu->pending = 0;
}

/* For the resume hooks. */
static __always_inline void complete_pending(struct sched_cpu *cpu)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct task_storage *storage = storage_of(task);
	const struct user_sample *sample = scratch_for(SCRATCH_OF_WAITERS);

	if (sample && storage)
		send_object(&sample->kernel.wait, task, storage, bpf_get_smp_processor_id());
	send_pending(cpu, sample && sample->kernel.wait.has_user_stack);
}

/* Keeps the task's last waits, which may explain a long hold of a lock: see lock_owner.h. */
static __always_inline void push_past_wait(struct task_storage *storage, uint64_t word,
					   uint64_t now)
{
	age_past_waits(storage->past);
	storage->past[0] = (struct past_wait){
		.time = { .start_ns = open_start_ns(word), .end_ns = now },
		.lock = storage->futex.identity ? storage->futex.identity
						: storage->locks.slots[0].address,
		.state = word & OPEN_STATE,
		.may_be_in_queue = storage->futex.identity && storage->attribution.is_queued &&
				   kind_of_site(storage->futex.site) != SITE_MIXED,
		.is_for_gil = skips_attribution(storage),
	};
}

/*
 * Whether a counted wait is also sent as a direct event. The lock view has its own threshold for
 * futexes, and its own count of the events that are dropped.
 */
static __always_inline bool should_send_direct(struct sched_cpu *cpu,
					       const struct task_storage *storage,
					       uint64_t duration_ns, uint64_t now)
{
	bool of_futex = storage->futex.identity &&
			duration_ns >= READ_ONCE(sched_control.futex_threshold_ns);

	if (!of_futex && !is_direct(duration_ns))
		return false;
	if (take_token(&budget.direct_ns, DIRECT_RATE, now) && ring_has_room())
		return true;
	cpu->common.direct_dropped += is_direct(duration_ns);
	cpu->futex_direct_dropped += of_futex;
	return false;
}

static OUT_OF_LINE void send_direct_wait(struct sched_cpu *cpu, struct task_struct *task,
					 struct task_storage *storage, uint64_t word, uint64_t now)
{
	struct user_sample *sample = scratch_for(SCRATCH_OF_WAITERS);

	if (!sample)
		return;
	describe_off_cpu(&sample->kernel.wait, RECORD_DIRECT, task, storage, word, now);
	cpu->common.direct_dropped += !ring_send(sample, sizeof(sample->kernel.wait));
}

/*
 * Sends the wait that push_past_wait() has just stored, or leaves it pending for the resume hook to
 * add the object and the user stack. The end time is read from there, since a BPF function takes at
 * most five arguments.
 */
static OUT_OF_LINE void send_wait_record(struct sched_cpu *cpu, struct task_struct *task,
					 struct task_storage *storage, uint64_t word, bool sampled)
{
	uint64_t now = storage->past[0].time.end_ns;
	struct user_sample *sample = scratch_for(SCRATCH_OF_WAITERS);

	if (!sample)
		return;

	struct kernel_sample *kernel = &sample->kernel;

	describe_off_cpu(&kernel->wait, RECORD_WAIT, task, storage, word, now);
	storage->past[0].hint = (uint8_t)kernel->wait.hint;
	storage->past[0].has_stack = sampled || (word & OPEN_STACK_SENT);
	if (sampled) {
		kernel->wait.cutoff_ns = storage->draw.cutoff_ns;
		kernel->wait.bonus_ns = storage->draw.bonus_ns;
		kernel->wait.overflow =
			count_futex(cpu, task, storage, now - open_start_ns(word), true);
		take_kernel_stack(kernel, task);
	}
	cpu->pending = word;
	/* A wait that was seen open has its stack and its object, but only its end shows who
	 * answered. */
	if (!storage->past[0].has_stack || !has_resume_hook || !has_user_stack(task)) {
		send_wait(cpu, task, storage, sample, kernel_sample_size(kernel));
		cpu->pending = 0;
	}
}

/* Whether the draw made at the wake-up already excludes the wait, as it does for nearly all. */
static __always_inline bool is_ruled_out(const struct sampling_draw *draw, uint64_t duration_ns)
{
	return draw->is_drawn && !draw->is_sampled && !settings.exact && !is_direct(duration_ns) &&
	       duration_ns + draw->bonus_ns < draw->needed_ns;
}

static __always_inline void end_wait(struct sched_cpu *cpu, struct task_struct *task,
				     struct task_storage *storage, uint64_t word, uint64_t now)
{
	uint64_t duration_ns = now - open_start_ns(word);

	if ((word & OPEN_STATE) == STATE_SLEEPING && duration_ns >= MIN_WAIT_FOR_SITE_NS)
		note_call_site(task, storage, duration_ns, now);
	refresh_hint(&storage->futex);

	bool sampled = !(word & OPEN_STACK_SENT) && !is_ruled_out(&storage->draw, duration_ns) &&
		       should_sample_at_end(cpu, storage, duration_ns, now);

	storage->mean_wait_ns += duration_ns / 8 - storage->mean_wait_ns / 8;
	push_past_wait(storage, word, now);
	if (sampled || (word & OPEN_REPORTED)) {
		send_wait_record(cpu, task, storage, word, sampled);
	} else {
		count_wait(cpu, task, storage, word, woken_at(storage, word), now);
		if (should_send_direct(cpu, storage, duration_ns, now))
			send_direct_wait(cpu, task, storage, word, now);
	}
}
