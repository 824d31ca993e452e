/*
 * Queries, and the tables that they build from a window of history. Regrouping and filtering need
 * no new capture.
 */
#pragma once

#include "table/column.h"
#include "table/filter.h"
#include "table/history.h"

#define SORT_KEY_LIMIT 8

/* Metrics sort largest first, and key columns in ascending order. Ties go to the larger total. */
struct sorting {
	const struct column *keys[SORT_KEY_LIMIT];
	size_t count;
	bool reversed;
};

/*
 * A second pass over the rows, for a view that can judge a row only from all of its entries. The
 * stack filter then keeps or drops whole rows.
 */
struct refinement {
	/* Sees each of a row's entries, which then need not be kept in `parts`. May be NULL. */
	void (*add)(struct row *row, const struct key *key, const struct stats *stats);
	/* May set the row's detail. Returns whether to show the row. */
	bool (*refine)(struct row *row, const struct row *summary, const void *settings);
	void (*destroy)(void *detail);
};

/* Gives a window's entries to an estimator that is like `how`, and so to its visitor. */
typedef void entry_walk(const void *context, struct window window, struct estimator how);

struct query {
	const struct history *history;
	/* In place of history_estimate(), for a view that makes its own entries; or NULL. */
	entry_walk *walk;
	const void *walk_context;
	struct window window;
	uint32_t fields; /* enum key_field bits to group by */
	struct sorting sorting;

	struct selection selection; /* borrowed */
	/* In place of selection_keeps(). It may first change the key. May be NULL. */
	bool (*select)(struct key *key, const struct selection *selection);
	const struct stack_filter *stack_filter;
	/* If it is not NULL, each row gets a reason, and idle waits can be hidden. */
	struct cause (*cause)(const struct key *key);
	bool hides_idle;

	uint64_t threshold_ns; /* of the direct events to list */
	bool lists_open;       /* waits that are still open are direct events too */
	bool has_stacks;       /* time without one is then missing from some stack's row */
	bool is_profile;       /* its rows get what profile.h sums */
	bool is_inexact;       /* the source could only estimate */
	const struct history *living_threads; /* see current_names.h. May be NULL */

	const struct refinement *refinement; /* may be NULL */
	const void *refinement_settings;
	size_t histogram_limit;		/* see struct estimator */
	struct entry_observer observer; /* sees all of the window, whatever the filters */
};

/* It holds its own references, so the history may move on. */
struct table {
	struct window window;
	struct map by_key; /* from struct row_key to struct row */
	VECTOR(struct row *) rows;
	direct_list directs; /* in order of their ends */
	struct row summary;
	uint64_t hidden_idle_ns;
	/* What the stack filter hides: entries' time, or with a refinement, whole rows. */
	uint64_t filtered_ns;
	size_t filtered_rows;
	size_t rows_below_threshold;
	struct losses losses;
	bool is_downsampled; /* some of its time is old, and has lost its thread or stack */
	void (*destroy_detail)(void *detail);
};

/* Overwrites the table. If the pacer cancels the work, the table is fit only for table_free(). */
void table_build(struct table *table, const struct query *query);
void table_free(struct table *table);

/* For table_build()'s helpers. A new row is empty. */
struct row *table_obtain_row(struct table *table, const struct row_key *row_key, uint32_t fields);
/* NULL unless the row is shown. */
const struct row *table_find(const struct table *table, const struct row_key *row_key);

/* Whether the query would count the key in the row of that key. */
bool query_counts_in(const struct query *query, const struct key *original,
		     const struct row_key *row_key);
/* A direct event as a row, so that columns can read it. It borrows the event's stack. */
struct row direct_as_row(const struct entry_type *type, const struct direct *direct);
