/*
 * The c2c view: cache lines that threads fight over.
 *
 * This file has its table of operations, and columns.c its columns. engine.c opens the source.
 * line.c gathers a row's entries into a cache line, and verdict.c tells false sharing from true.
 * words.c, explain.c, json.c and perf_report.c present the result.
 */
#include <inttypes.h>

#include "base/units.h"
#include "collect/perf/decoder.h"
#include "recording/codec.h"
#include "report/labels.h"
#include "report/time_use.h"
#include "symbols/brief_name.h"
#include "views/c2c/columns.h"
#include "views/c2c/engine.h"
#include "views/c2c/explain.h"
#include "views/c2c/json.h"
#include "views/c2c/words.h"
#include "views/list.h"

/* A row is judged only once its entries are merged, so any window gets its verdict alike. */
static const struct refinement refinement = { .refine = line_refine, .destroy = line_destroy };

static void build(const struct view_query *asked, struct query *query, struct table *table)
{
	const struct memory_options *options = &asked->dataset->ctx->options.memory;
	struct line_settings settings = { .engine = c2c_engine(
						  dataset_read(asked->dataset, &c2c_view)),
					  .least_share = options->least_share,
					  .least_latency = options->latency };

	query->refinement_settings = &settings;
	table_build(table, query);
}

static void summarise(const struct view_data *data, const struct table *table, struct buffer *out)
{
	const struct row *all = &table->summary;
	enum engine engine = c2c_engine(data);
	uint64_t count = all->stats.count;

	buffer_printf(out, "%s engine, %" PRIu64 " samples", engine_name(engine), count);
	if (engine == ENGINE_HARDWARE)
		buffer_printf(out, ", %" PRIu64 " HITM", row_hitm(all));
	else if (count)
		buffer_printf(out, ", %.0f%% at an unknown address",
			      100 * (double)row_counter(all, MEMORY_UNDECODED) / (double)count);
}

static void label(const struct row *row, struct labels *labels)
{
	scoped_buffer struct buffer variable = { 0 };

	line_describe_variable(line_of(row), &variable);
	labels_add_name(labels, row, "process", row->heaviest.process);
	labels_add_name(labels, row, "variable", buffer_text(&variable));
	labels_add_category(labels, "sharing", sharing_name(line_of(row)->sharing));
}

static uint64_t load(const struct key *key, const struct stats *stats)
{
	return c2c_key_of(key).line_id == NO_LINE ? 0 : stats->count;
}

/* The picture of a line needs the room more than the table does. */
static int32_t pane_height(int32_t room)
{
	return room * 2 / 3;
}

static void add_uses(const struct view_query *asked, const struct row *row,
		     const struct time_use_sink *sink)
{
	scoped_buffer struct buffer doing = { 0 };
	scoped_buffer struct buffer variable = { 0 };

	(void)asked;
	buffer_puts(&doing, "contending for the cache line of ");
	line_describe_variable(line_of(row), &variable);
	variable_name_briefly(&doing, buffer_text(&variable));
	time_use_add(sink, (struct time_use){ .process = row->heaviest.process,
					      .doing = doing.bytes,
					      .total_ns = row->stats.total_ns,
					      .rank = RANK_CONTENDED,
					      .finding_kinds = 1U << FINDING_CACHE_LINE });
}

static const struct exported_counter counters[] = {
	{ .name = "samples",
	  .help = "Samples at a cache line that may be contended",
	  .column = "samples" },
	{ .name = "hitm",
	  .help = "Loads that found the line modified in another cache",
	  .column = "hitm" },
	{ 0 },
};

static const struct decoder_type *const decoders[] = { &memory_decoder, NULL };

#define NEEDS_TWO_THREADS "That takes two threads running at once. - shows smaller shares."

const struct view c2c_view = {
	.name = "c2c",
	.description = "cache lines that threads fight over; it runs only if it is named",
	.columns = c2c_columns,
	.groupings = c2c_groupings,
	.choose_layout = c2c_choose_layout,

	.source.entries = &c2c_entries,
	.source.open = c2c_open,
	.source.decoders = decoders,
	.source.probe = c2c_probe,
	.source.threshold = c2c_threshold,
	.source.set_threshold = c2c_set_threshold,
	.recording.command = "pxtop c2c record",
	.recording.codec = &c2c_codec,
	.recording.recorded_as = c2c_recorded_as,
	.recording.sums_samples = true,
	.recording.on_replay = c2c_on_replay,
	.rows.refinement = &refinement,
	.rows.build = build,
	.rows.find = c2c_find,
	.paths.walk = c2c_walk_paths,
	.json.view = c2c_add_json_engine,
	.json.row = c2c_add_json_line,
	.uses.fields = BY_OBJECT_ID | BY_ADDRESS,
	.uses.add = add_uses,
	.prometheus.counters = counters,
	.words.events = "contended lines",
	.words.subject = "Contention",
	.words.load_help = "Samples a second that fall in a cache line of note",
	.words.start_prompt = "looking for cache lines that threads fight over",
	.words.no_rows = "No contended line was found, among those with enough samples.",
	.words.never_any_rows = NEEDS_TWO_THREADS,
	.words.no_rows_now = NEEDS_TWO_THREADS,

	.state_size = sizeof(struct c2c_state),
	/* It puts watchpoints on the target. */
	.runs_only_if_named = true,
	.count_unit = "samples",
	.summarise = summarise,
	.label = label,
	.details = c2c_details,
	.pane_height = pane_height,
	.load = load,

	.trend = load,
};
