/* Keeps the latest events with their times. */
#include "table/event_log.h"

/* Of each kind. Half of the room is always left for the next tick. */
#define EVENT_LIMIT 16384

/* As it fills, it takes only longer ones, so that a crowd's naps leave room for a stall. */
static uint64_t shortest_wait_ns(const struct event_log *log)
{
	size_t eighths = log->waits.count * 8 / EVENT_LIMIT;

	return LOGGED_WAIT_NS << (eighths > 4 ? eighths - 4 : 0);
}

void event_log_add_wait(struct event_log *log, struct open_wait wait)
{
	if (!log->is_on || wait.end_ns - open_wait_first_start_ns(&wait) < shortest_wait_ns(log) ||
	    log->waits.count == EVENT_LIMIT)
		return;
	key_hold(&wait.key);
	vector_push(&log->waits, wait);
}

void event_log_add_run(struct event_log *log, struct logged_run run)
{
	if (!log->is_on || !run.key.stack || log->runs.count == EVENT_LIMIT)
		return;
	key_hold(&run.key);
	vector_push(&log->runs, run);
}

void event_log_add_fact(struct event_log *log, const struct fact *fact, struct fact_sums sums,
			struct window window)
{
	if (!log->is_on || log->facts.count == EVENT_LIMIT)
		return;
	wait_object_hold(fact->object);
	vector_push(&log->facts, (struct logged_fact){ *fact, sums, window });
}

static bool is_dropped(size_t index, size_t count, uint64_t end_ns, uint64_t until_ns)
{
	return end_ns <= until_ns || count - index > EVENT_LIMIT / 2;
}

static void forget_waits(struct event_log *log, uint64_t until_ns)
{
	size_t kept = 0;

	for (size_t i = 0; i < log->waits.count; i++) {
		const struct open_wait *wait = &log->waits.items[i];

		if (is_dropped(i, log->waits.count, wait->end_ns, until_ns))
			key_release(&wait->key);
		else
			log->waits.items[kept++] = *wait;
	}
	log->waits.count = kept;
}

static void forget_runs(struct event_log *log, uint64_t until_ns)
{
	size_t kept = 0;

	for (size_t i = 0; i < log->runs.count; i++) {
		const struct logged_run *run = &log->runs.items[i];

		if (is_dropped(i, log->runs.count, run->window.end_ns, until_ns))
			key_release(&run->key);
		else
			log->runs.items[kept++] = *run;
	}
	log->runs.count = kept;
}

static void forget_facts(struct event_log *log, uint64_t until_ns)
{
	size_t kept = 0;

	for (size_t i = 0; i < log->facts.count; i++) {
		const struct logged_fact *logged = &log->facts.items[i];

		if (is_dropped(i, log->facts.count, logged->window.end_ns, until_ns))
			wait_object_release(logged->fact.object);
		else
			log->facts.items[kept++] = *logged;
	}
	log->facts.count = kept;
}

void event_log_forget(struct event_log *log, uint64_t until_ns)
{
	forget_waits(log, until_ns);
	forget_runs(log, until_ns);
	forget_facts(log, until_ns);
}

void event_log_free(struct event_log *log)
{
	event_log_forget(log, UINT64_MAX);
	vector_free(&log->waits);
	vector_free(&log->runs);
	vector_free(&log->facts);
}
