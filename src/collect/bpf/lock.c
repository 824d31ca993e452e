/* The lock collector: loads bpf/lock.bpf.c, and reads its records, counters and open waits. */
#include "bpf/lock.h"
#include "bpf/tasks.h"
#include "collect/bpf/wait_records.h"
#include "entries/lock.h"

#include "bpf/lock.skel.h"

#define RING_BYTES (1 << 20)
#define EXACT_RING_BYTES (16 << 20)

struct lock_collector {
	struct collector collector;
	struct lock_bpf *skeleton;
	struct bpf_link *iterator;
};

static bool load(struct collector *collector, struct error *error)
{
	struct lock_collector *lock = (void *)collector;
	struct context *ctx = collector->ctx;

	if (!context_mark_targets(ctx, error))
		return false;

	struct lock_bpf *skeleton = lock->skeleton =
		lock_bpf__open_opts(core_types_options(&collector->programs.types));

	if (!skeleton)
		return programs_fail(error, "open");

	struct collector_parts parts = {
		COLLECTOR_PARTS(skeleton, cpus),
		.ring_bytes = ctx->options.exact ? EXACT_RING_BYTES : RING_BYTES,
		.tables = skeleton->maps.counter_tables,
		.counters = { .most_per_cpu = 4096,
			      .average_per_cpu = 384,
			      .least_pool = 32768,
			      .overflow_slots = LOCK_TYPES,
			      .spare_slots = SPARE_SLOTS },
	};

	if (!collector_load(collector, &parts, error))
		return false;
	collector->tables.control = &skeleton->bss->control;
	lock->iterator =
		programs_keep(&collector->programs,
			      bpf_program__attach_iter(skeleton->progs.lock_iterator, NULL));
	if (!lock->iterator)
		return programs_fail(error, "attach");
	return true;
}

const char *const inner_lock_names[] = { [NAME_MMAP_LOCK] = "mmap_lock",
					 [NAME_I_RWSEM] = "i_rwsem",
					 [NAME_RQ_LOCK] = "rq_lock",
					 [NAME_SIGLOCK] = "siglock",
					 [LOCK_NAMES] = NULL };

/*
 * The programs name some locks inside other objects. A global lock has a name if kallsyms lists
 * data symbols. Any other goes by the slab cache that it lies in.
 */
static void name_lock(struct context *ctx, struct key *key, uint64_t address,
		      const struct lock_label *label)
{
	scoped_buffer struct buffer name = { 0 };

	key->address = address;
	if (label->name && label->name < LOCK_NAMES) {
		key->name = name_intern(&ctx->names, inner_lock_names[label->name]);
		lock_key_set(key, (struct lock_key){ .container = label->address_or_id });
	} else if (kernel_symbols_describe(ctx->kernel_symbols, address, &name) ||
		   surroundings_name_slab(ctx->surroundings, address, &name)) {
		key->name = name_intern(&ctx->names, buffer_text(&name));
	}
}

static void read_record(struct collector *collector, const void *record, size_t size)
{
	const struct wait_record *source = record;
	struct wait wait;

	if (!read_wait_record(collector, record, size, &wait))
		return;
	name_lock(collector->ctx, &wait.key, source->address, &source->label);
	wait.key.culprit =
		culprit_of_record(&collector->ctx->recent_stacks, &source->owner, source->end_ns);
	feed_wait(collector->aggregator, source->kind, &wait);
	stack_release(wait.key.stack);
}

static void read_open_waits(void *context, const void *records, size_t size)
{
	const uint8_t *next = records;

	while (size >= sizeof(struct wait_record)) {
		size_t record_size = MIN(kernel_sample_bytes((const void *)next), size);

		read_record(context, next, record_size);
		next += record_size;
		size -= record_size;
	}
}

static void read_counter(void *context, const struct counter_slot *slot, uint32_t cpu)
{
	struct collector *collector = context;
	const struct lock_counter *counter = (const void *)slot;

	(void)cpu;
	if (!counter->waits.count)
		return;

	struct key key = key_of_slot(collector->ctx, slot, &counter->task);

	if (!key.overflow)
		name_lock(collector->ctx, &key, slot->address, &counter->label);
	key.kind = tag_kind(slot->tag);
	aggregator_add_counted(collector->aggregator, &key,
			       &(struct counted_waits){ .count = counter->waits.count,
							.total_ns = counter->waits.total_ns,
							.min_ns = counter->min_ns,
							.max_ns = counter->waits.max_ns });
}

static void flush(struct collector *collector, enum flush_mode mode)
{
	struct lock_collector *lock = (void *)collector;

	counter_tables_swap(&collector->tables, mode, read_counter, collector);
	if (!run_iterator(lock->iterator, read_open_waits, collector))
		collector->user_space_lost++;
	count_marking_failures(collector);
}

/* The view's other entries come from the scheduler collector, and stand for the whole tick. */
static enum hook_group group_of(const struct key *key)
{
	return key->kind < LOCK_FUTEX ? HOOKS_OF_CONTENTION : HOOKS_OF_LIFETIMES;
}

static void unload(struct collector *collector)
{
	lock_bpf__destroy(((struct lock_collector *)collector)->skeleton);
}

const struct collector_type lock_collector = {
	.size = sizeof(struct lock_collector),
	.tracepoints = (const char *const[]){ "lock:contention_begin", "lock:contention_end",
					      "task:task_newtask", NULL },
	.load = load,
	.read_record = read_record,
	.flush = flush,
	.group_of = group_of,
	.unload = unload,
};
