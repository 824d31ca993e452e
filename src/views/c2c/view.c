/* The c2c view: cache lines that threads fight over. */
#include <inttypes.h>

#include "base/units.h"
#include "collect/perf/decoder.h"
#include "recording/codec.h"
#include "report/labels.h"
#include "views/c2c/engine.h"
#include "views/c2c/explain.h"
#include "views/c2c/json.h"
#include "views/c2c/words.h"
#include "views/list.h"

static struct value of_engine(const struct row *row, enum engine engine, uint64_t number)
{
	return line_of(row)->engine == engine ? number_value(number) : UNKNOWN_VALUE;
}

static struct value get_symbol(const struct row *row, struct buffer *scratch)
{
	return line_describe_variable(line_of(row), scratch) ? text_value(buffer_text(scratch))
							     : UNKNOWN_VALUE;
}

static struct value get_data(const struct row *row, struct buffer *scratch)
{
	if (!line_describe_variable(line_of(row), scratch))
		return text_value(row->heaviest.name ? base_name(row->heaviest.name) : NULL);
	buffer_truncate(scratch, 0);
	line_describe_fields(line_of(row), UINT64_MAX, scratch);
	return text_value(buffer_text(scratch));
}

COLUMN_GETTER(get_address, number_value(row->heaviest.address))
COLUMN_GETTER(get_pid, number_value(row->heaviest.pid))
COLUMN_GETTER(get_comm, text_value(row->heaviest.process))
COLUMN_GETTER(get_mapping, text_value(row->heaviest.name))
COLUMN_GETTER(get_sharing, text_value(sharing_name(line_of(row)->sharing)))
COLUMN_GETTER(get_threads, number_value(line_of(row)->threads.count))
COLUMN_GETTER(get_total, of_engine(row, ENGINE_SOFTWARE, row->stats.total_ns))
COLUMN_GETTER(get_share, number_value(line_of(row)->share))
COLUMN_GETTER(get_samples, number_value(row->stats.count))
COLUMN_GETTER(get_loads, number_value(row_counter(row, MEMORY_LOADS)))
COLUMN_GETTER(get_stores, number_value(row_counter(row, MEMORY_STORES)))
COLUMN_GETTER(get_hitm, of_engine(row, ENGINE_HARDWARE, row_hitm(row)))
COLUMN_GETTER(get_hitm_local, of_engine(row, ENGINE_HARDWARE, row_counter(row, LOAD_LOCAL_HITM)))
COLUMN_GETTER(get_hitm_remote, of_engine(row, ENGINE_HARDWARE, row_counter(row, LOAD_REMOTE_HITM)))
COLUMN_GETTER(get_peer, of_engine(row, ENGINE_HARDWARE, row_peer_hits(row)))
COLUMN_GETTER(get_load_l1,
	      of_engine(row, ENGINE_HARDWARE,
			row_counter(row, LOAD_L1) + row_counter(row, LOAD_FILL_BUFFER)))
COLUMN_GETTER(get_load_l2, of_engine(row, ENGINE_HARDWARE, row_counter(row, LOAD_L2)))
COLUMN_GETTER(get_load_llc,
	      of_engine(row, ENGINE_HARDWARE,
			row_counter(row, LOAD_LLC) + row_counter(row, LOAD_REMOTE_HIT)))
COLUMN_GETTER(get_load_dram,
	      of_engine(row, ENGINE_HARDWARE,
			row_counter(row, LOAD_LOCAL_DRAM) + row_counter(row, LOAD_REMOTE_DRAM)))
COLUMN_GETTER(get_store_hits, of_engine(row, ENGINE_HARDWARE, row_counter(row, STORE_L1_HIT)))
COLUMN_GETTER(get_store_misses, of_engine(row, ENGINE_HARDWARE, row_counter(row, STORE_L1_MISS)))
COLUMN_GETTER(get_latency,
	      of_engine(row, ENGINE_HARDWARE,
			row_counter(row, CYCLES_OF_LOADS) / MAX(row_counter(row, MEMORY_LOADS), 1)))

static const struct column address = {
	.name = "address",
	.title = "ADDRESS",
	.help = "The line's address; if it is shared memory, in the first process seen",
	.unit = UNIT_ADDRESS,
	.get = get_address,
	.is_key = true,
};

