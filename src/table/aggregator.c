/* Turns the waits that a source reports into entries, open waits, direct events and samples. */
#include "table/aggregator.h"

#include <string.h>

#include "table/retries.h"

void aggregator_init(struct aggregator *aggregator, const struct entry_type *type,
		     uint64_t start_ns)
{
	*aggregator = (struct aggregator){ .history.type = type,
					   .tick = { .start_ns = start_ns, .end_ns = UINT64_MAX },
					   .fields = BY_EVERYTHING };
}

static struct open_wait *find_open_wait(struct aggregator *aggregator, const struct wait *wait)
{
	struct open_wait_key key = { .waiter = wait->waiter, .start_ns = wait->start_ns };

	return map_find(&aggregator->history.open_waits, &key, sizeof(key));
}

/* Only some reports of a wait have its stack and its object. A retry keeps its first's stack. */
static void set_stack_and_object(struct open_wait *open_wait, const struct key *report)
{
	if (report->object)
		wait_object_assign(&open_wait->key.object, report->object);
	if (!report->stack || open_wait->first_start_ns)
		return;
	stack_hold(report->stack);
	stack_release(open_wait->key.stack);
	open_wait->key.stack = report->stack;
}

/*
 * A later report replaces the culprit, since it is known best once the wait has ended. It does not
 * if it knows less, or if the wait was seen in a deadlock, whose owners must stay as they were.
 */
static void set_culprit(struct open_wait *open_wait, const struct culprit *culprit)
{
	struct culprit *known = &open_wait->key.culprit;

	if (!culprit->context || open_wait->cycle ||
	    (culprit->tid && culprit->tid == known->tid && !culprit->stack))
		return;
	stack_hold(culprit->stack);
	stack_release(known->stack);
	*known = *culprit;
}

/* A thread may be renamed while it waits. */
static void update_key(const struct entry_type *type, struct key *key, const struct key *report)
{
	memcpy(key->comm, report->comm, sizeof(key->comm));
	memcpy(key->process, report->process, sizeof(key->process));
	if (type->update)
		type->update(key, report);
}

static struct open_wait *obtain_open_wait(struct aggregator *aggregator, const struct wait *wait)
{
	struct open_wait_key key = { .waiter = wait->waiter, .start_ns = wait->start_ns };
	bool created;
	struct open_wait *open_wait = map_obtain(&aggregator->history.open_waits, &key, sizeof(key),
						 sizeof(*open_wait), &created);

	if (created) {
		key_assign(&open_wait->key, &wait->key);
		open_wait->start_ns = wait->start_ns;
		open_wait->noticed_ns = MAX(wait->start_ns, aggregator->tick.start_ns);
		open_wait->began_before_tracing = wait->began_before_tracing;
	}
	set_stack_and_object(open_wait, &wait->key);
	set_culprit(open_wait, &wait->key.culprit);
	update_key(aggregator->history.type, &open_wait->key, &wait->key);
	open_wait->sites |= wait->sites;
	open_wait->sequence = ++aggregator->sequence;
	open_wait->timed_out = wait->timed_out;
	open_wait->woken_ns = wait->woken_ns;
	open_wait->cpu = wait->cpu;
	open_wait->end_is_presumed = false;
	return open_wait;
}

struct stats *aggregator_entry(struct aggregator *aggregator, const struct key *key)
{
	struct stats *entry = tick_merged_entry(&aggregator->tick, key, aggregator->fields);

	entry->sequence = ++aggregator->sequence;
	return entry;
}

void aggregator_put_sample(struct aggregator *aggregator, const struct key *key,
			   const struct stats *stats)
{
	tick_add_sample(&aggregator->tick, key, stats, aggregator->fields);
}

/*
 * A wait that was sampled with probability p represents 1 / p waits. It is in an entry itself, so
 * its weight as a sample is the 1 / p - 1 others.
 */
