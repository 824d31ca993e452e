/* Keeps the state of each sampled thread, and feeds the views from it. */
#include "collect/samples/sampled_tasks.h"

#include "base/pacer.h"
#include "collect/bpf/wait_records.h"
#include "collect/samples/shares.h"

/* A thread that no sweep finds is kept so long, since a process's last sample can come late. */
#define THREAD_GRACE_NS (2 * NS_PER_SECOND)
#define PROCESS_GRACE_NS (15 * NS_PER_SECOND)
/* A CPU's losses are measured over at least this long. */
#define LOSS_MEASURE_NS (20 * NS_PER_MS)
#define HIGHEST_LOSS 0.9
#define LATE_SWEEP_FACTOR 4

struct sampled_thread {
	uint64_t born_ns, sampled_ns;
	struct task_identity task;
	struct ledger ledger;
	struct sightings sightings;
	bool is_outside; /* the filters, at its last sample */
	bool is_handed_over, is_freed;

	/* Of the followed wait. */
	struct sighting wait;
	uint64_t weight_ns; /* the time between the sweep that found it and the one before */
	bool was_queued;    /* when it was found */
	bool is_reported;   /* as an open wait */
	bool began_before_tracing;
};

struct sampled_cpu {
	struct cpu_clocks clocks;
	struct clock_losses losses;
};

static struct sampled_thread *find_thread(const struct sampled_tasks *tasks, uint32_t tid)
{
	return map_find(&tasks->threads, &tid, sizeof(tid));
}

bool sampled_tasks_cover(const struct sampled_tasks *tasks, uint32_t tid)
{
	if (tasks->stage != SAMPLING_SOME_THREADS)
		return tasks->stage == SAMPLING_ALL_THREADS;

	const struct sampled_thread *thread = find_thread(tasks, tid);

	return thread && !thread->is_handed_over;
}

static struct clock_losses losses_on_cpu(struct sampled_tasks *tasks,
					 const struct task_sample *sample)
{
	const struct cpu_clocks *now = &sample->clocks;
	bool is_new;
	struct sampled_cpu *cpu =
		map_obtain(&tasks->cpus, &sample->cpu, sizeof(sample->cpu), sizeof(*cpu), &is_new);

	if (!is_new && now->clock_ns < cpu->clocks.clock_ns + LOSS_MEASURE_NS)
		return cpu->losses;
	if (!is_new) {
		double length_ns = (double)(now->clock_ns - cpu->clocks.clock_ns);
		double uncounted = (double)(int64_t)(now->uncounted_ns - cpu->clocks.uncounted_ns);
		double stolen = (double)(int64_t)(now->stolen_ns - cpu->clocks.stolen_ns);

		uncounted = CLAMP(uncounted / length_ns, 0, HIGHEST_LOSS);
		stolen = CLAMP(stolen / length_ns, 0, uncounted);
		cpu->losses = (struct clock_losses){ .uncounted = uncounted / (1 - uncounted),
						     .stolen = stolen / (1 - uncounted) };
	}
	cpu->clocks = *now;
	return cpu->losses;
}

/* The key borrows from the sighting. */
static struct key key_of_sighting(struct key key, const struct sighting *sighting)
{
	key.kind = sighting->place.state;
	key.hint = sighting->place.hint;
	key.stack = sighting->stack;
	key.object = sighting->object;
	return key;
}

static uint64_t sites_of(const struct sighting *sighting)
{
	return (sighting->place.site ? site_bits(sighting->place.site) : 0) | ANY_SITE;
}

/* Reports the followed wait to both views. `end_ns` is its end, or when it was seen open. */
static void report(struct sampled_tasks *tasks, const struct sampled_thread *thread,
		   enum record_kind kind, const struct followed_wait *times, uint64_t end_ns)
{
	const struct sighting *seen = &thread->wait;
	struct futex_wait futex = sighting_futex(seen);
	struct wait wait = { .key = key_of_sighting(key_of_task(tasks->ctx, &thread->task), seen),
			     .waiter = thread->task.tid,
			     .start_ns = times->start_ns,
			     .end_ns = end_ns,
			     .woken_ns = times->is_preempted ? times->start_ns : times->woken_ns,
			     .probability = 1,
			     .sites = sites_of(seen),
			     .timed_out = seen->ending.timed_out,
			     .direct = end_ns - times->start_ns >= tasks->control->threshold_ns,
			     .began_before_tracing = thread->began_before_tracing };

