/* The tracepoints of the kwork view. */
#include "collect/perf/kwork_events.h"

#include "base/text.h"
#include "collect/bpf/kwork_counters.h"

#define SWITCH "sched:sched_switch"
#define WORKER_SWITCH_NAME "pxtop:kworker_switch"
#define WORKER_SWITCHES "prev_comm ~ \"kworker*\" || next_comm ~ \"kworker*\""

struct class_events {
	enum kwork_class class;
	const char *raises[2]; /* perf's latency needs the second, so a recording has that too */
	const char *entry, *exit;
};

static const struct class_events classes[] = {
	{ .class = KWORK_IRQ, .entry = "irq:irq_handler_entry", .exit = "irq:irq_handler_exit" },
	{ .class = KWORK_SOFTIRQ,
	  .raises = { "irq:softirq_raise" },
	  .entry = "irq:softirq_entry",
	  .exit = "irq:softirq_exit" },
	{ .class = KWORK_WORKQUEUE,
	  .raises = { "workqueue:workqueue_queue_work", "workqueue:workqueue_activate_work" },
	  .entry = "workqueue:workqueue_execute_start",
	  .exit = "workqueue:workqueue_execute_end" },
};

/* A work item may be queued, sleep and end on other CPUs than the one that it begins on. */
static bool open_class(struct evlist *evlist, const struct evlist_plan *plan,
		       const struct class_events *events, struct error *error)
{
	const struct cpu_list *cpus = events->class == KWORK_WORKQUEUE ? NULL : &plan->target->cpus;
	struct evlist_request request = { .cpus = cpus,
					  .is_optional = events->class == KWORK_VECTOR };
	struct evlist_request entry = request;
	size_t raise_count = plan->is_recording ? 2 : 1;

	for (size_t i = 0; i < raise_count && events->raises[i]; i++) {
		request.name = events->raises[i];
		if (!evlist_add(evlist, &request, error))
			return false;
	}
	entry.name = events->entry;
	if (plan->options->kwork_stacks)
		entry.attributes = (struct perf_event_attr){ .sample_type = PERF_SAMPLE_CALLCHAIN,
							     .exclude_callchain_user = 1 };
	request.name = events->exit;
	return evlist_add(evlist, &entry, error) && evlist_add(evlist, &request, error);
}

static bool open_vector(struct evlist *evlist, const struct evlist_plan *plan,
			enum kwork_vector vector, struct error *error)
{
	scoped_free char *entry = must_asprintf("irq_vectors:%s_entry", kwork_vector_name(vector));
	scoped_free char *exit = must_asprintf("irq_vectors:%s_exit", kwork_vector_name(vector));

	return open_class(
		evlist, plan,
		&(struct class_events){ .class = KWORK_VECTOR, .entry = entry, .exit = exit },
		error);
}

/*
 * perf's tools find an event by its name, and would take these for all of the switches. So they get
 * another. pxtop goes by the tracepoint's id.
 */
static bool open_worker_switches(struct evlist *evlist, struct error *error)
{
	if (!evlist_add(evlist,
			&(struct evlist_request){ .name = SWITCH, .filter = WORKER_SWITCHES },
			error))
		return false;
	perf_event_set_name(evlist->events.list.items[evlist->events.list.count - 1],
			    WORKER_SWITCH_NAME);
	return true;
}

void worker_switch_erase_names(const struct perf_record *sample)
{
	static const char *const names[] = { "prev_comm", "next_comm" };
	const struct perf_event *event = sample->event;

	if (!event->tracepoint || strcmp(event->name, WORKER_SWITCH_NAME) != 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct field field = tracepoint_field(event->tracepoint, names[i]);
		char comm[COMM_SIZE];

		field_text(field, sample->raw, comm, sizeof(comm));
		if (field.kind == FIELD_PLAIN && field.offset + field.size <= sample->raw.left &&
		    !starts_with(comm, "kworker"))
			memset((uint8_t *)sample->raw.next + field.offset, 0, field.size);
	}
}

bool kwork_events_open(struct evlist *evlist, const struct evlist_plan *plan, struct error *error)
{
	/* Self time is what is left when the other classes are taken off. */
	bool needs_all = !plan->is_recording && !plan->options->omits_self_time;
	uint64_t chosen = plan->options->kwork_classes;

	if (!chosen || needs_all)
		chosen = KWORK_ALL_CLASSES;
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		if ((chosen >> classes[i].class & 1) &&
		    !open_class(evlist, plan, &classes[i], error))
			return false;
	}
	/* A sample raises irq_work itself, so the kernel refuses to sample its exit. */
	for (enum kwork_vector vector = 0; (chosen >> KWORK_VECTOR & 1) && vector < VECTOR_COUNT;
	     vector++) {
		if (vector != VECTOR_irq_work && !open_vector(evlist, plan, vector, error))
			return false;
	}
	if (chosen & KWORK_ALL_SWITCHES)
		return evlist_add(evlist, &(struct evlist_request){ .name = SWITCH }, error);
	if (chosen >> KWORK_WORKQUEUE & 1)
		return open_worker_switches(evlist, error);
	return true;
}

bool kwork_events_suit(const struct perf_input *input)
{
	const struct perf_events *events = &input->file->events;

	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		if (find_tracepoint(events, classes[i].entry) &&
		    find_tracepoint(events, classes[i].exit))
			return true;
	}
	vector_for_each(event, &events->list) {
		const char *name = (*event)->tracepoint ? (*event)->tracepoint->name : "";

		if (starts_with(name, "irq_vectors:") && ends_with(name, "_exit"))
			return true;
	}
	return false;
}