static void add_sample(struct aggregator *aggregator, const struct wait *wait)
{
	uint64_t duration_ns = wait->end_ns - wait->start_ns;
	uint64_t runnable_ns = runnable_part(wait->start_ns, wait->woken_ns, wait->end_ns);
	double others = 1 / wait->probability - 1;
	struct key key = wait->key;
	struct stats sample = { .count = 1,
				.total_ns = (uint64_t)(others * (double)duration_ns) + 1,
				.runnable_ns = (uint64_t)(others * (double)runnable_ns),
				.sites = wait->sites };

	if (wait->represents_overflow) {
		key = (struct key){ .stack = key.stack,
				    .object = key.object,
				    .kind = key.kind,
				    .hint = key.hint,
				    .overflow = 1 };
		sample.sites = ANY_SITE;
	}
	stats_observe(&sample, 0, duration_ns, false, others);
	aggregator_put_sample(aggregator, &key, &sample);
	stats_free(&sample);
}

static void add_to_entry(struct aggregator *aggregator, const struct wait *wait)
{
	uint64_t duration_ns = wait->end_ns - wait->start_ns;
	struct stats *entry = aggregator_entry(aggregator, &wait->key);

	entry->count++;
	entry->total_ns += duration_ns;
	entry->runnable_ns += runnable_part(wait->start_ns, wait->woken_ns, wait->end_ns);
	entry->sites |= wait->sites;
	stats_observe(entry, wait->start_ns, duration_ns, wait->began_before_tracing, 1);
	if (wait->direct || aggregator->tick.directs.count < aggregator->short_wait_limit)
		aggregator_add_direct(aggregator, wait);
}

/*
 * A wait that timed out. It is held back until its thread's next wait, which may be another attempt
 * at the same lock: see retries.h.
 */
struct timeout {
	struct wait wait;
	bool is_open_wait;
	bool is_of_lock; /* as far as is known yet */
};

/* Puts a wait that was held back into the history, unless it is already there as an open wait. */
static void flush_timeout(struct aggregator *aggregator, struct timeout *timeout, bool stays_single)
{
	if (!timeout->is_open_wait) {
		if (stays_single)
			obtain_open_wait(aggregator, &timeout->wait)->end_ns = timeout->wait.end_ns;
		else
			add_to_entry(aggregator, &timeout->wait);
	}
	key_release(&timeout->wait.key);
	map_remove(&aggregator->timeouts, timeout);
}

static void flush_timeouts(struct aggregator *aggregator)
{
	map_for_each(struct timeout, timeout, &aggregator->timeouts)
		flush_timeout(aggregator, timeout, false);
	map_clear(&aggregator->timeouts);
}

/*
 * Flushes the thread's last time-out, and returns whether this wait may be a retry of it. Only open
 * waits can be joined, so both attempts are then stored as open waits. Two time-outs in a row are
 * most often an idle poll, which is not worth that.
 */
static bool follows_timeout(struct aggregator *aggregator, const struct wait *wait)
{
	struct timeout *last = map_find(&aggregator->timeouts, &wait->waiter, sizeof(wait->waiter));

	if (!last || wait->start_ns < last->wait.end_ns || wait->key.kind != last->wait.key.kind)
		return false;

	bool follows = wait->start_ns - last->wait.end_ns <= RETRY_GAP_NS &&
		       (!wait->timed_out || last->is_of_lock ||
			awaits_lock(&aggregator->history, &last->wait.key));

	flush_timeout(aggregator, last, follows);
	return follows;
}

static void hold_timeout(struct aggregator *aggregator, struct timeout timeout)
{
	uint64_t waiter = timeout.wait.waiter;
	struct timeout *held = map_find(&aggregator->timeouts, &waiter, sizeof(waiter));

	if (held)
		flush_timeout(aggregator, held, false);
	key_hold(&timeout.wait.key);
	held = map_obtain(&aggregator->timeouts, &waiter, sizeof(waiter), sizeof(*held), NULL);
	*held = timeout;
}

/* Until its stack has been named, any wait that is not parked may be for a lock. */
static bool may_await_lock(const struct aggregator *aggregator, const struct key *wait)
{
	if (stack_resolved(wait->stack))
		return awaits_lock(&aggregator->history, wait);
	return wait->stack && wait->hint != HINT_PARKED;
}

static bool may_be_retried(const struct aggregator *aggregator, const struct wait *wait,
			   const struct key *key)
{
	return wait->timed_out && wait->end_ns - wait->start_ns >= LEAST_TIMEOUT_NS &&
	       may_await_lock(aggregator, key);
}