	wait.key.culprit = seen->ending.waker;
	feed_wait(tasks->aggregator, kind, &wait);
	wait.key.culprit = seen->ending.owner;
	wait.key.object = NULL;
	futexes_add_wait(tasks->futexes, kind, &wait, &thread->task, &futex);
}

/* A wait that is reported singly gets another's stack only where they have all been the same. */
static void borrow_sure_stack(const struct sampled_tasks *tasks, struct sampled_thread *thread,
			      uint64_t now)
{
	uint32_t site = thread->wait.place.site;

	if (site && !examples_site_is_varied(&tasks->examples, site, now))
		examples_lend_stack(&tasks->examples, &thread->task, &thread->wait);
}

static void report_open(struct sampled_tasks *tasks, struct sampled_thread *thread, uint64_t now)
{
	thread->is_reported = true;
	borrow_sure_stack(tasks, thread, now);
	report(tasks, thread, RECORD_OPEN, &thread->ledger.followed, now);
}

static void mark_as_imputed(struct culprit *culprit)
{
	if (culprit->context == CONTEXT_TASK)
		culprit->doubts |= DOUBT_IMPUTED;
}

/* What the lock itself says of a long wait is better than what another wait showed. */
static void borrow_ending(struct sampled_tasks *tasks, struct sampled_thread *thread,
			  const struct sighting *sample)
{
	struct sighting *wait = &thread->wait;
	const struct wait_ending *found =
		examples_find_ending(&tasks->examples, &thread->task, sample, (uint32_t)lrand48());

	if (!found || wait->ending.waker.context)
		return;

	struct wait_ending ending = *found;

	mark_as_imputed(&ending.waker);
	mark_as_imputed(&ending.owner);
	if (wait->ending.owner.context || (wait->holder && thread->is_reported))
		ending.owner = wait->ending.owner;
	wait_ending_assign(&wait->ending, &ending);
}

/*
 * A sweep shows only how old a wait was. A burst has the whole lengths of waits at that place, so
 * one of those tells better how many the sighting stands for.
 */
static void borrow_length(const struct sampled_tasks *tasks, const struct sampled_thread *thread,
			  struct sighting *sample, const struct followed_wait *ended)
{
	if (examples_site_is_varied(&tasks->examples, sample->place.site, ended->end_ns))
		return;

	const struct wait_ending *like =
		examples_find_ending(&tasks->examples, &thread->task, sample, (uint32_t)lrand48());

	if (like && like->length_ns > ended->seen_ns - ended->start_ns)
		sample->waits *= (double)sample->ending.length_ns / (double)like->length_ns;
}

/*
 * A wait that is as long as the time between two sweeps was sure to be seen, and stands for no
 * other. One that is shorter stands for that time, less its own if it is reported singly.
 */
static void end_followed_wait(struct sampled_tasks *tasks, struct sampled_thread *thread,
			      const struct followed_wait *ended)
{
	uint64_t period_ns = governor_plan(&tasks->ctx->governor)->sweep_period_ns;
	uint64_t length_ns = ended->end_ns - ended->start_ns;
	bool is_single = thread->is_reported || length_ns >= tasks->control->threshold_ns ||
			 length_ns >= (thread->weight_ns ? thread->weight_ns : OLD_WAIT_NS);
	uint64_t weight_ns =
		thread->weight_ns - (is_single ? MIN(length_ns, thread->weight_ns) : 0);
	struct sighting *wait = &thread->wait;

	/* If pxtop was stopped, the one sweep after that is no better a sample than the others. */
	if (period_ns)
		weight_ns = MIN(weight_ns, LATE_SWEEP_FACTOR * period_ns);
	wait->ending.length_ns = length_ns;
	wait->merged = 1;
	wait->waits = (double)MAX(weight_ns, 1) / (double)MAX(length_ns, 1);
	wait->longest_ns = is_single ? 0 : length_ns;
	*(thread->was_queued ? &wait->queued_ns : &wait->blocked_ns) = (double)weight_ns;

	struct sighting sample = *wait;

	/* At once: by the end of the tick, the latest stack may be of another phase. */
	sighting_hold(&sample);
	examples_lend_stack(&tasks->examples, &thread->task, &sample);
	if (!is_single)
		borrow_length(tasks, thread, &sample, ended);
	if (weight_ns)
		sightings_add(&thread->sightings, &sample);
	else
		sightings_add_fallback(&thread->sightings, &sample);
	if (is_single) {
		ledger_take_wait(&thread->ledger, ended);
		borrow_sure_stack(tasks, thread, ended->end_ns);
		borrow_ending(tasks, thread, &sample);
		report(tasks, thread, RECORD_WAIT, ended, ended->end_ns);
	}
	sighting_release(&sample);
}

