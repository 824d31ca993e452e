/* Merges a window of history into a table. */
#include "table/table.h"

#include <string.h>

#include "base/pacer.h"

#include "table/current_names.h"
#include "table/sort.h"

/* Those that only a sample knows. */
#define SAMPLED_FIELDS (BY_STACK | BY_CALLER | BY_CULPRIT | BY_REASON)

/* A row is labelled by the heaviest stack among those of its heaviest state or type, and reason. */
struct label_key {
	const struct row *row;
	uint32_t kind, reason;
};

struct label {
	uint64_t total_ns, heaviest_ns;
	struct key heaviest; /* borrowed */
};

struct weight_key {
	struct label_key label;
	const struct stack *stack;
};

struct builder {
	struct table *table;
	const struct query *query;
	struct map labels;  /* from struct label_key to struct label */
	struct map weights; /* from struct weight_key to nanoseconds */

	struct map stackless; /* the peers that have time with no stack */
	struct map names;     /* from a row of one lock to a key that has its name */
	struct culprit_poll culprits;
	bool has_any_stack;
};

/* The rows among which time with no stack would have been shared, had it been sampled. */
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

static void show_key(struct row *row, const struct key *key, enum reason reason)
{
	struct key resolved = key_resolved(key);

	resolved.culprit = (struct culprit){ 0 };
	key_assign(&row->heaviest, &resolved);
	row->stack_pending = key->stack && !resolved.stack;
	row->reason = reason;
}

static void show_culprit(void *group, const struct culprit *culprit, uint64_t total_ns)
{
	struct row *row = group;

	if (total_ns < row->culprit_ns)
		return;
	stack_hold(culprit->stack);
	stack_release(row->heaviest.culprit.stack);
	row->heaviest.culprit = *culprit;
	row->culprit_ns = total_ns;
}

/* Some locks can be named by only some of their waiters. */
static void show_names(struct map *names)
{
	map_for_each(const struct key, named, names) {
		struct row *row = *(struct row *const *)map_key(named);

		row->heaviest.name = named->name;
		row->heaviest.own = named->own;
	}
	map_clear(names);
}

/* Any stack outweighs none. */
static bool outweighs(struct builder *builder, struct label_key label, const struct key *key,
		      uint64_t total_ns, const struct key *heaviest, uint64_t *heaviest_ns)
{
	struct weight_key weight_key = { .label = label, .stack = stack_resolved(key->stack) };
	uint64_t *weight_ns = map_obtain(&builder->weights, &weight_key, sizeof(weight_key),
					 sizeof(*weight_ns), NULL);
	bool has_stack = weight_key.stack, had_stack = stack_resolved(heaviest->stack);

	*weight_ns += total_ns;
	if (has_stack == had_stack ? *weight_ns < *heaviest_ns : had_stack)
		return false;
	*heaviest_ns = *weight_ns;
	return true;
}

static void weigh(struct builder *builder, struct row *row, const struct key *key,
		  enum reason reason, uint64_t total_ns)
{
	const struct query *query = builder->query;
	struct label_key label_key = { .row = row, .kind = key->kind, .reason = reason };
	bool has_one_label = query->refinement || ((query->fields & BY_KIND) &&
						   (!query->cause || (query->fields & BY_REASON)));

	if (has_one_label) {
		if (outweighs(builder, label_key, key, total_ns, &row->heaviest, &row->heaviest_ns))
			show_key(row, key, reason);
		return;
	}

	struct label *label =
		map_obtain(&builder->labels, &label_key, sizeof(label_key), sizeof(*label), NULL);
	bool is_shown = row->heaviest.kind == key->kind && row->reason == reason;
	bool has_changed =
		outweighs(builder, label_key, key, total_ns, &label->heaviest, &label->heaviest_ns);

	label->total_ns += total_ns;
	if (has_changed)
		label->heaviest = *key;
	if (label->total_ns < row->heaviest_ns)
		return;
	row->heaviest_ns = label->total_ns;
	if (has_changed || !is_shown)
		show_key(row, &label->heaviest, reason);
}

/* A thread that has been renamed goes by its present name, whatever its heaviest stack had. */
static void note_names(struct row *row, const struct key *key, const struct stats *stats)
{
	if (stats->sequence < row->stats.sequence)
		return;
	memcpy(row->latest_names.comm, key->comm, sizeof(key->comm));
	memcpy(row->latest_names.process, key->process, sizeof(key->process));
}

