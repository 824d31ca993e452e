/* Snapshots as one CSV table, which has the columns of all the views that were asked for. */
#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "export/export.h"

struct writer {
	FILE *out;
	const char *separator;
	const struct export_options *options;
	VECTOR(const struct column *) columns; /* one of each name */
	bool has_stacks;
};

void csv_write_text(FILE *out, const char *text, const char *separator)
{
	bool quoted = strpbrk(text, "\",;") || strstr(text, separator);
	/* A spreadsheet takes these for the start of a formula, even after blanks or in quotes. */
	char first = text[strspn(text, " ")];
	scoped_buffer struct buffer valid = { 0 };

	fprintf(out, "%s%s", quoted ? "\"" : "", first && strchr("=+-@", first) ? "'" : "");
	text_append_utf8(&valid, text);
	for (const char *byte = buffer_text(&valid); *byte; byte++) {
		if (*byte == '"')
			fputc_unlocked('"', out);
		fputc_unlocked(*byte, out);
	}
	fputs(quoted ? "\"" : "", out);
}

static void write_cell(const struct writer *writer, const char *text)
{
	fputs(writer->separator, writer->out);
	csv_write_text(writer->out, text, writer->separator);
}

static void add_column(struct writer *writer, const struct column *column)
{
	vector_for_each(known, &writer->columns) {
		if (!strcmp((*known)->name, column->name))
			return;
	}
	vector_push(&writer->columns, column);
}

static void choose_columns(struct writer *writer, const struct view_snapshot *shown)
{
	const struct view_settings *settings = shown->settings;

	for (const struct column *const *column = shown->view->columns; *column; column++) {
		if (((*column)->is_key || !settings->metrics.count) && !(*column)->tone_of)
			add_column(writer, *column);
	}
	vector_for_each(column, &settings->metrics)
		add_column(writer, *column);
	writer->has_stacks |= shown->view->has_stacks;
}

static void write_header(const struct writer *writer)
{
	scoped_buffer struct buffer name = { 0 };

	fputs("view", writer->out);
	write_cell(writer, "start_ns");
	write_cell(writer, "end_ns");
	vector_for_each(column, &writer->columns) {
		buffer_truncate(&name, 0);
		column_field_name(*column, &name);
		write_cell(writer, buffer_text(&name));
	}
	if (writer->has_stacks)
		write_cell(writer, "stack");
	fputc('\n', writer->out);
}

static void write_value(const struct writer *writer, const struct column *column,
			const struct row *row)
{
	scoped_buffer struct buffer scratch = { 0 };
	struct value value = column ? column_value(column, row, &scratch) : UNKNOWN_VALUE;

	if (!value.known)
		write_cell(writer, "");
	else if (column->unit == UNIT_TEXT)
		write_cell(writer, value.text);
	else if (column->unit == UNIT_FLAG)
		write_cell(writer, value.number ? "true" : "false");
	else if (column->unit == UNIT_SHARE)
		fprintf(writer->out, "%s%.4f", writer->separator, share_percent(value.number));
	else if (column->unit == UNIT_ADDRESS)
		fprintf(writer->out, "%s0x%" PRIx64, writer->separator, value.number);
	else
		fprintf(writer->out, "%s%" PRIu64, writer->separator, value.number);
}

static void write_stack(const struct writer *writer, const struct stack *stack)
{
	scoped_buffer struct buffer frames = { 0 };
	size_t count = stack ? limited(stack->count, writer->options->max_stack) : 0;

	for (size_t i = 0; i < count; i++) {
		buffer_puts(&frames, i ? ";" : "");

		size_t start = frames.size;

		frame_describe(&frames, stack->frames[i]);
		for (char *semicolon; (semicolon = strchr(frames.bytes + start, ';'));)
			*semicolon = ':';
	}
	if (stack && (stack->truncated || count < stack->count))
		buffer_puts(&frames, ";[truncated]");
	write_cell(writer, buffer_text(&frames));
}

static void write_rows(const struct writer *writer, const struct view_snapshot *shown)
{
	const struct table *table = &shown->table;

	for (size_t i = 0; i < limited(table->rows.count, writer->options->entries); i++) {
		const struct row *row = table->rows.items[i];

		fprintf(writer->out, "%s%s%" PRIu64 "%s%" PRIu64, shown->view->name,
			writer->separator, table->window.start_ns, writer->separator,
			table->window.end_ns);
		vector_for_each(column, &writer->columns)
			write_value(writer, view_column(shown->view, (*column)->name), row);
		if (writer->has_stacks)
			write_stack(writer, shown->view->has_stacks ? row->heaviest.stack : NULL);
		fputc('\n', writer->out);
	}
}

static void write_csv(FILE *out, const struct snapshot *snapshot,
		      const struct export_options *options)
{
	struct writer writer = { .out = out,
				 .separator = options->separator ? options->separator : ",",
				 .options = options };

	for (size_t i = 0; i < snapshot->view_count; i++)
		choose_columns(&writer, &snapshot->views[i]);
	if (snapshot->is_first)
		write_header(&writer);
	for (size_t i = 0; i < snapshot->view_count; i++)
		write_rows(&writer, &snapshot->views[i]);
	vector_free(&writer.columns);
}

const struct format csv_format = { .name = "csv", .extension = ".csv", .write = write_csv };
