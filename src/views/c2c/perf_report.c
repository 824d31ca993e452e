/* The report of `perf c2c report --stdio`. A recording of the software engine gets pxtop's own. */
#include <inttypes.h>
#include <string.h>

#include "views/c2c/engine.h"
#include "views/c2c/perf_report.h"
#include "views/c2c/words.h"
#include "views/list.h"

#define RULE "================================================="

struct statistic {
	const char *title;
	enum memory_counter counter;
};

static void write_heading(FILE *out, const char *title)
{
	fprintf(out, RULE "\n%*s\n" RULE "\n", (int)(strlen(RULE) + strlen(title)) / 2, title);
}

static void write_number(FILE *out, const char *title, uint64_t number)
{
	fprintf(out, "  %-34s: %10" PRIu64 "\n", title, number);
}

static void write_counters(FILE *out, const struct row *row, const struct statistic *statistics)
{
	for (; statistics->title; statistics++)
		write_number(out, statistics->title, row_counter(row, statistics->counter));
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100 * (double)part / (double)whole : 0;
}

#define STATISTIC(text, name)                                                                      \
	{                                                                                          \
		.title = (text), .counter = (name)                                                 \
	}

static void write_statistics(FILE *out, const struct row *all)
{
	static const struct statistic loads[] = {
		STATISTIC("Locked Load/Store Operations", MEMORY_LOCKED),
		STATISTIC("Load Operations", MEMORY_LOADS),
		STATISTIC("Loads - uncacheable", LOAD_UNCACHED),
		STATISTIC("Loads - IO", LOAD_IO),
		STATISTIC("Loads - Miss", LOAD_MISS),
		STATISTIC("Loads - no mapping", LOAD_NO_ADDRESS),
		STATISTIC("Load Fill Buffer Hit", LOAD_FILL_BUFFER),
		STATISTIC("Load L1D hit", LOAD_L1),
		STATISTIC("Load L2D hit", LOAD_L2),
		{ 0 },
	}, levels[] = {
		STATISTIC("Load Local HITM", LOAD_LOCAL_HITM),
		STATISTIC("Load Remote HITM", LOAD_REMOTE_HITM),
		STATISTIC("Load Remote HIT", LOAD_REMOTE_HIT),
		STATISTIC("Load Local DRAM", LOAD_LOCAL_DRAM),
		STATISTIC("Load Remote DRAM", LOAD_REMOTE_DRAM),
		STATISTIC("Load MESI State Exclusive", LOAD_EXCLUSIVE),
		STATISTIC("Load MESI State Shared", LOAD_SHARED),
		{ 0 },
	}, snoops[] = {
		STATISTIC("Load access blocked by data", MEMORY_BLOCKED_BY_DATA),
		STATISTIC("Load access blocked by address", MEMORY_BLOCKED_BY_ADDRESS),
		STATISTIC("Load HIT Local Peer", LOAD_LOCAL_PEER),
		STATISTIC("Load HIT Remote Peer", LOAD_REMOTE_PEER),
		{ 0 },
	}, misses[] = {
		STATISTIC("LLC Misses to Local DRAM", LOAD_LOCAL_DRAM),
		STATISTIC("LLC Misses to Remote DRAM", LOAD_REMOTE_DRAM),
		STATISTIC("LLC Misses to Remote cache (HIT)", LOAD_REMOTE_HIT),
		STATISTIC("LLC Misses to Remote cache (HITM)", LOAD_REMOTE_HITM),
	}, stores[] = {
		STATISTIC("Store Operations", MEMORY_STORES),
		STATISTIC("Store - uncacheable", STORE_UNCACHED),
		STATISTIC("Store - no mapping", STORE_NO_ADDRESS),
		STATISTIC("Store L1D Hit", STORE_L1_HIT),
		STATISTIC("Store L1D Miss", STORE_L1_MISS),
		STATISTIC("Store No available memory level", STORE_NO_LEVEL),
		STATISTIC("Unable to parse data source", MEMORY_UNPARSED),
		{ 0 },
	};
	uint64_t missed = 0;

	for (size_t i = 0; i < ARRAY_SIZE(misses); i++)
		missed += row_counter(all, misses[i].counter);
	write_heading(out, "Trace Event Information");
	write_number(out, "Total records", all->stats.count);
	write_counters(out, all, loads);
	write_number(out, "Load LLC hit",
		     row_counter(all, LOAD_LLC) + row_counter(all, LOAD_LOCAL_HITM));
	write_counters(out, all, levels);
	write_number(out, "Load LLC Misses", missed);
	write_counters(out, all, snoops);
	for (size_t i = 0; i < ARRAY_SIZE(misses); i++)
		fprintf(out, "  %-34s: %10.1f%%\n", misses[i].title,
			percent(row_counter(all, misses[i].counter), missed));
	write_counters(out, all, stores);
}

