/* Joins the attempts at one wait for a lock. */
#include "table/retries.h"

#include "symbols/callers.h"

typedef VECTOR(struct open_wait *) open_wait_list;

static int compare_starts(const void *left, const void *right)
{
	const struct open_wait *a = *(struct open_wait *const *)left,
			       *b = *(struct open_wait *const *)right;

	if (a->key.tid != b->key.tid)
		return COMPARE(a->key.tid, b->key.tid);
	return COMPARE(a->start_ns, b->start_ns);
}

static bool is_retry_of(const struct open_wait *later, const struct open_wait *earlier)
{
	const struct frame *caller = stack_application_frame(stack_resolved(later->key.stack));

	return earlier->timed_out && later->key.tid == earlier->key.tid &&
	       later->start_ns - earlier->end_ns <= RETRY_GAP_NS &&
	       later->key.address == earlier->key.address && caller &&
	       caller == stack_application_frame(stack_resolved(earlier->key.stack));
}

void history_join_retries(struct history *history)
{
	struct map threads = { 0 }; /* that have a time-out with no retry yet */
	open_wait_list open_waits = { 0 };

	map_for_each(const struct open_wait, open_wait, &history->open_waits) {
		if (open_wait->timed_out && !open_wait->is_retried &&
		    awaits_lock(history, &open_wait->key))
			map_obtain(&threads, &open_wait->key.tid, sizeof(uint32_t), 0, NULL);
	}
	if (!threads.count)
		return;
	map_for_each(struct open_wait, open_wait, &history->open_waits) {
		if (map_find(&threads, &open_wait->key.tid, sizeof(uint32_t)) &&
		    awaits_lock(history, &open_wait->key))
			vector_push(&open_waits, open_wait);
	}
	vector_sort(&open_waits, compare_starts);
	for (size_t i = 1; i < open_waits.count; i++) {
		struct open_wait *earlier = open_waits.items[i - 1], *later = open_waits.items[i];

		if (!is_retry_of(later, earlier))
			continue;
		earlier->is_retried = true;
		later->first_start_ns =
			open_wait_first_start_ns(earlier) + (later->start_ns - earlier->end_ns);
		later->began_before_tracing = earlier->began_before_tracing;
		/* The first attempt has the count and the last the length, so they share a row. */
		stack_hold(earlier->key.stack);
		stack_release(later->key.stack);
		later->key.stack = earlier->key.stack;
	}
	vector_free(&open_waits);
	map_clear(&threads);
}
