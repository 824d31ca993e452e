/* Sums each thread's time by state and reason, and finds who holds it up. */
#include "views/threads/times.h"

#include "entries/offcpu.h"
#include "views/lock/chain_text.h"

/* A lock that is no longer awaited is worth a chain if it took 1 / 50 of the time. */
#define NOTABLE_DIVISOR 50

static void add_entry(struct thread_times *times, const struct key *key, const struct stats *stats)
{
	if (key->kind == KIND_ON_CPU) {
		struct run_times run = run_times_of(stats);

		times->running_ns += run_times_own_ns(run);
		times->interrupted_ns += run.interrupted_ns;
		times->runnable_ns += run.stolen_ns;
		times->stolen_ns += run.stolen_ns;
		return;
	}

	struct cause cause = offcpu_cause(key);
	uint64_t runnable_ns = offcpu_runnable_ns(key, stats);
	uint64_t blocked_ns = stats->total_ns - runnable_ns;

	times->is_estimated |= stats->sampled && blocked_ns;
	times->runnable_ns += runnable_ns;
	times->blocked_ns[cause.reason] += blocked_ns;
	if (cause.is_idle)
		times->idle_ns += blocked_ns;
	if (offcpu_is_hindered(key))
		times->hindered_ns += blocked_ns;
}

uint64_t thread_delay_ns(const struct key *key, const struct stats *stats)
{
	struct thread_times times = { 0 };

	add_entry(&times, key, stats);
	return times_delay_ns(&times);
}

static void add_chain(struct thread_times *times, const struct row *row,
		      const struct chains *chains)
{
	const struct link *link =
		row->fields & BY_TID ? chains_find(chains, row->heaviest.tid) : NULL;
	scoped_buffer struct buffer text = { 0 };

	if (!link || (!link->is_open && link->total_ns < row->stats.total_ns / NOTABLE_DIVISOR))
		return;
	times->blocked_by = link->wait.culprit.tid;
	times->is_deadlocked = link->cycle;
	buffer_printf(&text, "%s%s for ", link->cycle ? "DEADLOCK: " : "",
		      link->is_open ? "waits" : "waited");
	chains_describe(chains, link, &text);
	times->chain = must_strdup(buffer_text(&text));
}

void thread_add(struct row *row, const struct key *key, const struct stats *stats)
{
	if (!row->detail)
		row->detail = must_zalloc(sizeof(struct thread_times));
	add_entry(row->detail, key, stats);
}

bool thread_refine(struct row *row, const struct row *summary, const void *argument)
{
	const struct thread_settings *settings = argument;
	struct thread_times *times = row->detail;

	(void)summary;
	add_chain(times, row, settings->chains);
	row->is_busy = times->idle_ns < row->stats.total_ns;
	return row->is_busy || !settings->hides_idle;
}

void thread_times_destroy(void *detail)
{
	free(((struct thread_times *)detail)->chain);
	free(detail);
}

uint64_t times_blocked_ns(const struct thread_times *times)
{
	uint64_t sum_ns = 0;

	for (size_t reason = 0; reason < REASONS; reason++)
		sum_ns += times->blocked_ns[reason];
	return sum_ns;
}
