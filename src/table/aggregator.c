/* Builds a view's history. */
#include "table/aggregator.h"

#include <string.h>

#include "table/cause.h"
#include "table/retries.h"

void aggregator_init(struct aggregator *aggregator, uint64_t start_ns)
{
	*aggregator = (struct aggregator){ .tick = { .start_ns = start_ns, .end_ns = UINT64_MAX },
					   .fields = BY_EVERYTHING };
}

static struct span *find_span(struct aggregator *aggregator, const struct wait *wait)
{
	struct span_key key = { .owner = wait->owner, .start_ns = wait->start_ns };

	return map_find(&aggregator->history.spans, &key, sizeof(key));
}

static void set_stack(struct span *span, struct stack *stack)
{
	if (!stack)
		return;
	stack_hold(stack);
	stack_release(span->subject.stack);
	span->subject.stack = stack;
}

/*
 * The culprit of a wait that has ended is known best.
 * A report that lacks one takes nothing away.
 */
static void set_culprit(struct span *span, const struct culprit *culprit)
{
	struct culprit *known = &span->subject.culprit;

	if (!culprit->context || span->cycle ||
	    (culprit->tid && culprit->tid == known->tid && !culprit->stack))
		return;
	stack_hold(culprit->stack);
	stack_release(known->stack);
	*known = *culprit;
}

/* A thread may be renamed while it waits, and more may be learnt of its futex. */
static void set_news(struct span *span, const struct subject *news)
{
	struct subject *subject = &span->subject;

	memcpy(subject->comm, news->comm, sizeof(subject->comm));
	memcpy(subject->process, news->process, sizeof(subject->process));
	if (subject->number == HINT_FUTEX && hint_is_futex(news->number)) {
		subject->number = news->number;
		if (is_futex_kind(subject->kind))
			subject->kind = news->kind;
	}
}

static struct span *obtain_span(struct aggregator *aggregator, const struct wait *wait)
{
	struct span_key key = { .owner = wait->owner, .start_ns = wait->start_ns };
	bool created;
	struct span *span =
		map_obtain(&aggregator->history.spans, &key, sizeof(key), sizeof(*span), &created);

	if (created) {
		subject_assign(&span->subject, &wait->subject);
		span->start_ns = wait->start_ns;
		span->noticed_ns = MAX(wait->start_ns, aggregator->tick.start_ns);
		span->early = wait->early;
	}
	set_stack(span, wait->subject.stack);
	set_culprit(span, &wait->subject.culprit);
	set_news(span, &wait->subject);
	span->sites |= wait->sites;
	span->sequence = ++aggregator->sequence;
	span->timed_out = wait->timed_out;
	span->woken_ns = wait->woken_ns;
	span->cpu = wait->cpu;
	span->end_is_presumed = false;
	return span;
}

struct tally *aggregator_cell(struct aggregator *aggregator, const struct subject *subject)
{
	struct tally *cell = tick_merged_cell(&aggregator->tick, subject, aggregator->fields);

	cell->sequence = ++aggregator->sequence;
	return cell;
}

void aggregator_put_sample(struct aggregator *aggregator, const struct subject *subject,
			   const struct tally *tally)
{
	tick_add_sample(&aggregator->tick, subject, tally, aggregator->fields);
}

/* A wait that was chosen with probability p stands for 1 / p - 1 others that were not. */
static void add_sample(struct aggregator *aggregator, const struct wait *wait)
{
	uint64_t duration_ns = wait->end_ns - wait->start_ns;
	uint64_t runnable_ns = runnable_part(wait->start_ns, wait->woken_ns, wait->end_ns);
	double others = 1 / wait->probability - 1;
	struct subject subject = wait->subject;
	struct tally sample = { .count = 1,
				.total_ns = (uint64_t)(others * (double)duration_ns) + 1,
				.runnable_ns = (uint64_t)(others * (double)runnable_ns),
				.sites = wait->sites };

	if (wait->speaks_for_overflow) {
		subject = (struct subject){ .stack = subject.stack,
					    .kind = subject.kind,
					    .number = subject.number,
					    .overflow = 1 };
		sample.sites = ANY_SITE;
	}
	tally_observe(&sample, 0, duration_ns, false, others);
	aggregator_put_sample(aggregator, &subject, &sample);
	tally_free(&sample);
}

static void add_to_cell(struct aggregator *aggregator, const struct wait *wait)
{
	uint64_t duration_ns = wait->end_ns - wait->start_ns;
	struct tally *cell = aggregator_cell(aggregator, &wait->subject);

	cell->count++;
	cell->total_ns += duration_ns;
	cell->runnable_ns += runnable_part(wait->start_ns, wait->woken_ns, wait->end_ns);
	cell->sites |= wait->sites;
	tally_observe(cell, wait->start_ns, duration_ns, wait->early, 1);
	if (wait->direct)
		aggregator_add_direct(aggregator, wait);
}

