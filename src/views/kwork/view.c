/*
 * The kwork view: time in interrupts, softirqs and work items.
 *
 * This file has its columns and its table of operations. The perf_*.c files write the reports of
 * `perf kwork`, and findings.c names the handlers that took much of a CPU.
 */
#include <inttypes.h>

#include "base/units.h"
#include "bpf/kwork.h"
#include "collect/bpf/collector.h"
#include "collect/perf/decoder.h"
#include "dataset/sources.h"
#include "entries/kwork.h"
#include "recording/codec.h"
#include "report/call_paths.h"
#include "report/describe.h"
#include "report/time_use.h"
#include "views/list.h"

static const struct kind_name classes[] = {
	{ .name = "irq", .kind = KWORK_IRQ },
	{ .name = "vector", .kind = KWORK_VECTOR },
	{ .name = "softirq", .kind = KWORK_SOFTIRQ },
	{ .name = "workqueue", .kind = KWORK_WORKQUEUE },
	{ 0 },
};

static const struct kwork_stats *own(const struct row *row)
{
	return kwork_stats_of(&row->stats);
}

static struct value number_if(bool known, uint64_t number)
{
	return (struct value){ .known = known, .number = number };
}

/* In bursts, a sum is scaled up to the whole time. */
static struct value sum_if(bool known, const struct row *row, uint64_t number)
{
	return (struct value){ .known = known, .number = number, .mark = row->estimated ? '~' : 0 };
}

COLUMN_GETTER(get_class, text_value(kind_name(classes, row->heaviest.kind)))
COLUMN_GETTER(get_name, text_value(row->heaviest.overflow ? "[other]" : row->heaviest.name))
COLUMN_GETTER(get_id, number_if(row->heaviest.kind != KWORK_WORKQUEUE && !row->heaviest.overflow,
				kwork_key_of(&row->heaviest).number))
COLUMN_GETTER(get_cpu, number_value(row->heaviest.cpu))
COLUMN_GETTER(get_handled, sum_if(row->heaviest.kind == KWORK_IRQ, row, own(row)->handled))
COLUMN_GETTER(get_self, sum_if(!own(row)->lacks_self, row, own(row)->self_ns))
COLUMN_GETTER(get_cpu_load, share_value(get_self(row, scratch), row->window_ns))
COLUMN_GETTER(get_max_start, number_value(row->stats.seen.max_start_ns))
COLUMN_GETTER(get_max_end, number_value(row->stats.seen.max_start_ns + row->stats.seen.max_ns))
COLUMN_GETTER(get_delay_count, sum_if(true, row, own(row)->delay_count))
COLUMN_GETTER(get_delay_avg, number_if(own(row)->delay_count,
				       own(row)->delay_total_ns / MAX(own(row)->delay_count, 1)))
COLUMN_GETTER(get_delay_max, number_if(own(row)->delay_count, own(row)->delay_max_ns))

static const struct column class = {
	.name = "class",
	.title = "CLASS",
	.help = "irq (a device), vector (timer or inter-processor), softirq or workqueue",
	.unit = UNIT_TEXT,
	.get = get_class,
	.is_profile_label = true,
	.is_key = true,
};

static const struct column name = {
	.name = "name",
	.title = "NAME",
	.help = "The handler, vector, softirq or work function",
	.unit = UNIT_TEXT,
	.get = get_name,
	.is_key = true,
};

static const struct column id = {
	.name = "id",
	.title = "ID",
	.help = "The irq, vector or softirq number",
	.unit = UNIT_NUMBER,
	.get = get_id,
	.is_key = true,
};

static const struct column cpu = {
	.name = "cpu",
	.title = "CPU",
	.help = "The CPU on which it began",
	.unit = UNIT_NUMBER,
	.get = get_cpu,
	.needs = BY_CPU,
	.is_key = true,
};

static const struct column handled = {
	.name = "handled",
	.title = "HANDLED",
	.help = "Calls in which an irq handler found that its device had interrupted",
	.unit = UNIT_NUMBER,
	.get = get_handled,
};

static const struct column self = {
	.name = "self",
	.title = "SELF",
	.help = "CPU time: the total, less nested interrupts and sleep",
	.unit = UNIT_DURATION,
	.get = get_self,
};

