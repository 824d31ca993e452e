/* The columns of the c2c view. */
#include "views/c2c/columns.h"

#include "views/c2c/engine.h"
#include "views/c2c/words.h"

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
	.label = "COMMAND",
	.help = "The name of the process that has most of its samples",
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
	.content = CONTENT_PATH,
	.get = get_mapping,
	.is_key = true,
};

static const struct column data_column = {
	.name = "data",
	.title = "DATA",
	.label = "FIELDS",
	.help = "The fields in use, or else the file or kind of memory",
	.unit = UNIT_TEXT,
	.get = get_data,
	.is_key = true,
};

static const struct column sharing = {
	.name = "sharing",
	.title = "SHARING",
	.help = "false: threads use different bytes; true: the same bytes; mixed: both; or "
		"unconfirmed",
	.unit = UNIT_TEXT,
	.get = get_sharing,
	.is_profile_label = true,
	.is_key = true,
};

static const struct column threads = {
	.name = "threads",
	.title = "THREADS",
	.help = "How many threads were seen to use the line",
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
	.help = "Samples that only read the line",
	.unit = UNIT_NUMBER,
	.get = get_loads,
};

static const struct column stores = {
	.name = "stores",
	.title = "STORES",
	.help = "Samples that wrote it",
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
	.label = "STORE HIT",
	.help = "Stores that hit L1",
	.unit = UNIT_NUMBER,
	.get = get_store_hits,
};

static const struct column store_misses = {
	.name = "store_misses",
	.title = "ST MISS",
	.label = "STORE MISS",
	.help = "Stores that missed L1",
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

const struct column *const c2c_columns[] = {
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

const struct grouping c2c_groupings[] = {
	{ .name = "line", .fields = BY_OBJECT_ID | BY_ADDRESS, .key_columns = key_columns },
	{ 0 },
};

static const struct placement software_metrics[] = {
	{ .column = &total },
	{ .column = &share },
	{ .column = &loads, .drop_order = 8, .only_in = FORM_FULL },
	{ .column = &stores, .drop_order = 7, .only_in = FORM_FULL },
	{ .column = &threads, .drop_order = 2 },
	{ 0 },
};

static const struct placement hardware_metrics[] = {
	{ .column = &hitm },
	{ .column = &share },
	{ .column = &hitm_local, .drop_order = 5, .only_in = FORM_FULL },
	{ .column = &hitm_remote, .drop_order = 5 },
	{ .column = &peer, .drop_order = 9, .only_in = FORM_FULL },
	{ .column = &latency, .drop_order = 6 },
	{ .column = &loads, .drop_order = 8, .only_in = FORM_FULL },
	{ .column = &stores, .drop_order = 7, .only_in = FORM_FULL },
	{ .column = &threads, .drop_order = 2 },
	{ 0 },
};

struct layout c2c_choose_layout(const struct view_data *data)
{
	if (c2c_engine(data) == ENGINE_HARDWARE)
		return (struct layout){ .metrics = hardware_metrics,
					.order = { .keys = { &hitm, &peer, &samples },
						   .count = 3 } };
	return (struct layout){ .metrics = software_metrics,
				.order = { .keys = { &total }, .count = 1 } };
}
