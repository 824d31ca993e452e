/* The cpu view: where threads run. */
#include <inttypes.h>

#include "base/units.h"
#include "collect/perf/perf_source.h"
#include "dataset/sources.h"
#include "entries/cpu.h"
#include "report/time_use.h"
#include "symbols/callers.h"
#include "views/cpu/columns.h"
#include "views/cpu/findings.h"
#include "views/list.h"

static struct value get_where(const struct row *row, struct buffer *scratch)
{
	if (row->fields & BY_FUNCTION)
		return UNKNOWN_VALUE;
	if (!describe_running_place(row->heaviest.stack, scratch))
		return text_value(missing_stack_label(row));
	return text_value(buffer_text(scratch));
}

COLUMN_GETTER(get_samples, number_value(row->stats.count))

static const struct column where = {
	.name = "where",
	.title = "WHERE",
	.help = "The program's function > the one that ran",
	.unit = UNIT_TEXT,
	.content = CONTENT_FUNCTION,
	.get = get_where,
	.is_key = true,
};

static const struct column samples = {
	.name = "samples",
	.title = "SAMPLES",
	.help = "How many times the timer found it running",
	.unit = UNIT_NUMBER,
	.get = get_samples,
};

static const struct column *const columns[] = {
	&column_pid,	     &column_tid,    &column_comm,  &column_cgroup,
	&column_function,    &column_object, &where,	    &column_total_with_callees,
	&column_total_share, &column_self,   &column_share, &samples,
	&column_estimated,   NULL,
};

static const struct placement metrics[] = {
	{ .column = &column_total_with_callees },
	{ .column = &column_share },
	{ .column = &samples, .drop_order = 4, .only_in = FORM_FULL },
	{ 0 },
};

static const struct placement by_process[] = {
	{ .column = &column_pid, .drop_order = 3 },
	{ .column = &column_comm },
	{ .column = &where },
	{ 0 },
};

static const struct placement by_thread[] = {
	{ .column = &column_pid, .drop_order = 5 },
	{ .column = &column_tid },
	{ .column = &column_comm },
	{ .column = &where },
	{ 0 },
};

static const struct placement by_comm[] = {
	{ .column = &column_comm },
	{ .column = &where },
	{ 0 },
};

static const struct placement by_cgroup[] = {
	{ .column = &column_cgroup },
	{ 0 },
};

static const struct grouping groupings[] = {
	{ .name = "stack", .fields = BY_PID | BY_COMM | BY_STACK, .key_columns = by_process },
	{ .name = "thread", .fields = BY_PID | BY_TID, .key_columns = by_thread },
	{ .name = "process", .fields = BY_PID, .key_columns = by_process },
	{ .name = "comm", .fields = BY_COMM, .key_columns = by_comm },
	{ .name = "cgroup", .fields = BY_CGROUP, .key_columns = by_cgroup },
	{ .name = "function",
	  .fields = BY_FUNCTION,
	  .key_columns = function_key_columns,
	  .layout = &function_layout },
	{ 0 },
};

/* Without the scheduler collector there are no exact times, and perf's samples stand alone. */
static struct source *open_source(struct view_data *data, struct error *error)
{
	struct context *ctx = data->dataset->ctx;

	if (ctx->run_program.scheduler)
		return run_sampler_create(ctx, &data->aggregator, error);
	if (ctx->options.source != SOURCE_BPF)
		return perf_source_create(&timer_decoder, ctx, &data->aggregator, error);
	error_set(error, "%s", dataset_view_problem(data->dataset, &offcpu_view));
	return NULL;
}

static void connect(struct view_data *data)
{
	data->dataset->ctx->samples_only_owners = data->is_partial;
}

static bool select_run(struct key *key, const struct selection *selection)
{
	return key->kind != CPU_INTERRUPTS && selection_keeps(selection, key);
}

struct weighing {
	struct estimator how;
	double mean_parallelism;
};

