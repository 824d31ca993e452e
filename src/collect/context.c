/* What the collectors of one run share. */
#include "collect/context.h"

#include <errno.h>
#include <unistd.h>

#include "base/units.h"
#include "base/watchdog.h"

struct host *host_create(const struct scope *scope, const struct recorded_host *recorded,
			 struct error *error)
{
	struct kernel_sources kernel = { .kallsyms = scope->kallsyms, .vmlinux = scope->vmlinux };
	struct cpu_list possible = { 0 };

	if (!recorded && !cpu_list_read(&possible, "possible")) {
		error_set(error, "cannot read /sys/devices/system/cpu/possible: %s. Mount /sys",
			  strerror(errno));
		return NULL;
	}

	struct access *symfs = scope->symfs ? access_of_directory(scope->symfs) : NULL;

	if (scope->symfs && !symfs) {
		error_set(error, "cannot open the directory %s: %s", scope->symfs, strerror(errno));
		return NULL;
	}

	struct host *host = must_zalloc(sizeof(*host));

	host->scope = scope;
	host->cpu_count = cpu_list_end(&possible);
	if (recorded) {
		kernel.origin = recorded->kernel;
		host->debug_sources.recorded_at_ns = MAX(recorded->written_ns, 1);
		host->debug_sources.has_other_vdso = recorded->has_other_vdso;
	}
	host->kernel_symbols = kernel_symbols_create(&kernel);
	host->debug_sources.symfs = symfs;
	host->debug_sources.loaded_limit = recorded ? 0 : scope->memory_bytes / 4;
	if (scope->debuginfod)
		host->debug_sources.debuginfod = debuginfod_create(error);
	if ((!scope->debuginfod || host->debug_sources.debuginfod) &&
	    reason_rules_load(&host->stacks.rules, scope->reasons, error))
		host->resolver = resolver_create(host->kernel_symbols, &host->stacks,
						 &host->debug_sources, error);
	if (host->resolver)
		return host;
	host_destroy(host);
	return NULL;
}

bool host_destroy(struct host *host)
{
	if (!host)
		return true;
	host_stop_following(host);
	recent_stacks_clear(&host->recent_stacks);
	debuginfod_stop(host->debug_sources.debuginfod);
	/* A thread that is stuck in a file system may still come back to all of this. */
	if (!resolver_destroy(host->resolver))
		return false;
	debuginfod_destroy(host->debug_sources.debuginfod);
	access_destroy(host->debug_sources.symfs);
	kernel_symbols_destroy(host->kernel_symbols);
	stack_table_clear(&host->stacks);
	cgroups_clear(&host->cgroups);
	map_clear(&host->names.names);
	shared_maps_free(&host->shared_maps);
	features_release(&host->features);
	words_free(&host->warnings);
	free(host);
	return true;
}

bool host_enrol_tasks(struct host *host, struct error *error)
{
	if (!host->enrolment)
		host->enrolment =
			enrolment_create(host->scope, &host->shared_maps, &host->features, error);
	return host->enrolment;
}

static void follow_present(void *context, uint32_t pid, uint32_t tid)
{
	struct host *host = context;

	if (host->sideband)
		sideband_follow(host->sideband, pid);
	resolver_add_event(host->resolver, &(struct process_event){ .kind = PROCESS_PRESENT,
								    .pid = pid,
								    .tid = tid,
								    .time_ns = now_ns() });
}

void host_follow_processes(struct host *host, const present_list *tasks)
{
	struct error error;

	/* Any process may enter a cgroup, and no perf record says so. */
	bool follows_all =
		!host->scope->pids.count && !host->scope->tids.count && !host->scope->command;

	if (!host->sideband)
		host->sideband = sideband_create(host->resolver, follows_all, &error);
	if (!host->sideband)
		host_warn(host, error.message);
	/* The command is a copy of pxtop until it calls exec. */
	if (host->scope->command)
		follow_present(host, (uint32_t)getpid(), (uint32_t)getpid());
	if (!tasks)
		enrolment_list(host->enrolment, follow_present, host);
	for (size_t i = 0; tasks && i < tasks->count; i++) {
		if (present_begins_process(tasks, i))
			follow_present(host, tasks->items[i].pid, tasks->items[i].tid);
	}
	host_submit(host);
}

void host_stop_following(struct host *host)
{
	sideband_destroy(host->sideband);
	enrolment_destroy(host->enrolment);
	host->sideband = NULL;
	host->enrolment = NULL;
}

void host_submit(struct host *host)
{
	if (host->sideband)
		sideband_drain(host->sideband);
	resolver_submit(host->resolver);
}

void host_collect_stacks(struct host *host)
{
	resolver_collect(host->resolver);
	futex_verdicts_update(&host->futex_verdicts);
}

void host_begin_tick(struct host *host)
{
	uint64_t now = now_ns();

	if (host->sideband) {
		sideband_check_cpus(host->sideband);
		return;
	}
	/* Nothing will say that a process has changed or gone, so none is trusted for long. */
	resolver_add_event(host->resolver, &(struct process_event){ .kind = PROCESS_EVENTS_LOST,
								    .lost_since_ns = now,
								    .time_ns = now });
}

void host_warn_of_stalls(struct host *host)
{
	for (char *warning; (warning = watchdog_take_warning()); free(warning))
		host_warn(host, warning);
}

void host_end_tick(struct host *host, uint64_t horizon_ns)
{
	host_warn_of_stalls(host);
	if (resolver_lacks_descriptors(host->resolver))
		host_warn(host, "some frames have no names: there are too many mapped files to "
				"hold open. Raise the hard limit on open files (ulimit -Hn)");
	if (host->names.names.count >= NAME_POOL_LIMIT)
		host_warn(host,
			  "new cgroups, locks and mappings have no names: there have been too "
			  "many. Start pxtop again");
	host_submit(host);
	resolver_add_event(host->resolver, &(struct process_event){ .kind = PROCESS_HORIZON,
								    .time_ns = horizon_ns });
	host_submit(host);
}

void host_warn(struct host *host, const char *message)
{
	vector_for_each(warning, &host->warnings) {
		if (!strcmp(*warning, message))
			return;
	}
	vector_push(&host->warnings, must_strdup(message));
}