/* A wait that timed out is held back until its thread's next, which may be another attempt at it.
 */
struct timeout {
	struct wait wait;
	bool is_span;
	bool is_of_lock; /* as far as is known yet */
};

static void release_timeout(struct aggregator *aggregator, struct timeout *timeout, bool as_span)
{
	if (!timeout->is_span && as_span)
		obtain_span(aggregator, &timeout->wait)->end_ns = timeout->wait.end_ns;
	else if (!timeout->is_span)
		add_to_cell(aggregator, &timeout->wait);
	subject_release(&timeout->wait.subject);
	map_remove(&aggregator->timeouts, timeout);
}

static void release_timeouts(struct aggregator *aggregator)
{
	map_for_each(struct timeout, timeout, &aggregator->timeouts)
		release_timeout(aggregator, timeout, false);
	map_clear(&aggregator->timeouts);
}

/*
 * Only spans can be joined, so both attempts become spans if this may be the second. Two time-outs
 * in a row are most often an idle poll, which is not worth that.
 */
static bool follows_timeout(struct aggregator *aggregator, const struct wait *wait)
{
	struct timeout *last = map_find(&aggregator->timeouts, &wait->owner, sizeof(wait->owner));

	if (!last || wait->start_ns < last->wait.end_ns ||
	    wait->subject.kind != last->wait.subject.kind)
		return false;

	bool follows = wait->start_ns - last->wait.end_ns <= RETRY_GAP_NS &&
		       (!wait->timed_out || last->is_of_lock || awaits_lock(&last->wait.subject));

	release_timeout(aggregator, last, follows);
	return follows;
}

static void hold_timeout(struct aggregator *aggregator, const struct wait *wait, bool is_span,
			 bool is_of_lock)
{
	struct timeout *last = map_find(&aggregator->timeouts, &wait->owner, sizeof(wait->owner));

	if (last)
		release_timeout(aggregator, last, false);
	subject_hold(&wait->subject);
	*(struct timeout *)map_obtain(&aggregator->timeouts, &wait->owner, sizeof(wait->owner),
				      sizeof(*last), NULL) =
		(struct timeout){ .wait = *wait, .is_span = is_span, .is_of_lock = is_of_lock };
}

static bool may_await_lock(const struct subject *wait)
{
	if (stack_resolved(wait->stack))
		return awaits_lock(wait);
	return wait->stack && wait->number != HINT_PARKED;
}

void aggregator_add_ended(struct aggregator *aggregator, const struct wait *wait)
{
	bool is_retry = follows_timeout(aggregator, wait);
	struct span *span = NULL;

	if (wait->probability < 1 && wait->subject.stack)
		add_sample(aggregator, wait);
	if (is_retry || wait->end_ns > aggregator->tick.end_ns ||
	    (aggregator->history.spans.count && find_span(aggregator, wait))) {
		span = obtain_span(aggregator, wait);
		span->end_ns = wait->end_ns;
	}
	if (wait->timed_out && wait->end_ns - wait->start_ns >= LEAST_TIMEOUT_NS &&
	    may_await_lock(span ? &span->subject : &wait->subject))
		hold_timeout(aggregator, wait, span,
			     span && (is_retry || awaits_lock(&span->subject)));
	else if (!span)
		add_to_cell(aggregator, wait);
}

void aggregator_add_open(struct aggregator *aggregator, const struct wait *wait)
{
	follows_timeout(aggregator, wait);

	struct span *span = obtain_span(aggregator, wait);

	/* A lock that nobody is seen to hold may have changed hands. */
	if (!wait->subject.culprit.context && !span->cycle) {
		stack_release(span->subject.culprit.stack);
		span->subject.culprit = wait->subject.culprit;
	}
	span->end_ns = 0;
	span->confirmed_ns = MIN(wait->end_ns, aggregator->tick.end_ns);
}

void aggregator_add_stack(struct aggregator *aggregator, const struct wait *wait)
{
	struct span *span = find_span(aggregator, wait);

	if (span)
		set_stack(span, wait->subject.stack);
}

struct stack *aggregator_known_stack(struct aggregator *aggregator, const struct wait *wait)
{
	const struct span *span = find_span(aggregator, wait);

	return span ? span->subject.stack : NULL;
}

void aggregator_add_direct(struct aggregator *aggregator, const struct wait *wait)
{
	tick_add_direct(&aggregator->tick,
			&(struct direct){ .subject = wait->subject,
					  .start_ns = wait->start_ns,
					  .duration_ns = wait->end_ns - wait->start_ns,
					  .cpu = wait->cpu,
					  .early = wait->early });
}

