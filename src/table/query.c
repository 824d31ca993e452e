/* Merges a window of history into a table. */
#include "table/query.h"

#include <string.h>

#include "symbols/callers.h"
#include "table/cause.h"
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
	struct subject heaviest; /* borrowed */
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
	struct map names;     /* from a row of one lock to a subject that has its name */
	struct culprit_poll culprits;
	bool has_any_stack;
};

static uint64_t hash_of_frame(const struct frame *frame)
{
	uint64_t hash = frame->offset;

	return frame->symbol ? hash_bytes(frame->symbol, strlen(frame->symbol), hash) : hash;
}

static uint64_t stack_identity(struct stack *handle, uint32_t fields)
{
	const struct stack *stack = stack_resolved(handle);

	if (!(fields & (BY_STACK | BY_CALLER)))
		return 0;
	if (!stack || !stack->count)
		return handle && !stack;
	return fields & BY_STACK ? stack->shape : hash_of_frame(stack_lock_caller(stack));
}

struct row_key row_key_of(const struct subject *subject, uint32_t fields)
{
	struct row_key key = { .stack = stack_identity(subject->stack, fields) };

	key.subject.name = fields & BY_NAME ? subject->name : NULL;
	key.subject.number = fields & (BY_NAME | BY_NUMBER) ? subject->number : 0;
	if (fields & BY_COMM)
		memcpy(key.subject.comm, subject->comm, sizeof(subject->comm));
	if (fields & (BY_NAME | BY_CGROUP | BY_ADDRESS | BY_PID))
		key.subject.overflow = subject->overflow;
	key.subject.cgroup = fields & BY_CGROUP ? subject->cgroup : NULL;
	key.subject.address = fields & BY_ADDRESS ? subject->address : 0;
	key.subject.pid = fields & BY_PID ? subject->pid : 0;
	key.subject.tid = fields & BY_TID ? subject->tid : 0;
	key.subject.cpu = fields & BY_CPU ? subject->cpu : 0;
	key.subject.kind = fields & BY_KIND ? subject->kind : 0;
	if (fields & BY_CULPRIT)
		key.subject.culprit = culprit_identity(&subject->culprit);
	if (fields & BY_REASON)
		key.subject.number = cause_of_wait(subject).reason;
	return key;
}

/* The rows among which time with no stack would have been shared, had it been sampled. */
static struct row_key peers_of(const struct subject *subject, uint32_t fields)
{
	return row_key_of(subject, fields & ~(uint32_t)SAMPLED_FIELDS);
}

static bool is_chosen(const struct query *query, struct subject *subject)
{
	return (!query->adapt || query->adapt(subject, query->selection)) &&
	       selection_keeps(query->selection, subject);
}

static bool is_idle(const struct query *query, const struct subject *subject)
{
	return query->has_causes && cause_of_wait(subject).is_idle;
}

bool query_counts_in(const struct query *query, const struct subject *original,
		     const struct row_key *key)
{
	if ((key->subject.pid && key->subject.pid != original->pid) ||
	    (key->subject.tid && key->subject.tid != original->tid))
		return false;

	struct subject subject = *original;

	if (!is_chosen(query, &subject))
		return false;

	struct row_key own = row_key_of(&subject, query->fields);

	return !memcmp(&own, key, sizeof(own)) &&
	       (query->refinement || stack_filter_keeps(query->stack_filter, &subject)) &&
	       !(query->hides_idle && is_idle(query, &subject));
}

static void show_subject(struct row *row, const struct subject *subject, enum reason reason)
{
	struct subject resolved = subject_resolved(subject);

	resolved.culprit = (struct culprit){ 0 };
	subject_assign(&row->subject, &resolved);
	row->stack_pending = subject->stack && !resolved.stack;
	row->reason = reason;
}

static void show_culprit(void *group, const struct culprit *culprit, uint64_t total_ns)
{
	struct row *row = group;

	if (total_ns < row->culprit_ns)
		return;
	stack_hold(culprit->stack);
	stack_release(row->subject.culprit.stack);
	row->subject.culprit = *culprit;
	row->culprit_ns = total_ns;
}