static struct open_wait as_open_wait(const struct wait *wait)
{
	return (struct open_wait){ .key = wait->key,
				   .start_ns = wait->start_ns,
				   .end_ns = wait->end_ns,
				   .woken_ns = wait->woken_ns,
				   .timed_out = wait->timed_out,
				   .began_before_tracing = wait->began_before_tracing };
}

void aggregator_add_ended(struct aggregator *aggregator, const struct wait *wait)
{
	bool is_retry = follows_timeout(aggregator, wait);

	if (wait->probability < 1 && wait->key.stack)
		add_sample(aggregator, wait);

	bool outlasts_tick = wait->end_ns > aggregator->tick.end_ns;
	bool was_open = aggregator->history.open_waits.count && find_open_wait(aggregator, wait);

	/* The usual case: all of the wait belongs to this tick. */
	if (!is_retry && !outlasts_tick && !was_open) {
		event_log_add_wait(&aggregator->log, as_open_wait(wait));
		if (may_be_retried(aggregator, wait, &wait->key))
			hold_timeout(aggregator, (struct timeout){ .wait = *wait });
		else
			add_to_entry(aggregator, wait);
		return;
	}

	struct open_wait *open_wait = obtain_open_wait(aggregator, wait);

	open_wait->end_ns = wait->end_ns;
	event_log_add_wait(&aggregator->log, *open_wait);
	if (may_be_retried(aggregator, wait, &open_wait->key)) {
		bool is_of_lock = is_retry || awaits_lock(&aggregator->history, &open_wait->key);

		hold_timeout(aggregator, (struct timeout){ .wait = *wait,
							   .is_open_wait = true,
							   .is_of_lock = is_of_lock });
	}
}

void aggregator_add_open(struct aggregator *aggregator, const struct wait *wait)
{
	follows_timeout(aggregator, wait);

	struct open_wait *open_wait = obtain_open_wait(aggregator, wait);

	/* A lock that nobody is seen to hold may have changed hands. */
	if (!wait->key.culprit.context && !open_wait->cycle) {
		stack_release(open_wait->key.culprit.stack);
		open_wait->key.culprit = wait->key.culprit;
	}
	open_wait->end_ns = 0;
	open_wait->confirmed_ns = MIN(wait->end_ns, aggregator->tick.end_ns);
}

void aggregator_add_stack(struct aggregator *aggregator, const struct wait *wait)
{
	struct open_wait *open_wait = find_open_wait(aggregator, wait);

	if (open_wait)
		set_stack_and_object(open_wait, &wait->key);
}

struct stack *aggregator_known_stack(struct aggregator *aggregator, const struct wait *wait)
{
	const struct open_wait *open_wait = find_open_wait(aggregator, wait);

	return open_wait ? open_wait->key.stack : NULL;
}

void aggregator_add_direct(struct aggregator *aggregator, const struct wait *wait)
{
	tick_add_direct(&aggregator->tick,
			&(struct direct){ .key = wait->key,
					  .start_ns = wait->start_ns,
					  .duration_ns = wait->end_ns - wait->start_ns,
					  .woken_ns = wait->woken_ns,
					  .cpu = wait->cpu,
					  .began_before_tracing = wait->began_before_tracing });
}

void aggregator_add_counted(struct aggregator *aggregator, const struct key *key,
			    const struct counted_waits *waits)
{
	struct key stackless = *key;

	stackless.stack = NULL;
	stackless.object = NULL;
	stackless.culprit = (struct culprit){ 0 };
	aggregator_add_estimate(aggregator, &stackless, waits);
}

void aggregator_add_estimate(struct aggregator *aggregator, const struct key *key,
			     const struct counted_waits *waits)
{
	if (!waits->count && !waits->total_ns)
		return;

	struct stats *entry = aggregator_entry(aggregator, key);

	entry->count += waits->count;
	/* A share may be too small for a whole wait, which another then counts. */
	entry->carried_over += !waits->count;
	entry->total_ns += waits->total_ns;
	entry->runnable_ns += MIN(waits->runnable_ns, waits->total_ns);
	/* Samples go by time, and so cannot say where waits were that took none. */
	if (waits->total_ns)
		entry->sites |= waits->sites | ANY_SITE;
	entry->sampled = true;
	/* Of their lengths, only the mean and the extremes are known. */
	stats_observe(entry, 0, waits->total_ns / MAX(waits->count, 1), false,
		      (double)MAX(waits->count, 1));
	extremes_merge(&entry->seen,
		       &(struct extremes){ .min_ns = waits->min_ns, .max_ns = waits->max_ns });
}