/* More may be learnt of a wait while it lasts. */
static void describe_followed_wait(struct sampled_tasks *tasks, struct sampled_thread *thread,
				   const struct task_sample *sample)
{
	struct followed_wait *followed = &thread->ledger.followed;

	thread->wait.place = (struct wait_place){ .state = sample->open & OPEN_STATE,
						  .hint = sample->hint,
						  .site = sample->site,
						  .futex_site = sample->futex.site,
						  .futex_identity = sample->futex.identity,
						  .futex_address = sample->futex.address };
	thread->wait.holder = sample->futex.holder;
	thread->wait.holder_tid =
		futexes_known_holder(tasks->futexes, &sample->task, &sample->futex);
	/* A futex whose words name a live thread as their holder is taken for a lock. */
	if (sample->hint == HINT_FUTEX && thread->wait.holder_tid)
		thread->wait.place.hint = HINT_FUTEX_LOCK;
	followed->seen_ns = sample->time_ns;
	if (!followed->woken_ns)
		followed->woken_ns = sample->woken_ns;
}

static void follow_new_wait(struct sampled_thread *thread, const struct task_sample *sample)
{
	uint64_t before_ns = MAX(sample->seen_ns, sample->born_ns);

	sighting_release(&thread->wait);
	thread->weight_ns = 0;
	if (!sample->is_displaced && sample->role != SAMPLE_FIRST)
		thread->weight_ns = sample->time_ns - MIN(sample->time_ns, before_ns);
	thread->was_queued = sample->woken_ns || (sample->open & OPEN_STATE) == STATE_PREEMPTED;
	thread->is_reported = false;
	thread->began_before_tracing = sample->open & OPEN_BEFORE_TRACING;
}

struct recipient {
	struct sampled_tasks *tasks;
	const struct task_identity *task;
	struct key key;
};

static void add_estimate(const struct recipient *recipient, const struct sighting *sighting,
			 const struct wait_ending *ending, struct counted_waits share)
{
	struct key key = key_of_sighting(recipient->key, sighting);
	struct futex_wait futex = sighting_futex(sighting);

	share.sites = sites_of(sighting);
	key.culprit = ending->waker;
	aggregator_add_estimate(recipient->tasks->aggregator, &key, &share);
	key.culprit = sighting->ending.owner.context ? sighting->ending.owner : ending->owner;
	key.object = NULL;
	futexes_add_estimate(recipient->tasks->futexes, &key, &share, recipient->task, &futex);
}

/* A share that stands for several sightings is divided among as many of its place's endings. */
static void add_share(void *context, struct sighting *sighting, const struct counted_waits *share)
{
	const struct recipient *recipient = context;
	const struct wait_examples *examples = &recipient->tasks->examples;
	uint32_t first = (uint32_t)lrand48();
	struct counted_waits left = *share;

	examples_lend_stack(examples, recipient->task, sighting);
	for (uint32_t parts = MIN(sighting->merged, ENDINGS_PER_PLACE); parts; parts--) {
		const struct wait_ending *ending =
			sighting->ending.waker.context
				? NULL
				: examples_find_ending(examples, recipient->task, sighting,
						       first + parts);

		if (!ending) {
			add_estimate(recipient, sighting, &sighting->ending, left);
			return;
		}

		struct counted_waits part = { .count = left.count / parts,
					      .total_ns = left.total_ns / parts,
					      .runnable_ns = left.runnable_ns / parts,
					      .max_ns = left.max_ns };

		add_estimate(recipient, sighting, ending, part);
		left.count -= part.count;
		left.total_ns -= part.total_ns;
		left.runnable_ns -= part.runnable_ns;
	}
}

