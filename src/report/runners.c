/* Sums the samples of threads that others waited for. */
#include "report/runners.h"

#include "report/function_poll.h"

/* Beside the values of enum awaited. No lock has this address. */
#define FOR_ANY_LOCK UINT64_MAX

#define BLAME_LIMIT 256 /* of one thread: each of its samples is tried against them */

struct runner {
	struct function_poll poll;
	uint32_t locks; /* of FOR_ANY_LOCK: how many */
};

struct runner_key {
	uint64_t tid, awaited;
};

static struct runner *add_to_poll(struct runners *runners, uint64_t awaited,
				  const struct stats *sample)
{
	const struct key *key = map_key(sample);
	struct runner *runner = map_obtain(
		&runners->polls, &(struct runner_key){ .tid = key->tid, .awaited = awaited },
		sizeof(struct runner_key), sizeof(*runner), NULL);

	function_poll_add(&runner->poll, key->stack, sample->total_ns, sample->count);
	return runner;
}

typedef VECTOR(const struct direct *) blame_list;

/* A long wait has marked only the samples of its last tick, and has left its interval for the rest.
 */
static void gather_blames(struct map *by_tid, const struct tick *tick)
{
	vector_for_each(blame, &tick->directs) {
		blame_list *blames = map_obtain(by_tid, &blame->key.tid, sizeof(blame->key.tid),
						sizeof(*blames), NULL);

		if (blames->count < BLAME_LIMIT)
			vector_push(blames, blame);
	}
}

static uint64_t awaited_during(const struct map *blames_by_tid, const struct stats *sample)
{
	const struct key *key = map_key(sample);
	const blame_list *blames = map_find(blames_by_tid, &key->tid, sizeof(key->tid));
	uint64_t awaited = key->own;

	for (size_t i = 0; blames && i < blames->count && awaited <= AWAITED_AS_WAKER; i++) {
		const struct direct *blame = blames->items[i];

		if (sample->seen.max_start_ns - blame->start_ns < blame->duration_ns)
			awaited = blame->key.own;
	}
	return awaited;
}

static void add_tick(struct runners *runners, const struct map *blames, const struct tick *tick)
{
	map_for_each(const struct stats, sample, &tick->samples) {
		uint64_t awaited = awaited_during(blames, sample);

		if (awaited == AWAITED_BY_NONE)
			continue;
		add_to_poll(runners, AWAITED_AS_WAKER, sample);
		if (awaited == AWAITED_AS_WAKER)
			continue;

		struct runner *of_any_lock = add_to_poll(runners, FOR_ANY_LOCK, sample);
		size_t polls_before = runners->polls.count;

		add_to_poll(runners, awaited, sample);
		of_any_lock->locks += runners->polls.count > polls_before;
	}
}

/* The history is read even if its view runs only for this purpose. */
void runners_find(struct runners *runners, const struct dataset *dataset, struct window window)
{
	const struct view *view = view_sampling_culprits();
	struct map blames = { 0 };

	*runners = (struct runners){ 0 };
	if (!view)
		return;

	const struct history *history = &dataset_read(dataset, view)->aggregator.history;

	vector_for_each(tick, &history->ticks) {
		if (tick_lies_within(tick, window))
			gather_blames(&blames, tick);
	}
	vector_for_each(tick, &history->ticks) {
		if (tick_lies_within(tick, window))
			add_tick(runners, &blames, tick);
	}
	map_for_each(blame_list, of_thread, &blames)
		vector_free(of_thread);
	map_clear(&blames);
}

static const struct runner *find_runner(const struct runners *runners, const struct key *wait,
					uint64_t awaited)
{
	return map_find(&runners->polls,
			&(struct runner_key){ .tid = wait->culprit.tid, .awaited = awaited },
			sizeof(struct runner_key));
}

static const struct runner *choose_runner(const struct runners *runners,
					  const struct entry_type *type, const struct key *wait)
{
	const struct runner *of_any_lock = find_runner(runners, wait, FOR_ANY_LOCK);

	/* Each waiter on a queued lock has a futex of its own, so the lock's address matches none.
	 */
	if (wait->address)
		return entry_cause(type, wait).is_queued
			       ? of_any_lock
			       : find_runner(runners, wait, wait->address);
	/* It was for a lock, but this view does not know which. */
	if (of_any_lock && (hint_is_futex_lock(wait->hint) || wait->hint == HINT_KERNEL_LOCK))
		return of_any_lock->locks == 1 ? of_any_lock : NULL;
	return find_runner(runners, wait, AWAITED_AS_WAKER);
}

bool runners_describe(const struct runners *runners, const struct entry_type *type,
		      const struct key *wait, struct buffer *out)
{
	const struct culprit *culprit = &wait->culprit;
	const struct runner *runner = choose_runner(runners, type, wait);

	return culprit->context == CONTEXT_TASK && !culprit->waited && culprit->tid && runner &&
	       function_poll_describe(&runner->poll, out);
}

void runners_clear(struct runners *runners)
{
	map_for_each(struct runner, runner, &runners->polls)
		function_poll_clear(&runner->poll);
	map_clear(&runners->polls);
}

void runners_explain_rows(const struct dataset *dataset, const struct entry_type *type,
			  struct table *table)
{
	scoped_buffer struct buffer text = { 0 };
	struct runners runners;

	runners_find(&runners, dataset, table->window);
	for (size_t i = 0; runners.polls.count && i < table->rows.count; i++) {
		struct row *row = table->rows.items[i];
		struct key wait = row->heaviest;

		if (row->has_several_objects)
			wait.address = FOR_ANY_LOCK;
		buffer_truncate(&text, 0);
		if (runners_describe(&runners, type, &wait, &text))
			row->culprit_ran_in = must_strdup(buffer_text(&text));
	}
	runners_clear(&runners);
}
