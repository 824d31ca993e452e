/* The tracepoints of the offcpu view. */
#include "collect/perf/switch_events.h"

/* A record's size has 16 bits, and the rest of the sample must fit too. */
#define STACK_COPY_LIMIT (60U << 10)

bool switch_events_open(struct evlist *evlist, const struct evlist_plan *plan, struct error *error)
{
	struct evlist_request request = {
		.name = SCHED_SWITCH,
		.attributes = { .sample_type = PERF_SAMPLE_CALLCHAIN | plan->cgroup_field,
				.context_switch = 1 },
		.target = plan->opened_on,
	};

	if (plan->options->perf_copies_stacks) {
		request.attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		request.attributes.sample_regs_user = PERF_REGISTERS;
		request.attributes.sample_stack_user =
			MIN(plan->options->stack_bytes, STACK_COPY_LIMIT);
		request.attributes.exclude_callchain_user = 1;
	}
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