static uint32_t named_task_of(const struct row *row)
{
	return row->fields & BY_TID ? row->heaviest.tid : row->heaviest.pid;
}

/* A row that is refined has all of its thread's time, and so has seen its latest name. */
static void show_current_names(struct table *table, const struct query *query)
{
	struct current_names current_names = { 0 };

	if (!(query->fields & (BY_PID | BY_TID)) || (query->fields & BY_COMM))
		return;
	if (query->living_threads && !query->refinement) {
		vector_for_each(row, &table->rows)
			current_names_want(&current_names, named_task_of(*row));
		current_names_fill(&current_names, query->living_threads, query->window.end_ns);
	}
	vector_for_each(each, &table->rows) {
		struct row *row = *each;
		const struct task_names *names =
			current_names_find(&current_names, named_task_of(row));

		if (!names)
			names = &row->latest_names;
		if (row->fields & BY_TID)
			memcpy(row->heaviest.comm, names->comm, sizeof(names->comm));
		memcpy(row->heaviest.process, names->process, sizeof(names->process));
	}
	current_names_clear(&current_names);
}

/* A culprit that was dealt to a thread is right only in a sum over threads. */
static bool can_name_culprit(const struct query *query, const struct culprit *culprit)
{
	return !(culprit->doubts & DOUBT_OF_THREAD) || !(query->fields & BY_TID);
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

static void add(void *context, const struct key *original, const struct stats *stats)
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
	if (!query->refinement && !stack_filter_keeps(query->stack_filter, key))
		return;

	struct cause cause = query->cause ? query->cause(key) : (struct cause){ 0 };

	if (cause.is_idle && query->hides_idle) {
		table->hidden_idle_ns += stats->total_ns;
		return;
	}

	struct row_key row_key = row_key_of(query->history->type, key, query->fields);
	bool created;
	struct row *row =
		map_obtain(&table->by_key, &row_key, sizeof(row_key), sizeof(*row), &created);

	if (created) {
		row->key = row_key;
		row->fields = query->fields;
		vector_push(&table->rows, row);
	}
	note_names(row, key, stats);
	stats_merge(&row->stats, stats);
	row->is_busy |= !cause.is_idle;
	weigh(builder, row, key, cause.reason, stats->total_ns ? stats->total_ns : stats->count);
	if (can_name_culprit(query, &key->culprit))
		culprit_poll_add(&builder->culprits, row, &key->culprit, stats->total_ns);
	if (query->fields == BY_ADDRESS && key->name)
		*(struct key *)map_obtain(&builder->names, &row, sizeof(void *), sizeof(*key),
					  NULL) = *key;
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

/* Only a row that is cut along stacks depends on how the samples fell. */
static void finish_row(struct row *row, const struct query *query, bool splits_by_stack,
		       bool misses_time)
{
	row->estimated =
		query->is_inexact || (splits_by_stack && (row->stats.sampled || misses_time));
	if (!splits_by_stack)
		extremes_merge(&row->stats.seen, &row->stats.counted);
	stats_reconcile(&row->stats);
}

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
		(*row)->is_hidden =
			!refinement->refine(*row, &table->summary, query->refinement_settings) ||
			!passes_filter(*row, query->stack_filter);
		if (!(*row)->is_hidden)
			table->rows.items[kept++] = *row;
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
	struct builder builder = { .table = table, .query = query };
	bool filters_stacks =
		(query->stack_filter->terms.count || query->hides_idle) && !query->refinement;

	*table = (struct table){ .window = query->window };
	table->summary.capabilities = history->capabilities;
	history_estimate(history, query->window,
			 &(struct estimator){ .visit = add,
					      .context = &builder,
					      .histogram_limit = query->histogram_limit });
	add_directs(&builder, history);
	culprit_poll_end(&builder.culprits, show_culprit);
	show_names(&builder.names);
	show_current_names(table, query);
	map_clear_large(&builder.weights);
	map_clear_large(&builder.labels);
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
		(*row)->estimated |= table->is_downsampled;
		stats_merge(&table->summary.stats, &(*row)->stats);
	}
	finish_row(&table->summary, query, filters_stacks, builder.stackless.count);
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
