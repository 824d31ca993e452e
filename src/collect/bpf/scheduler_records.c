/* Gives each record of the scheduler collector to the views that it bears on. */
#include "base/pacer.h"
#include "collect/bpf/scheduler.h"
#include "collect/bpf/wait_records.h"

void scheduler_read_task(struct scheduler_collector *scheduler, const struct task_record *record,
			 uint64_t seen_ns)
{
	struct collector *collector = &scheduler->collector;
	struct wait wait = { .key = key_of_task(collector->ctx, &record->task),
			     .waiter = record->task.tid,
			     .start_ns = open_start_ns(record->open),
			     .end_ns = seen_ns,
			     .woken_ns = record->woken_ns,
			     .sites = record->sites | ANY_SITE,
			     .began_before_tracing = record->open & OPEN_BEFORE_TRACING };

	collector->ctx->governor.target_threads += seen_ns && (record->open || record->on_cpu_ns);
	if (!scheduler->has_last_counts) {
		struct run_times run = task_table_update(&scheduler->tasks, record, wait.key,
							 collector->aggregator);

		run_sampler_add_time(collector->ctx->run_sampler, &wait.key,
				     run.on_cpu_ns - run.stolen_ns);
	}
	futexes_add_task(&scheduler->futexes, &record->task);
	goroutines_see_task(&collector->ctx->runtime_reports.goroutines, &wait.key);
	if (!wait.start_ns)
		return;
	wait.key.kind = record->open & OPEN_STATE;
	wait.key.hint = record->hint;
	/* A futex whose words name a live thread as their holder is taken for a lock. */
	if (record->hint == HINT_FUTEX &&
	    futexes_known_holder(&scheduler->futexes, &record->task, &record->futex))
		wait.key.hint = HINT_FUTEX_LOCK;
	aggregator_add_open(collector->aggregator, &wait);
	futexes_add_wait(&scheduler->futexes, RECORD_OPEN, &wait, &record->task, &record->futex);
}

/* The GIL has no owner that a wake-up could show. */
static struct culprit find_owner(struct scheduler_collector *scheduler,
				 const struct wait_record *source,
				 const struct runtime_sample *runtime, const struct wait *wait)
{
	struct context *ctx = scheduler->collector.ctx;
	struct culprit owner = culprit_of_record(&ctx->recent_stacks, &source->owner, 0);

	if (runtime &&
	    gil_is_awaited(runtime, source->label.address_or_id,
			   futex_classifier_kind(&ctx->futex_classifier, source->futex_site))) {
		owner = gil_holders_find(&scheduler->gil_holders, runtime, wait);
		run_sampler_blame_gil(ctx->run_sampler, owner.tid);
	}
	runtime_reports_name_culprit(&ctx->runtime_reports, &owner);
	return owner;
}

/* Between bursts, a wait that is seen stands for more than its own time. */
static struct wait_object *find_object(struct scheduler_collector *scheduler,
				       const struct wait_record *source, const struct wait *wait)
{
	struct context *ctx = scheduler->collector.ctx;
	uint64_t weight_ns =
		(uint64_t)((double)(wait->end_ns - wait->start_ns) / wait->probability);
	bool is_open = source->kind == RECORD_STACK;

	if (sampled_tasks_cover(&scheduler->sampled, source->task.tid)) {
		if (is_open)
			weight_ns = sampled_tasks_weight_ns(&scheduler->sampled, source);
		else
			weight_ns *= MAX(governor_plan(&ctx->governor)->slots, 1);
		is_open &= !weight_ns;
	}
	return surroundings_see_wait(ctx->surroundings, source, wait, is_open, weight_ns);
}

/* Gives a wait to offcpu with its waker as the culprit, and to the lock view with its owner. */
static void feed_views(struct scheduler_collector *scheduler, const struct wait_record *source,
		       struct wait wait, const struct culprit *owner)
{
	struct futex_wait futex = { .identity = source->address,
				    .address = source->label.address_or_id,
				    .holder = source->label.holder,
				    .site = source->futex_site };

	/* Only the lock view's counters have overflow slots. */
	wait.represents_overflow = false;
	feed_wait(scheduler->collector.aggregator, source->kind, &wait);
	wait.represents_overflow = source->overflow;
	wait.key.object = NULL;
	wait.key.culprit = *owner;
	futexes_add_wait(&scheduler->futexes, source->kind, &wait, &source->task, &futex);
}

