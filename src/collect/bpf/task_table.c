/* Remembers each task's counters. */
#include "collect/bpf/task_table.h"

/*
 * How long an unseen task is kept. The iterator stops finding an exiting task before that task
 * sends its last record.
 */
#define GRACE_TICKS 64

struct task_key {
	uint64_t tid;
	uint64_t born_ns;
};

struct task {
	struct wait_sums counters[WAIT_CLASSES];
	struct run_times run;
	uint64_t seen_tick;
};

static bool has_counted(const struct task_record *record)
{
	for (size_t index = 0; index < WAIT_CLASSES; index++) {
		if (record->counters[index].count || record->counters[index].total_ns)
			return true;
	}
	return record->on_cpu_ns;
}

/*
 * Moves *known up towards the reading, by at most `limit`, and returns the change. A reading may
 * fall short if the task was switching, and the next makes up for it.
 */
static uint64_t advance(uint64_t *known, uint64_t reading, uint64_t limit)
{
	uint64_t change = MIN(reading - MIN(reading, *known), limit);

	*known += change;
	return change;
}

/*
 * Interrupted and stolen time are parts of the time on the CPU, but are counted only as they end.
 * What does not fit in this tick is left for the next.
 */
static struct run_times advance_run(struct run_times *known, const struct task_record *record)
{
	struct run_times change;

	change.on_cpu_ns = advance(&known->on_cpu_ns, record->on_cpu_ns, UINT64_MAX);
	change.interrupted_ns =
		advance(&known->interrupted_ns, record->interrupted_ns, change.on_cpu_ns);
	change.stolen_ns = advance(&known->stolen_ns, record->stolen_ns,
				   change.on_cpu_ns - change.interrupted_ns);
	return change;
}

struct run_times task_table_update(struct task_table *table, const struct task_record *record,
				   struct key key, struct aggregator *aggregator)
{
	if (!has_counted(record))
		return (struct run_times){ 0 };

	struct task_key identity = { .tid = record->first_tid, .born_ns = record->born_ns };
	struct task *task =
		map_obtain(&table->tasks, &identity, sizeof(identity), sizeof(*task), NULL);

	for (uint32_t index = 0; index < WAIT_CLASSES; index++) {
		const struct wait_counter *now = &record->counters[index];

		/* An exiting task's record may have overtaken the iterator's. */
		if (now->count < task->counters[index].count)
			continue;

		struct counted_waits change = {
			.count = now->count - task->counters[index].count,
			.total_ns = now->total_ns - task->counters[index].total_ns,
			.runnable_ns = now->runnable_ns - task->counters[index].runnable_ns,
			.max_ns = now->max_ns,
			.sites = record->sites,
		};

		key.kind = state_of_class(index);
		key.hint = hint_of_class(index);
		aggregator_add_counted(aggregator, &key, &change);
		task->counters[index] = (struct wait_sums){ .count = now->count,
							    .total_ns = now->total_ns,
							    .runnable_ns = now->runnable_ns };
	}

	struct run_times run = advance_run(&task->run, record);

	offcpu_add_run(aggregator, &key, run);
	if (run.on_cpu_ns || record->dead)
		table->active_count++;
	task->seen_tick = table->tick;
	if (record->dead)
		map_remove(&table->tasks, task);
	return run;
}

void task_table_end_tick(struct task_table *table)
{
	table->tick++;
	table->active_count = 0;
	map_for_each(struct task, task, &table->tasks) {
		if (table->tick - task->seen_tick > GRACE_TICKS)
			map_remove(&table->tasks, task);
	}
}

void task_table_clear(struct task_table *table)
{
	map_clear(&table->tasks);
}
