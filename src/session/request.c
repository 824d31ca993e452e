/* The defaults of a run, and its target. */
#include "session/request.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"

#define DEFAULT_STACK_BYTES (32 << 10)
#define DEFAULT_HISTORY_BYTES (16 << 20)
#define DEFAULT_MEMORY_BYTES (1024 << 20)

void request_init(struct request *request)
{
	*request = (struct request){ .scope = { .stack_bytes = DEFAULT_STACK_BYTES,
						.memory_bytes = DEFAULT_MEMORY_BYTES,
						.memory = { .latency = DEFAULT_LOAD_LATENCY,
							    .least_share = DEFAULT_LEAST_SHARE } },
				     .history_bytes = DEFAULT_HISTORY_BYTES,
				     .export.format = &text_format };
	for (size_t i = 0; i < VIEW_COUNT; i++)
		request->settings[i] = (struct view_settings){
			.grouping = views[i]->groupings,
			.sorting = view_order(views[i]),
			.threshold_ns = views[i]->default_threshold_ns,
		};
}

void request_free(struct request *request)
{
	for (size_t i = 0; i < VIEW_COUNT; i++) {
		selection_free(&request->settings[i].selection);
		vector_free(&request->settings[i].figures);
	}
	vector_free(&request->views);
	words_free(&request->texts);
	if (request->export.observer)
		request->export.observer->destroy(request->export.observer->context);
	stack_filter_free(&request->stack_filter);
	words_free(&request->scope.memory.events);
	cgroup_target_free(&request->scope.cgroup);
	vector_free(&request->scope.pids);
	vector_free(&request->scope.tids);
}

bool request_has_view(const struct request *request, const struct view *view)
{
	vector_for_each(named, &request->views) {
		if (*named == view)
			return true;
	}
	return false;
}

/* A large file is read in little memory only if its threads and locks can be merged. */
bool request_wants_findings(const struct request *request)
{
	return request->export.format->shows_findings && !request->is_recording &&
	       (!request->input || request_has_view(request, &threads_view));
}

static bool check_task(uint32_t number, bool is_thread, struct error *error)
{
	const char *noun = is_thread ? "thread" : "process";
	scoped_buffer struct buffer status = { 0 };

	if (kill((pid_t)number, 0) && errno == ESRCH)
		return fail(error, "there is no %s %" PRIu32 ". Look it up with ps%s", noun, number,
			    is_thread ? " -eL" : " or pgrep");
	if (is_thread || !read_file(&status, "/proc/%" PRIu32 "/status", number))
		return true;

	uint64_t leader = strtoull(status_field(&status, "Tgid"), NULL, 10);

	return leader == number || fail(error,
					"%" PRIu32 " is a thread. Use --tid %" PRIu32
					", or -p %" PRIu64 " for its whole process",
					number, number, leader);
}

static bool check_cpus(const struct cpu_list *cpus, struct error *error)
{
	struct cpu_list possible;

	if (!cpus->count || !cpu_list_read(&possible, "possible"))
		return true;
	for (uint32_t cpu = 0; cpu < CPU_LIMIT; cpu++) {
		if (cpu_list_has(cpus, cpu) && !cpu_list_has(&possible, cpu))
			return fail(error,
				    "there is no CPU %" PRIu32 ". This machine has 0-%" PRIu32, cpu,
				    cpu_list_end(&possible) - 1);
	}
	return true;
}

static bool check_readable(const char *path, struct error *error)
{
	return !path || !access(path, R_OK) ||
	       fail(error, "cannot read %s: %s", path, strerror(errno));
}

bool request_resolve_target(struct request *request, struct error *error)
{
	struct scope *scope = &request->scope;

	if (!check_readable(scope->kallsyms, error) || !check_readable(scope->vmlinux, error))
		return false;
	if (request->input)
		return true;
	vector_for_each(pid, &scope->pids) {
		if (!check_task(*pid, false, error))
			return false;
	}
	vector_for_each(tid, &scope->tids) {
		if (!check_task(*tid, true, error))
			return false;
	}
	return check_cpus(&scope->cpus, error) &&
	       (!request->cgroup || cgroup_target_find(&scope->cgroup, request->cgroup, error));
}

static void describe_ids(struct buffer *out, const char *noun, const id_list *ids)
{
	vector_for_each(id, ids) {
		if (id == ids->items)
			buffer_printf(out, "%s%s %" PRIu32, out->size ? ", " : "", noun, *id);
		else
			buffer_printf(out, ",%" PRIu32, *id);
	}
}

void request_describe_target(const struct request *request, struct buffer *out)
{
	const struct scope *scope = &request->scope;

	if (request->is_demo)
		buffer_puts(out, "demo");
	else if (request->input)
		buffer_puts(out, strcmp(request->input, "-") != 0 ? base_name(request->input)
								  : "standard input");
	else if (scope_is_machine(scope))
		buffer_puts(out, "machine");
	for (char *const *word = request->command; scope->command && *word; word++)
		buffer_printf(out, "%s%s", out->size ? " " : "",
			      out->size ? *word : base_name(*word));
	describe_ids(out, "pid", &scope->pids);
	describe_ids(out, "tid", &scope->tids);
	if (request->cgroup)
		buffer_printf(out, "%scgroup %s", out->size ? ", " : "", request->cgroup);
	if (scope->cpus.count)
		buffer_printf(out, ", %" PRIu32 " CPU%s", scope->cpus.count,
			      scope->cpus.count > 1 ? "s" : "");
}
