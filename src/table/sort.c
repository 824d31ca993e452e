/* Orders rows by columns. */
#include "table/sort.h"

#include <string.h>

#include "base/pacer.h"

/* Getters compose text and search histograms, so each runs once for a row, not for a comparison. */
struct sort_entry {
	struct row *row;
	uint64_t total_ns;
	struct value values[];
};

static int compare_values(const struct column *column, const struct value *a, const struct value *b)
{
	if (!a->known || !b->known)
		return COMPARE(b->known, a->known);
	if (column->unit == UNIT_TEXT)
		return strcmp(a->text, b->text);
	return column->is_key ? COMPARE(a->number, b->number) : COMPARE(b->number, a->number);
}

/* Entries lie in the order that the rows came in, so comparing addresses keeps ties stable. */
static int compare_entries(const void *left, const void *right, void *argument)
{
	const struct sort_entry *a = *(void *const *)left, *b = *(void *const *)right;
	const struct sorting *sorting = argument;
	int order = 0;

	pacer_step();
	for (size_t i = 0; i < sorting->count && !order; i++)
		order = compare_values(sorting->keys[i], &a->values[i], &b->values[i]);
	if (!order)
		order = COMPARE(b->total_ns, a->total_ns);
	if (!order)
		order = COMPARE(a, b);
	return sorting->reversed ? -order : order;
}

static void fill_entry(struct sort_entry *entry, struct row *row, const struct sorting *sorting,
		       struct buffer *scratch, word_list *texts)
{
	entry->row = row;
	entry->total_ns = row->stats.total_ns;
	for (size_t key = 0; key < sorting->count; key++) {
		struct value value = column_value(sorting->keys[key], row, scratch);

		if (value.text && value.text == scratch->bytes) {
			vector_push(texts, must_strdup(value.text));
			value.text = texts->items[texts->count - 1];
		}
		entry->values[key] = value;
	}
}

void sort_rows(struct row **rows, size_t count, const struct sorting *sorting)
{
	/* pacer_step() may run a key handler that changes the caller's sorting. */
	struct sorting fixed = *sorting;
	size_t entry_size = sizeof(struct sort_entry) + sorting->count * sizeof(struct value);
	scoped_free char *entries = must_reallocarray(NULL, count, entry_size);
	scoped_free void **order = must_reallocarray(NULL, count, sizeof(*order));
	scoped_buffer struct buffer scratch = { 0 };
	word_list texts = { 0 };
	size_t filled = 0;

	for (; filled < count && pacer_step(); filled++) {
		order[filled] = entries + filled * entry_size;
		fill_entry(order[filled], rows[filled], &fixed, &scratch, &texts);
	}
	if (filled == count)
		qsort_r(order, count, sizeof(*order), compare_entries, &fixed);
	if (filled == count && pacer_step()) {
		for (size_t i = 0; i < count; i++)
			rows[i] = ((struct sort_entry *)order[i])->row;
	}
	words_free(&texts);
}
