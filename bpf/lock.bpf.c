/*
 * The lock collector. It times waits for kernel locks, from the tracepoint contention_begin to
 * contention_end.
 *
 * A spinning wait is kept per CPU and one that may sleep in task storage (lock_pairing.h). At its
 * end a wait is sent as a record if it is sampled for a stack, or if the task iterator has reported
 * it open. Otherwise it is counted by lock, type and thread in its CPU's counter table. The
 * scheduler collector's sched_waking finds the owner (lock_owner.h).
 *
 * contention_end fires with the lock held, and that can be any lock in the kernel, even one inside
 * a BPF map. If its program then took that lock, the CPU would deadlock. So it counts in plain
 * arrays, never in a hash map; it never creates task storage; and nothing else writes its ring. It
 * can contend for the ring's lock only with itself on another CPU, and the kernel does not re-enter
 * it then.
 */
#include "wait.bpf.h"

#include "lock.h"
#include "lock_names.bpf.h"

MAPPED_ARRAY(cpus, struct lock_cpu);
MAPPED_ARRAY(counter_tables, struct lock_counter);

#define PAGE_BITS 4095

/* Scratch space for the task iterator, which only one reader runs. */
struct kernel_sample open_sample;

/*
 * A stack is taken with the lock held, so there are few: 238 a second from the common token bucket
 * and 119 from the pool, of which each counter slot gets 15.
 */
#define LOCK_RATES                                                                                 \
	((struct budget_rates){ .common = { .period_shift = 22, .burst = 1024 },                   \
				.pool = { .period_shift = 23, .burst = 1024 },                     \
				.own = { .period_shift = 26, .burst = 2 } })

/*
 * The generation (see lock_pairing.h) of a spinning wait. A spinning task does not leave its CPU.
 */
static __always_inline uint64_t spin_generation(const struct task_struct *task)
{
	return (uint64_t)(task->nvcsw + task->nivcsw) << 32 | (uint32_t)task->pid;
}

/*
 * Whether this thread is writing one of pxtop's rings, so that the contended lock is that ring's.
 */
static __always_inline bool is_writing_own_ring(void)
{
	const uint32_t *writer = array_at(&shared_writer, 0);

	return writer && *writer && *writer == writer_id();
}

/* A slot that is new is told whose it is. The caller is between counters_enter() and its leave. */
static __always_inline struct lock_counter *obtain_counter(struct lock_cpu *cpu,
							   struct task_struct *task,
							   const struct task_storage *storage,
							   uint64_t address, uint8_t type)
{
	bool claimed = false;
	struct lock_counter *counter = find_counter(
		&counter_tables, LOCK_TYPES, &cpu->common,
		make_tag(type, (uint32_t)task->tgid, (uint32_t)task->pid), address, &claimed);

	if (counter && claimed) {
		identify(&counter->task, task, storage);
		name_lock(&counter->label, address, type, task);
	}
	return counter;
}

/*
 * The end of a wait runs with the lock held, and many spinlocks are held for no longer than it
 * takes to miss the cache. So a spinner finds its slot while it has to wait anyway.
 */
static __always_inline void prepare_counter(struct lock_cpu *cpu, struct task_struct *task,
					    const struct task_storage *storage, uint64_t address,
					    uint8_t type)
{
	if (!counters_enter(&cpu->common, 0))
		return;
	obtain_counter(cpu, task, storage, address, type);
	counters_leave(&cpu->common, 0);
}

