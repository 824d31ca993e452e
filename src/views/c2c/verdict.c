/*
 * Tells false sharing from true.
 *
 * Bytes are common if one thread writes them and another uses them, in the same stretch of time. A
 * line with none is shared falsely. One with some is mixed if it also has bytes that only one
 * thread writes, or threads that stay away from each other's. Bytes that all threads only read make
 * no difference, since a pthread mutex has such a field and often takes its misses there.
 */
#include <math.h>

#include "views/c2c/line.h"

/* Samples are few, so a field may seem to be one thread's by chance. This is the chance allowed. */
#define SIGNIFICANCE_LEVEL 0.001
#define LEAST_EVIDENCE 4
#define LEAST_EVIDENCE_APART 32
/* A *visitor* has under 1 / 50 of the busiest thread's samples, as a monitoring thread does. */
#define VISITOR_DIVISOR 50
#define THREAD_LIMIT 512

typedef VECTOR(const struct line_thread *) thread_list;

static uint64_t evidence_at(const struct cache_line *line, const struct line_thread *thread,
			    uint64_t bytes)
{
	uint64_t evidence = 0;

	vector_for_each(access, &line->accesses) {
		if (access->tid == thread->tid && (access_bytes(access->shape) & bytes))
			evidence += access->samples + access->counters[MEMORY_WATCH_HITS];
	}
	return evidence;
}

/*
 * Tests whether a field is one thread's own. If all threads used it as they use the line, the
 * chance that every sample there is this thread's would be its share to the power of their number.
 */
static bool is_surely_own(const struct cache_line *line, const struct line_thread *thread,
			  uint64_t bytes, uint64_t all)
{
	uint64_t evidence = evidence_at(line, thread, bytes);

	return evidence >= LEAST_EVIDENCE &&
	       pow((double)thread->evidence / (double)all, (double)evidence) < SIGNIFICANCE_LEVEL;
}

static uint64_t own_bytes_of(const struct cache_line *line, const struct line_thread *thread,
			     uint64_t all)
{
	uint64_t own = 0, tried = line->common_bytes;

	if (!(thread->touched & line->common_bytes))
		return is_surely_own(line, thread, thread->touched, all) ? thread->touched : 0;
	vector_for_each(access, &line->accesses) {
		uint64_t bytes = access_bytes(access->shape);

		/*
		 * Where the instruction was not decoded, only the watchpoint's word is known, which
		 * proves nothing.
		 */
		if (access->tid != thread->tid || !access->shape.write || (bytes & tried) ||
		    (!access->shape.size && line->engine == ENGINE_SOFTWARE))
			continue;
		tried |= bytes;
		if (is_surely_own(line, thread, bytes, all))
			own |= bytes;
	}
	return own;
}

static bool coexist(const struct line_thread *a, const struct line_thread *b)
{
	return !a->last_ns || !b->last_ns ||
	       (a->first_ns <= b->last_ns && b->first_ns <= a->last_ns);
}

struct comparison {
	uint64_t common, apart;
	bool has_conflict; /* two threads, of which one writes */
};

static struct comparison compare_pairs(const thread_list *threads, bool heeds_time)
{
	struct comparison found = { 0 };

	for (size_t i = 0; i < threads->count; i++) {
		for (size_t j = 0; j < i; j++) {
			const struct line_thread *a = threads->items[j], *b = threads->items[i];

			if (!(a->written | b->written) || (heeds_time && !coexist(a, b)))
				continue;
			found.has_conflict = true;
			found.common |= (a->written & b->touched) | (a->touched & b->written);
			if (a->written && b->written && !(a->touched & b->touched) &&
			    MIN(a->evidence, b->evidence) >= LEAST_EVIDENCE_APART)
				found.apart |= a->touched < b->touched ? b->touched : a->touched;
		}
	}
	return found;
}

static void choose_threads(const struct cache_line *line, bool with_visitors, thread_list *threads)
{
	uint64_t most = 0;

	threads->count = 0;
	vector_for_each(thread, &line->threads)
		most = MAX(most, thread->samples);
	vector_for_each(thread, &line->threads) {
		if ((with_visitors || thread->samples >= most / VISITOR_DIVISOR) &&
		    threads->count < THREAD_LIMIT)
			vector_push(threads, thread);
	}
}

/*
 * Looks for a conflict in three attempts: among threads that ran at the same time, without
 * visitors; the same with visitors; and among all threads, whenever they ran.
 */
void line_classify(struct cache_line *line)
{
	struct comparison found = { 0 };
	thread_list threads = { 0 };
	uint64_t all = 0, own = 0;

	for (int attempt = 0; attempt < 3 && !found.has_conflict; attempt++) {
		choose_threads(line, attempt > 0, &threads);
		found = compare_pairs(&threads, attempt < 2);
	}
	line->common_bytes = found.common;
	vector_for_each(thread, &threads)
		all += (*thread)->evidence;
	vector_for_each(thread, &threads)
		own |= found.common ? own_bytes_of(line, *thread, all) : (*thread)->touched;
	vector_free(&threads);
	line->own_bytes = own ? own : found.apart;
	if (!found.common)
		line->sharing = SHARING_FALSE;
	else if (line->own_bytes)
		line->sharing = SHARING_MIXED;
	else
		line->sharing = SHARING_TRUE;
}