static const struct column pid = {
	.name = "pid",
	.title = "PID",
	.help = "The process that has most of its samples",
	.unit = UNIT_NUMBER,
	.get = get_pid,
	.is_key = true,
};

static const struct column comm = {
	.name = "comm",
	.title = "COMM",
	.help = "The name of that process",
	.unit = UNIT_TEXT,
	.get = get_comm,
	.is_key = true,
};

static const struct column symbol = {
	.name = "symbol",
	.title = "SYMBOL",
	.help = "The variable that has most of its samples",
	.unit = UNIT_TEXT,
	.get = get_symbol,
	.is_key = true,
};

static const struct column mapping = {
	.name = "mapping",
	.title = "MAPPING",
	.help = "The file or kind of memory that it lies in",
	.unit = UNIT_TEXT,
	.get = get_mapping,
	.is_key = true,
};

static const struct column data_column = {
	.name = "data",
	.title = "DATA",
	.help = "The fields in use, or else the mapping",
	.unit = UNIT_TEXT,
	.get = get_data,
	.is_key = true,
};

static const struct column sharing = {
	.name = "sharing",
	.title = "SHARING",
	.help = "false: different bytes; true: the same bytes; mixed: both; or unconfirmed",
	.unit = UNIT_TEXT,
	.get = get_sharing,
	.is_profile_label = true,
	.is_key = true,
};

static const struct column threads = {
	.name = "threads",
	.title = "THREADS",
	.help = "How many were seen to use it",
	.unit = UNIT_NUMBER,
	.get = get_threads,
};

static const struct column total = {
	.name = "total",
	.title = "TIME",
	.help = "Time at this line, from timer samples. It is not the time lost",
	.unit = UNIT_DURATION,
	.get = get_total,
};

static const struct column share = {
	.name = "share",
	.title = "SHARE",
	.help = "Its part of all samples; from hardware, of all HITM and peer hits",
	.unit = UNIT_SHARE,
	.get = get_share,
};

static const struct column samples = {
	.name = "samples",
	.title = "SAMPLES",
	.help = "Samples at this line",
	.unit = UNIT_NUMBER,
	.get = get_samples,
};

static const struct column loads = {
	.name = "loads",
	.title = "LOADS",
	.help = "Those of them that only read",
	.unit = UNIT_NUMBER,
	.get = get_loads,
};

static const struct column stores = {
	.name = "stores",
	.title = "STORES",
	.help = "Those that wrote",
	.unit = UNIT_NUMBER,
	.get = get_stores,
};

static const struct column hitm = {
	.name = "hitm",
	.title = "HITM",
	.help = "Loads that found the line modified in another core's cache",
	.unit = UNIT_NUMBER,
	.get = get_hitm,
};

static const struct column hitm_local = {
	.name = "hitm_local",
	.title = "LOCAL",
	.help = "HITM on the same node",
	.unit = UNIT_NUMBER,
	.get = get_hitm_local,
};

static const struct column hitm_remote = {
	.name = "hitm_remote",
	.title = "REMOTE",
	.help = "HITM on another node",
	.unit = UNIT_NUMBER,
	.get = get_hitm_remote,
};

static const struct column peer = {
	.name = "peer",
	.title = "PEER",
	.help = "Loads that another core's cache served, where there is no HITM",
	.unit = UNIT_NUMBER,
	.get = get_peer,
};

static const struct column load_l1 = {
	.name = "load_l1",
	.title = "L1",
	.help = "Loads from L1 or its fill buffer",
	.unit = UNIT_NUMBER,
	.get = get_load_l1,
};

static const struct column load_l2 = {
	.name = "load_l2",
	.title = "L2",
	.help = "Loads from L2",
	.unit = UNIT_NUMBER,
	.get = get_load_l2,
};

static const struct column load_llc = {
	.name = "load_llc",
	.title = "LLC",
	.help = "Loads from the last-level cache, of any node",
	.unit = UNIT_NUMBER,
	.get = get_load_llc,
};

static const struct column load_dram = {
	.name = "load_dram",
	.title = "DRAM",
	.help = "Loads from memory",
	.unit = UNIT_NUMBER,
	.get = get_load_dram,
};

static const struct column store_hits = {
	.name = "store_hits",
	.title = "ST HIT",
	.help = "Stores that hit L1",
	.unit = UNIT_NUMBER,
	.get = get_store_hits,
};

