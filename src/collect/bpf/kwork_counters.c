/* Turns the kwork programs' counters, records and work slots into an aggregator's inputs. */
#include "collect/bpf/kwork_counters.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "entries/kwork.h"

void kwork_softirq_name(uint32_t number, struct buffer *out)
{
	/* The kernel has numbered them this way since 2.6. */
	static const char *const names[] = {
		"HI",	    "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
		"IRQ_POLL", "TASKLET", "SCHED",	 "HRTIMER", "RCU",
	};

	if (number < ARRAY_SIZE(names))
		buffer_puts(out, names[number]);
	else
		buffer_printf(out, "softirq %" PRIu32, number);
}

const char *kwork_vector_name(enum kwork_vector vector)
{
#define VECTOR_NAME(name) #name,
	static const char *const names[] = { KWORK_VECTORS(VECTOR_NAME) };

	return names[vector % VECTOR_COUNT];
}

static struct key key_of(struct kwork_reader *reader, uint64_t tag, uint64_t address,
			 const char *irq_name)
{
	struct key key = { .kind = tag_kind(tag),
			   .cpu = tag_detail(tag),

			   .overflow = !!(tag & TAG_OVERFLOW) };
	scoped_buffer struct buffer name = { 0 };

	kwork_key_set(&key, (struct kwork_key){ .number = tag_number(tag) });
	if (key.overflow)
		return key;
	if (key.kind == KWORK_IRQ)
		buffer_printf(&name, "%.*s", IRQ_NAME_SIZE, irq_name);
	else if (key.kind == KWORK_VECTOR)
		buffer_puts(&name, kwork_vector_name((enum kwork_vector)address));
	else if (key.kind == KWORK_SOFTIRQ)
		kwork_softirq_name(tag_number(tag), &name);
	else if (!kernel_symbols_describe(reader->kernel_symbols, address, &name))
		buffer_printf(&name, "0x%" PRIx64, address);
	key.name = name_intern(reader->names, buffer_text(&name));
	return key;
}

void kwork_read_record(struct kwork_reader *reader, const struct kwork_record *record)
{
	aggregator_add_direct(reader->aggregator,
			      &(struct wait){ .key = key_of(reader, record->tag, record->address,
							    record->irq_name),
					      .start_ns = record->start_ns,
					      .end_ns = record->end_ns });
}

/*
 * The programs keep no minimum, so this is the least that it can be. The stats need one, or they
 * would take that of the first long work item that they are merged with.
 */
static uint64_t shortest_run_ns(const struct kwork_counter *counter)
{
	uint32_t bucket = 0;

	if (counter->count == 1)
		return counter->max_ns;
	while (bucket < KWORK_BUCKETS - 1 && !counter->buckets[bucket])
		bucket++;
	return MIN(MAX(bucket_low_ns(bucket), 1), counter->max_ns);
}

static void read_counter(void *context, const struct counter_slot *slot, uint32_t cpu)
{
	struct kwork_reader *reader = context;
	const struct kwork_counter *counter = (const void *)slot;

	if (!counter->count)
		return;

	struct key key = key_of(reader, slot->tag, slot->address, counter->irq_name);
	struct stats stats = {
		.count = counter->count,
		.total_ns = counter->total_ns,
		.seen = { .min_ns = shortest_run_ns(counter),
			  .max_ns = counter->max_ns,
			  .max_start_ns = counter->max_start_ns },
	};
	uint32_t longest = MIN(duration_bucket(counter->max_ns), KWORK_BUCKETS - 1);

	*kwork_stats_obtain(&stats) = (struct kwork_stats){
		.self_ns = counter->self_ns,
		.handled = counter->handled,
		.observed = counter->count,
		.delay_count = counter->delay_count,
		.delay_total_ns = counter->delay_total_ns,
		.delay_max_ns = counter->delay_max_ns,
		.delay_max_start_ns = counter->delay_max_start_ns,
	};
	if (key.overflow)
		key.cpu = cpu;
	for (uint32_t bucket = 0; bucket <= longest; bucket++) {
		uint32_t count = counter->buckets[bucket];

		/* The longest run is added below, with its exact duration. */
		if (count && bucket == longest)
			count--;
		if (count)
			histogram_add_bucket(&stats.histogram, bucket, count);
	}
	histogram_add(&stats.histogram, counter->max_ns, 1);
	aggregator_add_stats(reader->aggregator, &key, &stats);
	stats_free(&stats);
}

