/* Snapshots as JSON, one object on each line. */
#include <inttypes.h>

#include "base/units.h"
#include "export/export.h"
#include "export/json.h"
#include "export/json_findings.h"

#define SCHEMA 1

struct writer {
	FILE *out;
	const struct export_options *options;
	const struct view *view;
	struct buffer scratch;
};

/* Controls are escaped even where JSON allows them, since this may well go to a terminal. */
void json_write_string(FILE *out, const char *text)
{
	if (!text) {
		fputs("null", out);
		return;
	}
	fputc('"', out);
	while (*text) {
		uint32_t code;
		size_t size = utf8_decode(text, &code);

		if (!size)
			fprintf(out, "\\\\x%02x", (uint8_t)*text);
		else if (is_control(code))
			fprintf(out, "\\u%04" PRIx32, code);
		else if (code == '"' || code == '\\')
			fprintf(out, "\\%c", *text);
		else
			fwrite_unlocked(text, 1, size, out);
		text += MAX(size, 1);
	}
	fputc('"', out);
}

void json_add_number(FILE *out, const char *name, bool is_known, uint64_t number)
{
	if (is_known)
		fprintf(out, ",\"%s\":%" PRIu64, name, number);
	else
		fprintf(out, ",\"%s\":null", name);
}

void json_add_text(FILE *out, const char *name, const char *text)
{
	fprintf(out, ",\"%s\":", name);
	json_write_string(out, text);
}

static const char *boolean(bool value)
{
	return value ? "true" : "false";
}

static void write_column(struct writer *writer, const struct column *column, const struct row *row)
{
	buffer_truncate(&writer->scratch, 0);
	column_field_name(column, &writer->scratch);
	fprintf(writer->out, "\"%s\":", buffer_text(&writer->scratch));

	struct value value = column_value(column, row, &writer->scratch);

	if (!value.known || column->unit == UNIT_TEXT)
		json_write_string(writer->out, value.text);
	else if (column->unit == UNIT_ADDRESS)
		fprintf(writer->out, "\"0x%" PRIx64 "\"", value.number);
	else if (column->unit == UNIT_SHARE)
		fprintf(writer->out, "%.4f", share_percent(value.number));
	else if (column->unit == UNIT_FLAG)
		fputs(boolean(value.number), writer->out);
	else
		fprintf(writer->out, "%" PRIu64, value.number);
}

static void write_frame(FILE *out, const struct frame *frame)
{
	fputs("{\"symbol\":", out);
	json_write_string(out, frame->symbol);
	fprintf(out, ",\"offset\":%" PRIu64 ",\"object\":", frame->offset);
	json_write_string(out, frame->object);
	fprintf(out, ",\"kernel\":%s", boolean(frame->kernel));
	fprintf(out, ",\"language\":\"%s\"",
		frame->kernel ? "kernel" : language_name(frame->language));
	if (frame->file) {
		fputs(",\"file\":", out);
		json_write_string(out, frame->file);
		fprintf(out, ",\"line\":%" PRIu32, frame->line);
	}
	if (frame->file || frame->inlined)
		fprintf(out, ",\"inlined\":%s", boolean(frame->inlined));
	fputc('}', out);
}

static void write_stack(const struct writer *writer, const struct stack *stack)
{
	size_t count = stack ? limited(stack->count, writer->options->max_stack) : 0;

	fputs(",\"stack\":[", writer->out);
	for (size_t i = 0; i < count; i++) {
		fputs(i ? "," : "", writer->out);
		write_frame(writer->out, stack->frames[i]);
	}
	fprintf(writer->out, "],\"stack_truncated\":%s",
		boolean(stack && (stack->truncated || count < stack->count)));
}

static void write_culprit(const struct writer *writer, const char *name, const struct row *row)
{
	const struct culprit *culprit = &row->heaviest.culprit;
	FILE *out = writer->out;

	fprintf(out, "\"%s\":", name);
	if (!culprit_context_name(culprit)) {
		fputs("null", out);
		return;
	}
	fprintf(out, "{\"context\":\"%s\",\"comm\":", culprit_context_name(culprit));
	json_write_string(out, culprit->name[0] ? culprit->name : NULL);
	json_add_number(out, "pid", culprit->pid, culprit->pid);
	json_add_number(out, "tid", culprit->tid, culprit->tid);
	if (writer->view->json.culprit)
		writer->view->json.culprit(out, culprit);
	json_add_text(out, "ran_in", row->culprit_ran_in);
	write_stack(writer, culprit->stack);
	fputc('}', out);
}

static void write_hot_lines(FILE *out, const struct row *row)
{
	fputs(",\"hot_lines\":[", out);
	vector_for_each(line, &row->hot_lines) {
		fprintf(out, "%s{\"total_ns\":%" PRIu64 ",\"frame\":",
			line == row->hot_lines.items ? "" : ",", line->total_ns);
		write_frame(out, line->frame);
		fputc('}', out);
	}
	fputc(']', out);
}