static void write_safely(FILE *out, const char *text)
{
	scoped_buffer struct buffer safe = { 0 };

	text_append_safe(&safe, text);
	fprintf(out, "%s\n", buffer_text(&safe));
}

/*
 * perf's loads and records of a line are sums of its levels, in which a sample may be twice or not
 * at all.
 */
static uint64_t loads_by_level(const uint64_t *counters)
{
	return counters[LOAD_FILL_BUFFER] + counters[LOAD_L1] + counters[LOAD_L2] +
	       counters[LOAD_LLC] + counters[LOAD_LOCAL_HITM] + counters[LOAD_REMOTE_HIT] +
	       counters[LOAD_REMOTE_HITM] + counters[LOAD_LOCAL_DRAM] + counters[LOAD_REMOTE_DRAM];
}

static uint64_t records_by_level(const uint64_t *counters)
{
	return loads_by_level(counters) + counters[STORE_L1_HIT] + counters[STORE_L1_MISS] +
	       counters[STORE_NO_LEVEL];
}

/* In place of perf's node and count of physical addresses, the verdict and the data come last. */
static void write_lines(FILE *out, const struct table *table)
{
	static const struct statistic counters[] = {
		STATISTIC("Stores", MEMORY_STORES),
		STATISTIC("L1Hit", STORE_L1_HIT),
		STATISTIC("L1Miss", STORE_L1_MISS),
		STATISTIC("N/A", STORE_NO_LEVEL),
		STATISTIC("FB", LOAD_FILL_BUFFER),
		STATISTIC("L1", LOAD_L1),
		STATISTIC("L2", LOAD_L2),
		STATISTIC("LclHit", LOAD_LLC),
		STATISTIC("LclHitm", LOAD_LOCAL_HITM),
		STATISTIC("RmtHit", LOAD_REMOTE_HIT),
		STATISTIC("RmtHitm", LOAD_REMOTE_HITM),
		STATISTIC("LclDram", LOAD_LOCAL_DRAM),
		STATISTIC("RmtDram", LOAD_REMOTE_DRAM),
	};
	scoped_buffer struct buffer data = { 0 };

	write_heading(out, "Shared Data Cache Line Table");
	fprintf(out, "# Index  %18s  %7s  %7s  %7s  %7s  %7s  %7s", "Address", "Hitm", "Total",
		"LclHitm", "RmtHitm", "records", "Loads");
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		fprintf(out, "  %7s", counters[i].title);
	fputs("  Sharing      Data\n", out);
	vector_for_each(each, &table->rows) {
		const struct row *row = *each;

		fprintf(out,
			"%7td  %#18" PRIx64 "  %6.2f%%  %7" PRIu64 "  %7" PRIu64 "  %7" PRIu64
			"  %7" PRIu64 "  %7" PRIu64,
			each - table->rows.items, row->heaviest.address,
			percent(row_hitm(row), row_hitm(&table->summary)), row_hitm(row),
			row_counter(row, LOAD_LOCAL_HITM), row_counter(row, LOAD_REMOTE_HITM),
			records_by_level(memory_counters_of(&row->stats)),
			loads_by_level(memory_counters_of(&row->stats)));
		for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
			fprintf(out, "  %7" PRIu64, row_counter(row, counters[i].counter));
		fprintf(out, "  %-11s  ", sharing_name(line_of(row)->sharing));
		column_format(view_column(&c2c_view, "data"), row, &data);
		write_safely(out, buffer_text(&data));
	}
}