/* The self time of a running item, as if it paused now. Its CPU may be changing the fields. */
static uint64_t self_so_far(const struct kwork_reader *reader, struct work_slot *copy, uint64_t now)
{
	const struct kwork_cpu *cpu = (const void *)counter_tables_cpu(
		reader->tables, copy->running_cpu % reader->tables->cpu_count);

	run_pause(&copy->run, now, cpu->hard_ns + cpu->soft_ns);
	return copy->run.self_ns;
}

/*
 * Reports a work item that outlasts a tick as an open wait, and later its end. Its self time and
 * delay go to the ticks as they accrue.
 */
static void read_work(struct kwork_reader *reader, size_t index, uint64_t now)
{
	struct work_slot *slot = &reader->works[index];
	uint64_t word = __atomic_load_n(&slot->open, __ATOMIC_ACQUIRE);

	if (!word || open_start_ns(word) >= now)
		return;

	struct work_slot copy = *slot;
	bool is_new = !(word & OPEN_REPORTED);
	/* An end that came after the tick's own is left for the next. */
	bool ended = (word & WORK_ENDED) && copy.end_ns <= now;

	/* If the word is unchanged, the copy is of this item. A reported one keeps its slot. */
	if (is_new && !__sync_bool_compare_and_swap(&slot->open, word, word | OPEN_REPORTED))
		return;

	struct wait wait = { .key = key_of(reader, make_tag(KWORK_WORKQUEUE, copy.cpu, 0),
					   copy.function, NULL),
			     .waiter = index,
			     .start_ns = open_start_ns(word),
			     .end_ns = ended ? copy.end_ns : now,
			     .probability = 1 };
	uint64_t *reported_ns = &reader->reported_self_ns[index];
	uint64_t self_ns = ended ? copy.run.self_ns : 0;
	uint64_t from_ns = MAX(wait.start_ns, reader->aggregator->tick.start_ns);
	struct kwork_stats *stats =
		kwork_stats_obtain(aggregator_entry(reader->aggregator, &wait.key));

	/* Without switches, whether it has run or slept is known only at its end. */
	if (!ended && !reader->misses_switches)
		self_ns = self_so_far(reader, &copy, now);
	if (is_new)
		*reported_ns = 0;
	if (is_new && copy.run.delay_ns != NO_DELAY)
		kwork_stats_add_delay(stats, wait.start_ns - copy.run.delay_ns, copy.run.delay_ns);

	/* The slot is read after the tick has ended, so its self time can be ahead of the tick. */
	uint64_t accrued_ns =
		MIN(self_ns - MIN(self_ns, *reported_ns), wait.end_ns - MIN(wait.end_ns, from_ns));

	*reported_ns += accrued_ns;
	stats->self_ns += accrued_ns;
	if (!ended) {
		aggregator_add_open(reader->aggregator, &wait);
		return;
	}
	aggregator_add_ended(reader->aggregator, &wait);
	slot->open = 0;
	__atomic_store_n(&slot->worker, 0, __ATOMIC_RELEASE);
}

void kwork_read_counters(struct kwork_reader *reader, enum flush_mode mode, uint64_t now)
{
	counter_tables_swap(reader->tables, mode, read_counter, reader);
	for (size_t index = 0; index < WORK_SLOTS; index++)
		read_work(reader, index, now);
}

static void forget_runs_on_cpu(struct kwork_cpu *cpu, enum hook_group group)
{
	if (group == HOOKS_OF_IRQS)
		cpu->irq.start_ns = cpu->outer_irq.start_ns = 0;
	if (group == HOOKS_OF_VECTORS + cpu->vector_name)
		cpu->vector.start_ns = 0;
	if (group == HOOKS_OF_WORK)
		cpu->softirq_work.start_ns = 0;
	if (group == HOOKS_OF_SOFTIRQS) {
		cpu->softirq.start_ns = cpu->softirq.resumed_ns = 0;
		memset(cpu->raised_ns, 0, sizeof(cpu->raised_ns));
	}
}

void kwork_forget_runs(struct kwork_reader *reader, enum hook_group group)
{
	for (uint32_t cpu = 0; cpu < reader->tables->cpu_count; cpu++)
		forget_runs_on_cpu((void *)counter_tables_cpu(reader->tables, cpu), group);
	for (size_t index = 0; group == HOOKS_OF_WORK && index < WORK_SLOTS; index++) {
		struct work_slot *slot = &reader->works[index];

		if (slot->worker && slot->worker != WORKER_DONE) {
			slot->open = 0;
			slot->run.start_ns = 0;
			slot->worker = 0;
		}
	}
}
