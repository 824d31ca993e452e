/* Sums the samples of threads that others waited for. */
#include "report/runners.h"

#include "report/function_poll.h"

/* Beside the values of enum awaited. No lock has this address. */
#define FOR_ANY_LOCK UINT64_MAX

#define BLAME_LIMIT 256 /* of one thread: each of its samples is tried against them */

struct runner_key {
	uint64_t tid, awaited;
};

static void add_to_poll(struct runners *runners, uint64_t awaited, const struct stats *sample)
{
	const struct key *key = map_key(sample);
	struct runner_key runner = { .tid = key->tid, .awaited = awaited };

	function_poll_add(map_obtain(&runners->polls, &runner, sizeof(runner),
				     sizeof(struct function_poll), NULL),
			  key->stack, sample->total_ns, sample->count);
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
		add_to_poll(runners, FOR_ANY_LOCK, sample);
		add_to_poll(runners, awaited, sample);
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

static const struct function_poll *find_poll(const struct runners *runners, uint32_t tid,
					     uint64_t awaited)
{
	return map_find(&runners->polls, &(struct runner_key){ .tid = tid, .awaited = awaited },
			sizeof(struct runner_key));
}

/* Each waiter on a queued lock has a futex of its own, so the lock's address may match none. */
bool runners_describe(const struct runners *runners, const struct entry_type *type,
		      const struct key *wait, struct buffer *out)
{
	const struct culprit *culprit = &wait->culprit;
	const struct function_poll *poll =
		find_poll(runners, culprit->tid, wait->address ? wait->address : AWAITED_AS_WAKER);

	if (culprit->context != CONTEXT_TASK || culprit->waited || !culprit->tid)
		return false;
	if (!poll && wait->address && entry_cause(type, wait).is_queued)
		poll = find_poll(runners, culprit->tid, FOR_ANY_LOCK);
	return poll && function_poll_describe(poll, out);
}

void runners_clear(struct runners *runners)
{
	map_for_each(struct function_poll, poll, &runners->polls)
		function_poll_clear(poll);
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

		buffer_truncate(&text, 0);
		if (runners_describe(&runners, type, &row->heaviest, &text))
			row->culprit_ran_in = must_strdup(buffer_text(&text));
	}
	runners_clear(&runners);
}
