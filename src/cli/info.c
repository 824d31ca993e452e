/* `pxtop info`. */
#include "cli/info.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/units.h"
#include "recording/replay.h"
#include "session/progress_bar.h"

struct fact {
	const char *name;
	const char *text; /* NULL if the file does not say */
};

/* NULL if the file has nothing for the view. */
static const struct decoder_type *decoder_of(const struct recording *recording,
					     const struct view *view)
{
	return replay_choose(recording, view_source(view)->decoders);
}

/* A view that reads ticks has the losses of its collector. The others share those of perf's pages.
 */
static uint64_t lost_in_view(const struct recording *recording, const struct decoder_type *decoder)
{
	if (decoder == &tick_decoder)
		return recording->offcpu_ticks_lost;
	if (decoder == &lock_tick_decoder)
		return recording->lock_ticks_lost;
	if (decoder == &line_tick_decoder)
		return recording->line_ticks_lost;
	return recording->file->lost;
}

static uint64_t lost_in_all(const struct recording *recording)
{
	return recording->file->lost + recording->offcpu_ticks_lost + recording->lock_ticks_lost +
	       recording->line_ticks_lost;
}

static void write_json(FILE *out, const struct recording *recording, const struct fact *facts)
{
	const struct perf_file *file = recording->file;
	const char *comma = "";

	fputs("{\"schema\":1", out);
	for (; facts->name; facts++) {
		fprintf(out, ",\"%s\":", facts->name);
		json_write_string(out, facts->text);
	}
	fprintf(out,
		",\"start_ns\":%" PRIu64 ",\"end_ns\":%" PRIu64 ",\"samples\":%" PRIu64
		",\"lost\":%" PRIu64 ",\"truncated\":%s,\"events\":[",
		file->first_ns, file->last_ns, file->samples, lost_in_all(recording),
		file->damage.message[0] ? "true" : "false");
	vector_for_each(event, &file->events.list) {
		scoped_buffer struct buffer name = { 0 };

		perf_event_describe(*event, &name);
		fputs((*event)->index ? ",{\"name\":" : "{\"name\":", out);
		json_write_string(out, name.bytes);
		fprintf(out, ",\"samples\":%" PRIu64 "}", (*event)->samples);
	}
	fputs("],\"views\":[", out);
	for (size_t i = 0; i < VIEW_COUNT; i++) {
		if (decoder_of(recording, views[i])) {
			fprintf(out, "%s\"%s\"", comma, views[i]->name);
			comma = ",";
		}
	}
	fputs("],\"lost_by_view\":{", out);
	comma = "";
	for (size_t i = 0; i < VIEW_COUNT; i++) {
		const struct decoder_type *decoder = decoder_of(recording, views[i]);

		if (decoder) {
			fprintf(out, "%s\"%s\":%" PRIu64, comma, views[i]->name,
				lost_in_view(recording, decoder));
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

static void write_text(FILE *out, const struct recording *recording, const struct fact *facts)
{
	const struct perf_file *file = recording->file;
	scoped_buffer struct buffer text = { 0 };

	for (; facts->name; facts++) {
		if (facts->text)
			write_line(out, facts->name, facts->text);
	}
	if (file->last_ns)
		fprintf(out, "%-12s  %s to %s (%s)\n", "time",
			format_timestamp(file->first_ns).text, format_timestamp(file->last_ns).text,
			format_duration(file->last_ns - file->first_ns).text);
	fprintf(out, "%-12s  %" PRIu64 ", and %" PRIu64 " lost\n", "samples", file->samples,
		lost_in_all(recording));
	for (size_t i = 0; i < VIEW_COUNT; i++) {
		const struct decoder_type *decoder = decoder_of(recording, views[i]);

		if (!decoder)
			continue;
		buffer_printf(&text, "%s%s", text.size ? ", " : "", views[i]->name);
		if (lost_in_view(recording, decoder))
			buffer_printf(&text, " (%" PRIu64 " lost)",
				      lost_in_view(recording, decoder));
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
	const struct perf_file *file = recording->file;
	bool is_big_endian = file->events.swapped != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);

	buffer_puts(out, file->is_directory ? "directory" : file->is_pipe ? "pipe" : "file");
	buffer_puts(out, file->is_compressed ? ", zstd" : "");
	buffer_puts(out, is_big_endian ? ", big-endian" : "");
	if (recording->version)
		buffer_printf(out, ", pxtop format %" PRIu64, recording->version);
}

static void warn(const struct recording *recording)
{
	const struct perf_file *file = recording->file;

	if (file->damage.message[0])
		complain("%s %s", file->path, file->damage.message);
	if (recording->unformatted.message[0])
		complain("%s cannot be decoded: %s", file->path, recording->unformatted.message);
	if (file->malformed)
		complain("%s has %" PRIu64 " samples of no known event, which are not counted",
			 file->path, file->malformed);
}

bool info_run(FILE *out, const struct request *request, struct error *error)
{
	raise_open_files();
	if (!limits_check_descriptors(error))
		return false;

	struct progress_bar bar;
	struct progress progress = progress_bar_start(&bar);
	struct recording *recording = recording_open(request->input, &progress, false, error);
	scoped_buffer struct buffer form = { 0 };

	progress_bar_clear(&bar);
	if (!recording)
		return false;
	describe_form(recording, &form);

	const struct perf_file *file = recording->file;
	const struct fact facts[] = {
		{ .name = "path", .text = file->path },
		{ .name = "form", .text = form.bytes },
		{ .name = "recorder", .text = file->recorder },
		{ .name = "command", .text = file->command_line },
		{ .name = "host", .text = file->hostname },
		{ .name = "kernel", .text = file->kernel.release },
		{ .name = "architecture", .text = file->architecture },
		{ 0 },
	};

	(request->export.format == &json_format ? write_json : write_text)(out, recording, facts);
	warn(recording);
	recording_close(recording);
	return true;
}
