/* Turns a target into what perf events are opened on. */
#include "collect/perf/target.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"

/* Up to so many tasks times CPUs, events follow the tasks, and so interrupt no other process. */
#define MOST_TASK_EVENTS 256

/* Perf events know a task's cgroup through their own controller, which may be in cgroup v1. */
static bool perf_knows_cgroup_v2(void)
{
	scoped_buffer struct buffer controllers = { 0 };

	read_file(&controllers, "/proc/cgroups");
	if (strstr(buffer_text(&controllers), "\nperf_event\t"))
		return strstr(controllers.bytes, "\nperf_event\t0\t");

	/*
	 * Newer kernels list only the controllers of v1 there, so the event itself must be tried.
	 */
	struct perf_ring probe = { .fd = -1 };
	bool opened = perf_ring_open(&probe,
				     &(struct perf_event_attr){ .size = PERF_ATTR_SIZE_VER7,
								.type = PERF_TYPE_SOFTWARE,
								.config = PERF_COUNT_SW_DUMMY,
								.sample_type = PERF_SAMPLE_CGROUP },
				     -1, 0, 0);

	perf_ring_close(&probe);
	return opened;
}

static bool open_cgroup(struct trace_target *traced, const struct target *target,
			struct error *error)
{
	if (target->pids.count || target->tids.count)
		return fail(error,
			    "perf events follow either tasks or a cgroup. Leave out one of them");
	if (!target->cgroup.hierarchy && !traced->plan.cgroup_field)
		return fail(error,
			    "perf events cannot follow a cgroup of v2 here: that needs "
			    "CONFIG_CGROUP_PERF=y, with the perf_event controller in cgroup v2");
	traced->evlist.cgroup_fd =
		open(target->cgroup.directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (traced->evlist.cgroup_fd < 0)
		return fail(error, "cannot open %s: %s", target->cgroup.directory, strerror(errno));
	return true;
}

/*
 * The kernel lets perf events follow only a cgroup of the perf_event controller. In another v1
 * hierarchy they can follow the tasks that are there now, and what those fork.
 */
static bool follow_members(const struct trace_target *traced, struct context *ctx,
			   struct error *error)
{
	if (!traced->tasks.count && !ctx->target_marker)
		return fail(error, "the cgroup has no task now, and perf events cannot follow a v1 "
				   "cgroup outside the perf_event hierarchy. Use BPF, or -p");
	context_warn(ctx,
		     "perf events follow the tasks that are in the cgroup now, and their "
		     "descendants, but not tasks that are moved in or out: its v1 hierarchy has no "
		     "perf_event controller");
	return true;
}

bool trace_target_init(struct trace_target *traced, struct context *ctx, struct error *error)
{
	const struct target *target = &ctx->target;

	*traced = (struct trace_target){ .evlist.cgroup_fd = -1 };
	traced->plan =
		(struct evlist_plan){ .target = target,
				      .options = &ctx->options,
				      .opened_on = &traced->evlist,
				      .cgroup_field =
					      perf_knows_cgroup_v2() ? PERF_SAMPLE_CGROUP : 0 };
	proc_tasks_read(&traced->tasks, target);
	if (target->cgroup.id && (!target->cgroup.hierarchy || target->cgroup.has_perf_controller))
		return open_cgroup(traced, target, error);
	if (target->cgroup.id && !follow_members(traced, ctx, error))
		return false;
	/* An event for a whole CPU would read the stacks of tasks outside a pid namespace. */
	traced->evlist.is_machine = target_is_machine(target) && in_initial_pid_namespace();
	traced->evlist.has_command = target->command || target_is_machine(target);
	vector_for_each(task, &traced->tasks)
		vector_push(&traced->evlist.tasks,
			    (struct evlist_task){ .tid = task->tid,
						  .with_descendants = task->with_descendants });
	return true;
}

void trace_target_free(struct trace_target *traced)
{
	vector_free(&traced->tasks);
	vector_free(&traced->evlist.tasks);
	close_fd(&traced->evlist.cgroup_fd);
}

static bool mark_targets(struct context *ctx)
{
	struct error ignored;

	/* The marker knows a command only by seeing it forked, and this one is running. */
	if (ctx->target.command)
		return ctx->target_marker;
	return check_tracing(&ctx->features, (const char *const[]){ "task:task_newtask", NULL },
			     &ignored) &&
	       context_mark_targets(ctx, &ignored);
}

void trace_target_gate(struct trace_target *traced, struct context *ctx,
		       const struct evlist *evlist)
{
	struct evlist_target *target = &traced->evlist;

	if (target->is_machine || target->tasks.count * evlist->cpus.count <= MOST_TASK_EVENTS ||
	    !mark_targets(ctx))
		return;
	target->is_gated = true;
	target->gate_fd = target_marker_gate_fd(ctx->target_marker);
}

void trace_target_introduce(const struct trace_target *traced, struct traced_tasks *tasks)
{
	if (traced->evlist.is_gated)
		traced_tasks_keep_to(tasks, &traced->tasks);
}

bool trace_target_track(const struct trace_target *traced, struct evlist *evlist,
			enum tracking tracking, struct error *error)
{
	return evlist_add(
		evlist,
		&(struct evlist_request){ .name = "dummy",
					  .attributes = { .type = PERF_TYPE_SOFTWARE,
							  .config = PERF_COUNT_SW_DUMMY,
							  .comm = 1,
							  .comm_exec = 1,
							  .task = 1,
							  .mmap = tracking != TRACK_TASKS,
							  .mmap2 = tracking != TRACK_TASKS,
							  .mmap_data = tracking == TRACK_DATA },
					  .target = &traced->evlist,
					  .starts_now = true },
		error);
}

void trace_check_cpus(struct context *ctx, const struct evlist *evlist)
{
	if (evlist_cpus_changed(evlist))
		context_warn(ctx, "a CPU has come online or gone offline, and perf events do not "
				  "cover it from then on");
}
