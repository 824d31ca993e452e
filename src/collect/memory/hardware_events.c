/* Opens the hardware engine's events. */
#include <inttypes.h>
#include <sys/utsname.h>

#include "collect/memory/hardware.h"
#include "collect/memory/pmu.h"
#include "perf/sample_rate.h"

#define FREQUENCY_HZ 4000
#define HIGHEST_PRECISION 3

static bool is_chosen(const struct memory_options *options, const struct memory_event *event)
{
	vector_for_each(name, &options->events) {
		if (!strcmp(*name, event->role) ||
		    (strstr(event->name, *name) && starts_with(*name, "mem-")))
			return true;
	}
	return !options->events.count;
}

static struct perf_event_attr sampling(struct perf_event_attr attributes,
				       const struct memory_event *event,
				       const struct memory_options *options, uint32_t precision)
{
	attributes.freq = 1;
	attributes.sample_freq = allowed_sample_frequency(FREQUENCY_HZ);
	attributes.sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT;
	attributes.precise_ip = precision & HIGHEST_PRECISION;
	attributes.exclude_kernel = event->is_precise && options->only_user;
	attributes.exclude_user = event->is_precise && options->only_kernel;
	return attributes;
}

static void describe(const char *name, const struct perf_event_attr *attributes,
		     const char *outcome)
{
	complain("%s: type %" PRIu32
		 ", config 0x%llx, config1 0x%llx, %llu Hz, precise_ip %d%s%s: %s",
		 name, attributes->type, attributes->config, attributes->config1,
		 attributes->sample_freq, (int)attributes->precise_ip,
		 attributes->exclude_kernel ? ", user only" : "",
		 attributes->exclude_user ? ", kernel only" : "", outcome);
}

/*
 * Tries each precise_ip from the highest down. It stops at 1, since at 0 samples have no address.
 */
static bool open_on(struct evlist *evlist, const struct evlist_plan *plan,
		    const struct evlist_target *target, const struct memory_event *event,
		    struct error *error)
{
	struct cpu_list cpus = event->cpus.count ? event->cpus : plan->target->cpus;
	size_t count = evlist->events.list.count;
	uint32_t precision = event->is_precise ? HIGHEST_PRECISION : 0;
	bool opened;

	for (size_t i = 0; plan->target->cpus.count && i < ARRAY_SIZE(cpus.bits); i++)
		cpus.bits[i] &= plan->target->cpus.bits[i];
	do {
		struct evlist_request own = { .name = event->name,
					      .attributes =
						      sampling(event->attributes, event,
							       &plan->options->memory, precision),
					      .target = target,
					      .cpus = &cpus };
		struct evlist_request leader = own;

		leader.name = event->leader_name;
		leader.attributes =
			sampling(event->leader, event, &plan->options->memory, precision);
		leader.member = &own;
		opened = evlist_add(evlist, event->has_leader ? &leader : &own, error);
		if (!opened)
			evlist_keep_first(evlist, count);
		if (plan->options->memory.is_verbose && event->has_leader)
			describe(leader.name, &leader.attributes, "leads the next");
		if (plan->options->memory.is_verbose)
			describe(own.name, &own.attributes, opened ? "opened" : "refused");
	} while (!opened && precision-- > 1);
	return opened;
}

/* IBS says where data came from since 6.1. An older kernel opens it, and leaves that empty. */
static bool ibs_has_data_sources(void)
{
	struct utsname system;

	return !uname(&system) && strverscmp(system.release, "6.1") >= 0;
}

/* Before 6.2, IBS opens only for a whole CPU: not for a task, and not for a cgroup. */
static bool open_event(struct evlist *evlist, const struct evlist_plan *plan,
		       const struct memory_event *event, struct error *error)
{
	size_t count = evlist->events.list.count;

	if (!event->is_precise && !ibs_has_data_sources())
		return fail(error, "IBS needs Linux 6.1");
	if (open_on(evlist, plan, plan->opened_on, event, error))
		return true;
	if (event->is_precise || plan->opened_on->is_machine || plan->opened_on->is_gated ||
	    !open_on(evlist, plan, NULL, event, error))
		return false;
	if (plan->options->memory.is_verbose)
		complain("%s samples whole CPUs, and only the target's samples are kept",
			 event->name);
	if (target_filter_add(evlist, plan->opened_on, error))
		return true;
	evlist_keep_first(evlist, count);
	return false;
}

bool hardware_open_events(struct evlist *evlist, const struct evlist_plan *plan,
			  struct error *error)
{
	const struct memory_options *options = &plan->options->memory;
	memory_event_list events = { 0 };
	struct error reason = { 0 };
	size_t count = 0;

	if (!pmu_find_memory_events(options->latency, &events, error))
		return false;
	vector_for_each(event, &events) {
		struct error own;

		if (!is_chosen(options, event))
			continue;
		count++;
		if (!open_event(evlist, plan, event, &own) && !reason.message[0])
			reason = own;
	}
	vector_free(&events);
	if (!count || count < options->events.count)
		return fail(error, "this machine lacks an event that -e names. -e list shows those "
				   "that it has");
	if (reason.message[0])
		return fail(error,
			    "memory events not supported: %.400s. --engine software needs none",
			    reason.message);
	return true;
}

bool hardware_is_usable(const struct context *ctx, struct error *error)
{
	/* pxtop's own copy of a command's events never starts. */
	struct evlist_target target = { .cgroup_fd = -1, .has_command = true };
	struct capture_options quiet = ctx->options;
	struct evlist *evlist = evlist_create(1, error);

	quiet.memory.is_verbose = false;

	bool is_usable =
		evlist && hardware_open_events(evlist,
					       &(struct evlist_plan){ .target = &ctx->target,
								      .options = &quiet,
								      .opened_on = &target },
					       error);

	evlist_destroy(evlist);
	return is_usable;
}

bool hardware_list_events(FILE *out, const struct memory_options *options, struct error *error)
{
	memory_event_list events = { 0 };

	if (!pmu_find_memory_events(options->latency, &events, error))
		return false;
	vector_for_each(event, &events)
		fprintf(out, "%-13s %s\n", event->role, event->name);
	vector_free(&events);
	return true;
}
