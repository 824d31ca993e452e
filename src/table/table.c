/* Runs a query: filters the entries of a window, and merges them into rows. */
#include "table/table.h"

#include <string.h>

#include "base/pacer.h"
#include "table/labeller.h"
#include "table/profile.h"
#include "table/sort.h"

/* The key fields that only a sample knows. */
#define SAMPLED_FIELDS (BY_STACK | BY_CALLER | BY_CULPRIT | BY_REASON | BY_FUNCTION)

struct builder {
	struct table *table;
	const struct query *query;
	struct labeller labeller;
	struct profile profile;
	struct map stackless; /* the set of peers_of() that have time with no stack */
	bool has_any_stack;
};

/*
 * Rows are peers if they differ only in sampled fields. Time with no stack could belong to any of
 * them, so it makes them all estimates.
 */
static struct row_key peers_of(const struct query *query, const struct key *key)
{
	return row_key_of(query->history->type, key, query->fields & ~(uint32_t)SAMPLED_FIELDS);
}

static bool is_chosen(const struct query *query, struct key *key)
{
	if (query->select)
		return query->select(key, &query->selection);
	return selection_keeps(&query->selection, key);
}

static bool is_idle(const struct query *query, const struct key *key)
{
	return query->cause && query->cause(key).is_idle;
}

bool query_counts_in(const struct query *query, const struct key *original,
		     const struct row_key *row_key)
{
	if ((row_key->pid && row_key->pid != original->pid) ||
	    (row_key->tid && row_key->tid != original->tid))
		return false;

	struct key key = *original;

	if (!is_chosen(query, &key))
		return false;

	struct row_key own = row_key_of(query->history->type, &key, query->fields);

	return !memcmp(&own, row_key, sizeof(own)) &&
	       (query->refinement || stack_filter_keeps(query->stack_filter, &key)) &&
	       !(query->hides_idle && is_idle(query, &key));
}

static void add_part(struct row *row, struct key key, const struct stats *stats)
{
	bool created;

	key = key_resolved(&key);
	key.culprit = (struct culprit){ 0 };
	stats_merge(map_obtain(&row->parts, &key, sizeof(key), sizeof(*stats), &created), stats);
	if (created)
		key_hold(&key);
}

struct row *table_obtain_row(struct table *table, const struct row_key *row_key, uint32_t fields)
{
	bool created;
	struct row *row =
		map_obtain(&table->by_key, row_key, sizeof(*row_key), sizeof(*row), &created);

	if (created) {
		row->key = *row_key;
		row->fields = fields;
		vector_push(&table->rows, row);
	}
	return row;
}

static void add_entry(void *context, const struct key *original, const struct stats *stats)
{
	struct builder *builder = context;
	const struct query *query = builder->query;
	struct table *table = builder->table;
	struct key adapted = *original;
	const struct key *key = &adapted;

	observer_show(query->observer, original, stats);
	if (!is_chosen(query, &adapted))
		return;
	builder->has_any_stack |= key->stack != NULL;
	if (query->has_stacks && !key->stack) {
		struct row_key peers = peers_of(query, key);

		map_obtain(&builder->stackless, &peers, sizeof(peers), 0, NULL);
	}
	if (!query->refinement && !stack_filter_keeps(query->stack_filter, key)) {
		if (!query->hides_idle || !is_idle(query, key))
			table->filtered_ns += stats->total_ns;
		return;
	}

	struct cause cause = query->cause ? query->cause(key) : (struct cause){ 0 };

	if (cause.is_idle && query->hides_idle) {
		table->hidden_idle_ns += stats->total_ns;
		return;
	}

	struct row_key row_key = row_key_of(query->history->type, key, query->fields);
	struct row *row = table_obtain_row(table, &row_key, query->fields);

	row->has_several_objects |= row->heaviest.address && row->heaviest.address != key->address;
	labeller_add(&builder->labeller, row, key, stats, cause.reason);
	stats_merge(&row->stats, stats);
	row->is_busy |= !cause.is_idle;
	if (query->is_profile)
		profile_add(&builder->profile, row, key, stats);
	if (!query->refinement)
		return;
	if (query->refinement->add)
		query->refinement->add(row, key, stats);
	if (!query->refinement->add || query->stack_filter->terms.count)
		add_part(row, *key, stats);
}

static void add_direct(struct builder *builder, struct direct direct)
{
	const struct query *query = builder->query;

	if (!pacer_step() || direct.duration_ns < query->threshold_ns ||
	    !is_chosen(query, &direct.key) ||
	    !stack_filter_keeps(query->stack_filter, &direct.key) ||
	    (query->hides_idle && is_idle(query, &direct.key)))
		return;
	key_hold(&direct.key);
	vector_push(&builder->table->directs, direct);
}

static void add_directs(struct builder *builder, const struct history *history)
{
	struct window window = builder->query->window;

	vector_for_each(tick, &history->ticks) {
		if (!tick_lies_within(tick, window))
			continue;
		vector_for_each(direct, &tick->directs)
			add_direct(builder, *direct);
		losses_add(&builder->table->losses, &tick->losses);
		builder->table->is_downsampled |= tick->is_downsampled;
	}
	map_for_each(const struct open_wait, open_wait, &history->open_waits) {
		if (open_wait_touches(open_wait, window) &&
		    open_wait_is_last_attempt(open_wait, window) &&
		    (builder->query->lists_open || !open_wait_lasts_at(open_wait, window.end_ns)))
			add_direct(builder, open_wait_as_direct(open_wait, window.end_ns));
	}
}

