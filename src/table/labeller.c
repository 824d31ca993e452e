/* Chooses the stack, culprit and names that a row shows. */
#include "table/labeller.h"

#include <string.h>

#include "table/current_names.h"

/*
 * A row's time is first split by kind and reason, and each such part is a candidate label. The row
 * shows the heaviest stack of its heaviest label, so that the kind, reason and stack agree.
 */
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

static void set_heaviest_key(struct row *row, const struct key *key, enum reason reason)
{
	struct key resolved = key_resolved(key);

	resolved.culprit = (struct culprit){ 0 };
	key_assign(&row->heaviest, &resolved);
	row->stack_pending = key->stack && !resolved.stack;
	row->reason = reason;
}

static void set_heaviest_culprit(void *group, const struct culprit *culprit, uint64_t total_ns)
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
static void set_object_names(struct map *names)
{
	map_for_each(const struct key, named, names) {
		struct row *row = *(struct row *const *)map_key(named);

		row->heaviest.name = named->name;
		row->heaviest.own = named->own;
	}
	map_clear(names);
}

/*
 * Adds to the time of the key's stack, and returns whether that is now the heaviest. Any stack
 * outweighs none.
 */
static bool outweighs(struct labeller *labeller, struct label_key label, const struct key *key,
		      uint64_t total_ns, const struct key *heaviest, uint64_t *heaviest_ns)
{
	struct weight_key weight_key = { .label = label, .stack = stack_resolved(key->stack) };
	uint64_t *weight_ns = map_obtain(&labeller->weights, &weight_key, sizeof(weight_key),
					 sizeof(*weight_ns), NULL);
	bool has_stack = weight_key.stack, had_stack = stack_resolved(heaviest->stack);

	*weight_ns += total_ns;
	if (had_stack && !has_stack)
		return false;
	if (has_stack == had_stack && *weight_ns < *heaviest_ns)
		return false;
	*heaviest_ns = *weight_ns;
	return true;
}

static void weigh_stack(struct labeller *labeller, struct row *row, const struct key *key,
			enum reason reason, uint64_t total_ns)
{
	const struct query *query = labeller->query;
	struct label_key label_key = { .row = row, .kind = key->kind, .reason = reason };
	bool has_one_label = query->refinement || ((query->fields & BY_KIND) &&
						   (!query->cause || (query->fields & BY_REASON)));

	if (has_one_label) {
		if (outweighs(labeller, label_key, key, total_ns, &row->heaviest,
			      &row->heaviest_ns))
			set_heaviest_key(row, key, reason);
		return;
	}

	struct label *label =
		map_obtain(&labeller->labels, &label_key, sizeof(label_key), sizeof(*label), NULL);
	bool is_shown = row->heaviest.kind == key->kind && row->reason == reason;
	bool has_changed = outweighs(labeller, label_key, key, total_ns, &label->heaviest,
				     &label->heaviest_ns);

	label->total_ns += total_ns;
	if (has_changed)
		label->heaviest = *key;
	if (label->total_ns < row->heaviest_ns)
		return;
	row->heaviest_ns = label->total_ns;
	if (has_changed || !is_shown)
		set_heaviest_key(row, &label->heaviest, reason);
}

/* A thread that has been renamed goes by its present name, whatever its heaviest stack had. */
static void note_task_names(struct row *row, const struct key *key, const struct stats *stats)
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
static void set_current_names(struct table *table, const struct query *query)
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

/* A culprit that the estimator took from a mixed group is right only in a sum over threads. */
static bool can_name_culprit(const struct query *query, const struct culprit *culprit)
{
	return !(culprit->doubts & DOUBT_IMPUTED) || !(query->fields & BY_TID);
}

void labeller_add(struct labeller *labeller, struct row *row, const struct key *key,
		  const struct stats *stats, enum reason reason)
{
	const struct query *query = labeller->query;

	note_task_names(row, key, stats);
	weigh_stack(labeller, row, key, reason, stats->total_ns ? stats->total_ns : stats->count);
	if (can_name_culprit(query, &key->culprit))
		culprit_poll_add(&labeller->culprits, row, &key->culprit, stats->total_ns);
	if (query->fields == BY_ADDRESS && key->name) {
		struct key *named =
			map_obtain(&labeller->names, &row, sizeof(void *), sizeof(*named), NULL);

		*named = *key;
	}
}

void labeller_finish(struct labeller *labeller, struct table *table)
{
	culprit_poll_end(&labeller->culprits, set_heaviest_culprit);
	set_object_names(&labeller->names);
	set_current_names(table, labeller->query);
	map_clear_large(&labeller->weights);
	map_clear_large(&labeller->labels);
}
