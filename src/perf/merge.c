/* Merges batches of records by time, with a binary heap of their next records. */
#include "perf/merge.h"

struct entry {
	uint64_t time_ns;
	size_t offset;
};

struct merge_batch {
	struct buffer records;
	VECTOR(struct entry) entries;
	size_t next;
};

static void destroy_batch(struct merge_batch *batch)
{
	if (!batch)
		return;
	buffer_free(&batch->records);
	vector_free(&batch->entries);
	free(batch);
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return COMPARE(a->time_ns, b->time_ns);
	return COMPARE(a->offset, b->offset);
}

static void list_entries(struct merge_batch *batch, struct perf_events *events)
{
	const struct buffer *records = &batch->records;
	uint64_t latest_ns = 0;
	bool is_sorted = true;

	for (size_t offset = 0; records->size - offset >= RECORD_HEADER_SIZE;) {
		struct record_header header =
			record_header_at(records->bytes + offset, events->swapped);
		struct perf_event *event;

		if (header.size < RECORD_HEADER_SIZE || header.size > records->size - offset)
			break;
		if (header.type < USER_RECORD_FIRST) {
			uint64_t time_ns = perf_peek(events, records->bytes + offset, &event);

			is_sorted &= time_ns >= latest_ns;
			latest_ns = time_ns;
			vector_push(&batch->entries,
				    (struct entry){ .time_ns = time_ns, .offset = offset });
		}
		offset += header.size;
	}
	if (!is_sorted)
		vector_sort(&batch->entries, compare_entries);
}

static bool precedes(const struct merge_head *a, const struct merge_head *b)
{
	return merge_compare(a->position, b->position) < 0;
}

void merger_add(struct merger *merger, struct perf_events *events, struct buffer *records,
		uint64_t number)
{
	struct merge_batch *batch = must_zalloc(sizeof(*batch));

	batch->records = *records;
	*records = (struct buffer){ 0 };
	list_entries(batch, events);
	if (!batch->entries.count) {
		destroy_batch(batch);
		return;
	}

	struct merge_head added = {
		.position = { .time_ns = batch->entries.items[0].time_ns, .batch = number },
		.batch = batch,
	};
	size_t place = merger->heap.count;

	vector_push(&merger->heap, added);
	for (; place && precedes(&added, &merger->heap.items[(place - 1) / 2]);
	     place = (place - 1) / 2)
		merger->heap.items[place] = merger->heap.items[(place - 1) / 2];
	merger->heap.items[place] = added;
}

void merger_free(struct merger *merger)
{
	vector_for_each(head, &merger->heap)
		destroy_batch(head->batch);
	vector_free(&merger->heap);
	destroy_batch(merger->spent);
	merger->spent = NULL;
}

const void *merger_take(struct merger *merger)
{
	struct merge_head *heap = merger->heap.items, sinking = heap[0];
	struct merge_batch *batch = sinking.batch;
	const void *record = batch->records.bytes + batch->entries.items[batch->next++].offset;
	size_t place = 0;

	if (batch->next < batch->entries.count) {
		sinking.position.time_ns = batch->entries.items[batch->next].time_ns;
	} else {
		destroy_batch(merger->spent);
		merger->spent = batch;
		sinking = heap[--merger->heap.count];
	}
	for (size_t child; (child = 2 * place + 1) < merger->heap.count; place = child) {
		if (child + 1 < merger->heap.count && precedes(&heap[child + 1], &heap[child]))
			child++;
		if (!precedes(&heap[child], &sinking))
			break;
		heap[place] = heap[child];
	}
	heap[place] = sinking;
	return record;
}
