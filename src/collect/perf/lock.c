/* Pairs the tracepoints of lock contention, by the same rules as lock.bpf.c. */
#include "bpf/lock_pairing.h"
#include "collect/perf/decoder.h"

#define BEGIN "lock:contention_begin"
#define END "lock:contention_end"

enum lock_field {
	LOCK_ADDRESS,
	LOCK_TASK,
	LOCK_FLAGS,
};

struct waiter {
	struct lock_waits slots;
	struct wait waits[LOCK_NESTING]; /* start_ns is 0 in those that are not counted */
};

struct lock_decoder {
	struct decoder decoder;
	struct map waiters;
};

/* The kernel's own tid, which tasks outside a pid namespace have too. Idle tasks all have 0. */
static uint64_t waiter_key(const struct perf_record *record, const struct binding *binding)
{
	uint32_t tid = (uint32_t)binding_field(binding, LOCK_TASK, record);

	return tid ? tid : (uint64_t)(record->cpu + 1) << 32;
}

static void clear_slot(struct waiter *waiter, size_t index)
{
	stack_release(waiter->waits[index].key.stack);
	waiter->waits[index].key.stack = NULL;
	waiter->waits[index].start_ns = 0;
	waiter->slots.slots[index].address = 0;
}

static size_t count_waits(const struct waiter *waiter)
{
	size_t count = 0;

	for (size_t i = 0; i < LOCK_NESTING; i++) {
		if (waiter->slots.slots[i].address)
			count++;
	}
	return count;
}

/* Whatever it still waits for is unmatched. */
static void forget(struct lock_decoder *lock, struct waiter *waiter)
{
	lock->decoder.aggregator->tick.losses.unmatched += count_waits(waiter);
	for (size_t i = 0; i < LOCK_NESTING; i++)
		clear_slot(waiter, i);
	map_remove(&lock->waiters, waiter);
}

/* A task that is about to sleep on one lock waits for no other, so their ends were missed. */
static void drop_stale(struct decoder *decoder, struct waiter *waiter, uint64_t address,
		       uint64_t time_ns)
{
	for (size_t i = 0; i < LOCK_NESTING; i++) {
		const struct lock_wait *slot = &waiter->slots.slots[i];

		if (slot->address && slot->address != address && !is_queue_of(slot, address)) {
			decoder_count_unmatched(decoder, time_ns);
			clear_slot(waiter, i);
		}
	}
}

static void begin(struct decoder *decoder, const struct perf_record *record,
		  const struct binding *binding)
{
	struct lock_decoder *lock = (void *)decoder;
	uint64_t key = waiter_key(record, binding),
		 address = binding_field(binding, LOCK_ADDRESS, record);
	uint32_t flags = (uint32_t)binding_field(binding, LOCK_FLAGS, record);
	struct waiter *waiter =
		map_obtain(&lock->waiters, &key, sizeof(key), sizeof(*waiter), NULL);

	if (lock->waiters.count > UNFINISHED_LIMIT && map_first(&lock->waiters) != waiter)
		forget(lock, map_first(&lock->waiters));
	if (!lock_spins(flags))
		drop_stale(decoder, waiter, address, record->time_ns);

	const struct lock_wait *slot = lock_begin(&waiter->slots, address, flags, 0,
						  &decoder->aggregator->tick.losses.unmatched);

	if (!slot)
		return;

	struct wait *wait = &waiter->waits[slot - waiter->slots.slots];
	struct trace *trace = decoder->trace;

	stack_release(wait->key.stack);
	*wait = (struct wait){ .key = { .kind = lock_type(flags), .address = address },
			       .waiter = key };
	/* A wait outside the filters keeps its slot, so that its end is expected. */
	if ((slot->open & LOCK_INNER) || !trace_wants_cpu(trace, record->cpu) ||
	    !trace_identify(trace, record->pid, record->tid, record->cgroup_id, &wait->key))
		return;
	wait->start_ns = record->time_ns;
	wait->key.name = trace_name_address(trace, address);
	wait->key.stack = decoder_take_stack(decoder, record, KERNEL_FRAMES_ONLY);
}

