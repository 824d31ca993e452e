/* A source that needs no privilege. It misses what a thread runs in the tick in which it exits. */
#include "source.h"

#include <inttypes.h>

#include "base/file.h"

/* The first and third numbers of /proc/PID/task/TID/schedstat. */
struct reading {
	uint64_t on_cpu_ns, timeslices;
};

struct oncpu {
	struct source source;
	const struct target *target;
	struct aggregator *aggregator;
	struct map readings; /* the last of each thread, by tid */
};

static bool read_thread(const struct proc_task *task, struct reading *reading)
{
	scoped_buffer struct buffer text = { 0 };
	char *next;

	if (!read_file(&text, "/proc/%" PRIu32 "/task/%" PRIu32 "/schedstat", task->pid, task->tid))
		return false;
	reading->on_cpu_ns = strtoull(buffer_text(&text), &next, 10);
	strtoull(next, &next, 10);
	reading->timeslices = strtoull(next, NULL, 10);
	return true;
}

static void add_change(struct oncpu *oncpu, const struct proc_task *task, struct reading before,
		       struct reading now)
{
	struct key key = { .pid = task->pid, .tid = task->tid };
	struct stats change = { .total_ns = now.on_cpu_ns - before.on_cpu_ns,
				.count = now.timeslices - before.timeslices };
	struct proc_task leader;

	copy_name(key.comm, task->comm, sizeof(key.comm));
	if (proc_task_read(&leader, task->pid, task->pid))
		copy_name(key.process, leader.comm, sizeof(key.process));

	aggregator_add_stats(oncpu->aggregator, &key, &change);
}

static void read_threads(struct oncpu *oncpu, bool is_counting)
{
	proc_task_list tasks = { 0 };

	proc_tasks_read(&tasks, oncpu->target);
	vector_for_each(task, &tasks) {
		struct reading now, *before = map_obtain(&oncpu->readings, &task->tid,
							 sizeof(task->tid), sizeof(now), NULL);

		if (!read_thread(task, &now))
			continue;
		if (is_counting && now.on_cpu_ns > before->on_cpu_ns)
			add_change(oncpu, task, *before, now);
		*before = now;
	}
	vector_free(&tasks);
}

static void begin(struct source *source, uint64_t start_ns)
{
	(void)start_ns;
	read_threads((struct oncpu *)source, false);
}

static void tick(struct source *source, uint64_t end_ns, enum flush_mode mode)
{
	struct oncpu *oncpu = (struct oncpu *)source;

	(void)mode;
	aggregator_end_tick(oncpu->aggregator, end_ns);
	read_threads(oncpu, true);
	aggregator_close_tick(oncpu->aggregator);
}

static void destroy(struct source *source)
{
	map_clear(&((struct oncpu *)source)->readings);
	free(source);
}

static const struct source_type proc_source = {
	.name = "proc", .begin = begin, .tick = tick, .destroy = destroy
};

static bool has_schedstat(struct error *error)
{
	scoped_buffer struct buffer text = { 0 };

	return read_file(&text, "/proc/self/schedstat") ||
	       fail(error, "there is no /proc/self/schedstat: it needs CONFIG_SCHED_INFO=y");
}

bool oncpu_probe(struct context *ctx, const char **how, struct error *error)
{
	(void)ctx;
	*how = "from each thread's schedstat";
	return has_schedstat(error);
}

struct source *oncpu_open(struct view_data *data, struct error *error)
{
	if (!has_schedstat(error))
		return NULL;

	struct oncpu *oncpu = must_zalloc(sizeof(*oncpu));

	oncpu->source = (struct source){ .type = &proc_source, .fd = -1 };
	oncpu->target = &data->dataset->ctx->target;
	oncpu->aggregator = &data->aggregator;
	return &oncpu->source;
}
