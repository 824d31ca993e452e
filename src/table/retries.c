/* Joins the attempts at one wait for a lock. */
#include "table/retries.h"

#include "symbols/callers.h"
#include "table/cause.h"

typedef VECTOR(struct span *) span_list;

bool awaits_lock(const struct subject *wait)
{
	if (is_futex_kind(wait->kind))
		return lock_kind(wait) == LOCK_FUTEX;
	return cause_of_wait(wait).reason == REASON_LOCK;
}

void forget_timeout(struct subject *wait)
{
	if (wait->culprit.context > CONTEXT_TASK && wait->kind == STATE_SLEEPING &&
	    awaits_lock(wait))
		wait->culprit = (struct culprit){ 0 };
}

static int compare_starts(const void *left, const void *right)
{
	const struct span *a = *(struct span *const *)left, *b = *(struct span *const *)right;

	return a->subject.tid != b->subject.tid ? COMPARE(a->subject.tid, b->subject.tid)
						: COMPARE(a->start_ns, b->start_ns);
}

static bool takes_up(const struct span *later, const struct span *earlier)
{
	const struct frame *caller = stack_application_frame(stack_resolved(later->subject.stack));

	return earlier->timed_out && later->subject.tid == earlier->subject.tid &&
	       later->start_ns - earlier->end_ns <= RETRY_GAP_NS &&
	       later->subject.address == earlier->subject.address && caller &&
	       caller == stack_application_frame(stack_resolved(earlier->subject.stack));
}

void history_join_retries(struct history *history)
{
	struct map threads = { 0 }; /* that have a time-out yet to be taken up */
	span_list spans = { 0 };

	map_for_each(const struct span, span, &history->spans) {
		if (span->timed_out && !span->is_retried && awaits_lock(&span->subject))
			map_obtain(&threads, &span->subject.tid, sizeof(uint32_t), 0, NULL);
	}
	if (!threads.count)
		return;
	map_for_each(struct span, span, &history->spans) {
		if (map_find(&threads, &span->subject.tid, sizeof(uint32_t)) &&
		    awaits_lock(&span->subject))
			vector_push(&spans, span);
	}
	vector_sort(&spans, compare_starts);
	for (size_t i = 1; i < spans.count; i++) {
		struct span *earlier = spans.items[i - 1], *later = spans.items[i];

		if (!takes_up(later, earlier))
			continue;
		earlier->is_retried = true;
		later->first_start_ns =
			span_first_start_ns(earlier) + (later->start_ns - earlier->end_ns);
		later->early = earlier->early;
	}
	vector_free(&spans);
	map_clear(&threads);
}