SEC("tp_btf/contention_begin")
int BPF_PROG(lock_wait_begin, void *lock, unsigned int flags)
{
	METER_HOOK(HOOKS_OF_CONTENTION);
	struct task_struct *task = bpf_get_current_task_btf();
	struct lock_cpu *cpu = this_cpu(&cpus);
	struct task_storage *storage = storage_of(task);
	struct lock_wait *wait = NULL;

	/* Until counting starts, the end may have no hook yet. */
	if (!cpu || !READ_ONCE(control.start_ns))
		return 0;
	if (lock_spins(flags) && is_writing_own_ring()) {
		/* The kernel will skip the end if our end program is the one that spins. */
		cpu->common.own_misses += cpu->common.writing[0];
		return 0;
	}
	if (lock_spins(flags) && (storage || settings.whole_machine))
		wait = lock_begin(&cpu->spinning, (uint64_t)lock, flags, spin_generation(task),
				  &cpu->common.unmatched);
	else if (storage)
		wait = lock_begin(&storage->locks, (uint64_t)lock, flags, sleep_generation(task),
				  &cpu->common.unmatched);
	if (wait && storage && !lock_spins(flags)) {
		attribution_begin(&storage->attribution, (uint64_t)lock);
		storage->holder = holder_of((uint64_t)lock, lock_type(flags));
	}
	/* A wait outside the filters keeps its slot, with no start, so that its end is expected. */
	if (!wait || wait->open || !passes_filters(task, storage, bpf_get_smp_processor_id()))
		return 0;
	wait->open = open_word(bpf_ktime_get_ns(), 0);
	if (lock_spins(flags))
		prepare_counter(cpu, task, storage, (uint64_t)lock, lock_type(flags));
	return 0;
}

/*
 * Whether this is the lock of any BPF ring buffer. Nothing is sent under one: another tracer's
 * contention_end program may hold its ring and want ours, just as we hold ours and want its. A
 * struct bpf_ringbuf is recognised by starting on a page, with a mask of 2^n - 1.
 */
static __always_inline bool is_ring_lock(uint64_t address)
{
	const struct bpf_ringbuf *ring_start = (const void *)(address & ~(uint64_t)PAGE_BITS);
	uint64_t mask = 0;

	if ((address & PAGE_BITS) != bpf_core_field_offset(struct bpf_ringbuf, spinlock))
		return false;
	bpf_probe_read_kernel(&mask, sizeof(mask), &ring_start->mask);
	return mask >= PAGE_BITS && mask <= UINT32_MAX && !(mask & (mask + 1));
}

struct ended_wait {
	struct task_struct *task;
	struct task_storage *storage;
	uint64_t address;
	uint64_t word;
	uint64_t now;
	uint8_t type;
};

static __always_inline void describe_lock_wait(struct wait_record *record, enum record_kind kind,
					       const struct ended_wait *ended)
{
	describe_wait(record, kind, ended->type, ended->word, ended->now);
	record->address = ended->address;
	identify(&record->task, ended->task, ended->storage);
	name_lock(&record->label, ended->address, ended->type, ended->task);
	if (kind == RECORD_OPEN) {
		/* A waiter that has been woken may have been handed the lock. */
		name_holder(&record->owner,
			    ended->task->__state ? holder_of(ended->address, ended->type) : 0);
		return;
	}
	if (!ended->storage || lock_spins(ended->type))
		return;
	if (ended->storage->attribution.lock == ended->address &&
	    ended->storage->attribution.owner.context)
		record->owner = ended->storage->attribution.owner;
	else
		name_holder(&record->owner, ended->storage->holder);
}

/*
 * Sends the wait if it is sampled for a stack, or if user space awaits its end. Returns false if it
 * is to be counted instead.
 */
static __always_inline bool send_wait_record(void *context, struct lock_cpu *cpu,
					     struct lock_counter *counter,
					     const struct ended_wait *ended)
{
	struct kernel_sample *sample = &cpu->sample;
	bool reported = ended->word & OPEN_REPORTED;
	struct sampling_draw draw = { 0 };
	bool sampled = should_sample(&cpu->common, LOCK_RATES, &counter->token_bucket_ns,
				     ended->now - open_start_ns(ended->word), ended->now, &draw);

	if (!sampled && !reported)
		return false;
	describe_lock_wait(&sample->wait, RECORD_WAIT, ended);
	sample->wait.cutoff_ns = sampled ? draw.cutoff_ns : 0;
	sample->wait.overflow = counter->slot.tag & TAG_OVERFLOW;
	if (sampled)
		set_frames(sample,
			   bpf_get_stack(context, sample->frames, sizeof(sample->frames), 0));
	if (ring_send(sample, kernel_sample_size(sample)))
		return true;
	cpu->common.lost++;
	return reported;
}