/* Some locks can be named by only some of their waiters. */
static void show_names(struct map *names)
{
	map_for_each(const struct subject, named, names) {
		struct row *row = *(struct row *const *)map_key(named);

		row->subject.name = named->name;
		row->subject.place = named->place;
	}
	map_clear(names);
}

/* Any stack outweighs none. */
static bool outweighs(struct builder *builder, struct label_key label,
		      const struct subject *subject, uint64_t total_ns,
		      const struct subject *heaviest, uint64_t *heaviest_ns)
{
	struct weight_key key = { .label = label, .stack = stack_resolved(subject->stack) };
	uint64_t *weight_ns =
		map_obtain(&builder->weights, &key, sizeof(key), sizeof(*weight_ns), NULL);
	bool has_stack = key.stack, had_stack = stack_resolved(heaviest->stack);

	*weight_ns += total_ns;
	if (has_stack == had_stack ? *weight_ns < *heaviest_ns : had_stack)
		return false;
	*heaviest_ns = *weight_ns;
	return true;
}

static void weigh(struct builder *builder, struct row *row, const struct subject *subject,
		  enum reason reason, uint64_t total_ns)
{
	const struct query *query = builder->query;
	struct label_key key = { .row = row, .kind = subject->kind, .reason = reason };
	bool has_one_label =
		query->refinement ||
		((query->fields & BY_KIND) && (!query->has_causes || (query->fields & BY_REASON)));

	if (has_one_label) {
		if (outweighs(builder, key, subject, total_ns, &row->subject, &row->heaviest_ns))
			show_subject(row, subject, reason);
		return;
	}

	struct label *label = map_obtain(&builder->labels, &key, sizeof(key), sizeof(*label), NULL);
	bool is_shown = row->subject.kind == subject->kind && row->reason == reason;
	bool has_changed =
		outweighs(builder, key, subject, total_ns, &label->heaviest, &label->heaviest_ns);

	label->total_ns += total_ns;
	if (has_changed)
		label->heaviest = *subject;
	if (label->total_ns < row->heaviest_ns)
		return;
	row->heaviest_ns = label->total_ns;
	if (has_changed || !is_shown)
		show_subject(row, &label->heaviest, reason);
}

/* A thread that has been renamed goes by its present name, whatever its heaviest stack had. */
static void note_names(struct row *row, const struct subject *subject, const struct tally *tally)
{
	if (tally->sequence < row->tally.sequence)
		return;
	memcpy(row->present.comm, subject->comm, sizeof(subject->comm));
	memcpy(row->present.process, subject->process, sizeof(subject->process));
}

static uint32_t named_task_of(const struct row *row)
{
	return row->fields & BY_TID ? row->subject.tid : row->subject.pid;
}

/* A row that is refined has all of its thread's time, and so has seen its latest name. */
static void show_present_names(struct table *table, const struct query *query)
{
	struct roster roster = { 0 };

	if (!(query->fields & (BY_PID | BY_TID)) || (query->fields & BY_COMM))
		return;
	if (query->waits && !query->refinement) {
		vector_for_each(row, &table->rows)
			roster_want(&roster, named_task_of(*row));
		roster_fill(&roster, query->waits, query->window.end_ns);
	}
	vector_for_each(each, &table->rows) {
		struct row *row = *each;
		const struct present_names *names = roster_find(&roster, named_task_of(row));

		if (!names)
			names = &row->present;
		if (row->fields & BY_TID)
			memcpy(row->subject.comm, names->comm, sizeof(names->comm));
		memcpy(row->subject.process, names->process, sizeof(names->process));
	}
	roster_clear(&roster);
}

/* A culprit that was dealt to a thread is right only in a sum over threads. */
static bool can_name_culprit(const struct query *query, const struct culprit *culprit)
{
	return !(culprit->doubts & DOUBT_OF_THREAD) || !(query->fields & BY_TID);
}