static void feed_views(struct sampled_tasks *tasks, struct sampled_thread *thread)
{
	struct wait_pool pool = ledger_take_pool(&thread->ledger);
	struct run_times run = ledger_take_run(&thread->ledger);

	if (!run.on_cpu_ns && !pool.voluntary && !pool.involuntary)
		return;

	struct recipient recipient = { .tasks = tasks,
				       .task = &thread->task,
				       .key = key_of_task(tasks->ctx, &thread->task) };

	offcpu_add_run(tasks->aggregator, &recipient.key, run);
	run_sampler_add_time(tasks->ctx->run_sampler, &recipient.key,
			     run.on_cpu_ns - run.stolen_ns);
	sightings_divide(&thread->sightings, &pool, add_share, &recipient);
}

static void forget_thread(struct sampled_tasks *tasks, struct sampled_thread *thread)
{
	sighting_release(&thread->wait);
	sightings_free(&thread->sightings);
	map_remove(&tasks->threads, thread);
}

/* Sets *is_new if the thread's time until this sample is not to be counted. */
static struct sampled_thread *obtain_thread(struct sampled_tasks *tasks,
					    const struct task_sample *sample, bool *is_new)
{
	struct sampled_thread *thread = find_thread(tasks, sample->first_tid);

	*is_new = false;
	if (thread && thread->born_ns >= sample->born_ns)
		return thread->born_ns == sample->born_ns ? thread : NULL;
	/* Another thread has had the number. */
	if (thread) {
		feed_views(tasks, thread);
		forget_thread(tasks, thread);
	}
	if (sample->role == SAMPLE_AT_FREEING)
		return NULL;
	thread = map_obtain(&tasks->threads, &sample->first_tid, sizeof(sample->first_tid),
			    sizeof(*thread), NULL);
	thread->born_ns = sample->born_ns;
	*is_new = sample->role == SAMPLE_FIRST || sample->is_outside || sample->seen_ns ||
		  sample->born_ns < MAX(tasks->since_ns, sample->followed_ns);
	if (!*is_new)
		ledger_begin_at_birth(&thread->ledger, sample->born_ns);
	return thread;
}

static void see_at_tick(struct sampled_tasks *tasks, struct sampled_thread *thread,
			const struct task_sample *sample)
{
	struct key key = key_of_task(tasks->ctx, &sample->task);

	tasks->seen_count += !sample->is_outside;
	futexes_add_task(tasks->futexes, &sample->task);
	goroutines_see_task(&tasks->ctx->runtime_reports.goroutines, &key);
	if (sample->open)
		report_open(tasks, thread, sample->time_ns);
}

void sampled_tasks_add(struct sampled_tasks *tasks, const struct task_sample *sample)
{
	bool is_new;

	if (tasks->stage == SAMPLING_NO_THREADS)
		return;

	struct sampled_thread *thread = obtain_thread(tasks, sample, &is_new);
	struct clock_losses losses = losses_on_cpu(tasks, sample);

	if (thread && sample->role == SAMPLE_AT_FREEING)
		thread->is_freed = true;
	if (!thread || thread->is_handed_over || sample->time_ns < thread->sampled_ns)
		return;
	if (sample->role != SAMPLE_AT_FREEING)
		thread->task = sample->task;
	if (is_new || thread->is_outside) {
		ledger_begin_at(&thread->ledger, sample);
		follow_new_wait(thread, sample);
	} else if (!ledger_follows(&thread->ledger, sample)) {
		struct followed_wait ended = ledger_settle(&thread->ledger, sample, losses);

		if (ended.start_ns)
			end_followed_wait(tasks, thread, &ended);
		follow_new_wait(thread, sample);
	}
	if (sample->open)
		describe_followed_wait(tasks, thread, sample);
	if (sample->role == SAMPLE_FIRST || sample->role == SAMPLE_AT_TICK ||
	    sample->role == SAMPLE_LAST)
		see_at_tick(tasks, thread, sample);
	thread->sampled_ns = sample->time_ns;
	thread->is_outside = sample->is_outside;
	thread->is_handed_over = sample->role == SAMPLE_LAST;
}

static struct sampled_thread *follower_of(const struct sampled_tasks *tasks,
					  const struct wait_record *record)
{
	struct sampled_thread *thread = find_thread(tasks, record->task.tid);

	return thread && thread->ledger.followed.start_ns == record->start_ns ? thread : NULL;
}

