/* The table of `perf lock contention`, aligned or between separators. */
#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "symbols/callers.h"
#include "views/list.h"
#include "views/lock/locks.h"
#include "views/lock/perf_contention.h"

#define COUNT_WIDTH 10
#define TIME_WIDTH 12

struct writer {
	FILE *out;
	const struct export_options *options;
	const char *separator; /* NULL for aligned text */
	VECTOR(const struct column *) metrics;
	uint32_t fields;
	struct buffer scratch;
};

static const char *title_of(const struct column *column)
{
	static const struct alias titles[] = {
		{ .column = "count", .name = "contended" },
		{ .column = "total", .name = "total wait" },
		{ .column = "max", .name = "max wait" },
		{ .column = "min", .name = "min wait" },
		{ .column = "avg", .name = "avg wait" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(titles); i++) {
		if (!strcmp(titles[i].column, column->name))
			return titles[i].name;
	}
	return column->name;
}

static void add_metric(struct writer *writer, const struct column *column)
{
	vector_for_each(known, &writer->metrics) {
		if (*known == column)
			return;
	}
	vector_push(&writer->metrics, column);
}

/* The sort key is always among them. */
static void choose_metrics(struct writer *writer, const struct view_settings *settings)
{
	static const struct column *const usual[] = { &column_count, &column_total, &column_max,
						      &column_avg };

	vector_for_each(column, &settings->metrics)
		add_metric(writer, *column);
	for (size_t i = 0; !settings->metrics.count && i < ARRAY_SIZE(usual); i++)
		add_metric(writer, usual[i]);
	add_metric(writer, settings->sorting.count ? settings->sorting.keys[0] : &column_total);
}

static void write_time(FILE *out, uint64_t ns)
{
	static const struct {
		uint64_t ns;
		const char *name;
	} units[] = {
		{ .ns = 3600 * NS_PER_SECOND, .name = "h " },
		{ .ns = 60 * NS_PER_SECOND, .name = "m " },
		{ .ns = NS_PER_SECOND, .name = "s " },
		{ .ns = NS_PER_MS, .name = "ms" },
		{ .ns = NS_PER_US, .name = "us" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (ns >= units[i].ns) {
			fprintf(out, "%9.2f %s ", (double)ns / (double)units[i].ns, units[i].name);
			return;
		}
	}
	fprintf(out, "%9" PRIu64 " ns ", ns);
}

/* With no row, writes the titles. */
static void write_metrics(struct writer *writer, const struct row *row)
{
	vector_for_each(each, &writer->metrics) {
		const struct column *column = *each;
		uint64_t number = row ? column_value(column, row, &writer->scratch).number : 0;
		bool is_time = column->unit == UNIT_DURATION;

		if (!row && writer->separator)
			fprintf(writer->out, "%s%s ", title_of(column), writer->separator);
		else if (!row)
			fprintf(writer->out, "%*s ", is_time ? TIME_WIDTH : COUNT_WIDTH,
				title_of(column));
		else if (writer->separator)
			fprintf(writer->out, "%" PRIu64 "%s ", number, writer->separator);
		else if (is_time)
			write_time(writer->out, number);
		else
			fprintf(writer->out, "%*" PRIu64 " ", COUNT_WIDTH, number);
	}
}

/* Writes the first of the names that end a line, and the gap after it. */
static void write_lead(const struct writer *writer, int width, const char *text)
{
	if (writer->separator)
		fprintf(writer->out, "%s%s ", text, writer->separator);
	else
		fprintf(writer->out, "  %*s   ", width, text);
}

static void write_name(const struct writer *writer, const char *text)
{
	scoped_buffer struct buffer safe = { 0 };

	if (writer->separator) {
		csv_write_text(writer->out, text, writer->separator);
		return;
	}
	text_append_safe(&safe, text);
	fputs(buffer_text(&safe), writer->out);
}

/* With no row, its title. The result lasts until the next call. */
static const char *cell(struct writer *writer, const struct row *row, const char *name,
			const char *title)
{
	if (!row)
		return title;

	struct value value = column_value(view_column(&lock_view, name), row, &writer->scratch);

	return value.known ? value.text : "";
}

static void write_keys(struct writer *writer, const struct row *row)
{
	struct short_text number = { "" };

	if (writer->fields & BY_CULPRIT) {
		const struct culprit *owner = row ? &row->heaviest.culprit : NULL;

		number = short_text_printf("%" PRId32,
					   owner && owner->tid ? (int32_t)owner->tid : -1);
		write_lead(writer, 10, owner ? number.text : "pid");
		if (!owner)
			write_name(writer, "owner");
		else
			write_name(writer, owner->context ? owner->name : "Unknown");
	} else if (writer->fields & BY_TID) {
		number = short_text_printf("%" PRId32, row ? (int32_t)row->heaviest.tid : 0);
		write_lead(writer, 10, row ? number.text : "pid");
		write_name(writer, cell(writer, row, "comm", "comm"));
	} else if (writer->fields & BY_ADDRESS) {
		number = short_text_printf(writer->separator ? "%" PRIx64 : "%016" PRIx64,
					   row ? lock_address(&row->heaviest) : 0);
		write_lead(writer, 16, row ? number.text : "address");
		write_name(writer, cell(writer, row, "name", "symbol"));
		if (writer->separator)
			fprintf(writer->out, "%s %s", writer->separator,
				cell(writer, row, "type", "type"));
		else if (row)
			fprintf(writer->out, " (%s)", cell(writer, row, "type", NULL));
	} else if (writer->fields & BY_CGROUP) {
		fputs(writer->separator ? "" : "  ", writer->out);
		write_name(writer, cell(writer, row, "cgroup", "cgroup"));
	} else {
		write_lead(writer, 10, cell(writer, row, "type", "type"));
		write_name(writer, cell(writer, row, "caller", "caller"));
	}
}

/* As in perf, it begins at the caller. */
static void write_stack(struct writer *writer, const struct stack *stack)
{
	const struct frame *caller = stack_lock_caller(stack);
	scoped_buffer struct buffer text = { 0 };
	uint32_t first = 0;

	while (caller && stack->frames[first] != caller)
		first++;
	for (size_t i = 0; caller && i < limited(stack->count - first, writer->options->max_stack);
	     i++) {
		const struct frame *frame = stack->frames[first + i];

		buffer_printf(&text, writer->separator ? "%s0x%" PRIx64 " " : "%s0x%" PRIx64 "  ",
			      writer->separator && i ? ": " : "", frame->address);
		frame_describe(&text, frame);
		if (writer->separator)
			continue;
		fputs("\n\t\t\t", writer->out);
		write_name(writer, text.bytes);
		buffer_truncate(&text, 0);
	}
	if (writer->separator) {
		fprintf(writer->out, "%s ", writer->separator);
		write_name(writer, buffer_text(&text));
	}
}

static void write_contention(FILE *out, const struct snapshot *snapshot,
			     const struct export_options *options)
{
	const struct view_snapshot *shown = &snapshot->views[0];
	struct writer writer = { .out = out,
				 .options = options,
				 .separator = options->separator,
				 .fields = shown->settings->grouping->fields };
	bool has_stacks = options->stacks && (writer.fields & BY_CALLER);

	choose_metrics(&writer, shown->settings);
	if (!options->omits_titles) {
		fputs(writer.separator ? "# output: " : "", out);
		write_metrics(&writer, NULL);
		write_keys(&writer, NULL);
		if (writer.separator && has_stacks)
			fprintf(out, "%s stacktrace", writer.separator);
		fputs(writer.separator ? "\n" : "\n\n", out);
	}
	for (size_t i = 0; i < limited(shown->table.rows.count, options->entries); i++) {
		const struct row *row = shown->table.rows.items[i];

		write_metrics(&writer, row);
		write_keys(&writer, row);
		if (has_stacks)
			write_stack(&writer, row->heaviest.stack);
		fputc('\n', out);
	}
	vector_free(&writer.metrics);
	buffer_free(&writer.scratch);
}

const struct format perf_contention_format = { .name = "contention", .write = write_contention };
