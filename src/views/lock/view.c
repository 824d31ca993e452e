/*
 * The lock view: time spent waiting for the locks of the kernel and of programs.
 *
 * This file has its columns and its table of operations. capture.c joins its two sources, and
 * perf_contention.c writes perf's layout. A futex wait becomes a sentence like this:
 *
 * 1. The scheduler collector reports it to this view's aggregator (collect/bpf/futexes.c). It comes
 *    singly, to aggregator_add_ended() or aggregator_add_open(), or as part of a counter.
 * 2. At each tick, capture.c finds where the owners are blocked, and deadlock.c marks cycles.
 * 3. A query for findings calls offcpu_find(). On the screen, views/threads/view.c takes the same
 *    steps as it builds its own table. Either calls chains_build() (chains.c), which walks the
 *    window through the estimator, so that counted waits get a stack and an owner too.
 *    lock_interpret() (locks.c) then decides from the stack whether the futex is a lock.
 * 4. findings.c sees each wait in the same walk, and sums them by lock.
 * 5. For each lock that took enough time, chain_text.c names the lock, its owner, and whatever the
 *    owner was waiting for.
 */
#include <inttypes.h>

#include "base/units.h"
#include "collect/bpf/collector.h"
#include "collect/perf/decoder.h"
#include "entries/cause.h"
#include "entries/facts.h"
#include "export/json.h"
#include "recording/codec.h"
#include "report/call_paths.h"
#include "report/time_use.h"
#include "symbols/callers.h"
#include "views/list.h"
#include "views/lock/capture.h"
#include "views/lock/chain_text.h"
#include "views/lock/locks.h"

/* A futex that is not a lock is shown only if its type is asked for. */
static bool select_wait(struct key *wait, const struct selection *selection)
{
	lock_interpret(wait);
	if (!lock_is_contended(wait) && !selection->kinds)
		return false;
	return lock_is_selected(selection, wait);
}

static struct value get_name(const struct row *row, struct buffer *scratch)
{
	return text_value(row->heaviest.overflow ? "[other]"
						 : key_object_name(&row->heaviest, scratch));
}

static struct value get_container(const struct row *row, struct buffer *scratch)
{
	return lock_describe_container(&row->heaviest, scratch) ? text_value(buffer_text(scratch))
								: UNKNOWN_VALUE;
}

static struct value get_address(const struct row *row, struct buffer *scratch)
{
	uint64_t address = lock_address(&row->heaviest);

	(void)scratch;
	if (row->heaviest.overflow || !address)
		return UNKNOWN_VALUE;
	return number_value(address);
}

static struct value get_caller(const struct row *row, struct buffer *scratch)
{
	const struct frame *caller = stack_lock_caller(row->heaviest.stack);

	if (!caller)
		return text_value(missing_stack_label(row));
	frame_describe(scratch, caller);
	return text_value(buffer_text(scratch));
}

COLUMN_GETTER(get_type, text_value(lock_type_name(row->heaviest.kind)))

COLUMN_GETTER(get_min, (struct value){ .known = true,
				       .number = row->stats.seen.min_ns,
				       .mark = row->estimated ? '~' : 0 })

static const struct column type = {
	.name = "type",
	.title = "TYPE",
	.help = "The kernel's type of the lock, such as futex or rwsem; :R for readers and :W for "
		"writers",
	.unit = UNIT_TEXT,
	.get = get_type,
	.is_profile_label = true,
	.is_key = true,
};

COLUMN_GETTER(get_kind, text_value(lock_kind_name(&row->heaviest)))
COLUMN_GETTER(get_hold,
	      (struct value){ .known = row->hold_ns, .number = row->hold_ns, .mark = '~' })

static const struct column kind = {
	.name = "kind",
	.title = "KIND",
	.help = "What the lock is to a programmer: mutex, rwlock, malloc, row and so on",
	.unit = UNIT_TEXT,
	.get = get_kind,
	.is_key = true,
};

static const struct column hold = {
	.name = "hold",
	.title = "HOLD",
	.help = "The mean time between two hand-offs of the row's heaviest lock, where those were "
		"seen",
	.unit = UNIT_DURATION,
	.get = get_hold,
};

static const struct column caller = {
	.name = "caller",
	.title = "CALLER",
	.help = "The function that asked for the lock",
	.unit = UNIT_TEXT,
	.content = CONTENT_FUNCTION,
	.get = get_caller,
	.is_key = true,
};

static const struct column address = {
	.name = "address",
	.title = "ADDRESS",
	.help = "The lock's address; of a futex, in the process of its heaviest stack",
	.unit = UNIT_ADDRESS,
	.get = get_address,
	.needs = BY_ADDRESS,
	.is_key = true,
};