static const struct column cpu_load = {
	.name = "load",
	.title = "LOAD",
	.help = "Its CPU time, less nested interrupts, as a percentage of one CPU",
	.unit = UNIT_SHARE,
	.get = get_cpu_load,
};

static const struct column max_start = {
	.name = "max_start",
	.title = "MAX START",
	.help = "When the longest began, in seconds on the monotonic clock",
	.unit = UNIT_TIMESTAMP,
	.get = get_max_start,
};

static const struct column max_end = {
	.name = "max_end",
	.title = "MAX END",
	.help = "When the longest ended, in seconds on the monotonic clock",
	.unit = UNIT_TIMESTAMP,
	.get = get_max_end,
};

static const struct column delay_avg = {
	.name = "delay_avg",
	.title = "DELAY",
	.help = "The mean time from being raised or queued to running",
	.unit = UNIT_DURATION,
	.get = get_delay_avg,
};

static const struct column delay_max = {
	.name = "delay_max",
	.title = "MAX DELAY",
	.help = "The longest time from being raised or queued to running",
	.unit = UNIT_DURATION,
	.get = get_delay_max,
};

static const struct column delay_count = {
	.name = "delay_count",
	.title = "DELAYS",
	.help = "Runs whose delay is known",
	.unit = UNIT_NUMBER,
	.get = get_delay_count,
};

static const struct column *const columns[] = {
	&class,
	&name,
	&id,
	&cpu,
	&column_count,
	&handled,
	&column_total,
	&self,
	&column_avg,
	&column_max,
	&max_start,
	&max_end,
	&column_p50,
	&column_p99,
	&delay_avg,
	&delay_max,
	&delay_count,
	&column_open,
	&column_estimated,
	&cpu_load,
	NULL,
};

static const struct placement metrics[] = {
	{ .column = &column_total },
	{ .column = &self, .drop_order = 1, .only_in = FORM_FULL },
	{ .column = &cpu_load, .drop_order = 1, .only_in = FORM_BRIEF },
	{ .column = &column_count },
	{ .column = &column_p50, .drop_order = 6, .only_in = FORM_FULL },
	{ .column = &column_p99, .drop_order = 6 },
	{ .column = &column_max, .drop_order = 2 },
	{ .column = &max_start, .drop_order = 8, .only_in = FORM_FULL },
	{ .column = &max_end, .drop_order = 9, .only_in = FORM_FULL },
	{ .column = &delay_avg, .drop_order = 3, .only_in = FORM_FULL },
	{ .column = &delay_max, .drop_order = 5, .only_in = FORM_FULL },
	{ 0 },
};

static const struct placement by_cpu[] = {
	{ .column = &cpu },
	{ .column = &class, .drop_order = 2 },
	{ .column = &id, .drop_order = 7, .only_in = FORM_FULL },
	{ .column = &name },
	{ 0 },
};

static const struct grouping groupings[] = {
	{ .name = "cpu",
	  .fields = BY_KIND | BY_NAME | BY_OBJECT_ID | BY_CPU,
	  .key_columns = by_cpu },
	{ .name = "name", .fields = BY_KIND | BY_NAME | BY_OBJECT_ID, .key_columns = by_cpu + 1 },
	{ 0 },
};

static const struct alias aliases[] = {
	{ .name = "runtime", .column = "total" },
	{ .name = "freq", .column = "count" },
	{ 0 },
};

static uint64_t self_ns(const struct stats *stats)
{
	return kwork_stats_of(stats)->self_ns;
}

static uint64_t load(const struct key *key, const struct stats *stats)
{
	(void)key;
	return self_ns(stats);
}

static void describe_load(double cpus, struct buffer *out)
{
	buffer_printf(out, "%.*f%% CPU", cpus < 0.1 ? 1 : 0, 100 * cpus);
}

/* The share of one CPU that the table's self time comes to. */
static double load_percent(const struct table *table)
{
	uint64_t length_ns = window_length_ns(table->window);

	return length_ns ? 100.0 * (double)self_ns(&table->summary.stats) / (double)length_ns : 0;
}

static void summarise(const struct view_data *data, const struct table *table, struct buffer *out)
{
	view_summarise_events(data->view, table, out);
	buffer_printf(out, ", %.2f%% of one CPU", load_percent(table));
}

