/* Turns the looks at goroutines into entries. */
#include "collect/runtimes/goroutines.h"

#include "collect/context.h"
#include "entries/facts.h"
#include "entries/lock.h"
#include "symbols/callers.h"

#define WAIT_LIMIT 65536 /* in one tick */

struct go_process {
	struct key task;	/* any of its threads; all zeroes until one is seen */
	struct fact_sums looks; /* of this tick */
};

static const char *type_of_lock(const struct stack *stack)
{
	for (uint32_t i = 0; i < stack->count; i++) {
		if (stack->frames[i]->symbol &&
		    starts_with(stack->frames[i]->symbol, "sync.(*RWMutex)"))
			return GO_RWLOCK_NAME;
	}
	return "sync.Mutex";
}

static struct key key_of_report(struct context *ctx, const struct runtime_report *report)
{
	struct key key = { .stack = stack_intern(&ctx->stacks, &report->frames,
						 report->is_truncated),
			   .pid = report->pid,
			   .kind = LOCK_GOROUTINE,
			   .comm = "goroutines" };
	const struct frame *caller = stack_lock_caller(key.stack);

	key.name = name_intern(&ctx->names, type_of_lock(key.stack));
	key.address = ((caller ? frame_hash_function(caller) : 0) + report->pid) >> 1 | 1;
	if (report->owner_frames.size)
		key.culprit =
			(struct culprit){ .stack = stack_intern(&ctx->stacks, &report->owner_frames,
								report->is_owner_truncated),
					  .pid = report->pid,
					  .name = "a goroutine",
					  .context = CONTEXT_TASK,
					  .doubts = DOUBT_INFERRED };
	return key;
}

void goroutines_add_report(struct goroutines *goroutines, struct context *ctx,
			   const struct runtime_report *report)
{
	const struct history *history = &ctx->locks->history;
	uint64_t start_ns = history->ticks.count ? 0 : ctx->locks->tick.start_ns;
	uint64_t covered_ns =
		MIN(report->covered_ns, report->time_ns - MIN(report->time_ns, start_ns));
	struct go_process *process = map_obtain(&goroutines->processes, &report->pid,
						sizeof(report->pid), sizeof(*process), NULL);

	if (report->kind == REPORT_LOOK) {
		process->looks.covered_ns += covered_ns;
		process->looks.values[0]++;
	} else if (covered_ns && goroutines->waits.count < WAIT_LIMIT) {
		vector_push(&goroutines->waits,
			    (struct goroutine_wait){ .key = key_of_report(ctx, report),

						     .total_ns = report->count * covered_ns });
	}
}

void goroutines_see_task(struct goroutines *goroutines, const struct key *task)
{
	struct go_process *process =
		goroutines->processes.count
			? map_find(&goroutines->processes, &task->pid, sizeof(task->pid))
			: NULL;

	if (process)
		process->task = *task;
}

static void add_wait(const struct go_process *process, struct goroutine_wait *wait,
		     struct aggregator *locks)
{
	struct stats stats = { .total_ns = wait->total_ns, .sampled = true };

	wait->key.cgroup = process->task.cgroup;
	memcpy(wait->key.process, process->task.process, COMM_SIZE);
	aggregator_add_stats(locks, &wait->key, &stats);
}

void goroutines_end_tick(struct goroutines *goroutines, struct aggregator *locks)
{
	vector_for_each(wait, &goroutines->waits) {
		const struct go_process *process =
			map_find(&goroutines->processes, &wait->key.pid, sizeof(wait->key.pid));

		if (locks && process->task.pid)
			add_wait(process, wait, locks);
		key_release(&wait->key);
	}
	vector_free(&goroutines->waits);
	map_for_each(struct go_process, process, &goroutines->processes) {
		if (!process->looks.values[0]) {
			map_remove(&goroutines->processes, process);
			continue;
		}
		if (locks && process->task.pid)
			tick_add_fact(&locks->tick,
				      &(struct fact){ .kind = FACT_GOROUTINES,
						      .subject.pid = process->task.pid },
				      process->looks);
		process->looks = (struct fact_sums){ 0 };
	}
}

void goroutines_clear(struct goroutines *goroutines)
{
	goroutines_end_tick(goroutines, NULL);
	map_clear(&goroutines->processes);
}