static const struct column name = {
	.name = "name",
	.title = "NAME",
	.help = "The lock's variable or file, or mmap_lock, i_rwsem, rq_lock or siglock",
	.unit = UNIT_TEXT,
	.content = CONTENT_PATH,
	.get = get_name,
	.needs = BY_ADDRESS,
	.is_key = true,
};

static const struct column container = {
	.name = "of",
	.title = "OF",
	.label = "BELONGS TO",
	.help = "The process, inode or CPU that a kernel lock belongs to",
	.unit = UNIT_TEXT,
	.get = get_container,
	.needs = BY_ADDRESS,
	.is_key = true,
};

static const struct column owner = {
	.name = "owner",
	.title = "OWNER",
	.help = "The thread that held the lock; of several, the one that was waited for longest",
	.unit = UNIT_TEXT,
	.get = get_culprit,
	.is_culprit = true,
	.is_key = true,
};

static const struct column held_in = {
	.name = "held_in",
	.title = "HELD IN",
	.help = "Where the owner was blocked while it held the lock, or else released it",
	.unit = UNIT_TEXT,
	.content = CONTENT_FUNCTION,
	.get = get_culprit_place,
	.is_key = true,
};

static const struct column min = {
	.name = "min",
	.title = "MIN",
	.help = "The shortest duration",
	.unit = UNIT_DURATION,
	.get = get_min,
};

static const struct column *const columns[] = {
	&type,
	&caller,
	&address,
	&name,
	&column_pid,
	&column_tid,
	&column_comm,
	&column_cgroup,
	&column_count,
	&column_total,
	&column_avg,
	&min,
	&column_max,
	&column_p50,
	&column_p99,
	&column_open,
	&column_estimated,
	&column_sampled,
	&container,
	&owner,
	&held_in,
	&kind,
	&hold,
	&column_share,
	NULL,
};

static const struct placement metrics[] = {
	{ .column = &column_total },
	{ .column = &column_share, .drop_order = 2, .only_in = FORM_BRIEF },
	{ .column = &column_count, .drop_order = 3 },
	{ .column = &column_avg, .drop_order = 6 },
	{ .column = &column_p99, .drop_order = 7, .only_in = FORM_FULL },
	{ .column = &column_max, .drop_order = 5 },
	{ .column = &column_open, .drop_order = 8, .only_in = FORM_FULL },
	{ 0 },
};

static const struct placement by_caller[] = {
	{ .column = &type, .drop_order = 4, .only_in = FORM_FULL },
	{ .column = &kind, .drop_order = 4, .only_in = FORM_BRIEF },
	{ .column = &owner, .drop_order = 1 },
	{ .column = &caller },
	{ 0 },
};

static const struct placement by_lock[] = {
	{ .column = &address, .drop_order = 5 },
	{ .column = &name },
	{ .column = &container, .drop_order = 7 },
	{ .column = &type, .drop_order = 4, .only_in = FORM_FULL },
	{ .column = &kind, .drop_order = 4, .only_in = FORM_BRIEF },
	{ .column = &owner, .drop_order = 1 },
	{ .column = &caller, .drop_order = 3 },
	{ 0 },
};

static const struct placement by_thread[] = {
	{ .column = &column_pid, .drop_order = 7, .only_in = FORM_FULL },
	{ .column = &column_tid },
	{ .column = &column_comm },
	{ .column = &caller },
	{ 0 },
};

static const struct placement by_owner[] = {
	{ .column = &owner },
	{ .column = &type, .drop_order = 4, .only_in = FORM_FULL },
	{ .column = &kind, .drop_order = 4, .only_in = FORM_BRIEF },
	{ .column = &held_in },
	{ 0 },
};

static const struct placement by_type[] = {
	{ .column = &type },
	{ .column = &caller },
	{ 0 },
};

static const struct placement by_cgroup[] = {
	{ .column = &column_cgroup },
	{ 0 },
};

static const struct grouping groupings[] = {
	{ .name = "caller", .fields = BY_CALLER | BY_KIND, .key_columns = by_caller },
	{ .name = "lock", .fields = BY_ADDRESS, .key_columns = by_lock },
	{ .name = "thread", .fields = BY_PID | BY_TID, .key_columns = by_thread },
	{ .name = "owner", .fields = BY_CULPRIT, .key_columns = by_owner },
	{ .name = "type", .fields = BY_KIND, .key_columns = by_type },
	{ .name = "cgroup", .fields = BY_CGROUP, .key_columns = by_cgroup },
	{ 0 },
};

static const struct alias aliases[] = {
	{ .name = "contended", .column = "count" }, { .name = "wait_total", .column = "total" },
	{ .name = "wait_max", .column = "max" },    { .name = "wait_min", .column = "min" },
	{ .name = "avg_wait", .column = "avg" },    { 0 },
};

