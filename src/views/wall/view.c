/* The wall view: all of each thread's time, by stack. It has no source: see states.h. */
#include "base/units.h"
#include "collect/perf/decoder.h"
#include "entries/cpu.h"
#include "entries/offcpu.h"
#include "report/call_paths.h"
#include "symbols/callers.h"
#include "views/cpu/columns.h"
#include "views/list.h"
#include "views/wall/states.h"

/* The marks are those of the threads view's bar. */
static const struct kind_name states[] = {
	{ .name = "running", .kind = WALL_RUNNING, .tone = TONE_GOOD, .mark = '#' },
	{ .name = "runnable", .kind = WALL_RUNNABLE, .tone = TONE_CAUTION, .mark = '>' },
	{ .name = "blocked", .kind = WALL_BLOCKED, .tone = TONE_ACCENT, .mark = '=' },
	{ 0 },
};

static struct value get_where(const struct row *row, struct buffer *scratch)
{
	const struct key *key = &row->heaviest;
	enum place_kind kind = key->kind == WALL_BLOCKED ? PLACE_OF_WAIT : PLACE_IN_PROGRAM;

	if (row->fields & BY_FUNCTION)
		return UNKNOWN_VALUE;
	if (key->kind == WALL_RUNNING ? describe_running_place(key->stack, scratch)
				      : stack_describe_place(key->stack, kind, scratch))
		return text_value(buffer_text(scratch));
	return text_value(missing_stack_label(row));
}

static enum tone tone_of_state(const struct row *row)
{
	return states[row->heaviest.kind].tone;
}

COLUMN_GETTER(get_state, text_value(kind_name(states, row->heaviest.kind)))
COLUMN_GETTER(get_reason,
	      text_value(row->heaviest.kind == WALL_BLOCKED ? reason_name(row->reason) : NULL))

static const struct column state = {
	.name = "state",
	.title = "STATE",
	.help = "running on a CPU, runnable and waiting for one, or blocked until it is woken",
	.unit = UNIT_TEXT,
	.get = get_state,
	.tone_of_row = tone_of_state,
	.is_profile_label = true,
	.needs = BY_KIND,
	.is_key = true,
};

static const struct column where = {
	.name = "where",
	.title = "WHERE",
	.help = "The program's function > the innermost one",
	.unit = UNIT_TEXT,
	.content = CONTENT_FUNCTION,
	.get = get_where,
	.is_key = true,
};

static const struct column reason = {
	.name = "reason",
	.title = "REASON",
	.help = "What it is blocked on, in most of the row's time",
	.unit = UNIT_TEXT,
	.get = get_reason,
	.is_profile_label = true,
	.needs = BY_KIND,
	.is_key = true,
};

static const struct column *const columns[] = {
	&column_pid,
	&column_tid,
	&column_comm,
	&column_cgroup,
	&column_function,
	&column_object,
	&state,
	&where,
	&reason,
	&column_total_with_callees,
	&column_total_share,
	&column_self,
	&column_share,
	&column_estimated,
	&column_idle,
	&column_waker,
	NULL,
};

static const struct placement metrics[] = {
	{ .column = &column_total_with_callees },
	{ .column = &column_share, .drop_order = 1 },
	{ 0 },
};

static const struct placement by_process[] = {
	{ .column = &column_pid, .drop_order = 4 },
	{ .column = &column_comm },
	{ .column = &state },
	{ .column = &reason, .drop_order = 3 },
	{ .column = &where },
	{ 0 },
};

static const struct placement by_thread[] = {
	{ .column = &column_pid, .drop_order = 5 },
	{ .column = &column_tid },
	{ .column = &column_comm },
	{ .column = &state },
	{ .column = &reason, .drop_order = 3 },
	{ .column = &where },
	{ 0 },
};

static const struct placement by_comm[] = {
	{ .column = &column_comm },
	{ .column = &state },
	{ .column = &reason, .drop_order = 3 },
	{ .column = &where },
	{ 0 },
};

static const struct placement by_state[] = {
	{ .column = &state },
	{ .column = &where },
	{ 0 },
};

static const struct placement by_cgroup[] = {
	{ .column = &state },
	{ .column = &column_cgroup },
	{ 0 },
};

static const struct grouping groupings[] = {
	{ .name = "stack",
	  .fields = BY_PID | BY_COMM | BY_KIND | BY_STACK,
	  .key_columns = by_process },
	{ .name = "function",
	  .fields = BY_FUNCTION,
	  .key_columns = function_key_columns,
	  .layout = &function_layout },
	{ .name = "thread", .fields = BY_PID | BY_TID | BY_KIND, .key_columns = by_thread },
	{ .name = "process", .fields = BY_PID | BY_KIND, .key_columns = by_process },
	{ .name = "comm", .fields = BY_COMM | BY_KIND, .key_columns = by_comm },
	{ .name = "state", .fields = BY_KIND, .key_columns = by_state },
	{ .name = "cgroup", .fields = BY_CGROUP | BY_KIND, .key_columns = by_cgroup },
	{ 0 },
};

