/* Reads and formats columns, and declares those that all views share. */
#include "table/column.h"

#include <inttypes.h>

#include "base/units.h"
#include "symbols/callers.h"

struct value column_value(const struct column *column, const struct row *row,
			  struct buffer *scratch)
{
	if (column->needs & ~row->fields)
		return UNKNOWN_VALUE;
	buffer_truncate(scratch, 0);
	return column->get(row, scratch);
}

void column_format(const struct column *column, const struct row *row, struct buffer *out)
{
	scoped_buffer struct buffer scratch = { 0 };
	struct value value = column_value(column, row, &scratch);

	buffer_truncate(out, 0);
	if (!value.known) {
		buffer_puts(out, "-");
		return;
	}
	if (value.mark)
		buffer_append(out, &value.mark, 1);
	switch (column->unit) {
	case UNIT_TEXT:
		buffer_puts(out, value.text);
		break;
	case UNIT_NUMBER:
		buffer_printf(out, "%" PRIu64, value.number);
		break;
	case UNIT_DURATION:
		buffer_puts(out, format_duration(value.number).text);
		break;
	case UNIT_TIMESTAMP:
		buffer_puts(out, format_timestamp(value.number).text);
		break;
	case UNIT_ADDRESS:
		buffer_printf(out, "0x%" PRIx64, value.number);
		break;
	case UNIT_SHARE:
		buffer_printf(out, "%.1f%%", share_percent(value.number));
		break;
	case UNIT_FLAG:
		buffer_puts(out, value.number ? "yes" : "no");
		break;
	}
}

void column_field_name(const struct column *column, struct buffer *out)
{
	buffer_puts(out, column->name);
	if (column->unit == UNIT_DURATION || column->unit == UNIT_TIMESTAMP)
		buffer_puts(out, "_ns");
	else if (column->unit == UNIT_SHARE)
		buffer_puts(out, "_percent");
}

const char *missing_stack_label(const struct row *row)
{
	return row->stack_pending ? "[not named yet]" : "[no stack]";
}

struct value share_value(struct value part, uint64_t whole)
{
	part.number = (uint64_t)(SHARE_UNIT * (double)part.number / (double)MAX(whole, 1) + 0.5);
	return part;
}

static struct value marked(uint64_t number, bool is_estimate)
{
	return (struct value){ .known = true, .number = number, .mark = is_estimate ? '~' : 0 };
}

/* For a metric of single waits, which is unknown if some of the time came only as a sum. */
static struct value of_waits(const struct row *row, uint64_t number, bool is_estimate)
{
	const struct stats *stats = &row->stats;
	/* Waits that were only looked at now and then have a total, and nothing more. */
	bool has_only_total = stats->sampled && stats->total_ns && !stats->count &&
			      !stats->carried_over && !stats->histogram.count;

	return stats->summed || has_only_total ? UNKNOWN_VALUE : marked(number, is_estimate);
}

static struct value get_max(const struct row *row, struct buffer *scratch)
{
	struct value value = of_waits(row, row->stats.seen.max_ns, row->estimated);

	(void)scratch;
	if (row->stats.seen.max_began_before_tracing)
		value.mark = '>';
	return value;
}

COLUMN_GETTER(get_count, of_waits(row, row->stats.count, row->estimated))
COLUMN_GETTER(get_total, marked(row->stats.total_ns, row->estimated))
COLUMN_GETTER(get_share, share_value(marked(row->stats.total_ns, row->estimated), row->table_ns))
COLUMN_GETTER(get_avg, of_waits(row, stats_average_ns(&row->stats), row->estimated))
COLUMN_GETTER(get_p50, of_waits(row, stats_percentile_ns(&row->stats, 0.50), row->stats.sampled))
COLUMN_GETTER(get_p99, of_waits(row, stats_percentile_ns(&row->stats, 0.99), row->stats.sampled))
COLUMN_GETTER(get_open, number_value(row->stats.open))
COLUMN_GETTER(get_estimated, number_value(row->estimated))
COLUMN_GETTER(get_sampled, number_value(row->stats.sampled))
COLUMN_GETTER(get_at_least, number_value(row->stats.seen.max_began_before_tracing))
COLUMN_GETTER(get_idle, number_value(!row->is_busy))
COLUMN_GETTER(get_pid, row->heaviest.overflow ? UNKNOWN_VALUE : number_value(row->heaviest.pid))
COLUMN_GETTER(get_tid, row->heaviest.overflow ? UNKNOWN_VALUE : number_value(row->heaviest.tid))
COLUMN_GETTER(get_cgroup, text_value(row->heaviest.overflow ? "[other]" : row->heaviest.cgroup))

