/* Orders rows by columns. */
#include "table/sort.h"

#include <string.h>

/* Getters compose text and search histograms, so each runs once for a row, not for a comparison. */
struct sort_entry {
	struct row *row;
	struct value *values;
	size_t position;
};

static int compare_values(const struct column *column, const struct value *a, const struct value *b)
{
	if (!a->known || !b->known)
		return COMPARE(b->known, a->known);
	if (column->unit == UNIT_TEXT)
		return strcmp(a->text, b->text);
	return column->naming ? COMPARE(a->number, b->number) : COMPARE(b->number, a->number);
}

static int compare_entries(const void *left, const void *right, void *argument)
{
	const struct sort_entry *a = left, *b = right;
	const struct sorting *sorting = argument;
	int order = 0;

	for (size_t i = 0; i < sorting->count && !order; i++)
		order = compare_values(sorting->keys[i], &a->values[i], &b->values[i]);
	if (!order)
		order = COMPARE(b->row->tally.total_ns, a->row->tally.total_ns);
	if (!order)
		order = COMPARE(a->position, b->position);
	return sorting->reversed ? -order : order;
}

void sort_rows(struct row **rows, size_t count, const struct sorting *sorting)
{
	scoped_free struct sort_entry *entries = must_reallocarray(NULL, count, sizeof(*entries));
	scoped_free struct value *values =
		must_reallocarray(NULL, count * sorting->count, sizeof(*values));
	scoped_buffer struct buffer scratch = { 0 };
	word_list texts = { 0 };

	for (size_t i = 0; i < count; i++) {
		entries[i] = (struct sort_entry){ .row = rows[i],
						  .values = &values[i * sorting->count],
						  .position = i };
		for (size_t key = 0; key < sorting->count; key++) {
			struct value value = column_value(sorting->keys[key], rows[i], &scratch);

			if (value.text && value.text == scratch.bytes) {
				vector_push(&texts, must_strdup(value.text));
				value.text = texts.items[texts.count - 1];
			}
			entries[i].values[key] = value;
		}
	}
	qsort_r(entries, count, sizeof(*entries), compare_entries, (void *)sorting);
	for (size_t i = 0; i < count; i++)
		rows[i] = entries[i].row;
	words_free(&texts);
}