static const struct column store_misses = {
	.name = "store_misses",
	.title = "ST MISS",
	.help = "Stores that missed it",
	.unit = UNIT_NUMBER,
	.get = get_store_misses,
};

static const struct column latency = {
	.name = "latency",
	.title = "CYCLES",
	.help = "The mean latency of its loads",
	.unit = UNIT_NUMBER,
	.get = get_latency,
};

static const struct column *const columns[] = {
	&address,    &pid,	    &comm,    &symbol,	&mapping, &data_column, &sharing,
	&threads,    &total,	    &share,   &samples, &loads,	  &stores,	&hitm,
	&hitm_local, &hitm_remote,  &peer,    &load_l1, &load_l2, &load_llc,	&load_dram,
	&store_hits, &store_misses, &latency, NULL,
};

static const struct placement key_columns[] = {
	{ .column = &sharing },
	{ .column = &pid, .drop_order = 3 },
	{ .column = &comm, .drop_order = 1 },
	{ .column = &address, .drop_order = 4 },
	{ .column = &data_column },
	{ 0 },
};

static const struct grouping groupings[] = {
	{ .name = "line", .fields = BY_OBJECT_ID | BY_ADDRESS, .key_columns = key_columns },
	{ 0 },
};

static const struct placement software_metrics[] = {
	{ .column = &total },
	{ .column = &share },
	{ .column = &loads, .drop_order = 8 },
	{ .column = &stores, .drop_order = 7 },
	{ .column = &threads, .drop_order = 2 },
	{ 0 },
};

static const struct placement hardware_metrics[] = {
	{ .column = &hitm },
	{ .column = &share },
	{ .column = &hitm_local, .drop_order = 5 },
	{ .column = &hitm_remote, .drop_order = 5 },
	{ .column = &peer, .drop_order = 9 },
	{ .column = &latency, .drop_order = 6 },
	{ .column = &loads, .drop_order = 8 },
	{ .column = &stores, .drop_order = 7 },
	{ .column = &threads, .drop_order = 2 },
	{ 0 },
};

static struct layout choose_layout(const struct view_data *data)
{
	if (c2c_engine(data) == ENGINE_HARDWARE)
		return (struct layout){ .metrics = hardware_metrics,
					.order = { .keys = { &hitm, &peer, &samples },
						   .count = 3 } };
	return (struct layout){ .metrics = software_metrics,
				.order = { .keys = { &total }, .count = 1 } };
}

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

static void describe_load(double samples_per_ns, struct buffer *out)
{
	buffer_printf(out, "%.0f/s", samples_per_ns * NS_PER_SECOND);
}

/* The picture of a line needs the room more than the table does. */
static int32_t pane_height(int32_t room)
{
	return room * 2 / 3;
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
	.columns = columns,
	.groupings = groupings,
	.choose_layout = choose_layout,

	.source.entries = &c2c_entries,
	.source.open = c2c_open,
	.source.decoders = decoders,
	.source.probe = c2c_probe,
	.source.threshold = c2c_threshold,
	.source.set_threshold = c2c_set_threshold,
	.recording.command = "pxtop c2c record",
	.recording.codec = &c2c_codec,
	.recording.recorded_as = c2c_recorded_as,
	.recording.played = c2c_played,
	.rows.refinement = &refinement,
	.rows.build = build,
	.rows.find = c2c_find,
	.paths.walk = c2c_walk_paths,
	.json.view = c2c_add_json_engine,
	.json.row = c2c_add_json_line,
	.prometheus.counters = counters,
	.words.events = "contended lines",
	.words.load_help = "Samples a second that fall in a cache line of note",
	.words.invitation = "looking for cache lines that threads fight over",
	.words.no_rows = "No contended line was found, among those with enough samples.",
	.words.never_any_rows = NEEDS_TWO_THREADS,
	.words.no_rows_now = NEEDS_TWO_THREADS,

	.state_size = sizeof(struct c2c_state),
	/* It puts watchpoints on the target. */
	.runs_only_if_named = true,
	.weighs_samples = true,
	.summarise = summarise,
	.label = label,
	.details = c2c_details,
	.pane_height = pane_height,
	.load = load,
	.describe_load = describe_load,
	.trend = load,
};