static struct value get_comm(const struct row *row, struct buffer *scratch)
{
	(void)scratch;
	if (!(row->fields & (BY_PID | BY_COMM)))
		return UNKNOWN_VALUE;
	if (row->heaviest.overflow)
		return text_value("[other]");
	return text_value(row->fields & (BY_COMM | BY_TID) ? row->heaviest.comm
							   : row->heaviest.process);
}

struct value get_culprit(const struct row *row, struct buffer *scratch)
{
	if (!culprit_describe(&row->heaviest.culprit, scratch))
		return UNKNOWN_VALUE;
	return text_value(buffer_text(scratch));
}

struct value get_culprit_place(const struct row *row, struct buffer *scratch)
{
	const struct culprit *culprit = &row->heaviest.culprit;
	enum place_kind kind = PLACE_OF_WAKE_UP;

	if (culprit->waited)
		kind = PLACE_OF_WAIT;
	else if (hint_is_futex(row->heaviest.hint))
		kind = PLACE_OF_RELEASE;
	if (!stack_describe_place(culprit->stack, kind, scratch))
		return UNKNOWN_VALUE;
	return text_value(buffer_text(scratch));
}

const struct column column_count = {
	.name = "count",
	.title = "COUNT",
	.help = "How many times it began in the window",
	.unit = UNIT_NUMBER,
	.get = get_count,
};

const struct column column_total = {
	.name = "total",
	.title = "TOTAL",
	.help = "The sum of the durations in the window. Several threads can make it more than the "
		"window",
	.unit = UNIT_DURATION,
	.get = get_total,
};

const struct column column_share = {
	.name = "share",
	.title = "SHARE",
	.help = "The row's own time, as a percentage of all rows together",
	.unit = UNIT_SHARE,
	.get = get_share,
};

const struct column column_avg = {
	.name = "avg",
	.title = "AVG",
	.help = "The mean duration",
	.unit = UNIT_DURATION,
	.get = get_avg,
};

const struct column column_max = {
	.name = "max",
	.title = "MAX",
	.help = "The longest duration, including any part before the window",
	.unit = UNIT_DURATION,
	.get = get_max,
};

const struct column column_p50 = {
	.name = "p50",
	.title = "P50",
	.help = "The median duration",
	.unit = UNIT_DURATION,
	.get = get_p50,
};

const struct column column_p99 = {
	.name = "p99",
	.title = "P99",
	.help = "The 99th percentile of the duration",
	.unit = UNIT_DURATION,
	.get = get_p99,
};

const struct column column_open = {
	.name = "open",
	.title = "OPEN",
	.label = "ONGOING",
	.help = "How many were still going on at the end of the window",
	.unit = UNIT_NUMBER,
	.get = get_open,
};

const struct column column_estimated = {
	.name = "estimated",
	.title = "ESTIMATED",
	.help = "The count and total rest on sampled stacks (~)",
	.unit = UNIT_FLAG,
	.get = get_estimated,
};

const struct column column_sampled = {
	.name = "sampled",
	.title = "SAMPLED",
	.help = "The percentiles rest on samples (~)",
	.unit = UNIT_FLAG,
	.get = get_sampled,
};

const struct column column_at_least = {
	.name = "at_least",
	.title = "AT LEAST",
	.help = "The longest began before pxtop did (>)",
	.unit = UNIT_FLAG,
	.get = get_at_least,
};

const struct column column_pid = {
	.name = "pid",
	.title = "PID",
	.help = "The process id",
	.unit = UNIT_NUMBER,
	.get = get_pid,
	.needs = BY_PID,
	.is_key = true,
};

const struct column column_tid = {
	.name = "tid",
	.title = "TID",
	.help = "The thread id",
	.unit = UNIT_NUMBER,
	.get = get_tid,
	.needs = BY_TID,
	.is_key = true,
};

const struct column column_comm = {
	.name = "comm",
	.title = "COMM",
	.label = "COMMAND",
	.help = "The name of the thread, or of the process when grouped by process",
	.unit = UNIT_TEXT,
	.get = get_comm,
	.is_key = true,
};

const struct column column_cgroup = {
	.name = "cgroup",
	.title = "CGROUP",
	.help = "The path in the cgroup v2 hierarchy",
	.unit = UNIT_TEXT,
	.content = CONTENT_PATH,
	.get = get_cgroup,
	.needs = BY_CGROUP,
	.is_key = true,
};

const struct column column_idle = {
	.name = "idle",
	.title = "IDLE",
	.help = "In all of this time, the thread had nothing to do",
	.unit = UNIT_FLAG,
	.get = get_idle,
};

const struct column column_waker = {
	.name = "waker",
	.title = "WAKER",
	.help = "The thread or interrupt that woke it, for most of this time",
	.unit = UNIT_TEXT,
	.get = get_culprit,
	.is_culprit = true,
	.is_key = true,
};