void aggregator_add_stats(struct aggregator *aggregator, const struct key *key,
			  const struct stats *stats)
{
	stats_merge(aggregator_entry(aggregator, key), stats);
}

void aggregator_put_open_wait(struct aggregator *aggregator, uint64_t waiter,
			      const struct open_wait *open_wait)
{
	struct open_wait *own = obtain_open_wait(
		aggregator,
		&(struct wait){ .key = open_wait->key,
				.waiter = waiter,
				.start_ns = open_wait->start_ns,
				.sites = open_wait->sites,
				.timed_out = open_wait->timed_out,
				.began_before_tracing = open_wait->began_before_tracing });

	stack_hold(open_wait->key.culprit.stack);
	stack_release(own->key.culprit.stack);
	own->key.culprit = open_wait->key.culprit;
	own->woken_ns = open_wait->woken_ns;
	own->cycle = open_wait->cycle;
	own->end_ns = open_wait->end_ns;
	own->noticed_ns = open_wait->noticed_ns;
	if (open_wait->first_start_ns)
		own->first_start_ns = open_wait->first_start_ns;
	own->confirmed_ns = UINT64_MAX;
}

uint64_t aggregator_drop_short_directs(struct aggregator *aggregator, size_t spare,
				       uint64_t wanted_ns)
{
	direct_list *directs = &aggregator->tick.directs;

	if (directs->count < DIRECT_LIMIT * 3 / 4)
		return 0;
	directs_sort_longest_first(directs);

	uint64_t floor_ns = MIN(directs->items[spare].duration_ns + 1, wanted_ns);

	while (directs->count > DIRECT_LIMIT / 2 ||
	       (directs->count && directs->items[directs->count - 1].duration_ns < floor_ns)) {
		const struct direct *last = &directs->items[--directs->count];

		if (last->duration_ns >= wanted_ns)
			aggregator->tick.losses.direct_dropped++;
		key_release(&last->key);
	}
	return floor_ns;
}

void aggregator_add_losses(struct aggregator *aggregator, const struct losses *losses)
{
	losses_add(&aggregator->tick.losses, losses);
}

void aggregator_restart(struct aggregator *aggregator, uint64_t start_ns)
{
	flush_timeouts(aggregator);
	tick_free(&aggregator->tick);
	history_forget(&aggregator->history, (struct window){ .end_ns = start_ns });
	aggregator->tick = (struct tick){ .start_ns = start_ns, .end_ns = UINT64_MAX };
	aggregator->fields = BY_EVERYTHING;
}

void aggregator_free(struct aggregator *aggregator)
{
	flush_timeouts(aggregator);
	tick_free(&aggregator->tick);
	history_clear(&aggregator->history);
	event_log_free(&aggregator->log);
}

void aggregator_end_tick(struct aggregator *aggregator, uint64_t end_ns)
{
	aggregator->tick.end_ns = end_ns;
}

/* An open wait that is no longer reported has ended, and the record of that is late or lost. */
static void end_unconfirmed_open_waits(struct aggregator *aggregator)
{
	map_for_each(struct open_wait, open_wait, &aggregator->history.open_waits) {
		open_wait->end_is_presumed =
			!open_wait->end_ns && open_wait->confirmed_ns < aggregator->tick.end_ns;
		if (open_wait->end_is_presumed)
			open_wait->end_ns = MAX(open_wait->confirmed_ns, open_wait->start_ns);
	}
}

void aggregator_close_tick(struct aggregator *aggregator)
{
	struct tick *tick = &aggregator->tick;

	flush_timeouts(aggregator);
	end_unconfirmed_open_waits(aggregator);
	vector_push(&aggregator->history.ticks, *tick);
	*tick = (struct tick){ .start_ns = tick->end_ns, .end_ns = UINT64_MAX };
}