static void weigh_by_latency(void *context, const struct key *key, const struct stats *stats)
{
	const struct weighing *weighing = context;
	struct stats weighted = {
		.count = stats->count,
		.total_ns = cpu_latency_ns(key, stats->total_ns, weighing->mean_parallelism),
		.sequence = stats->sequence,
		.sampled = stats->sampled,
	};

	if (key->kind == CPU_RUNNING)
		weighing->how.visit(weighing->how.context, key, &weighted);
}

static void walk(const struct view_query *asked, struct window window, struct estimator how)
{
	const struct history *history = dataset_history(asked->dataset, &cpu_view);
	struct weighing weighing = { .how = how };

	how.histogram_limit = 1;
	if (asked->display->weighs_by_latency) {
		weighing.mean_parallelism = cpu_mean_parallelism(history, window);
		how.visit = weigh_by_latency;
		how.context = &weighing;
	}
	history_estimate(history, window, &how);
}

/* Only perf's samples can be idle. Hiding none of the others must not make them estimates. */
static void build(const struct view_query *asked, struct query *query, struct table *table)
{
	(void)asked;
	if (query->history->capabilities & ONLY_SAMPLES_RUNS)
		query->is_inexact = true;
	else
		query->hides_idle = false;
	query->threshold_ns = UINT64_MAX; /* its direct events are no waits */
	table_build(table, query);
}

static void summarise(const struct view_data *data, const struct table *table, struct buffer *out)
{
	const struct stats *stats = &table->summary.stats;

	(void)data;
	buffer_printf(out, "%s%s, %" PRIu64 " sample%s", table->summary.estimated ? "~" : "",
		      format_duration(stats->total_ns).text, stats->count,
		      stats->count == 1 ? "" : "s");
}

static uint64_t load(const struct key *key, const struct stats *stats)
{
	return key->kind == CPU_IDLE ? 0 : stats->total_ns;
}

static void add_uses(const struct view_query *asked, const struct row *row,
		     const struct time_use_sink *sink)
{
	scoped_buffer struct buffer doing = { 0 };

	(void)asked;
	if (row->heaviest.kind == CPU_IDLE)
		return;
	buffer_puts(&doing, "running");
	time_use_say_function(stack_running_function(row->heaviest.stack), &doing);
	time_use_add(sink, (struct time_use){ .process = row->heaviest.process,
					      .doing = doing.bytes,
					      .total_ns = row->stats.total_ns,
					      .rank = RANK_RUNNING });
}

static const struct exported_counter counters[] = {
	{ .name = "seconds", .help = "Time on a CPU", .column = "self" },
	{ .name = "samples", .help = "Samples that the timer took", .column = "samples" },
	{ 0 },
};

static const struct decoder_type *const decoders[] = { &timer_decoder, NULL };
static const struct view *const inputs[] = { &offcpu_view, NULL };

const struct view cpu_view = {
	.name = "cpu",
	.description = "where threads run, by function and by stack",
	.columns = columns,
	.groupings = groupings,
	.grouping_for_people = "function",
	.layout.metrics = metrics,
	.layout.order = { .keys = { &column_total_with_callees }, .count = 1 },

	.source.entries = &cpu_entries,
	.source.open = open_source,
	.source.decoders = decoders,
	.source.inputs = inputs,
	.source.connect = connect,
	.source.samples_culprits = true,
	.recording.command = "pxtop record cpu",
	.recording.has_timer_samples = true,
	.recording.is_optional = true,
	.rows.select = select_run,
	.rows.cause = cpu_cause,
	.rows.walk = walk,
	.rows.build = build,
	.rows.find = cpu_find,
	.paths.has_counts = true,
	.uses.fields = BY_PID | BY_STACK,
	.uses.add = add_uses,
	.prometheus.counters = counters,
	.words.events = "samples",
	.words.subject = "CPU time",
	.words.load_help = "The mean number of threads that are on a CPU",
	.words.trend_of = "own time",
	.words.never_any_rows = "No thread of the target has run.",

	.has_stacks = true,
	.is_profile = true,
	.summarise = summarise,
	.load = load,
};
