/* What the collectors of one run share. */
#include "collect/context.h"

#include <errno.h>
#include <unistd.h>

#include "base/units.h"
#include "base/watchdog.h"

static bool start_resolver(struct context *ctx, const struct symbol_options *symbols,
			   struct error *error)
{
	if (symbols->debuginfod) {
		ctx->debug_sources.debuginfod = debuginfod_create(error);
		if (!ctx->debug_sources.debuginfod)
			return false;
	}
	if (!reason_rules_load(&ctx->stacks.rules, symbols->reasons, error))
		return false;
	ctx->stacks.shows_plumbing = symbols->shows_plumbing;
	ctx->resolver =
		resolver_create(ctx->kernel_symbols, &ctx->stacks, &ctx->debug_sources, error);
	return ctx->resolver;
}

struct context *context_create(const struct target *target, const struct capture_options *options,
			       const struct symbol_options *symbols,
			       const struct recorded_machine *recorded, struct error *error)
{
	struct kernel_sources kernel = { .kallsyms = symbols->kallsyms,
					 .vmlinux = symbols->vmlinux };
	struct cpu_list possible = { 0 };

	if (!recorded && !cpu_list_read(&possible, "possible")) {
		error_set(error, "cannot read /sys/devices/system/cpu/possible: %s. Mount /sys",
			  strerror(errno));
		return NULL;
	}

	struct file_access *symfs =
		symbols->symfs ? file_access_of_directory(symbols->symfs) : NULL;

	if (symbols->symfs && !symfs) {
		error_set(error, "cannot open the directory %s: %s", symbols->symfs,
			  strerror(errno));
		return NULL;
	}

	struct context *ctx = must_zalloc(sizeof(*ctx));

	ctx->target = *target;
	ctx->options = *options;
	governor_init(&ctx->governor, &options->overhead);
	ctx->cpu_count = cpu_list_end(&possible);
	if (recorded) {
		kernel.recorded = recorded->kernel;
		ctx->debug_sources.recorded_at_ns = MAX(recorded->written_ns, 1);
		ctx->debug_sources.has_other_vdso = recorded->has_other_vdso;
	}
	ctx->kernel_symbols = kernel_symbols_create(&kernel);
	ctx->debug_sources.symfs = symfs;
	ctx->debug_sources.loaded_limit = recorded ? 0 : options->memory_bytes / 4;
	if (start_resolver(ctx, symbols, error))
		return ctx;
	context_destroy(ctx);
	return NULL;
}

bool context_destroy(struct context *ctx)
{
	if (!ctx)
		return true;
	context_stop_following(ctx);
	recent_stacks_clear(&ctx->recent_stacks);
	runtime_reports_clear(&ctx->runtime_reports);
	debuginfod_stop(ctx->debug_sources.debuginfod);
	/* A thread that is stuck in a file system may still come back to all of this. */
	if (!resolver_destroy(ctx->resolver))
		return false;
	debuginfod_destroy(ctx->debug_sources.debuginfod);
	file_access_destroy(ctx->debug_sources.symfs);
	kernel_symbols_destroy(ctx->kernel_symbols);
	stack_table_clear(&ctx->stacks);
	map_clear(&ctx->objects.objects);
	cgroups_clear(&ctx->cgroups);
	map_clear(&ctx->names.names);
	governor_free(&ctx->governor);
	shared_maps_free(&ctx->shared_maps);
	features_release(&ctx->features);
	words_free(&ctx->warnings);
	free(ctx);
	return true;
}

bool context_mark_targets(struct context *ctx, struct error *error)
{
	if (!ctx->target_marker)
		ctx->target_marker = target_marker_create(&ctx->target, &ctx->shared_maps,
							  &ctx->features, error);
	return ctx->target_marker;
}

static void follow_process(void *context, uint32_t pid, uint32_t tid)
{
	struct context *ctx = context;

	if (ctx->sideband)
		sideband_follow(ctx->sideband, pid);
	resolver_add_event(ctx->resolver, &(struct process_event){ .kind = PROCESS_FOUND,
								   .pid = pid,
								   .tid = tid,
								   .time_ns = now_ns() });
}

