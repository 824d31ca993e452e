/* The work items of the kwork decoder. */
#include <inttypes.h>

#include "base/units.h"
#include "collect/perf/kwork.h"

#define QUEUED_LIMIT 65536
/* With no switches to tell by, a work item that takes this long may have slept for most of it. */
#define LEAST_SLEEP_NS NS_PER_MS

void kwork_item_queued(struct decoder *decoder, const struct perf_record *record,
		       const struct binding *binding)
{
	struct kwork_decoder *kwork = (void *)decoder;
	uint64_t item = binding_field(binding, WORK_ITEM, record);

	if (kwork->queued.count == QUEUED_LIMIT)
		map_remove(&kwork->queued, map_first(&kwork->queued));
	*(uint64_t *)map_obtain(&kwork->queued, &item, sizeof(item), sizeof(uint64_t), NULL) =
		record->time_ns;
}

static uint64_t take_queued_ns(struct kwork_decoder *kwork, uint64_t item)
{
	uint64_t *found = map_find(&kwork->queued, &item, sizeof(item));
	uint64_t queued_ns = found ? *found : 0;

	if (found)
		map_remove(&kwork->queued, found);
	return queued_ns;
}

static void forget_work(struct kwork_decoder *kwork, struct work *work)
{
	drop_stack(&work->activity);
	map_remove(&kwork->works, work);
}

/* Items of BH workqueues run inside a softirq, on top of any task. */
void kwork_item_start(struct decoder *decoder, const struct perf_record *record,
		      const struct binding *binding)
{
	struct kwork_decoder *kwork = (void *)decoder;
	struct cpu_state *cpu = cpu_at(kwork, record->cpu);
	uint64_t item = binding_field(binding, WORK_ITEM, record);
	uint64_t function = binding_field(binding, WORK_FUNCTION, record);
	uint32_t worker = (uint32_t)binding_field(binding, WORK_WORKER, record);
	const char *name = trace_name_address(decoder->trace, function);
	struct activity *activity = &cpu->softirq_work;

	if (kwork->works.count == UNFINISHED_LIMIT) {
		decoder_count_unmatched(decoder, record->time_ns);
		forget_work(kwork, map_first(&kwork->works));
	}
	if (!cpu->softirq.run.resumed_ns) {
		struct work *work =
			map_obtain(&kwork->works, &worker, sizeof(worker), sizeof(*work), NULL);

		*work = (struct work){ .activity = work->activity, .running_cpu = record->cpu };
		activity = &work->activity;
	}
	if (!name) {
		scoped_free char *address = must_asprintf("0x%" PRIx64, function);

		name = intern(kwork, address);
	}
	name_activity(activity, KWORK_WORKQUEUE, 0, name);
	kwork_enter(kwork, activity, record, item, take_queued_ns(kwork, item));
}

/*
 * An item that outlasts a tick is an open wait. Its self time and delay go to the ticks as they
 * accrue.
 */
static void accrue(struct kwork_decoder *kwork, struct work *work, const struct wait *wait,
		   uint64_t self_ns)
{
	struct stats *entry = aggregator_entry(kwork->decoder.aggregator, &wait->key);
	struct kwork_stats *own = kwork_stats_obtain(entry);
	uint64_t delay_ns = work->activity.run.delay_ns;

	if (!work->is_reported && delay_ns != NO_DELAY)
		kwork_stats_add_delay(own, wait->start_ns - delay_ns, delay_ns);
	if (!kwork->sees_switches && wait->end_ns - wait->start_ns >= LEAST_SLEEP_NS) {
		own->lacks_self = kwork->may_have_slept = true;
		self_ns = 0;
	}
	/* A report made in the middle of an interrupt was ahead by that interrupt's time. */
	if (self_ns > work->reported_self_ns) {
		own->self_ns += self_ns - work->reported_self_ns;
		work->reported_self_ns = self_ns;
	}
	work->is_reported = true;
}

void kwork_item_end(struct decoder *decoder, const struct perf_record *record,
		    const struct binding *binding)
{
	struct kwork_decoder *kwork = (void *)decoder;
	struct cpu_state *cpu = cpu_at(kwork, record->cpu);
	uint64_t item = binding_field(binding, WORK_ITEM, record);
	uint32_t worker = (uint32_t)binding_field(binding, WORK_WORKER, record);
	struct work *work = work_of(kwork, worker);
	struct wait wait;

	if (cpu->softirq.run.resumed_ns || !work) {
		kwork_end_interrupt(kwork, &cpu->softirq_work, record, item, false);
		return;
	}
	/* It has moved unseen, and the interrupts of one CPU say nothing about another. */
	if (work->running_cpu != record->cpu)
		work->activity.run.nested_ns = cpu->nested_ns;
	if (kwork_leave(kwork, &work->activity, record, item, &wait)) {
		wait.waiter = worker;
		accrue(kwork, work, &wait, work->activity.run.self_ns);
		decoder_add_ended(decoder, &wait);
	}
	forget_work(kwork, work);
}

void kwork_items_flush(struct decoder *decoder, uint64_t end_ns)
{
	struct kwork_decoder *kwork = (void *)decoder;

	if (input_misses_cpus(
		    decoder->trace->input,
		    find_tracepoint(decoder->trace->events, "workqueue:workqueue_execute_end")))
		return;
	map_for_each(struct work, work, &kwork->works) {
		struct run run = work->activity.run;
		struct wait wait = { .key = work->activity.key,
				     .waiter = *(const uint32_t *)map_key(work),
				     .start_ns = run.start_ns,
				     .end_ns = end_ns };

		if (!run.start_ns || run.start_ns >= end_ns)
			continue;
		wait.key.stack = NULL;
		run_pause(&run, end_ns, cpu_at(kwork, work->running_cpu)->nested_ns);
		accrue(kwork, work, &wait, run.self_ns);
		aggregator_add_open(decoder->aggregator, &wait);
	}
}

void kwork_items_forget(struct kwork_decoder *kwork)
{
	map_for_each(struct work, work, &kwork->works)
		forget_work(kwork, work);
	map_clear(&kwork->queued);
}
