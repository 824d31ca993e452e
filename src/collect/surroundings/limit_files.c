/* The files of the cpu, memory and I/O controllers. */
#include "collect/surroundings/limit_files.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

/* v1 shows no limit as the largest number of pages, or as -1. */
#define NO_LIMIT (UINT64_C(1) << 62)

struct reader {
	const struct scene *scene;
	const struct limit_place *place;
	limit_list *limits;
	struct buffer text;
};

/* "" if there is no such file. It lasts until the next call. */
static const char *read_text(struct reader *reader, const char *file)
{
	return read_file(&reader->text, "%s/%s", reader->place->directory, file)
		       ? buffer_text(&reader->text)
		       : "";
}

/* 0 for "max", and for any other way of saying that there is none. */
static uint64_t parse_limit(const char *text)
{
	uint64_t limit = strtoull(text, NULL, 10);

	return limit < NO_LIMIT ? limit : 0;
}

/* What follows the prefix on the first line that begins with it, or "". */
static const char *line_after(const char *text, const char *prefix)
{
	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (starts_with(line, prefix))
			return line + strlen(prefix);
	}
	return "";
}

static uint64_t counter(const char *text, const char *prefix)
{
	return strtoull(line_after(text, prefix), NULL, 10);
}

/* The result lasts until the next limit is added. */
static struct limit *add_limit(struct reader *reader, enum fact_kind kind, const char *file,
			       uint64_t limit)
{
	const struct limit_place *place = reader->place;
	struct name_pool *names = reader->scene->names;
	scoped_free char *path = must_asprintf("%s/%s", place->directory, file);

	vector_push(reader->limits,
		    (struct limit){ .fact = { .kind = kind,
					      .name = name_intern(
						      names, place->cgroup ? place->cgroup : ""),
					      .file = name_intern(names, path),
					      .limit = limit } });
	return &reader->limits->items[reader->limits->count - 1];
}

static void read_quota(struct reader *reader)
{
	bool is_v1 = reader->place->is_v1;
	const char *file = is_v1 ? "cpu.cfs_quota_us" : "cpu.max";
	const char *text = read_text(reader, file);
	uint64_t quota_us = parse_limit(text);

	if (!quota_us)
		return;

	struct limit *limit = add_limit(reader, FACT_QUOTA, file, quota_us * NS_PER_US);

	text = is_v1 ? read_text(reader, "cpu.cfs_period_us") : text + strcspn(text, " ");
	limit->fact.period = parse_limit(text) * NS_PER_US;
	text = read_text(reader, "cpu.stat");
	limit->counters[QUOTA_PERIODS] = counter(text, "nr_periods ");
	limit->counters[QUOTA_THROTTLED_PERIODS] = counter(text, "nr_throttled ");
	limit->counters[QUOTA_THROTTLED_NS] = is_v1 ? counter(text, "throttled_time ")
						    : counter(text, "throttled_usec ") * NS_PER_US;
}

/* Only v1 has counters whose names begin with "total_", which include the descendants. */
static void read_refaults(struct limit *limit, const char *text, bool is_v1)
{
	uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);

	limit->counters[MEMORY_REFAULTED_BYTES] =
		page_bytes * counter(text, is_v1 ? "total_workingset_refault_file "
						 : "workingset_refault_file ");
	limit->counters[MEMORY_SWAPPED_IN_BYTES] =
		page_bytes * counter(text, is_v1 ? "total_workingset_refault_anon "
						 : "workingset_refault_anon ");
}

static void read_machine_memory(struct reader *reader)
{
	struct limit *limit =
		add_limit(reader, FACT_MEMORY_LIMIT, "meminfo",
			  (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE));
	const char *text = read_text(reader, "vmstat");

	/* A cgroup's own reclaim is in none of these. */
	limit->counters[MEMORY_SHORTAGES] = counter(text, "pageoutrun ") +
					    counter(text, "allocstall_normal ") +
					    counter(text, "allocstall_movable ");
	read_refaults(limit, text, false);
}

static void read_v1_memory(struct reader *reader)
{
	uint64_t bytes = parse_limit(read_text(reader, "memory.limit_in_bytes"));

	if (!bytes)
		return;

	struct limit *limit = add_limit(reader, FACT_MEMORY_LIMIT, "memory.limit_in_bytes", bytes);

	limit->counters[MEMORY_SHORTAGES] = counter(read_text(reader, "memory.failcnt"), "");
	limit->counters[MEMORY_SHORTAGES] += counter(read_text(reader, "memory.memsw.failcnt"), "");
	read_refaults(limit, read_text(reader, "memory.stat"), true);
}