/* Only a row that is split by stack depends on how the samples fell. */
static void finish_row(struct row *row, const struct query *query, bool splits_by_stack,
		       bool misses_time)
{
	row->estimated =
		query->is_inexact || (splits_by_stack && (row->stats.sampled || misses_time));
	if (!splits_by_stack)
		extremes_merge(&row->stats.seen, &row->stats.counted);
	stats_reconcile(&row->stats);
}

/*
 * A term may match any of the row's stacks or names, so each key is tried with and without its
 * stack.
 */
static bool passes_filter(const struct row *row, const struct stack_filter *filter)
{
	VECTOR(struct key) keys = { 0 };

	map_for_each(const struct stats, part, &row->parts) {
		struct key key = *(const struct key *)map_key(part);

		vector_push(&keys, key);
		key.stack = NULL;
		vector_push(&keys, key);
	}

	bool passes = stack_filter_keeps_together(filter, keys.items, keys.count);

	vector_free(&keys);
	return passes;
}

static void refine_rows(struct table *table, const struct query *query)
{
	const struct refinement *refinement = query->refinement;
	size_t kept = 0;

	table->destroy_detail = refinement->destroy;
	vector_for_each(row, &table->rows) {
		if (!pacer_step())
			break;

		bool is_wanted =
			refinement->refine(*row, &table->summary, query->refinement_settings);

		(*row)->is_hidden = !is_wanted || !passes_filter(*row, query->stack_filter);
		if (!(*row)->is_hidden)
			table->rows.items[kept++] = *row;
		else if (is_wanted)
			table->filtered_rows++;
		else if ((*row)->is_below_threshold)
			table->rows_below_threshold++;
		else if (!(*row)->is_busy)
			table->hidden_idle_ns += (*row)->stats.total_ns;
	}
	table->rows.count = kept;
}

static int compare_ends(const void *left, const void *right)
{
	const struct direct *a = left, *b = right;
	int order = COMPARE(a->start_ns + a->duration_ns, b->start_ns + b->duration_ns);

	pacer_step();
	return order ? order : COMPARE(a->start_ns, b->start_ns);
}

void table_build(struct table *table, const struct query *query)
{
	const struct history *history = query->history;
	struct builder builder = { .table = table,
				   .query = query,
				   .labeller.query = query,
				   .profile = { .table = table, .fields = query->fields } };
	struct estimator estimator = { .visit = add_entry,
				       .context = &builder,
				       .histogram_limit = query->histogram_limit };
	bool filters_stacks =
		(query->stack_filter->terms.count || query->hides_idle) && !query->refinement;

	*table = (struct table){ .window = query->window };
	table->summary.capabilities = history->capabilities;
	if (query->walk)
		query->walk(query->walk_context, query->window, estimator);
	else
		history_estimate(history, query->window, &estimator);
	profile_finish(&builder.profile);
	add_directs(&builder, history);
	labeller_finish(&builder.labeller, table);
	/* A source with no stacks at all has all its time in the right rows. */
	if (!builder.has_any_stack && !filters_stacks)
		map_clear(&builder.stackless);
	vector_for_each(row, &table->rows) {
		if (!pacer_step())
			break;

		struct row_key peers = peers_of(query, &(*row)->heaviest);

		(*row)->capabilities = history->capabilities;
		finish_row(*row, query, filters_stacks || (query->fields & SAMPLED_FIELDS),
			   map_find(&builder.stackless, &peers, sizeof(peers)));
		(*row)->estimated |= table->is_downsampled ||
				     (table->losses.untraced_ns && (*row)->stats.sampled);
		stats_merge(&table->summary.stats, &(*row)->stats);
	}
	vector_for_each(row, &table->rows) {
		(*row)->table_ns = table->summary.stats.total_ns;
		(*row)->window_ns = window_length_ns(table->window);
	}
	finish_row(&table->summary, query, filters_stacks, builder.stackless.count);
	table->summary.estimated |= table->losses.untraced_ns && table->summary.stats.sampled;
	map_clear_large(&builder.stackless);
	if (query->refinement)
		refine_rows(table, query);
	sort_rows(table->rows.items, table->rows.count, &query->sorting);
	vector_sort(&table->directs, compare_ends);
}

void table_free(struct table *table)
{
	map_for_each(struct row, row, &table->by_key) {
		pacer_step();
		if (row->detail)
			table->destroy_detail(row->detail);
		map_for_each(struct stats, part, &row->parts) {
			key_release(map_key(part));
			stats_free(part);
		}
		map_clear(&row->parts);
		vector_for_each(line, &row->hot_lines)
			stack_release(line->stack);
		vector_free(&row->hot_lines);
		free(row->culprit_ran_in);
		key_release(&row->heaviest);
		stats_free(&row->stats);
	}
	vector_free(&table->rows);
	map_clear_large(&table->by_key);
	vector_for_each(direct, &table->directs)
		key_release(&direct->key);
	vector_free(&table->directs);
	stats_free(&table->summary.stats);
}

const struct row *table_find(const struct table *table, const struct row_key *row_key)
{
	const struct row *row = map_find(&table->by_key, row_key, sizeof(*row_key));

	return row && !row->is_hidden ? row : NULL;
}

struct row direct_as_row(const struct entry_type *type, const struct direct *direct)
{
	struct row row = { .heaviest = key_resolved(&direct->key), .fields = BY_EVERYTHING };

	row.reason = entry_cause(type, &direct->key).reason;
	row.stack_pending = direct->key.stack && !row.heaviest.stack;
	return row;
}