static __always_inline void account_wait(void *context, struct lock_cpu *cpu,
					 const struct ended_wait *ended)
{
	uint64_t duration_ns = ended->now - open_start_ns(ended->word);
	bool may_send = ended->type != LOCK_SPIN || !is_ring_lock(ended->address);
	struct lock_counter *counter =
		obtain_counter(cpu, ended->task, ended->storage, ended->address, ended->type);

	if (!counter || (may_send && send_wait_record(context, cpu, counter, ended)))
		return;
	if (!counter->waits.count || duration_ns < counter->min_ns)
		counter->min_ns = duration_ns;
	wait_counter_add(&counter->waits, duration_ns);
	if (may_send && is_direct(duration_ns) && may_send_direct(&cpu->common, ended->now)) {
		describe_lock_wait(&cpu->sample.wait, RECORD_DIRECT, ended);
		if (!ring_send(&cpu->sample.wait, sizeof(cpu->sample.wait)))
			cpu->common.direct_dropped++;
	}
}

SEC("tp_btf/contention_end")
int BPF_PROG(lock_wait_end, void *lock)
{
	METER_HOOK(HOOKS_OF_CONTENTION);
	struct ended_wait ended = { .task = bpf_get_current_task_btf(), .address = (uint64_t)lock };
	struct lock_cpu *cpu = this_cpu(&cpus);
	struct lock_wait *wait = NULL;

	ended.storage = storage_of(ended.task);
	if (!cpu || (!ended.storage && !settings.whole_machine))
		return 0;
	if (ended.storage)
		wait = lock_end(&ended.storage->locks, ended.address, sleep_generation(ended.task));
	if (!wait)
		wait = lock_end(&cpu->spinning, ended.address, spin_generation(ended.task));
	if (!wait) {
		cpu->common.unmatched += ended.storage && !is_writing_own_ring();
		return 0;
	}
	ended.type = lock_type(wait->flags);
	ended.word = exchange(&wait->open, 0);
	wait->address = 0;
	if (!open_start_ns(ended.word) ||
	    !has_traced_since(HOOKS_OF_CONTENTION, open_start_ns(ended.word)))
		return 0;
	ended.now = bpf_ktime_get_ns();
	if (!counters_enter(&cpu->common, 0)) {
		cpu->common.lost++;
		return 0;
	}
	account_wait(ctx, cpu, &ended);
	counters_leave(&cpu->common, 0);
	return 0;
}

static __always_inline void report_open_wait(struct seq_file *output, struct task_struct *task,
					     struct task_storage *storage, struct lock_wait *wait)
{
	uint64_t word = READ_ONCE(wait->open);

	if (!open_start_ns(word) || wait->generation != sleep_generation(task) ||
	    !has_traced_since(HOOKS_OF_CONTENTION, open_start_ns(word)))
		return;
	/* A mutex that is still spinning will be acquired in a moment, and has no stack to take. */
	if (task->on_cpu && !(word & OPEN_REPORTED))
		return;

	struct ended_wait open = { .task = task,
				   .storage = storage,
				   .address = wait->address,
				   .word = word,
				   .now = bpf_ktime_get_ns(),
				   .type = lock_type(wait->flags) };

	describe_lock_wait(&open_sample.wait, RECORD_OPEN, &open);
	if (!(word & OPEN_STACK_SENT))
		set_frames(&open_sample, bpf_get_task_stack(task, open_sample.frames,
							    sizeof(open_sample.frames), 0));
	/* If the word is unchanged, so is everything that was read above. */
	if (!compare_and_swap(&wait->open, word, word | OPEN_REPORTED))
		return;
	word |= OPEN_REPORTED;
	if (!bpf_seq_write(output, &open_sample, (uint32_t)kernel_sample_size(&open_sample)) &&
	    open_sample.wait.kernel_frames)
		__sync_val_compare_and_swap(&wait->open, word, word | OPEN_STACK_SENT);
}

/*
 * The task iterator, which user space runs at each tick. It reports the sleeping waits that are
 * still open.
 */
SEC("iter/task")
int lock_iterator(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct task_storage *storage = task ? storage_of(task) : NULL;

	for (int i = 0; storage && i < LOCK_NESTING; i++)
		report_open_wait(context->meta->seq, task, storage, &storage->locks.slots[i]);
	return 0;
}