static uint64_t load(const struct key *key, const struct stats *stats)
{
	return lock_cause(key).reason == REASON_LOCK ? stats->total_ns : 0;
}

static void describe_owner(const struct culprit *culprit, struct buffer *out, const char **clause)
{
	bool is_inferred = culprit->doubts & DOUBT_INFERRED;

	buffer_puts(out, is_inferred ? "probably held by " : "held by ");
	culprit_describe(culprit, out);
	if (is_inferred)
		*clause = "in";
	else if (culprit->stack)
		*clause = culprit->waited ? "off the CPU in" : "released in";
}

static void add_json_owner(FILE *out, const struct culprit *culprit)
{
	json_add_text(out, "reason",
		      culprit->waited ? reason_name(cause_of_hold(culprit).reason) : NULL);
}

static void walk_paths(struct path_builder *builder, const struct row *row)
{
	path_add_task(builder, row);
	path_add_group(builder, row);
	if (builder->grouped_by == BY_ADDRESS) {
		scoped_buffer struct buffer scratch = { 0 };
		struct value lock = get_name(row, &scratch);

		if (lock.known)
			path_add_text(builder, lock.text);
		else
			path_add_text(
				builder,
				short_text_printf("0x%" PRIx64, lock_address(&row->heaviest)).text);
	}
	path_add_stack(builder, row);
	path_end(builder, row->stats.total_ns, 0);
}

static void build(const struct view_query *asked, struct query *query, struct table *table)
{
	struct map holds = { 0 };

	(void)asked;
	table_build(table, query);
	history_sum_facts(query->history, query->window, &holds);
	vector_for_each(row, &table->rows) {
		struct fact fact = { .kind = FACT_HOLDS, .limit = (*row)->heaviest.address };
		const struct fact_sums *sums = map_find(&holds, &fact, sizeof(fact));

		if (sums && sums->values[HOLD_COUNT])
			(*row)->hold_ns = sums->values[HOLD_NS] / sums->values[HOLD_COUNT];
	}
	facts_clear(&holds);
}

static void add_uses(const struct view_query *asked, const struct row *row,
		     const struct time_use_sink *sink)
{
	scoped_buffer struct buffer lock = { 0 };

	(void)asked;
	chain_name_lock(&row->heaviest, &lock);

	scoped_free char *doing = must_asprintf("waiting for %s", lock.bytes);

	time_use_add(sink, (struct time_use){ .process = row->heaviest.process,
					      .doing = doing,
					      .total_ns = row->stats.total_ns,
					      .rank = RANK_CONTENDED,
					      .object = lock.bytes });
}

static const struct exported_counter counters[] = {
	{ .name = "waits", .help = "Waits for a lock", .column = "count" },
	{ .name = "wait_seconds", .help = "Time spent waiting for a lock", .column = "total" },
	{ 0 },
};

static const struct decoder_type *const decoders[] = { &lock_decoder, NULL };
static const struct column *const direct_columns[] = { &column_comm, &caller, &type, &column_tid,
						       NULL };

const struct view lock_view = {
	.name = "lock",
	.description = "time spent waiting for locks, and who held them",
	.columns = columns,
	.groupings = groupings,
	.layout.metrics = metrics,

	.source.entries = &lock_entries,
	.source.collector = &lock_collector,
	.source.decoders = decoders,
	.source.open_helpers = lock_open_helpers,
	.source.connect = lock_connect,
	.source.finish_tick = lock_finish_tick,
	.source.check = lock_check_names,
	.source.set_threshold = lock_set_threshold,
	.recording.command = "pxtop lock record",
	.recording.codec = &lock_codec,
	.recording.recorded_as = lock_recorded_as,
	.rows.select = select_wait,
	.rows.build = build,
	.paths.walk = walk_paths,
	.paths.has_counts = true,
	.json.culprit = add_json_owner,
	.uses.fields = BY_PID | BY_KIND | BY_ADDRESS | BY_CALLER,
	.uses.add = add_uses,
	.prometheus.counters = counters,
	.words.events = "waits",
	.words.subject = "Lock waits",
	.words.load_help = "The mean number of threads that wait for a lock",
	.words.kind = "type",
	.words.never_any_rows = "A lock that is taken at once is no wait.",
	.words.no_name_matched =
		"no wait was for a lock that -L names. --group-by lock shows the names",

	.has_stacks = true,
	.default_threshold_ns = NS_PER_MS,
	.kinds = lock_types,
	.aliases = aliases,
	.direct_columns = direct_columns,
	.describe_culprit = describe_owner,
	.load = load,
};