static uint64_t mean(uint64_t sum, uint64_t count)
{
	return count ? sum / count : 0;
}

static void write_access(FILE *out, const struct row *row, const struct line_access *access,
			 const struct export_options *options)
{
	static const enum memory_counter shares[] = { LOAD_REMOTE_HITM, LOAD_LOCAL_HITM,
						      STORE_L1_HIT, STORE_L1_MISS, STORE_NO_LEVEL };
	const uint64_t *own = access->counters;
	const struct frame *code = access->function,
			   *source = options->omits_source ? NULL : access->source;
	scoped_free char *offset = must_asprintf("0x%" PRIx32, access->shape.offset);
	scoped_buffer struct buffer names = { 0 };

	fputs("       ", out);
	for (size_t i = 0; i < ARRAY_SIZE(shares); i++)
		fprintf(out, "  %6.2f%%", percent(own[shares[i]], row_counter(row, shares[i])));
	fprintf(out,
		"  %18s  %7" PRIu32 "  %7" PRIu32 "  %#18" PRIx64 "  %8" PRIu64 "  %8" PRIu64
		"  %8" PRIu64 "  %7" PRIu64 "  %7zu  ",
		offset, access->pid, access->tid, code ? code->address : 0,
		mean(own[CYCLES_OF_REMOTE_HITM], own[LOAD_REMOTE_HITM]),
		mean(own[CYCLES_OF_LOCAL_HITM], own[LOAD_LOCAL_HITM]),
		mean(own[CYCLES_OF_LOADS] - own[CYCLES_OF_LOCAL_HITM] - own[CYCLES_OF_REMOTE_HITM],
		     own[MEMORY_LOADS] -
			     MIN(own[MEMORY_LOADS], own[LOAD_LOCAL_HITM] + own[LOAD_REMOTE_HITM])),
		records_by_level(own), access->cpus.count);
	if (code) {
		buffer_puts(&names, code->kernel ? "[k] " : "[.] ");
		frame_name(&names, code);
		buffer_printf(&names, "  %s", code->object ? base_name(code->object) : "[unknown]");
	}
	if (source && source->file)
		buffer_printf(&names, "  %s:%" PRIu32, base_name(source->file), source->line);
	write_safely(out, buffer_text(&names));
}

static void write_pareto(FILE *out, const struct table *table, const struct export_options *options)
{
	write_heading(out, "Shared Cache Line Distribution Pareto");
	fprintf(out,
		"#   Num  RmtHitm  LclHitm   L1 Hit  L1 Miss      N/A  %18s  %7s  %7s  %18s  rmt "
		"hitm  lcl hitm      load  records  cpu cnt  Symbol  Object%s\n",
		"Offset", "Pid", "Tid", "Code address",
		options->omits_source ? "" : "  Source:Line");
	vector_for_each(each, &table->rows) {
		const struct row *row = *each;

		fprintf(out,
			"\n%7td  %7" PRIu64 "  %7" PRIu64 "  %7" PRIu64 "  %7" PRIu64 "  %7" PRIu64
			"  %#18" PRIx64 "\n",
			each - table->rows.items, row_counter(row, LOAD_REMOTE_HITM),
			row_counter(row, LOAD_LOCAL_HITM), row_counter(row, STORE_L1_HIT),
			row_counter(row, STORE_L1_MISS), row_counter(row, STORE_NO_LEVEL),
			row->heaviest.address);
		vector_for_each(access, &line_of(row)->accesses)
			write_access(out, row, access, options);
	}
}

static void write_report(FILE *out, const struct snapshot *snapshot,
			 const struct export_options *options)
{
	const struct view_snapshot *shown = &snapshot->views[0];
	struct export_options own = *options;

	if (c2c_engine(shown->data) != ENGINE_HARDWARE) {
		own.stacks = !options->only_statistics;
		text_format.write(out, snapshot, &own);
		return;
	}
	write_statistics(out, &shown->table.summary);
	if (options->only_statistics)
		return;
	fputc('\n', out);
	write_lines(out, &shown->table);
	fputc('\n', out);
	write_pareto(out, &shown->table, options);
}

const struct format perf_c2c_format = { .name = "c2c", .write = write_report };