uint64_t sampled_tasks_weight_ns(const struct sampled_tasks *tasks,
				 const struct wait_record *record)
{
	const struct sampled_thread *thread = follower_of(tasks, record);

	if (!thread || thread->is_reported || record->end_ns - record->start_ns >= OLD_WAIT_NS)
		return 0;
	return MAX(thread->weight_ns, 1);
}

/* Adds what a record shows to the followed wait. */
static void learn_from(struct sampled_thread *thread, const struct sighting *seen)
{
	struct sighting *wait = &thread->wait;
	struct wait_ending ending = seen->ending;

	if (seen->stack) {
		stack_release(wait->stack);
		wait->stack = stack_hold(seen->stack);
	}
	if (seen->object)
		wait_object_assign(&wait->object, seen->object);
	if (!ending.owner.context)
		ending.owner = wait->ending.owner;
	wait_ending_assign(&wait->ending, &ending);
}

/* A burst lists the direct events that no sweep has seen. */
static void list_direct(struct sampled_tasks *tasks, const struct wait_record *record,
			const struct wait *wait, const struct sighting *seen)
{
	struct futex_wait futex = sighting_futex(seen);
	struct wait of_lock = *wait;

	feed_wait(tasks->aggregator, RECORD_DIRECT, wait);
	of_lock.key.culprit = seen->ending.owner;
	of_lock.key.object = NULL;
	if (wait->end_ns - wait->start_ns >= tasks->ctx->lock_threshold_ns)
		futexes_add_wait(tasks->futexes, RECORD_DIRECT, &of_lock, &record->task, &futex);
}

void sampled_tasks_see_wait(struct sampled_tasks *tasks, const struct wait_record *record,
			    const struct wait *wait, const struct culprit *owner)
{
	struct sampled_thread *thread = follower_of(tasks, record);
	struct sighting seen = {
		.place = { .state = record->type,
			   .hint = record->hint,
			   .site = record->site,
			   .futex_site = record->futex_site,
			   .futex_identity = record->address,
			   .futex_address = record->label.address_or_id },
		.stack = wait->key.stack,
		.object = wait->key.object,
		.ending = { .waker = wait->key.culprit,
			    .owner = *owner,
			    .timed_out = wait->timed_out,
			    .length_ns = wait->end_ns - wait->start_ns },
		.holder = record->label.holder,
		.merged = 1,
		.blocked_ns = (double)(wait->end_ns - wait->start_ns) / wait->probability,
		.waits = 1 / wait->probability,
	};

	if (thread)
		learn_from(thread, &seen);
	if (record->kind == RECORD_STACK) {
		examples_add_stack(&tasks->examples, &record->task, &seen, record->end_ns);
		if (thread && !sampled_tasks_weight_ns(tasks, record))
			report_open(tasks, thread, record->end_ns);
		return;
	}
	if (thread) {
		thread->ledger.followed.end_ns = wait->end_ns;
		thread->ledger.followed.woken_ns = wait->woken_ns;
		seen.stack = thread->wait.stack;
		seen.object = thread->wait.object;
	} else {
		list_direct(tasks, record, wait, &seen);
	}
	if (record->kind != RECORD_WAIT)
		return;
	examples_add_ended(&tasks->examples, &record->task, &seen, record->end_ns);
	thread = find_thread(tasks, record->task.tid);
	if (thread)
		sightings_add_fallback(&thread->sightings, &seen);
}

void sampled_tasks_end_tick(struct sampled_tasks *tasks, bool is_varied[SITE_SLOTS])
{
	uint64_t now = tasks->aggregator->tick.end_ns;

	map_for_each(struct sampled_thread, thread, &tasks->threads) {
		bool is_process = thread->task.tid == thread->task.pid;

		feed_views(tasks, thread);
		if (thread->is_freed ||
		    thread->sampled_ns + (is_process ? PROCESS_GRACE_NS : THREAD_GRACE_NS) < now)
			forget_thread(tasks, thread);
		pacer_step();
	}
	examples_end_tick(&tasks->examples, now, is_varied);
}

void sampled_tasks_clear(struct sampled_tasks *tasks)
{
	map_for_each(struct sampled_thread, thread, &tasks->threads)
		forget_thread(tasks, thread);
	map_clear(&tasks->threads);
	map_clear(&tasks->cpus);
	examples_clear(&tasks->examples);
	tasks->stage = SAMPLING_NO_THREADS;
}
