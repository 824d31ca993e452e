/* Gathers the entries of a row into a cache line, and decides whether to show it. */
#include "views/c2c/line.h"

#include <string.h>

#include "base/units.h"
#include "views/c2c/own_source.h"

#define LEAST_UNCHECKED_SAMPLES 4

/* Frames are interned, so their addresses tell them apart. */
struct access_key {
	const struct frame *data, *function, *source;
	uint32_t tid, shape;
};

static void find_frames(struct access_key *key, const struct stack *stack)
{
	for (uint32_t i = 0; stack && i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (frame->data)
			key->data = frame;
		else if (!frame->inlined && !key->function)
			key->function = frame;
	}
	key->source = stack_own_source(stack);
}

static int compare_cpus(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void add_entry(struct cache_line *line, struct map *indexes, const struct key *key,
		      const struct stats *stats)
{
	struct access_key access_key = { .tid = key->tid,
					 .shape = access_pack(c2c_key_of(key).shape) };
	bool is_new, has_cpu = false;

	find_frames(&access_key, key->stack);

	size_t *index =
		map_obtain(indexes, &access_key, sizeof(access_key), sizeof(*index), &is_new);

	if (is_new) {
		*index = line->accesses.count;
		vector_push(&line->accesses, (struct line_access){ .shape = c2c_key_of(key).shape,
								   .pid = key->pid,
								   .tid = key->tid,
								   .data = access_key.data,
								   .function = access_key.function,
								   .source = access_key.source });
	}

	struct line_access *access = &line->accesses.items[*index];

	memcpy(access->comm, key->comm, sizeof(access->comm));
	access->samples += stats->count;
	memory_counters_merge(access->counters, memory_counters_of(stats));
	vector_for_each(cpu, &access->cpus)
		has_cpu |= *cpu == key->cpu;
	if (!has_cpu)
		vector_push(&access->cpus, key->cpu);
	line->is_kernel = access->shape.kernel;
}

/* An access whose first samples came just now has had no check, and must not sway a verdict. */
static bool seems_skipped(const struct line_access *access)
{
	if (access->counters[MEMORY_CHECK] == ACCESS_UNCHECKED)
		return access->samples < LEAST_UNCHECKED_SAMPLES;
	return access->counters[MEMORY_CHECK] == ACCESS_SKIPPED;
}

/* Their samples stay in the line's time: most come from the access in the other branch. */
static void drop_skipped_accesses(struct cache_line *line)
{
	size_t kept = 0;

	vector_for_each(access, &line->accesses) {
		if (seems_skipped(access))
			vector_free(&access->cpus);
		else
			line->accesses.items[kept++] = *access;
	}
	line->accesses.count = kept;
}

static int compare_accesses(const void *left, const void *right)
{
	const struct line_access *a = left, *b = right;

	if (a->shape.offset != b->shape.offset)
		return COMPARE(a->shape.offset, b->shape.offset);
	if (a->tid != b->tid)
		return COMPARE(a->tid, b->tid);
	if (a->samples != b->samples)
		return COMPARE(b->samples, a->samples);
	return COMPARE(a->shape.write, b->shape.write);
}

static void list_threads(struct cache_line *line)
{
	struct map indexes = { 0 };
	bool is_new;

	vector_for_each(access, &line->accesses) {
		size_t *index = map_obtain(&indexes, &access->tid, sizeof(access->tid),
					   sizeof(*index), &is_new);

		if (is_new) {
			*index = line->threads.count;
			vector_push(&line->threads, (struct line_thread){ .pid = access->pid,
									  .tid = access->tid,
									  .comm = access->comm });
		}

		struct line_thread *thread = &line->threads.items[*index];
		uint64_t first_ns = ~access->counters[MEMORY_FIRST_SEEN]; /* stored inverted */

		thread->touched |= access_bytes(access->shape);
		if (access->shape.write)
			thread->written |= access_bytes(access->shape);
		thread->evidence += access->samples + access->counters[MEMORY_WATCH_HITS];
		thread->samples += access->samples;
		if (is_new || first_ns < thread->first_ns)
			thread->first_ns = first_ns;
		thread->last_ns = MAX(thread->last_ns, access->counters[MEMORY_LAST_SEEN]);
		vector_sort(&access->cpus, compare_cpus);
	}
	map_clear(&indexes);
}

static bool is_written_and_shared(const struct cache_line *line)
{
	vector_for_each(thread, &line->threads) {
		if (thread->written)
			return line->threads.count > 1;
	}
	return false;
}

static uint64_t share_of(uint64_t part, uint64_t whole)
{
	return whole ? (uint64_t)((double)MIN(part, whole) * SHARE_UNIT / (double)whole) : 0;
}

static bool is_of_interest(const struct row *row, const struct line_settings *settings)
{
	if (c2c_key_of(&row->heaviest).line_id == NO_LINE)
		return false;
	if (settings->engine == ENGINE_HARDWARE)
		return row_hitm(row) + row_peer_hits(row);
	return row_counter(row, MEMORY_CONFIRMED) || row_counter(row, MEMORY_DOUBTED) ||
	       !row_counter(row, MEMORY_CLEARED);
}

/* IBS gives a latency only for some loads, and a file may have none. */
static bool is_below_threshold(const struct row *row, uint64_t share,
			       const struct line_settings *settings)
{
	uint64_t longest = row_counter(row, CYCLES_LONGEST);

	if (settings->engine == ENGINE_HARDWARE)
		return longest && longest < settings->least_latency;
	return share < settings->least_share;
}

bool line_refine(struct row *row, const struct row *summary, const void *argument)
{
	const struct line_settings *settings = argument;
	bool is_hardware = settings->engine == ENGINE_HARDWARE;
	uint64_t share = is_hardware ? share_of(row_hitm(row) + row_peer_hits(row),
						row_hitm(summary) + row_peer_hits(summary))
				     : share_of(row->stats.count, summary->stats.count);
	struct map indexes = { 0 };

	if (!is_of_interest(row, settings))
		return false;
	row->is_below_threshold = is_below_threshold(row, share, settings);
	if (row->is_below_threshold)
		return false;

	struct cache_line *line = row->detail = must_zalloc(sizeof(*line));

	line->engine = settings->engine;
	line->share = share;
	line->was_watched = row_counter(row, MEMORY_DOUBTED);
	map_for_each(const struct stats, part, &row->parts)
		add_entry(line, &indexes, map_key(part), part);
	map_clear(&indexes);
	if (row_counter(row, MEMORY_CONFIRMED))
		drop_skipped_accesses(line);
	vector_sort(&line->accesses, compare_accesses);
	list_threads(line);
	if ((is_hardware || row_counter(row, MEMORY_CONFIRMED)) && is_written_and_shared(line))
		line_classify(line);
	/* Nothing else sets apart the kernel's contended lines from its many that are only hot. */
	return is_hardware || !line->is_kernel || is_written_and_shared(line);
}

void line_destroy(void *detail)
{
	struct cache_line *line = detail;

	if (!line)
		return;
	vector_for_each(access, &line->accesses)
		vector_free(&access->cpus);
	vector_free(&line->accesses);
	vector_free(&line->threads);
	free(line);
}