static void end(struct decoder *decoder, const struct perf_record *record,
		const struct binding *binding)
{
	struct lock_decoder *lock = (void *)decoder;
	uint64_t key = waiter_key(record, binding),
		 address = binding_field(binding, LOCK_ADDRESS, record);
	struct waiter *waiter = map_find(&lock->waiters, &key, sizeof(key));
	const struct lock_wait *slot =
		waiter && address ? lock_end(&waiter->slots, address, 0) : NULL;

	if (!slot) {
		/* A recording of some CPUs has the ends from all. */
		if (!decoder->trace->input || !decoder->trace->input->cpus.count)
			decoder_count_unmatched(decoder, record->time_ns);
		return;
	}

	size_t index = (size_t)(slot - waiter->slots.slots);
	struct wait *wait = &waiter->waits[index];

	if (wait->start_ns) {
		wait->end_ns = record->time_ns;
		wait->cpu = record->cpu;
		if (!wait->key.stack)
			wait->key.stack = decoder_take_stack(decoder, record, KERNEL_FRAMES_ONLY);
		decoder_add_ended(decoder, wait);
	}
	clear_slot(waiter, index);
}

static void read_other(struct decoder *decoder, const struct perf_record *record)
{
	struct lock_decoder *lock = (void *)decoder;
	uint64_t key = record->type == PERF_RECORD_EXIT ? perf_task_change(record).tid : 0;
	struct waiter *waiter = key ? map_find(&lock->waiters, &key, sizeof(key)) : NULL;

	/* In a file from a pid namespace, the number may be another task's in the kernel. */
	if (waiter && waiter->waits[0].key.tid == key)
		forget(lock, waiter);
}

static bool misses_cpus(const struct decoder *decoder)
{
	return input_misses_cpus(decoder->trace->input,
				 find_tracepoint(decoder->trace->events, END));
}

static void warn_at_end(struct decoder *decoder)
{
	if (misses_cpus(decoder))
		context_warn(decoder->trace->ctx, "the recording covers only some CPUs, so a lock "
						  "wait that ended on another is left out");
}

/* A spin is short, and one that seems to outlast a tick has most likely lost its end. */
static void flush(struct decoder *decoder, uint64_t end_ns)
{
	if (misses_cpus(decoder))
		return;
	map_for_each(struct waiter, waiter, &((struct lock_decoder *)decoder)->waiters) {
		for (size_t i = 0; i < LOCK_NESTING; i++) {
			const struct lock_wait *slot = &waiter->slots.slots[i];
			struct wait *wait = &waiter->waits[i];

			wait->end_ns = end_ns;
			if (slot->address && wait->start_ns && wait->start_ns <= end_ns &&
			    !lock_spins(slot->flags))
				aggregator_add_open(decoder->aggregator, wait);
		}
	}
}

static void prune(struct decoder *decoder)
{
	struct lock_decoder *lock = (void *)decoder;

	map_for_each(struct waiter, waiter, &lock->waiters) {
		if (!count_waits(waiter))
			forget(lock, waiter);
	}
}

/* Any waiter may have woken on that CPU, and a begin must not meet the end of a later wait. */
static void handle_loss(struct decoder *decoder, uint32_t cpu, uint64_t since_ns)
{
	struct lock_decoder *lock = (void *)decoder;

	(void)cpu, (void)since_ns;
	map_for_each(struct waiter, waiter, &lock->waiters)
		forget(lock, waiter);
}

static void clear(struct decoder *decoder)
{
	handle_loss(decoder, 0, 0);
	map_clear(&((struct lock_decoder *)decoder)->waiters);
}

static bool suits(const struct perf_input *input)
{
	return find_tracepoint(&input->file->events, BEGIN) &&
	       find_tracepoint(&input->file->events, END);
}

/* perf takes the caller from whichever event it is at, so a recording has a callchain on both. */
static bool open_events(struct evlist *evlist, const struct evlist_plan *plan, struct error *error)
{
	struct evlist_request request = { .name = BEGIN,
					  .attributes = { .sample_type = PERF_SAMPLE_CALLCHAIN |
									 plan->cgroup_field,
							  .exclude_callchain_user = 1 },
					  .target = plan->opened_on,
					  .cpus = plan->is_recording ? &plan->target->cpus : NULL };

	if (!evlist_add(evlist, &request, error))
		return false;
	request.name = END;
	request.cpus = NULL;
	request.attributes.sample_type = plan->is_recording ? PERF_SAMPLE_CALLCHAIN : 0;
	return evlist_add(evlist, &request, error);
}

const struct decoder_type lock_decoder = {
	.size = sizeof(struct lock_decoder),
	.uses =
		(const struct tracepoint_use[]){
			{ .name = BEGIN,
			  .handle = begin,
			  .fields = { "lock_addr", "common_pid", "flags" } },
			{ .name = END, .handle = end, .fields = { "lock_addr", "common_pid" } },
			{ 0 },
		},
	.suits = suits,
	.open_events = open_events,
	.read_other = read_other,
	.warn_at_end = warn_at_end,
	.handle_loss = handle_loss,
	.flush = flush,
	.prune = prune,
	.clear = clear,
};