static void add_part(struct row *row, struct subject subject, const struct tally *tally)
{
	bool created;

	subject = subject_resolved(&subject);
	/* Only a waker's stack can change what the wait was for. */
	subject.culprit =
		(struct culprit){ .stack = waker_tells_cause(&subject) ? subject.culprit.stack
								       : NULL };
	tally_merge(map_obtain(&row->parts, &subject, sizeof(subject), sizeof(*tally), &created),
		    tally);
	if (created)
		subject_hold(&subject);
}

static void add(void *context, const struct subject *original, const struct tally *tally)
{
	struct builder *builder = context;
	const struct query *query = builder->query;
	struct table *table = builder->table;
	struct subject adapted = *original;
	const struct subject *subject = &adapted;

	onlooker_show(query->onlooker, original, tally);
	if (!is_chosen(query, &adapted))
		return;
	builder->has_any_stack |= subject->stack != NULL;
	if (query->has_stacks && !subject->stack) {
		struct row_key peers = peers_of(subject, query->fields);

		map_obtain(&builder->stackless, &peers, sizeof(peers), 0, NULL);
	}
	if (!query->refinement && !stack_filter_keeps(query->stack_filter, subject))
		return;

	struct cause cause = query->has_causes ? cause_of_wait(subject) : (struct cause){ 0 };

	if (cause.is_idle && query->hides_idle) {
		table->hidden_idle_ns += tally->total_ns;
		return;
	}

	struct row_key key = row_key_of(subject, query->fields);
	bool created;
	struct row *row = map_obtain(&table->by_key, &key, sizeof(key), sizeof(*row), &created);

	if (created) {
		row->key = key;
		row->fields = query->fields;
		vector_push(&table->rows, row);
	}
	note_names(row, subject, tally);
	tally_merge(&row->tally, tally);
	row->is_busy |= !cause.is_idle;
	weigh(builder, row, subject, cause.reason,
	      tally->total_ns ? tally->total_ns : tally->count);
	if (can_name_culprit(query, &subject->culprit))
		culprit_poll_add(&builder->culprits, row, &subject->culprit, tally->total_ns);
	if (query->fields == BY_ADDRESS && subject->name)
		*(struct subject *)map_obtain(&builder->names, &row, sizeof(void *),
					      sizeof(*subject), NULL) = *subject;
	if (!query->refinement)
		return;
	if (query->refinement->add)
		query->refinement->add(row, subject, tally);
	if (!query->refinement->add || query->stack_filter->terms.count)
		add_part(row, *subject, tally);
}

static void add_direct(struct builder *builder, struct direct direct)
{
	const struct query *query = builder->query;

	if (!pacer_step(query->pacer) || direct.duration_ns < query->threshold_ns ||
	    !is_chosen(query, &direct.subject) ||
	    !stack_filter_keeps(query->stack_filter, &direct.subject) ||
	    (query->hides_idle && is_idle(query, &direct.subject)))
		return;
	subject_hold(&direct.subject);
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
		builder->table->is_thinned |= tick->is_thinned;
	}
	map_for_each(const struct span, span, &history->spans) {
		if (span_touches(span, window) && span_is_last_attempt(span, window) &&
		    (builder->query->lists_open || !span_is_open_at(span, window.end_ns)))
			add_direct(builder, span_as_direct(span, window.end_ns));
	}
}

/* Only a row that is cut along stacks depends on how the samples fell. */
static void finish_row(struct row *row, const struct query *query, bool splits_by_stack,
		       bool misses_time)
{
	row->estimated =
		query->is_inexact || (splits_by_stack && (row->tally.sampled || misses_time));
	if (!splits_by_stack)
		extremes_merge(&row->tally.seen, &row->tally.counted);
	tally_reconcile(&row->tally);
}

static bool passes_filter(const struct row *row, const struct stack_filter *filter)
{
	VECTOR(struct subject) subjects = { 0 };

	map_for_each(const struct tally, part, &row->parts) {
		struct subject subject = *(const struct subject *)map_key(part);

		vector_push(&subjects, subject);
		subject.stack = NULL;
		vector_push(&subjects, subject);
	}

	bool passes = stack_filter_keeps_together(filter, subjects.items, subjects.count);

	vector_free(&subjects);
	return passes;
}