static void read_wait(struct scheduler_collector *scheduler, const struct wait_record *source,
		      const struct runtime_sample *runtime, struct wait *wait)
{
	struct collector *collector = &scheduler->collector;
	struct context *ctx = collector->ctx;

	wait->key.hint = source->hint;
	/* The contexts after CONTEXT_TASK are interrupts. */
	wait->timed_out = source->kind == RECORD_WAIT && source->type == STATE_SLEEPING &&
			  source->waker.context > CONTEXT_TASK;
	/* Without the kwork programs, an interrupt would pass for the task that it landed on. */
	if (ctx->sees_interrupts)
		wait->key.culprit = culprit_of_record(&ctx->recent_stacks, &source->waker, 0);
	runtime_reports_name_culprit(&ctx->runtime_reports, &wait->key.culprit);
	futex_classifier_add(&ctx->futex_classifier, source->futex_site, &wait->key);
	wait->key.object = find_object(scheduler, source, wait);

	struct culprit owner = find_owner(scheduler, source, runtime, wait);

	if (sampled_tasks_cover(&scheduler->sampled, source->task.tid))
		sampled_tasks_see_wait(&scheduler->sampled, source, wait, &owner);
	else
		feed_views(scheduler, source, *wait, &owner);
	wait_object_assign(&wait->key.object, NULL);
	/* This task may be a lock's owner, and a later record may refer to this wait's stack. */
	if (source->kind == RECORD_WAIT) {
		struct stack *stack = wait->key.stack;

		if (hint_is_futex_lock(source->hint))
			futexes_add_hold(&scheduler->futexes, source->address, source->hold_ns);
		if (!stack)
			stack = aggregator_known_stack(collector->aggregator, wait);
		recent_stacks_add(&ctx->recent_stacks, source->task.tid, source->start_ns, stack);
	}
}

static void log_run(struct event_log *log, const struct wait_record *source, const struct wait *run,
		    uint64_t turn)
{
	event_log_add_run(log, (struct logged_run){ .key = run->key,
						    .window = { run->start_ns, run->end_ns },
						    .turn = turn,
						    .sleeps = source->sleeps });
}

/* Reads a wait, a waker's stack or a timer's sample. */
static void read_sample(struct scheduler_collector *scheduler, const struct wait_record *source,
			size_t size)
{
	struct collector *collector = &scheduler->collector;
	const struct runtime_sample *runtime = runtime_sample_in(source, size);
	bool is_wait = source->kind != RECORD_RUN && source->kind != RECORD_WAKER;
	struct wait wait;

	if (!read_wait_record(collector, source, size, &wait))
		return;
	if (is_wait)
		read_wait(scheduler, source, runtime, &wait);
	else if (source->kind == RECORD_RUN)
		run_sampler_add_sample(collector->ctx->run_sampler, source, &wait,
				       runtime && runtime->kind == LAYOUT_OF_PYTHON &&
					       runtime->python.holds_gil);
	else
		recent_stacks_add(&collector->ctx->recent_stacks, source->task.tid,
				  source->start_ns, wait.key.stack);
	if (source->kind == RECORD_RUN)
		log_run(&collector->aggregator->log, source, &wait, runtime ? runtime->turn : 0);
	if (runtime) {
		gil_holders_see(&scheduler->gil_holders, runtime, &wait,
				is_wait && source->type != STATE_PREEMPTED);
		loop_turns_see(&scheduler->turns, &wait, runtime->turn,
			       &collector->aggregator->tick);
	}
	stack_release(wait.key.stack);
}

void scheduler_read_record(struct collector *collector, const void *record, size_t size)
{
	struct scheduler_collector *scheduler = (void *)collector;

	if (size >= sizeof(struct task_record) && *(const uint8_t *)record == RECORD_TASK) {
		if (!sampled_tasks_cover(&scheduler->sampled,
					 ((const struct task_record *)record)->first_tid))
			scheduler_read_task(scheduler, record, 0);
	} else if (size >= sizeof(struct task_sample) &&
		   *(const uint8_t *)record == RECORD_TASK_SAMPLE) {
		sampled_tasks_add(&scheduler->sampled, record);
		pacer_step();
	} else if (size >= sizeof(struct blame_record) &&
		   *(const uint8_t *)record == RECORD_BLAME) {
		run_sampler_blame(collector->ctx->run_sampler, record);
	} else if (size >= sizeof(struct object_record) &&
		   *(const uint8_t *)record == RECORD_OBJECT) {
		surroundings_see_object(collector->ctx->surroundings, record);
	} else {
		read_sample(scheduler, record, size);
	}
}