static void write_fields(struct writer *writer, const struct row *row, bool only_keys)
{
	const char *comma = "";

	for (const struct column *const *column = writer->view->columns; *column; column++) {
		if ((only_keys && !(*column)->is_key) || (*column)->tone_of)
			continue;
		fputs(comma, writer->out);
		if ((*column)->is_culprit)
			write_culprit(writer, (*column)->name, row);
		else
			write_column(writer, *column, row);
		comma = ",";
	}
	if (writer->view->has_stacks)
		write_stack(writer, row->heaviest.stack);
	if (writer->view->is_profile)
		write_hot_lines(writer->out, row);
	if (writer->view->json.row)
		writer->view->json.row(writer->out, row);
}

static void write_summary(const struct writer *writer, const struct table *table)
{
	const struct stats *stats = &table->summary.stats;

	if (stats->summed)
		fputs("\"summary\":{\"count\":null", writer->out);
	else
		fprintf(writer->out, "\"summary\":{\"count\":%" PRIu64, stats->count);
	fprintf(writer->out,
		",\"total_ns\":%" PRIu64 ",\"open\":%" PRIu64
		",\"estimated\":%s,\"span_ns\":%" PRIu64,
		stats->total_ns, stats->open, boolean(table->summary.estimated),
		window_length_ns(table->window));
	if (table->hidden_idle_ns)
		fprintf(writer->out, ",\"hidden_idle_ns\":%" PRIu64, table->hidden_idle_ns);
	if (writer->view->json.summary)
		writer->view->json.summary(writer->out, table);
	fputc('}', writer->out);
}

static void write_view(struct writer *writer, const struct view_snapshot *shown)
{
	const struct table *table = &shown->table;
	FILE *out = writer->out;

	fprintf(out,
		"\"source\":\"%s\",\"group_by\":\"%s\",\"threshold_ns\":%" PRIu64
		",\"lost\":%" PRIu64 ",\"unmatched\":%" PRIu64 ",\"direct_dropped\":%" PRIu64 ",",
		shown->source, shown->settings->grouping->name, shown->data->threshold_ns,
		table->losses.lost, table->losses.unmatched, table->losses.direct_dropped);
	write_summary(writer, table);
	if (shown->view->is_profile)
		json_add_text(out, "weight", shown->is_by_latency ? "latency" : "time");
	if (shown->view->json.view)
		shown->view->json.view(out, shown->data, table);
	fputs(",\"rows\":[", out);
	for (size_t i = 0; i < limited(table->rows.count, writer->options->entries); i++) {
		fputs(i ? ",{" : "{", out);
		write_fields(writer, table->rows.items[i], false);
		fputc('}', out);
	}
	fputs("],\"direct\":[", out);
	vector_for_each(direct, &table->directs) {
		struct row row = direct_as_row(view_entry_type(shown->view), direct);

		fprintf(out,
			"%s{\"start_ns\":%" PRIu64 ",\"duration_ns\":%" PRIu64
			",\"open\":%s,\"at_least\":%s,",
			direct == table->directs.items ? "" : ",", direct->start_ns,
			direct->duration_ns, boolean(direct->open),
			boolean(direct->began_before_tracing));
		write_fields(writer, &row, true);
		fputc('}', out);
	}
	fputc(']', out);
}

static void add_wall_time(FILE *out, const char *name, uint64_t wall_ns)
{
	struct short_text time = format_rfc3339(wall_ns);

	json_add_text(out, name, wall_ns ? time.text : NULL);
}

static void write_cost(FILE *out, const struct snapshot *snapshot)
{
	if (snapshot->cost.accuracy == COST_UNKNOWN)
		fputs(",\"overhead_percent\":null", out);
	else
		fprintf(out, ",\"overhead_percent\":%.3f", snapshot->cost.percent);
	fprintf(out, ",\"traced_percent\":%.2f", snapshot->traced.percent);
	json_add_number(out, "promised_wait_ns", true, snapshot->traced.promised_wait_ns);
}

static void write_json(FILE *out, const struct snapshot *snapshot,
		       const struct export_options *options)
{
	struct writer writer = { .out = out, .options = options };

	fprintf(out, "{\"schema\":%d,\"start_ns\":%" PRIu64 ",\"end_ns\":%" PRIu64, SCHEMA,
		snapshot->window.start_ns, snapshot->window.end_ns);
	add_wall_time(out, "start_time", snapshot->wall.since_ns);
	add_wall_time(out, "end_time", snapshot->wall.until_ns);
	write_cost(out, snapshot);
	json_add_findings(out, snapshot->has_findings ? &snapshot->findings : NULL);
	fputs(",\"views\":{", out);
	for (size_t i = 0; i < snapshot->view_count; i++) {
		const struct view_snapshot *shown = &snapshot->views[i];

		writer.view = shown->view;
		fprintf(out, "%s\"%s\":{", i ? "," : "", shown->view->name);
		if (shown->unavailable) {
			fputs("\"unavailable\":", out);
			json_write_string(out, shown->unavailable);
		} else {
			write_view(&writer, shown);
		}
		fputc('}', out);
	}
	fputs("}}\n", out);
	buffer_free(&writer.scratch);
}

const struct format json_format = { .name = "json",
				    .extension = ".json",
				    .write = write_json,
				    .shows_losses = true,
				    .shows_findings = true };