static void refine_rows(struct table *table, const struct query *query)
{
	const struct refinement *refinement = query->refinement;
	size_t kept = 0;

	table->destroy_detail = refinement->destroy;
	vector_for_each(row, &table->rows) {
		if (!pacer_step(query->pacer))
			break;
		(*row)->is_hidden =
			!refinement->refine(*row, &table->summary, query->refinement_settings) ||
			!passes_filter(*row, query->stack_filter);
		if (!(*row)->is_hidden)
			table->rows.items[kept++] = *row;
		else if (!(*row)->is_busy)
			table->hidden_idle_ns += (*row)->tally.total_ns;
	}
	table->rows.count = kept;
}

static int compare_ends(const void *left, const void *right, void *pacer)
{
	const struct direct *a = left, *b = right;
	int order = COMPARE(a->start_ns + a->duration_ns, b->start_ns + b->duration_ns);

	pacer_step(pacer);
	return order ? order : COMPARE(a->start_ns, b->start_ns);
}

void table_build(struct table *table, const struct history *history, const struct query *query)
{
	struct builder builder = { .table = table, .query = query };
	bool filters_stacks =
		(query->stack_filter->terms.count || query->hides_idle) && !query->refinement;

	*table = (struct table){ .window = query->window };
	table->summary.knowledge = history->knowledge;
	history_estimate(history, query->window,
			 &(struct estimator){ .visit = add,
					      .context = &builder,
					      .pacer = query->pacer,
					      .histogram_limit = query->histogram_limit });
	add_directs(&builder, history);
	culprit_poll_end(&builder.culprits, show_culprit, query->pacer);
	show_names(&builder.names);
	show_present_names(table, query);
	map_clear_paced(&builder.weights, query->pacer);
	map_clear_paced(&builder.labels, query->pacer);
	/* A source with no stacks at all has all its time in the right rows. */
	if (!builder.has_any_stack && !filters_stacks)
		map_clear(&builder.stackless);
	vector_for_each(row, &table->rows) {
		if (!pacer_step(query->pacer))
			break;

		struct row_key peers = peers_of(&(*row)->subject, query->fields);

		(*row)->knowledge = history->knowledge;
		finish_row(*row, query, filters_stacks || (query->fields & SAMPLED_FIELDS),
			   map_find(&builder.stackless, &peers, sizeof(peers)));
		(*row)->estimated |= table->is_thinned;
		tally_merge(&table->summary.tally, &(*row)->tally);
	}
	finish_row(&table->summary, query, filters_stacks, builder.stackless.count);
	map_clear_paced(&builder.stackless, query->pacer);
	if (query->refinement)
		refine_rows(table, query);
	sort_rows(table->rows.items, table->rows.count, &query->sorting, query->pacer);
	if (table->directs.count)
		qsort_r(table->directs.items, table->directs.count, sizeof(struct direct),
			compare_ends, query->pacer);
}

void table_free(struct table *table)
{
	table_free_paced(table, NULL);
}

void table_free_paced(struct table *table, struct pacer *pacer)
{
	map_for_each(struct row, row, &table->by_key) {
		pacer_step(pacer);
		if (row->detail)
			table->destroy_detail(row->detail);
		map_for_each(struct tally, part, &row->parts) {
			subject_release(map_key(part));
			tally_free(part);
		}
		map_clear(&row->parts);
		subject_release(&row->subject);
		tally_free(&row->tally);
	}
	vector_free(&table->rows);
	map_clear_paced(&table->by_key, pacer);
	vector_for_each(direct, &table->directs)
		subject_release(&direct->subject);
	vector_free(&table->directs);
	tally_free(&table->summary.tally);
}

const struct row *table_find(const struct table *table, const struct row_key *key)
{
	const struct row *row = map_find(&table->by_key, key, sizeof(*key));

	return row && !row->is_hidden ? row : NULL;
}

struct row direct_as_row(const struct direct *direct)
{
	struct row row = { .subject = subject_resolved(&direct->subject), .fields = BY_EVERYTHING };

	row.reason = cause_of_wait(&direct->subject).reason;
	row.stack_pending = direct->subject.stack && !row.subject.stack;
	return row;
}
