/* Keeps the runtimes' reports for as long as they hold. */
#include "collect/runtimes/reports.h"

#include "collect/context.h"

/* The task iterator meets every living thread at each tick. */
#define NAME_LIFE_TICKS 3
#define OWNER_LIFE_NS (60 * NS_PER_SECOND)
#define RETRY_NS NS_PER_SECOND
#define LATEST_OF_PROCESS 0 /* in place of a tid, among the owners */

struct thread_name {
	char name[COMM_SIZE];
	uint64_t seen_tick;
};

struct known_owner {
	uint32_t tid;
	uint64_t first_seen_ns, last_seen_ns;
};

static void keep_name(struct runtime_reports *reports, struct map *names, const void *key,
		      size_t key_size, const char *text)
{
	struct thread_name *name = map_obtain(names, key, key_size, sizeof(*name), NULL);
	size_t length = strnlen(text, COMM_SIZE - 1);
	const char *bracket = strstr(text, " (");

	/* Python's default is "Thread-2 (function)". It is not cut within that, or a character. */
	if (text[length] && bracket && bracket < text + length)
		length = (size_t)(bracket - text);
	while (length && ((uint8_t)text[length] & 0xc0) == 0x80)
		length--;
	*name = (struct thread_name){ .seen_tick = reports->tick };
	memcpy(name->name, text, length);
}

void runtime_reports_keep_owner(struct runtime_reports *reports,
				const struct runtime_report *report)
{
	uint32_t key[] = { report->pid, report->tid };
	struct known_owner *owner =
		map_obtain(&reports->owners, key, sizeof(key), sizeof(*owner), NULL);

	if (owner->tid != report->owner || owner->last_seen_ns + RETRY_NS < report->time_ns)
		*owner = (struct known_owner){ .tid = report->owner,
					       .first_seen_ns = report->time_ns };
	owner->last_seen_ns = report->time_ns;
	key[1] = LATEST_OF_PROCESS;
	*(struct known_owner *)map_obtain(&reports->owners, key, sizeof(key), sizeof(*owner),
					  NULL) = *owner;
}

void runtime_reports_take(struct context *ctx)
{
	struct runtime_reports *reports = &ctx->runtime_reports;
	struct batch batch = resolver_take_reports(ctx->resolver);

	for (struct runtime_report *report; (report = batch_pop(&batch));
	     runtime_report_destroy(report)) {
		uint32_t key[] = { report->pid, report->tid };

		if (report->kind == REPORT_NOTICE)
			context_warn(ctx, "%s", buffer_text(&report->text));
		else if (report->kind == REPORT_THREAD_NAME)
			keep_name(reports, &reports->names, key, sizeof(key),
				  buffer_text(&report->text));
		else if (report->kind == REPORT_LOCK_OWNER)
			runtime_reports_keep_owner(reports, report);
		else if (ctx->locks)
			goroutines_add_report(&reports->goroutines, ctx, report);
	}
}

static void forget_old_names(struct map *names, uint64_t tick)
{
	map_for_each(struct thread_name, name, names) {
		if (name->seen_tick + NAME_LIFE_TICKS < tick)
			map_remove(names, name);
	}
}

void runtime_reports_end_tick(struct context *ctx)
{
	struct runtime_reports *reports = &ctx->runtime_reports;
	uint64_t now = now_ns();

	goroutines_end_tick(&reports->goroutines, ctx->locks);
	reports->tick++;
	forget_old_names(&reports->names, reports->tick);
	forget_old_names(&reports->names_by_tid, reports->tick);
	map_for_each(struct known_owner, owner, &reports->owners) {
		if (owner->last_seen_ns + OWNER_LIFE_NS < now)
			map_remove(&reports->owners, owner);
	}
}

void runtime_reports_clear(struct runtime_reports *reports)
{
	map_clear(&reports->names);
	map_clear(&reports->names_by_tid);
	map_clear(&reports->owners);
	goroutines_clear(&reports->goroutines);
}

void runtime_reports_name_task(struct runtime_reports *reports, const struct task_identity *task,
			       char comm[COMM_SIZE])
{
	uint32_t key[] = { task->pid, task->namespace_tid };
	struct thread_name *name = reports->names.count && task->tid != task->pid
					   ? map_find(&reports->names, key, sizeof(key))
					   : NULL;

	if (!name)
		return;
	name->seen_tick = reports->tick;
	memcpy(comm, name->name, COMM_SIZE);
	keep_name(reports, &reports->names_by_tid, &task->tid, sizeof(task->tid), name->name);
}

void runtime_reports_name_culprit(const struct runtime_reports *reports, struct culprit *culprit)
{
	const struct thread_name *name =
		reports->names_by_tid.count && culprit->context == CONTEXT_TASK
			? map_find(&reports->names_by_tid, &culprit->tid, sizeof(culprit->tid))
			: NULL;

	if (name)
		copy_name(culprit->name, name->name, sizeof(culprit->name));
}

uint32_t runtime_reports_owner(const struct runtime_reports *reports, uint32_t tid,
			       const struct wait *wait)
{
	uint32_t key[] = { wait->key.pid, tid };
	const struct known_owner *owner = map_find(&reports->owners, key, sizeof(key));
	const struct known_owner *latest = map_find(
		&reports->owners, (uint32_t[]){ wait->key.pid, LATEST_OF_PROCESS }, sizeof(key));

	/* Owners from two inspections could form a cycle that never was. */
	if (!owner || !latest || owner->last_seen_ns != latest->last_seen_ns)
		return 0;
	/* One of a monitor's waiters wakes every second to try again, and so begins a new wait. */
	bool is_steady = owner->last_seen_ns - owner->first_seen_ns >= RETRY_NS / 2 &&
			 wait->end_ns < owner->last_seen_ns + RETRY_NS / 2;

	return wait->start_ns < owner->last_seen_ns || is_steady ? owner->tid : 0;
}
