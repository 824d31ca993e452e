/* Tells when the target of a live run is gone. */
#include "session/target_life.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>

#include "base/file.h"
#include "base/units.h"

#define LOOK_PERIOD_NS (100 * NS_PER_MS)

static void add_known_task(void *context, uint32_t pid, uint32_t tid)
{
	struct target_life *life = context;

	(void)pid;
	vector_push(&life->known_tids, tid);
}

/* The events never run. Each is on one CPU only, since poll() needs an event to have mmap pages. */
static bool follow_with_perf(struct target_life *life, struct error *error)
{
	struct evlist_target target = { .cgroup_fd = -1 };
	struct cpu_list one_cpu = { 0 };
	struct evlist_request request = { .name = "dummy",
					  .attributes = { .type = PERF_TYPE_SOFTWARE,
							  .config = PERF_COUNT_SW_DUMMY },
					  .target = &target,
					  .cpus = &one_cpu };
	struct target tasks_only = { .pids = life->ctx->target.pids };
	proc_task_list tasks = { 0 };

	life->evlist = evlist_create(1, error);
	if (!life->evlist)
		return false;

	scoped_free char *last_cpu = must_asprintf("%" PRIu32, life->evlist->cpu_count - 1);

	cpu_list_parse(&one_cpu, last_cpu);
	proc_tasks_read(&tasks, &tasks_only);
	vector_for_each(task, &tasks)
		vector_push(&target.tasks,
			    (struct evlist_task){ .tid = task->tid, .with_descendants = true });

	bool is_open = evlist_add(life->evlist, &request, error);

	vector_free(&tasks);
	vector_free(&target.tasks);
	return is_open;
}

void target_life_watch(struct target_life *life, struct context *ctx)
{
	const struct target *target = &ctx->target;
	struct error reason;

	life->ctx = ctx;
	vector_for_each(pid, &target->pids)
		vector_push(&life->known_tids, *pid);
	vector_for_each(tid, &target->tids)
		vector_push(&life->known_tids, *tid);
	if (!target->pids.count || ctx->target_marker || follow_with_perf(life, &reason))
		return;
	context_warn(ctx, "the run will not end when its target does: %.440s", reason.message);
	target_life_free(life);
}

/* Unlike the file stat, status takes no lock that a task holds while its exec hangs. */
static bool is_alive(uint32_t tid)
{
	scoped_buffer struct buffer status = { 0 };

	if (!read_file(&status, "/proc/%" PRIu32 "/status", tid))
		return kill((pid_t)tid, 0) == 0 || errno != ESRCH;

	char state = *status_field(&status, "State");

	return state != 'Z' && state != 'X';
}

/* An event hangs up when its task, and every task that has inherited it, has exited. */
static bool any_event_has_a_task(const struct evlist *evlist)
{
	vector_for_each(descriptor, &evlist->descriptors) {
		struct pollfd event = { .fd = descriptor->fd };

		if (poll(&event, 1, 0) < 1 || !(event.revents & POLLHUP))
			return true;
	}
	return false;
}

/* Listing the target visits every task of the machine, so it waits until no known task is left. */
static bool has_living_task(struct target_life *life)
{
	id_list *known_tids = &life->known_tids;

	for (; known_tids->count; known_tids->count--) {
		if (is_alive(known_tids->items[known_tids->count - 1]))
			return true;
	}
	if (life->evlist)
		return any_event_has_a_task(life->evlist);
	if (!life->ctx->target.pids.count)
		return false;
	return !target_marker_list(life->ctx->target_marker, add_known_task, life) ||
	       known_tids->count;
}

static const char *find_end(struct target_life *life)
{
	const struct target *target = &life->ctx->target;

	if (target->cgroup.id && cgroup_is_removed(&target->cgroup))
		return "the target's cgroup has been removed";
	if ((target->pids.count || target->tids.count) && !has_living_task(life))
		return "the target has exited";
	return NULL;
}

const char *target_life_look(struct target_life *life)
{
	if (!life->ctx || now_ns() < life->next_look_ns)
		return NULL;
	life->next_look_ns = now_ns() + LOOK_PERIOD_NS;

	const char *end = find_end(life);

	if (end)
		target_life_free(life);
	return end;
}

void target_life_free(struct target_life *life)
{
	evlist_destroy(life->evlist);
	vector_free(&life->known_tids);
	*life = (struct target_life){ 0 };
}
