/* Builds stacks from names, and tables from an aggregator. */
#pragma once

#include "unit.h"
#include "views/list.h"

#include "table/aggregator.h"

/* Kernel frames, innermost first, between blanks. */
static inline struct stack *make_stack(struct stack_table *stacks, const char *names)
{
	scoped_buffer struct buffer packed = { 0 };
	word_list words = { 0 };

	words_split(&words, names, " ");
	vector_for_each(word, &words)
		frame_pack(&packed, &(struct frame){ .symbol = *word, .kernel = true });
	words_free(&words);
	return stack_intern(stacks, &packed, false);
}

static inline void close_tick(struct aggregator *aggregator, uint64_t end_ns)
{
	aggregator_end_tick(aggregator, end_ns);
	aggregator_close_tick(aggregator);
}

/* Replaces the table. */
static inline void query(struct table *table, const struct aggregator *aggregator, uint32_t fields,
			 uint64_t start_ns, uint64_t end_ns, const char *terms)
{
	struct stack_filter filter = { 0 };

	stack_filter_add(&filter, terms);
	table_free(table);
	table_build(table, &(struct query){ .history = &aggregator->history,
					    .window = { .start_ns = start_ns, .end_ns = end_ns },
					    .fields = fields,
					    .has_stacks = true,

					    .stack_filter = &filter,
					    .sorting = { .keys = { &column_total }, .count = 1 } });
	stack_filter_free(&filter);
}
