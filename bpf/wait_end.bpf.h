/* Accounts for a wait as its task comes back: in a counter, or as a record with a stack. */
#pragma once

#include "off_cpu.bpf.h"

/* Whether one of the hooks that run in the task that has just come back is attached. */
bool has_resume_hook;

/*
 * 238 stacks a second are open to any wait. Three pools have 60 more each, for those that have had
 * few of their own. A crowd of threads doubles all four.
 */
enum pool_index {
	POOL_OF_THREADS, /* for kinds of thread that have had under 15 */
	POOL_OF_FUTEXES, /* for the sites of futexes that may be locks, and have had under 60 */
	POOL_OF_OWNERS, /* for threads that block while they hold a lock, whom a crowd would hide */
};

#define COMMON_RATE ((struct rate){ .period_shift = 22, .burst = 512 })
#define POOL_RATE ((struct rate){ .period_shift = 24, .burst = 256 })
#define THREAD_OWN_SHIFT 26
#define FUTEX_OWN_SHIFT 24
#define OWN_BURST 16

#define THREAD_KINDS 1024
/* Looking at the registers would be a large part of the cost of a shorter wait. */
#define LEAST_SITED_NS 20000
/* After a thread's first waits its sites are mostly known, and only some are looked at. */
#define FIRST_WAITS 64
#define WAITS_PER_LOOK 8

/* Threads share one if they wait at the same sites and their names are alike. */
uint64_t thread_allowances_ns[THREAD_KINDS];

static __always_inline bool is_one_in(uint32_t count, uint64_t now)
{
	/* A hash of the time is random enough. */
	return now * 0x9e3779b97f4a7c15 < UINT64_MAX / count;
}

/* The registers and the name are seldom in this CPU's cache. */
static SELDOM void note_call_site(struct task_struct *task, struct task_slot *slot,
				  uint64_t duration_ns, uint64_t now)
{
	if (slot->sited_waits < FIRST_WAITS)
		slot->sited_waits++;
	else if (duration_ns < WAITS_PER_LOOK * slot->mean_wait_ns / 2 &&
		 !is_one_in(WAITS_PER_LOOK, now))
		return;
	slot->sites |= bits_of_call_site(task);
	slot->kind = (uint16_t)((slot->sites + letters_of_name(task)) * 0x9e3779b97f4a7c15 >> 48);
}

static __always_inline bool choose_wait(struct sched_cpu *cpu, struct task_slot *slot,
					uint64_t duration_ns, uint64_t now)
{
	uint64_t *allowance_ns = &thread_allowances_ns[slot->kind % THREAD_KINDS];
	struct budget_rates rates = { .common = COMMON_RATE,
				      .pool = POOL_RATE,
				      .own = { .period_shift = THREAD_OWN_SHIFT,
					       .burst = OWN_BURST } };

	if (!slot->ticket.is_drawn)
		slot->ticket.bonus_ns = slot->mean_wait_ns / 8;
	rates.common.discount_shift = rates.pool.discount_shift = sched_control.is_crowded & 1;
	if (slot->blocks_in_locks)
		rates.pool_index = POOL_OF_OWNERS;
	if (slot->futex.identity) {
		rates.own.period_shift = FUTEX_OWN_SHIFT;
		rates.pool_index = POOL_OF_FUTEXES;
		allowance_ns = &entry_of_site(slot->futex.site)->allowance_ns;
	}
	return choose_stack(&cpu->common, rates, allowance_ns, duration_ns, now, &slot->ticket);
}

/* For the few waits that have not lost already. Out of line, it leaves the rest their registers. */
static SELDOM bool choose_at_end(struct sched_cpu *cpu, struct task_slot *slot,
				 uint64_t duration_ns, uint64_t now)
{
	return choose_wait(cpu, slot, duration_ns, now);
}

/* Counts a futex wait unless it is sent singly. Returns whether its slot is the overflow one. */
static SELDOM bool count_futex(struct sched_cpu *cpu, struct task_struct *task,
			       const struct task_slot *slot, uint64_t duration_ns, bool single)
{
	uint8_t kind = (uint8_t)(wait_class(STATE_SLEEPING, slot->futex.hint) - CLASS_FUTEX);
	bool claimed = false;

	if (!slot->futex.identity || !bank_enter(&cpu->common, 0))
		return false;

	struct futex_counter *counter =
		bank_find(&banks, FUTEX_KINDS, &cpu->common,
			  make_tag(kind, (uint32_t)task->tgid, (uint32_t)task->pid),
			  slot->futex.identity, &claimed);
	bool overflows = counter && (counter->slot.tag & TAG_OVERFLOW);

	if (counter && !single) {
		if (!counter->waits.count) {
			identify(&counter->task, task, slot);
			counter->address = slot->futex.address;
		}
		if (!counter->waits.count || duration_ns < counter->min_ns)
			counter->min_ns = duration_ns;
		counter->sites |= site_bits(slot->futex.site);
		wait_counter_add(&counter->waits, duration_ns);
	}
	bank_leave(&cpu->common, 0);
	return overflows;
}

static __always_inline void count_wait(struct sched_cpu *cpu, struct task_struct *task,
				       struct task_slot *slot, uint64_t word, uint64_t woken_ns,
				       uint64_t now)
{
	uint32_t state = word & OPEN_STATE, hint = slot->futex.hint;

	if (state == STATE_UNINTERRUPTIBLE && awaited_lock(task, slot))
		hint = HINT_KERNEL_LOCK;

	struct wait_counter *counter = &slot->counters[wait_class(state, hint) % WAIT_CLASSES];

	wait_counter_add(counter, now - open_start_ns(word));
	counter->runnable_ns += runnable_part(open_start_ns(word), woken_ns, now);
	if (slot->futex.identity && state != STATE_STOPPED)
		count_futex(cpu, task, slot, now - open_start_ns(word), false);
}

