/* `pxtop info`. */
#include "cli/info.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/units.h"
#include "cli/store_info.h"
#include "dataset/playback.h"
#include "export/json.h"
#include "session/progress_bar.h"

struct header_field {
	const char *name;
	const char *text; /* NULL if the file does not say */
};

static struct view_content content_of(const struct recording *recording, const struct view *view)
{
	return replay_find_content(recording, playback_format(view), NULL);
}

/* A view that has ticks has the losses of its source. The others share those of perf's pages. */
static uint64_t lost_in_view(const struct recording *recording, struct view_content content)
{
	return content.ticks ? content.ticks->lost : recording->input.file->lost;
}

static uint64_t lost_in_all(const struct recording *recording)
{
	uint64_t lost = recording->input.file->lost;

	vector_for_each(view, &recording->views)
		lost += view->lost;
	return lost;
}

static void write_json(FILE *out, const struct recording *recording,
		       const struct header_field *header)
{
	const struct perf_file *file = recording->input.file;
	struct window extent = recording_extent(recording);
	const char *comma = "";

	fputs("{\"schema\":1", out);
	for (; header->name; header++) {
		fprintf(out, ",\"%s\":", header->name);
		json_write_string(out, header->text);
	}
	fprintf(out,
		",\"start_ns\":%" PRIu64 ",\"end_ns\":%" PRIu64 ",\"samples\":%" PRIu64
		",\"lost\":%" PRIu64 ",\"truncated\":%s,\"events\":[",
		extent.start_ns, extent.end_ns, file->samples, lost_in_all(recording),
		file->damage.message[0] ? "true" : "false");
	vector_for_each(event, &file->events.list) {
		scoped_buffer struct buffer name = { 0 };

		perf_event_describe(*event, &name);
		fputs((*event)->index ? ",{\"name\":" : "{\"name\":", out);
		json_write_string(out, name.bytes);
		fprintf(out, ",\"samples\":%" PRIu64 "}", (*event)->samples);
	}
	fputs("],\"views\":[", out);
	for (size_t i = 0; i < view_count; i++) {
		if (view_content_exists(content_of(recording, views[i]))) {
			fprintf(out, "%s\"%s\"", comma, views[i]->name);
			comma = ",";
		}
	}
	fputs("],\"lost_by_view\":{", out);
	comma = "";
	for (size_t i = 0; i < view_count; i++) {
		struct view_content content = content_of(recording, views[i]);

		if (view_content_exists(content)) {
			fprintf(out, "%s\"%s\":%" PRIu64, comma, views[i]->name,
				lost_in_view(recording, content));
			comma = ",";
		}
	}
	fputs("}}\n", out);
}

static void write_line(FILE *out, const char *label, const char *text)
{
	scoped_buffer struct buffer safe = { 0 };

	text_append_safe(&safe, text);
	fprintf(out, "%-12s  %s\n", label, buffer_text(&safe));
}

static void write_text(FILE *out, const struct recording *recording,
		       const struct header_field *header)
{
	const struct perf_file *file = recording->input.file;
	struct window extent = recording_extent(recording);
	scoped_buffer struct buffer text = { 0 };

	for (; header->name; header++) {
		if (header->text)
			write_line(out, header->name, header->text);
	}
	if (extent.end_ns)
		fprintf(out, "%-12s  %s to %s (%s)\n", "time",
			format_timestamp(extent.start_ns).text,
			format_timestamp(extent.end_ns).text,
			format_duration(window_length_ns(extent)).text);
	fprintf(out, "%-12s  %" PRIu64 ", and %" PRIu64 " lost\n", "samples", file->samples,
		lost_in_all(recording));
	for (size_t i = 0; i < view_count; i++) {
		struct view_content content = content_of(recording, views[i]);

		if (!view_content_exists(content))
			continue;
		buffer_printf(&text, "%s%s", text.size ? ", " : "", views[i]->name);
		if (lost_in_view(recording, content))
			buffer_printf(&text, " (%" PRIu64 " lost)",
				      lost_in_view(recording, content));
	}
	write_line(out, "views", text.size ? text.bytes : "none");
	fprintf(out, "\n%12s  %s\n", "SAMPLES", "EVENT");
	vector_for_each(event, &file->events.list) {
		scoped_free char *count = must_asprintf("%12" PRIu64, (*event)->samples);

		buffer_truncate(&text, 0);
		perf_event_describe(*event, &text);
		write_line(out, count, text.bytes);
	}
}

static void describe_form(const struct recording *recording, struct buffer *out)
{
	const struct perf_file *file = recording->input.file;
	bool is_big_endian = file->events.swapped != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);

	if (file->is_directory)
		buffer_puts(out, "directory");
	else
		buffer_puts(out, file->is_pipe ? "pipe" : "file");
	buffer_puts(out, file->is_compressed ? ", zstd" : "");
	buffer_puts(out, is_big_endian ? ", big-endian" : "");
	if (recording->version)
		buffer_printf(out, ", pxtop format %" PRIu64, recording->version);
}

static void warn(const struct recording *recording)
{
	const struct perf_file *file = recording->input.file;

	if (file->damage.message[0])
		complain("%s %s", file->path, file->damage.message);
	if (recording->format_error.message[0])
		complain("%s cannot be decoded: %s", file->path, recording->format_error.message);
	if (file->malformed)
		complain("%s has %" PRIu64 " samples of no known event, which are not counted",
			 file->path, file->malformed);
}

bool info_run(FILE *out, const struct command_line *line, struct error *error)
{
	raise_open_files();
	if (!limits_check_descriptors(error))
		return false;
	if (is_store(line->input))
		return store_info_run(out, line, error);

	struct progress_bar bar;
	struct progress progress = progress_bar_start(&bar);
	struct recording *recording = recording_open(line->input, &progress, false, error);
	scoped_buffer struct buffer form = { 0 };

	progress_bar_clear(&bar);
	if (!recording)
		return false;
	describe_form(recording, &form);

	const struct perf_file *file = recording->input.file;
	const struct header_field header[] = {
		{ .name = "path", .text = file->path },
		{ .name = "form", .text = form.bytes },
		{ .name = "recorder", .text = file->recorder },
		{ .name = "command", .text = file->command_line },
		{ .name = "host", .text = file->hostname },
		{ .name = "kernel", .text = file->kernel.release },
		{ .name = "architecture", .text = file->architecture },
		{ 0 },
	};

	if (line->export.format == &json_format)
		write_json(out, recording, header);
	else
		write_text(out, recording, header);
	warn(recording);
	recording_close(recording);
	return true;
}
