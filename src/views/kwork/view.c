/* The kwork view: time in interrupts, softirqs and work items. */
#include "views/view.h"

#include "base/units.h"
#include "bpf/kwork.h"
#include "collect/bpf/collector.h"
#include "collect/perf/decoder.h"

static const struct kind_name classes[] = {
	{ .name = "irq", .kind = KWORK_IRQ },
	{ .name = "vector", .kind = KWORK_VECTOR },
	{ .name = "softirq", .kind = KWORK_SOFTIRQ },
	{ .name = "workqueue", .kind = KWORK_WORKQUEUE },
	{ 0 },
};

static struct value number_if(bool known, uint64_t number)
{
	return (struct value){ .known = known, .number = number };
}

COLUMN_GETTER(get_class, text_value(kind_name(classes, row->heaviest.kind)))
COLUMN_GETTER(get_name, text_value(row->heaviest.overflow ? "[other]" : row->heaviest.name))
COLUMN_GETTER(get_id, number_if(row->heaviest.kind != KWORK_WORKQUEUE && !row->heaviest.overflow,
				row->heaviest.number))
COLUMN_GETTER(get_cpu, number_value(row->heaviest.cpu))
COLUMN_GETTER(get_handled, number_if(row->heaviest.kind == KWORK_IRQ, row->stats.handled))
COLUMN_GETTER(get_self, row->stats.lacks_self ? UNKNOWN_VALUE : number_value(row->stats.self_ns))
COLUMN_GETTER(get_max_start, number_value(row->stats.seen.max_start_ns))
COLUMN_GETTER(get_max_end, number_value(row->stats.seen.max_start_ns + row->stats.seen.max_ns))
COLUMN_GETTER(get_delay_count, number_value(row->stats.delay_count))
COLUMN_GETTER(get_delay_avg, number_if(row->stats.delay_count,
				       row->stats.delay_total_ns / MAX(row->stats.delay_count, 1)))
COLUMN_GETTER(get_delay_max, number_if(row->stats.delay_count, row->stats.delay_max_ns))

static const struct column class = {
	.name = "class",
	.title = "CLASS",
	.help = "irq (a device), vector (timer or inter-processor), softirq or workqueue",
	.unit = UNIT_TEXT,
	.get = get_class,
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
	.help = "When the longest ended",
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
	.help = "The longest such delay",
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
	NULL,
};

static const struct placement figures[] = {
	{ .column = &column_total },
	{ .column = &self, .drop_order = 1 },
	{ .column = &column_count },
	{ .column = &column_p50, .drop_order = 6 },
	{ .column = &column_p99, .drop_order = 4 },
	{ .column = &column_max, .drop_order = 2 },
	{ .column = &max_start, .drop_order = 8 },
	{ .column = &max_end, .drop_order = 9 },
	{ .column = &delay_avg, .drop_order = 3 },
	{ .column = &delay_max, .drop_order = 5 },
	{ 0 },
};

static const struct placement by_cpu[] = {
	{ .column = &cpu },
	{ .column = &class, .drop_order = 2 },
	{ .column = &id, .drop_order = 7 },
	{ .column = &name },
	{ 0 },
};

static const struct grouping groupings[] = {
	{ .name = "cpu", .fields = BY_KIND | BY_NAME | BY_CPU, .names = by_cpu },
	{ .name = "name", .fields = BY_KIND | BY_NAME, .names = by_cpu + 1 },
	{ 0 },
};

static const struct alias aliases[] = {
	{ .name = "runtime", .column = "total" },
	{ .name = "freq", .column = "count" },
	{ 0 },
};

static uint64_t load(const struct key *key, const struct stats *stats)
{
	(void)key;
	return stats->self_ns;
}

const struct view kwork_view = {
	.name = "kwork",
	.description = "time in interrupts, softirqs and work items, on the whole machine",
	.events = "runs",
	.collector = &kwork_collector,
	.decoders = (const struct decoder_type *const[]){ &kwork_decoder, NULL },
	.record_command = "pxtop kwork record",
	.default_threshold_ns = NS_PER_MS,
	.has_load = true,
	.load = load,
	.load_help = "Self time, in % of one CPU",
	.columns = columns,
	.figures = figures,
	.direct_names = (const struct column *const[]){ &name, &cpu, NULL },
	.groupings = groupings,
	.aliases = aliases,
	.kinds = classes,
};
