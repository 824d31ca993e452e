/* The tracepoints of the offcpu view. */
#include "collect/perf/switch_events.h"

bool switch_events_open(struct evlist *evlist, const struct evlist_plan *plan, struct error *error)
{
	struct evlist_request request = {
		.name = SCHED_SWITCH,
		.attributes = { .sample_type = PERF_SAMPLE_CALLCHAIN | plan->cgroup_field,
				.context_switch = 1 },
		.target = plan->opened_on,
	};

	ask_for_stack_copies(&request.attributes, plan->options);
	if (!evlist_add(evlist, &request, error))
		return false;
	/* A task's events do not see who wakes it. */
	if (!target_is_machine(plan->target))
		return true;
	request = (struct evlist_request){ .name = SCHED_WAKING,
					   .attributes = { .sample_type = PERF_SAMPLE_CALLCHAIN,
							   .exclude_callchain_user = 1 },
					   .is_optional = true };
	return evlist_add(evlist, &request, error);
}

bool switch_events_suit(const struct perf_input *input)
{
	return !input->has_only_worker_switches &&
	       find_tracepoint(&input->file->events, SCHED_SWITCH);
}