void aggregator_add_counted(struct aggregator *aggregator, const struct subject *subject,
			    const struct counted_waits *waits)
{
	if (!waits->count && !waits->total_ns)
		return;

	struct subject stackless = *subject;

	stackless.stack = NULL;
	stackless.culprit = (struct culprit){ 0 };

	struct tally *cell = aggregator_cell(aggregator, &stackless);

	cell->count += waits->count;
	cell->total_ns += waits->total_ns;
	cell->runnable_ns += MIN(waits->runnable_ns, waits->total_ns);
	cell->sites |= waits->sites | ANY_SITE;
	cell->sampled = true;
	/* Of their lengths, only the mean and the extremes are known. */
	tally_observe(cell, 0, waits->total_ns / MAX(waits->count, 1), false, (double)waits->count);
	extremes_merge(&cell->seen,
		       &(struct extremes){ .min_ns = waits->min_ns, .max_ns = waits->max_ns });
}

void aggregator_add_run(struct aggregator *aggregator, const struct subject *thread,
			struct run_times run)
{
	struct subject subject = { .pid = thread->pid,
				   .tid = thread->tid,
				   .cgroup = thread->cgroup,
				   .kind = KIND_ON_CPU };

	if (!run.on_cpu_ns)
		return;
	memcpy(subject.comm, thread->comm, sizeof(subject.comm));
	memcpy(subject.process, thread->process, sizeof(subject.process));
	tally_add_run(aggregator_cell(aggregator, &subject), run);
}

void aggregator_add_tally(struct aggregator *aggregator, const struct subject *subject,
			  const struct tally *tally)
{
	tally_merge(aggregator_cell(aggregator, subject), tally);
}

void aggregator_put_span(struct aggregator *aggregator, uint64_t owner, const struct span *span)
{
	struct span *own = obtain_span(aggregator, &(struct wait){ .subject = span->subject,
								   .owner = owner,
								   .start_ns = span->start_ns,
								   .sites = span->sites,
								   .timed_out = span->timed_out,
								   .early = span->early });

	stack_hold(span->subject.culprit.stack);
	stack_release(own->subject.culprit.stack);
	own->subject.culprit = span->subject.culprit;
	own->woken_ns = span->woken_ns;
	own->cycle = span->cycle;
	own->end_ns = span->end_ns;
	own->noticed_ns = span->noticed_ns;
	own->confirmed_ns = UINT64_MAX;
}

uint64_t aggregator_thin_directs(struct aggregator *aggregator, size_t spare, uint64_t wanted_ns)
{
	direct_list *directs = &aggregator->tick.directs;

	if (directs->count < DIRECT_LIMIT * 3 / 4)
		return 0;
	directs_sort_longest_first(directs);

	uint64_t floor_ns = MIN(directs->items[spare].duration_ns + 1, wanted_ns);

	while (directs->count > DIRECT_LIMIT / 2 ||
	       (directs->count && directs->items[directs->count - 1].duration_ns < floor_ns)) {
		const struct direct *last = &directs->items[--directs->count];

		aggregator->tick.losses.direct_dropped += last->duration_ns >= wanted_ns;
		subject_release(&last->subject);
	}
	return floor_ns;
}

void aggregator_add_losses(struct aggregator *aggregator, const struct losses *losses)
{
	losses_add(&aggregator->tick.losses, losses);
}

void aggregator_restart(struct aggregator *aggregator, uint64_t start_ns)
{
	release_timeouts(aggregator);
	tick_free(&aggregator->tick);
	history_forget(&aggregator->history, (struct window){ .end_ns = start_ns });
	aggregator->tick = (struct tick){ .start_ns = start_ns, .end_ns = UINT64_MAX };
	aggregator->fields = BY_EVERYTHING;
}

void aggregator_free(struct aggregator *aggregator)
{
	release_timeouts(aggregator);
	tick_free(&aggregator->tick);
	history_clear(&aggregator->history);
}

void aggregator_end_tick(struct aggregator *aggregator, uint64_t end_ns)
{
	aggregator->tick.end_ns = end_ns;
}

/* A span that is no longer reported has ended, and the record of that is late or lost. */
static void end_unconfirmed_spans(struct aggregator *aggregator)
{
	map_for_each(struct span, span, &aggregator->history.spans) {
		pacer_step(aggregator->history.pacer);
		span->end_is_presumed =
			!span->end_ns && span->confirmed_ns < aggregator->tick.end_ns;
		if (span->end_is_presumed)
			span->end_ns = MAX(span->confirmed_ns, span->start_ns);
	}
}

void aggregator_close_tick(struct aggregator *aggregator)
{
	struct tick *tick = &aggregator->tick;

	release_timeouts(aggregator);
	end_unconfirmed_spans(aggregator);
	vector_push(&aggregator->history.ticks, *tick);
	*tick = (struct tick){ .start_ns = tick->end_ns, .end_ns = UINT64_MAX };
}