static void add_totals(const struct table *table, struct buffer *out)
{
	const struct stats *stats = &table->summary.stats;

	buffer_printf(out, "Total count:    %12" PRIu64 "\n", stats->count);
	buffer_printf(out, "Total runtime:  %12.3f ms\n", (double)stats->total_ns / NS_PER_MS);
	buffer_printf(out, "Self time:      %12.3f ms\n", (double)self_ns(stats) / NS_PER_MS);
	buffer_printf(out, "Load:           %12.3f%% of one CPU\n", load_percent(table));
	buffer_printf(out, "Time span:      %12.3f ms\n",
		      (double)window_length_ns(table->window) / NS_PER_MS);
}

static void add_json_summary(FILE *out, const struct table *table)
{
	fprintf(out, ",\"self_ns\":%" PRIu64 ",\"load_percent\":%.3f",
		self_ns(&table->summary.stats), load_percent(table));
}

/* By self time, so that an interrupt inside a softirq is counted once. */
static void walk_paths(struct path_builder *builder, const struct row *row)
{
	const struct key *handler = &row->heaviest;

	path_add_label(builder, kind_name(classes, handler->kind));
	path_add_label(builder, handler->overflow ? "[other]" : handler->name);
	if (row->fields & BY_CPU)
		path_add_text(builder, short_text_printf("cpu %" PRIu32, handler->cpu).text);
	path_end(builder, self_ns(&row->stats), 0);
}

/* The scheduler collector needs this one's to tell an interrupt from the task that it landed on. */
static void connect(struct view_data *data)
{
	data->dataset->ctx->sees_interrupts = sources_use_bpf(data->dataset, data->view);
}

/* perf kwork can read its events, and they hold all that its history does. */
static uint32_t recorded_as(struct view_data *data)
{
	(void)data;
	return RECORDED_AS_EVENTS;
}

static void add_uses(const struct view_query *asked, const struct row *row,
		     const struct time_use_sink *sink)
{
	const struct key *handler = &row->heaviest;
	scoped_free char *doing = must_asprintf("in the %s %s", kind_name(classes, handler->kind),
						handler->name ? handler->name : "[other]");

	(void)asked;
	/* Other programs cause it too, so it is as noisy as the run queues. */
	time_use_add(sink, (struct time_use){ .doing = doing,
					      .total_ns = self_ns(&row->stats),
					      .rank = RANK_RUNNABLE });
}

static const struct exported_counter counters[] = {
	{ .name = "runs",
	  .help = "Interrupts, softirqs and work items that ran",
	  .column = "count" },
	{ .name = "seconds", .help = "Their time from entry to exit", .column = "total" },
	{ .name = "self_seconds",
	  .help = "Their CPU time, less nested interrupts",
	  .column = "self" },
	{ .name = "delays", .help = "Runs whose delay is known", .column = "delay_count" },
	{ .name = "delay_seconds",
	  .help = "Time from being raised or queued to running",
	  .column = "delay_avg",
	  .times = "delay_count" },
	{ 0 },
};

static const struct decoder_type *const decoders[] = { &kwork_decoder, NULL };
static const struct column *const direct_columns[] = { &name, &cpu, NULL };

const struct view kwork_view = {
	.name = "kwork",
	.description = "time in interrupts, softirqs and work items, on the whole machine",
	.columns = columns,
	.groupings = groupings,
	.layout.metrics = metrics,

	.source.entries = &kwork_entries,
	.source.collector = &kwork_collector,
	.source.decoders = decoders,
	.source.connect = connect,
	.source.is_machine_wide = true,
	.recording.store_codec = &kwork_codec,
	.recording.command = "pxtop kwork record",
	.recording.recorded_as = recorded_as,
	.paths.walk = walk_paths,
	.paths.has_counts = true,
	.json.summary = add_json_summary,
	.uses.fields = BY_KIND | BY_NAME,
	.uses.add = add_uses,
	.prometheus.counters = counters,
	.words.events = "runs",
	.words.subject = "Interrupts",
	.words.load_help = "Self time, in % of one CPU",
	.words.kind = "class",

	.default_threshold_ns = NS_PER_MS,
	.kinds = classes,
	.aliases = aliases,
	.direct_columns = direct_columns,
	.summarise = summarise,
	.add_totals = add_totals,
	.load = load,
	.describe_load = describe_load,
	.cpu_time_ns = self_ns,
};
