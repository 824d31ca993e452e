/* Says what a store holds. It checks every piece. */
#include "cli/store_info.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "export/json.h"
#include "recording/store/plan.h"

struct contents {
	uint64_t pieces, bytes;
	uint64_t watched_ns, detailed_ns;
};

/* A piece that has been read holds a descriptor, and there may be too many for that. */
static struct contents check_pieces(struct store *store)
{
	span_list spans = store_plan(store, store->extent, 0);
	struct contents contents = { 0 };
	struct stat status;

	vector_for_each(span, &spans)
		contents.watched_ns += window_length_ns(span->window);
	vector_free(&spans);
	for (enum tier tier = 0; tier < TIERS; tier++) {
		vector_for_each(piece, &store->pieces[tier]) {
			piece_read(piece, store->directory);
			if (piece->blocks.count)
				close_fd(&piece->fd);
			if (fstatat(store->directory, piece->name.text, &status, 0))
				continue;
			contents.pieces++;
			contents.bytes += (uint64_t)status.st_size;
			if (tier == TIER_DETAIL)
				contents.detailed_ns += piece_end_ns(piece) - piece->name.start_ns;
		}
	}
	return contents;
}

static bool has_view(const struct store *store, const struct view *view)
{
	uint64_t threshold_ns;

	return piece_has_view(store->newest, view_owning_history(view)->name, &threshold_ns);
}

static void write_field(FILE *out, bool is_json, const char *name, const char *text)
{
	scoped_buffer struct buffer safe = { 0 };

	text_append_safe(&safe, text);
	if (is_json)
		json_add_text(out, name, text);
	else
		fprintf(out, "%-12s  %s\n", name, buffer_text(&safe));
}

static void write_run(FILE *out, bool is_json, const struct store *store)
{
	struct stored_run run = piece_run(store->newest);

	write_field(out, is_json, "path", store->path);
	write_field(out, is_json, "form",
		    short_text_printf("store, version %" PRIu64, run.version).text);
	write_field(out, is_json, "recorder", run.recorder);
	write_field(out, is_json, "command", run.command_line);
	write_field(out, is_json, "host", run.hostname);
	write_field(out, is_json, "kernel", run.release);
	write_field(out, is_json, "architecture", run.architecture);
}

static void write_json(FILE *out, const struct store *store, struct contents contents,
		       size_t faults)
{
	const char *comma = "";

	fputs("{\"schema\":1", out);
	write_run(out, true, store);
	json_add_text(out, "start_time", format_rfc3339(store->extent.since_ns).text);
	json_add_text(out, "end_time", format_rfc3339(store->extent.until_ns).text);
	json_add_number(out, "watched_ns", true, contents.watched_ns);
	json_add_number(out, "detailed_ns", true, contents.detailed_ns);
	json_add_number(out, "pieces", true, contents.pieces);
	json_add_number(out, "bytes", true, contents.bytes);
	fprintf(out, ",\"damaged\":%s,\"views\":[", faults ? "true" : "false");
	for (size_t i = 0; i < view_count; i++) {
		if (has_view(store, views[i])) {
			fprintf(out, "%s\"%s\"", comma, views[i]->name);
			comma = ",";
		}
	}
	fputs("]}\n", out);
}

static void write_text(FILE *out, const struct store *store, struct contents contents)
{
	scoped_buffer struct buffer names = { 0 };

	write_run(out, false, store);
	fprintf(out, "%-12s  %s to %s\n", "time",
		format_wall_time(store->extent.since_ns, "%F %T").text,
		format_wall_time(store->extent.until_ns, "%F %T %Z").text);
	fprintf(out, "%-12s  %s, and %s of that in detail\n", "watched",
		format_period(contents.watched_ns).text, format_period(contents.detailed_ns).text);
	fprintf(out, "%-12s  %s in %" PRIu64 " pieces\n", "size", format_bytes(contents.bytes).text,
		contents.pieces);
	for (size_t i = 0; i < view_count; i++) {
		if (has_view(store, views[i]))
			buffer_printf(&names, "%s%s", names.size ? ", " : "", views[i]->name);
	}
	write_field(out, false, "views", buffer_text(&names));
}

bool store_info_run(FILE *out, const struct command_line *line, struct error *error)
{
	struct store *store = store_open(line->input, error);
	word_list faults = { 0 };

	if (!store)
		return false;

	struct contents contents = check_pieces(store);

	store_list_faults(store, &faults);
	if (line->export.format == &json_format)
		write_json(out, store, contents, faults.count);
	else
		write_text(out, store, contents);
	vector_for_each(fault, &faults)
		complain("%s", *fault);
	words_free(&faults);
	store_close(store);
	return true;
}