static void build(const struct view_query *asked, struct query *query, struct table *table)
{
	const struct history *runs = dataset_history(asked->dataset, &cpu_view);
	bool is_downsampled = history_is_downsampled(runs, query->window);

	query->is_inexact |= is_downsampled || ((runs->capabilities & ONLY_SAMPLES_RUNS) &&
						!(query->history->capabilities & CAN_SEE_RUNS));
	query->threshold_ns = UINT64_MAX; /* direct events are for offcpu to list */
	table_build(table, query);
	table->is_downsampled |= is_downsampled;
	vector_for_each(tick, &runs->ticks) {
		if (tick_lies_within(tick, query->window))
			losses_add(&table->losses, &tick->losses);
	}
}

/* The state comes last, so that a function has all of its time in one box. */
static void walk_paths(struct path_builder *builder, const struct row *row)
{
	static const char *const labels[] = { [WALL_RUNNING] = "[running]",
					      [WALL_RUNNABLE] = "[runnable]",
					      [WALL_BLOCKED] = "[blocked]" };

	path_add_task(builder, row);
	path_add_group(builder, row);
	path_add_stack(builder, row);
	path_add_label(builder, labels[row->heaviest.kind]);
	builder->path.ends_in_kind = true;
	path_end(builder, row->stats.total_ns, 0);
}

static void summarise(const struct view_data *data, const struct table *table, struct buffer *out)
{
	const char *mark = table->summary.estimated ? "~" : "";
	uint64_t total_ns[COLOURED_KIND_LIMIT] = { 0 };

	(void)data;
	if (!table->rows.count || !(table->rows.items[0]->fields & BY_KIND)) {
		buffer_printf(out, "%s%s", mark,
			      format_duration(table->summary.stats.total_ns).text);
		return;
	}
	vector_for_each(row, &table->rows)
		total_ns[(*row)->heaviest.kind] += (*row)->stats.total_ns;
	for (const struct kind_name *each = states; each->name; each++) {
		/* Without wake-ups, only preemptions are known to be runnable. */
		bool is_bound = each->kind == WALL_RUNNABLE &&
				!(table->summary.capabilities & CAN_SEE_WAKE_UPS);

		buffer_printf(out, "%s%s%s %s", each == states ? "" : ", ", is_bound ? ">" : mark,
			      format_duration(total_ns[each->kind]).text, each->name);
	}
}

/* It is given offcpu's entries. */
static uint64_t load(const struct key *key, const struct stats *stats)
{
	if (key->kind != KIND_ON_CPU && offcpu_cause(key).is_idle)
		return offcpu_runnable_ns(key, stats);
	return stats->total_ns;
}

/* That is a file of `perf record --off-cpu`, or of the same command of pxtop's. */
static bool has_perfs_samples_and_waits(const struct dataset *dataset)
{
	const struct decoder *decoder = dataset_read(dataset, &cpu_view)->decoder;

	return decoder && !decoder->type->reads_ticks && dataset_view_runs(dataset, &offcpu_view);
}

static const struct exported_counter counters[] = {
	{ .name = "seconds", .help = "The time of threads, in any state", .column = "self" },
	{ 0 },
};

static const struct view *const inputs[] = { &offcpu_view, &cpu_view, NULL };

const struct view wall_view = {
	.name = "wall",
	.description = "running, runnable and blocked time together, by stack",
	.columns = columns,
	.groupings = groupings,
	.layout.metrics = metrics,
	.layout.order = { .keys = { &column_total_with_callees }, .count = 1 },

	.source.history_of = &offcpu_view,
	.source.inputs = inputs,
	.recording.command = "pxtop record wall",
	.recording.instead = inputs,
	.recording.shows_file_best = has_perfs_samples_and_waits,
	.rows.cause = wall_cause,
	.rows.walk = wall_walk,
	.rows.build = build,
	.paths.walk = walk_paths,
	.paths.is_coloured_by_kind = true,
	.prometheus.counters = counters,
	.words.events = "threads",
	.words.subject = "Wall time",
	.words.load_help = "The mean number of threads that are not idle",
	.words.kind = "state",

	.is_printed_only_if_named = true,
	.has_stacks = true,
	.is_profile = true,
	.kinds = states,
	.summarise = summarise,
	.load = load,
};