static void read_v2_memory(struct reader *reader, const char *file, const char *event)
{
	uint64_t bytes = parse_limit(read_text(reader, file));

	if (!bytes)
		return;

	struct limit *limit = add_limit(reader, FACT_MEMORY_LIMIT, file, bytes);

	limit->counters[MEMORY_SHORTAGES] =
		counter(read_text(reader, "memory.events.local"), event);
	read_refaults(limit, read_text(reader, "memory.stat"), false);
}

/* `line` begins with "MAJOR:MINOR ". */
static struct limit *add_io_limit(struct reader *reader, const char *file, const char *line,
				  enum io_unit unit, uint64_t rate)
{
	struct limit *limit = add_limit(reader, FACT_IO_LIMIT, file, rate);
	char *minor;
	uint32_t major = (uint32_t)strtoul(line, &minor, 10);
	uint32_t device =
		kernel_device(major, (uint32_t)strtoul(minor + (*minor == ':'), NULL, 10));

	limit->fact.detail = unit;
	limit->fact.device = name_intern(reader->scene->names,
					 object_names_disk(reader->scene->object_names, device));
	return limit;
}

static void read_v1_io(struct reader *reader, enum io_unit unit)
{
	static const struct {
		const char *limits, *counters, *direction;
	} files[IO_UNITS] = {
		[IO_BYTES_READ] = { "blkio.throttle.read_bps_device",
				    "blkio.throttle.io_service_bytes", "Read" },
		[IO_BYTES_WRITTEN] = { "blkio.throttle.write_bps_device",
				       "blkio.throttle.io_service_bytes", "Write" },
		[IO_READS] = { "blkio.throttle.read_iops_device", "blkio.throttle.io_serviced",
			       "Read" },
		[IO_WRITES] = { "blkio.throttle.write_iops_device", "blkio.throttle.io_serviced",
				"Write" },
	};
	word_list lines = { 0 };

	words_split(&lines, read_text(reader, files[unit].limits), "\n");
	vector_for_each(line, &lines) {
		int device_size = (int)strcspn(*line, " ");
		scoped_free char *prefix =
			must_asprintf("%.*s %s ", device_size, *line, files[unit].direction);

		add_io_limit(reader, files[unit].limits, *line, unit,
			     parse_limit(*line + device_size))
			->counters[0] = counter(read_text(reader, files[unit].counters), prefix);
	}
	words_free(&lines);
}

/* In a line such as "8:0 rbps=max wbps=1048576". */
static uint64_t setting(const char *line, const char *name)
{
	const char *found = memmem(line, strcspn(line, "\n"), name, strlen(name));

	return found ? parse_limit(found + strlen(name)) : 0;
}

static void read_v2_io(struct reader *reader)
{
	static const char *const names[IO_UNITS][2] = {
		[IO_BYTES_READ] = { "rbps=", "rbytes=" },
		[IO_BYTES_WRITTEN] = { "wbps=", "wbytes=" },
		[IO_READS] = { "riops=", "rios=" },
		[IO_WRITES] = { "wiops=", "wios=" },
	};
	word_list lines = { 0 };

	words_split(&lines, read_text(reader, "io.max"), "\n");
	vector_for_each(line, &lines) {
		scoped_free char *device = must_asprintf("%.*s ", (int)strcspn(*line, " "), *line);
		const char *used = line_after(read_text(reader, "io.stat"), device);

		for (enum io_unit unit = 0; unit < IO_UNITS; unit++) {
			uint64_t rate = setting(*line, names[unit][0]);

			if (rate)
				add_io_limit(reader, "io.max", *line, unit, rate)->counters[0] =
					setting(used, names[unit][1]);
		}
	}
	words_free(&lines);
}

void limit_files_read(const struct scene *scene, const struct limit_place *place,
		      limit_list *limits)
{
	struct reader reader = { .scene = scene, .place = place, .limits = limits };

	if (!place->cgroup) {
		read_machine_memory(&reader);
	} else if (place->controller == CONTROLLER_CPU) {
		read_quota(&reader);
	} else if (place->controller == CONTROLLER_MEMORY && place->is_v1) {
		read_v1_memory(&reader);
	} else if (place->controller == CONTROLLER_MEMORY) {
		read_v2_memory(&reader, "memory.high", "high ");
		read_v2_memory(&reader, "memory.max", "max ");
	} else if (place->is_v1) {
		for (enum io_unit unit = 0; unit < IO_UNITS; unit++)
			read_v1_io(&reader, unit);
	} else {
		read_v2_io(&reader);
	}
	buffer_free(&reader.text);
}
