/* Sums the samples of threads that others waited for. */
#include "report/runners.h"

#include "report/function_poll.h"

/* Beside the values of enum awaited, which are never 0 in a sample that counts. */
#define FOR_ANY_LOCK AWAITED_BY_NONE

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

static void add_tick(struct runners *runners, const struct tick *tick)
{
	map_for_each(const struct stats, sample, &tick->samples) {
		uint64_t awaited = ((const struct key *)map_key(sample))->own;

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

	*runners = (struct runners){ 0 };
	if (!view)
		return;
	vector_for_each(tick, &dataset_read(dataset, view)->aggregator.history.ticks) {
		if (tick_lies_within(tick, window))
			add_tick(runners, tick);
	}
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