/* The sooner user space has judged a new site, the fewer of its waits are of unknown kind. */
static __always_inline bool is_first_of_site(const struct wait_record *wait)
{
	return wait->hint == HINT_FUTEX && wait->has_user_stack &&
	       READ_ONCE(entry_of_site(wait->futex_site)->judged) == 0;
}

/* Sends the sample of an ended wait. If the ring is full, the wait falls back on its counter. */
static __always_inline void send_wait(struct sched_cpu *cpu, struct task_struct *task,
				      struct task_slot *slot, struct user_sample *sample,
				      uint64_t size)
{
	const struct wait_record *wait = &sample->kernel.wait;

	if (ring_write(sample, size, is_first_of_site(wait) || ring_piles_up(size)))
		return;
	cpu->common.lost++;
	if (slot && !(cpu->pending & OPEN_REPORTED))
		count_wait(cpu, task, slot, cpu->pending, wait->woken_ns, wait->end_ns);
}

static SELDOM void send_pending(struct sched_cpu *cpu, bool with_user_stack)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct user_sample *sample = this_cpu(&samples);

	if (sample) {
		uint64_t size = with_user_stack ? copy_user_stack(sample, task, true) : 0;

		send_wait(cpu, task, slot_of(task), sample,
			  size ? size : kernel_sample_size(&sample->kernel));
	}
	cpu->pending = 0;
}

static __always_inline void remember(struct task_slot *slot, uint64_t word, uint64_t now)
{
	slot->past[1] = slot->past[0];
	slot->past[0] = (struct past_wait){
		.time = { .start_ns = open_start_ns(word), .end_ns = now },
		.lock = slot->futex.identity ? slot->futex.identity : slot->locks.slots[0].address,
		.state = word & OPEN_STATE,
	};
}

static __always_inline bool lists_singly(struct sched_cpu *cpu, const struct task_slot *slot,
					 uint64_t duration_ns, uint64_t now)
{
	bool of_futex =
		slot->futex.identity && duration_ns >= READ_ONCE(sched_control.futex_threshold_ns);

	if (!of_futex && !is_direct(duration_ns))
		return false;
	if (grant(&budget.direct_ns, DIRECT_RATE, now) && ring_has_room())
		return true;
	cpu->common.direct_dropped += is_direct(duration_ns);
	cpu->futex_directs_dropped += of_futex;
	return false;
}

static SELDOM void list_wait(struct sched_cpu *cpu, struct task_struct *task,
			     struct task_slot *slot, uint64_t word, uint64_t now)
{
	struct user_sample *sample = this_cpu(&samples);

	if (!sample)
		return;
	describe_off_cpu(&sample->kernel.wait, RECORD_DIRECT, task, slot, word, now);
	cpu->common.direct_dropped += !ring_send(sample, sizeof(sample->kernel.wait));
}

/* The wait is the one that was last remembered. A BPF function takes at most five arguments. */
static SELDOM void send_singly(struct sched_cpu *cpu, struct task_struct *task,
			       struct task_slot *slot, uint64_t word, bool chosen)
{
	uint64_t now = slot->past[0].time.end_ns;
	struct user_sample *sample = this_cpu(&samples);

	if (!sample)
		return;

	struct kernel_sample *kernel = &sample->kernel;

	describe_off_cpu(&kernel->wait, RECORD_WAIT, task, slot, word, now);
	slot->past[0].hint = (uint8_t)kernel->wait.hint;
	slot->past[0].has_stack = chosen || (word & OPEN_STACKED);
	if (chosen) {
		kernel->wait.cutoff_ns = slot->ticket.cutoff_ns;
		kernel->wait.bonus_ns = slot->ticket.bonus_ns;
		kernel->wait.overflow =
			count_futex(cpu, task, slot, now - open_start_ns(word), true);
		take_kernel_stack(kernel, task);
	}
	cpu->pending = word;
	if (!chosen || !has_resume_hook || !kernel->wait.has_user_stack) {
		send_wait(cpu, task, slot, sample, kernel_sample_size(kernel));
		cpu->pending = 0;
	}
}

/* Nearly every wait has, when its waker drew for it. */
static __always_inline bool has_lost_draw(const struct ticket *ticket, uint64_t duration_ns)
{
	return ticket->is_drawn && !ticket->has_won && !settings.exact && !is_direct(duration_ns) &&
	       duration_ns + ticket->bonus_ns < ticket->least_ns;
}

static __always_inline void end_wait(struct sched_cpu *cpu, struct task_struct *task,
				     struct task_slot *slot, uint64_t word, uint64_t now)
{
	uint64_t duration_ns = now - open_start_ns(word);

	if ((word & OPEN_STATE) == STATE_SLEEPING && duration_ns >= LEAST_SITED_NS)
		note_call_site(task, slot, duration_ns, now);
	reconsider(&slot->futex);

	bool chosen = !(word & OPEN_STACKED) && !has_lost_draw(&slot->ticket, duration_ns) &&
		      choose_at_end(cpu, slot, duration_ns, now);

	slot->mean_wait_ns += duration_ns / 8 - slot->mean_wait_ns / 8;
	remember(slot, word, now);
	if (chosen || (word & OPEN_REPORTED)) {
		send_singly(cpu, task, slot, word, chosen);
	} else {
		count_wait(cpu, task, slot, word, woken_at(slot, word), now);
		if (lists_singly(cpu, slot, duration_ns, now))
			list_wait(cpu, task, slot, word, now);
	}
}