void context_follow_processes(struct context *ctx, const proc_task_list *tasks)
{
	struct error error;

	/* Any process may enter a cgroup, and no perf record says so. */
	bool follows_all =
		!ctx->target.pids.count && !ctx->target.tids.count && !ctx->target.command;

	if (!ctx->sideband)
		ctx->sideband = sideband_create(ctx->resolver, follows_all, &error);
	if (!ctx->sideband)
		context_warn(ctx, "%s", error.message);
	/* The command is a copy of pxtop until it calls exec. */
	if (ctx->target.command)
		follow_process(ctx, (uint32_t)getpid(), (uint32_t)getpid());
	if (!tasks)
		target_marker_list(ctx->target_marker, follow_process, ctx);
	for (size_t i = 0; tasks && i < tasks->count; i++) {
		if (proc_task_begins_process(tasks, i))
			follow_process(ctx, tasks->items[i].pid, tasks->items[i].tid);
	}
	context_submit(ctx);
}

bool context_add_to_target(struct context *ctx, uint32_t pid)
{
	bool is_new = ctx->target_marker &&
		      target_marker_add(ctx->target_marker, pid, follow_process, ctx);

	context_submit(ctx);
	return is_new;
}

void context_stop_following(struct context *ctx)
{
	sideband_destroy(ctx->sideband);
	target_marker_destroy(ctx->target_marker);
	ctx->sideband = NULL;
	ctx->target_marker = NULL;
}

void context_submit(struct context *ctx)
{
	if (ctx->sideband)
		sideband_drain(ctx->sideband);
	resolver_submit(ctx->resolver);
}

void context_prepare_drain(struct context *ctx)
{
	if (ctx->run_sampler && ctx->sideband)
		sideband_drain(ctx->sideband);
}

void context_collect_stacks(struct context *ctx)
{
	resolver_collect(ctx->resolver);
	runtime_reports_take(ctx);
	futex_classifier_update(&ctx->futex_classifier);
}

void context_begin_tick(struct context *ctx)
{
	uint64_t now = now_ns();

	if (ctx->sideband) {
		sideband_check_cpus(ctx->sideband);
		sideband_set_thrifty(ctx->sideband, governor_plan(&ctx->governor)->bursting_groups);
		return;
	}
	/* Nothing will say that a process has changed or gone, so none is trusted for long. */
	resolver_add_event(ctx->resolver, &(struct process_event){ .kind = PROCESS_EVENTS_LOST,
								   .lost_since_ns = now,
								   .time_ns = now });
}

void context_warn_of_stalls(struct context *ctx)
{
	for (char *warning; (warning = watchdog_take_warning()); free(warning))
		context_warn(ctx, "%s", warning);
}

void context_end_tick(struct context *ctx, uint64_t watermark_ns)
{
	context_warn_of_stalls(ctx);
	if (resolver_lacks_descriptors(ctx->resolver))
		context_warn(ctx, "some frames have no names: there are too many mapped files to "
				  "hold open. Raise the hard limit on open files (ulimit -Hn)");
	if (ctx->names.names.count >= NAME_POOL_LIMIT)
		context_warn(ctx,
			     "new cgroups, locks and mappings have no names: there have been too "
			     "many. Start pxtop again");
	context_submit(ctx);
	resolver_add_event(ctx->resolver, &(struct process_event){ .kind = PROCESS_WATERMARK,
								   .time_ns = watermark_ns });
	context_submit(ctx);
}

void context_warn(struct context *ctx, const char *format, ...)
{
	scoped_buffer struct buffer message = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&message, format, arguments);
	va_end(arguments);
	vector_for_each(warning, &ctx->warnings) {
		if (!strcmp(*warning, buffer_text(&message)))
			return;
	}
	vector_push(&ctx->warnings, must_strdup(buffer_text(&message)));
}
