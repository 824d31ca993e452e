/* The first pass over a recording's records. */
#include "perf/scan.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <zstd.h>

#include "base/text.h"
#include "base/units.h"

#define CHUNK_BYTES (256U << 10)
/* Copies of user stacks, which are mostly zeroes, shrink by a few hundred times. */
#define EXPANSION_LIMIT 2000
#define FREE_EXPANSION ((uint64_t)64 << 20)
#define ZSTD_WINDOW_LOG_LIMIT 27
/* Times past this are not nanoseconds since any boot. */
#define TIME_LIMIT ((uint64_t)INT64_MAX)

struct scanner {
	struct perf_file *file;
	const struct scan_input *input;
	const struct perf_file_reader *reader;
	struct error *error;
	bool failed, stopped;

	struct buffer chunk;
	size_t used;	 /* of the chunk */
	uint64_t offset; /* in the input, of the chunk's first unused byte */

	ZSTD_DStream *decompressor;
	struct buffer decompressed;
	uint64_t compressed_bytes, decompressed_bytes;
};

/* Ends the pass as a failure. The error must have been set. */
static bool give_up(struct scanner *scanner)
{
	scanner->failed = scanner->stopped = true;
	return false;
}

/* Ends the pass, but keeps the records so far. */
static bool damaged(struct scanner *scanner, const char *what)
{
	perf_file_damaged(scanner->file, "%s at byte %" PRIu64, what, scanner->offset);
	scanner->stopped = scanner->file->lacks_records = true;
	return false;
}

static bool read_more(struct scanner *scanner)
{
	const struct scan_input *input = scanner->input;
	const struct progress *progress = &scanner->reader->progress;
	struct buffer *chunk = &scanner->chunk;
	size_t kept = chunk->size - scanner->used, size = CHUNK_BYTES;
	uint64_t offset = scanner->offset + kept, done = offset - input->records.offset;

	if (progress->report)
		progress->report(progress->context, "Scanning", input->bytes_before + done,
				 input->bytes_in_all);
	if (!input->is_stream)
		size = MIN(size, input->records.size - done);
	buffer_consume(chunk, scanner->used);
	scanner->used = 0;

	char *room = buffer_extend(chunk, size);
	ssize_t got = input->is_stream ? read(input->fd, room, size)
				       : pread(input->fd, room, size, (off_t)offset);

	buffer_truncate(chunk, kept + (size_t)MAX(got, 0));
	if (got < 0) {
		error_set(scanner->error, "%s", strerror(errno));
		return give_up(scanner);
	}
	return got;
}

static bool fill(struct scanner *scanner, size_t size)
{
	while (scanner->chunk.size - scanner->used < size) {
		if (!read_more(scanner))
			return false;
	}
	return true;
}

/* The next `size` bytes, which stay unused, or NULL if the input ends first. */
static inline const char *look_ahead(struct scanner *scanner, size_t size)
{
	if (scanner->chunk.size - scanner->used < size && !fill(scanner, size))
		return NULL;
	return buffer_text(&scanner->chunk) + scanner->used;
}

static bool skip(struct scanner *scanner, uint64_t size)
{
	while (size && look_ahead(scanner, 1)) {
		size_t step = MIN(size, scanner->chunk.size - scanner->used);

		scanner->used += step;
		scanner->offset += step;
		size -= step;
	}
	return !size;
}

static void read_kernel_map(struct perf_file *file, const struct perf_record *record)
{
	struct process_event map;

	if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_KERNEL ||
	    !perf_process_event(&file->events, record, &map))
		return;
	if (!starts_with(map.path, KERNEL_MAP_NAME)) {
		recorded_kernel_add_module(&file->kernel, map.path, map.start, map.end);
		return;
	}
	copy_name(file->kernel.ref_reloc_sym, map.path + strlen(KERNEL_MAP_NAME),
		  sizeof(file->kernel.ref_reloc_sym));
	file->kernel.ref_reloc_address = map.file_offset;
	file->kernel.end = map.end;
	if (map.build_id.size)
		file->kernel.build_id = map.build_id;
}

/* Most records need no more than their time, and this is for the rest. */
static void inspect_record(struct scanner *scanner, const char *bytes)
{
	struct perf_file *file = scanner->file;
	struct perf_record record;

	if (!perf_parse(&file->events, bytes, &record))
		return;
	if (record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2)
		read_kernel_map(file, &record);
	if (record.type == PERF_RECORD_LOST)
		file->lost_in_stream += perf_lost_count(&record);
	if (record.type == PERF_RECORD_LOST_SAMPLES)
		file->lost += perf_lost_count(&record);
	if (record.type != PERF_RECORD_SAMPLE)
		return;
	if (perf_event_is_hardware(record.event))
		cycle_rate_add(&record.event->cycle_rate, record.tid, record.time_ns,
			       perf_sample_period(&record));
	record.event->first_raw_size = (uint32_t)record.raw.left;
	record.event->has_memory_samples |=
		!!(record.data_source & (PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE));
	if (perf_event_is_software(record.event, PERF_COUNT_SW_DUMMY) &&
	    scanner->reader->see_dummy_sample)
		scanner->reader->see_dummy_sample(scanner->reader->context, file, &record);
}

/* Whether the sample that has just been counted can tell more than its time. */
static bool needs_inspection(const struct perf_event *event)
{
	if (event->samples == 1 || perf_event_is_software(event, PERF_COUNT_SW_DUMMY))
		return true;
	if (perf_event_is_hardware(event) && cycle_rate_wants_samples(&event->cycle_rate))
		return true;
	return (event->attributes.sample_type & PERF_SAMPLE_DATA_SRC) && !event->has_memory_samples;
}

/* Returns its time. */
static uint64_t count_record(struct scanner *scanner, const char *bytes, uint32_t type)
{
	struct perf_file *file = scanner->file;
	struct perf_event *event;
	uint64_t time_ns = perf_peek(&file->events, bytes, &event);

	if (!event) {
		if (type == PERF_RECORD_SAMPLE)
			file->malformed++;
		return 0;
	}
	if (time_ns && time_ns <= TIME_LIMIT) {
		file->first_ns = earlier_ns(file->first_ns, time_ns);
		if (type == PERF_RECORD_SAMPLE)
			file->first_sample_ns = earlier_ns(file->first_sample_ns, time_ns);
		file->last_ns = MAX(file->last_ns, time_ns);
	}
	file->has_summed_times |= time_ns >= SUMMED_TIME;
	if (type == PERF_RECORD_SAMPLE) {
		file->samples++;
		event->samples++;
	}
	if (type != PERF_RECORD_SAMPLE || needs_inspection(event))
		inspect_record(scanner, bytes);
	return time_ns;
}

static bool spool(struct scanner *scanner, const char *bytes, struct record_header header)
{
	uint64_t time_ns = count_record(scanner, bytes, header.type);

	if (!order_spool(&scanner->file->order, bytes, header.size, time_ns, scanner->error))
		return give_up(scanner);
	return true;
}

/* A record may straddle two compressed ones. */
static bool spool_decompressed(struct scanner *scanner)
{
	struct buffer *decompressed = &scanner->decompressed;
	size_t used = 0;

	while (decompressed->size - used >= RECORD_HEADER_SIZE) {
		const char *bytes = decompressed->bytes + used;
		struct record_header header =
			record_header_at(bytes, scanner->file->events.swapped);

		if (header.size < RECORD_HEADER_SIZE)
			return damaged(scanner, "is damaged inside the compressed record");
		if (header.size > decompressed->size - used)
			break;
		if (header.type < USER_RECORD_FIRST && !spool(scanner, bytes, header))
			return false;
		used += header.size;
	}
	buffer_consume(decompressed, used);
	return true;
}

static bool decompress(struct scanner *scanner, struct cursor compressed)
{
	ZSTD_inBuffer in = { .src = compressed.next, .size = compressed.left };
	ZSTD_outBuffer out = { 0 };

	if (!scanner->decompressor) {
		scanner->decompressor = ZSTD_createDStream();
		if (scanner->decompressor)
			ZSTD_DCtx_setParameter(scanner->decompressor, ZSTD_d_windowLogMax,
					       ZSTD_WINDOW_LOG_LIMIT);
	}
	scanner->file->is_compressed = true;
	scanner->compressed_bytes += in.size;
	if (compressed.overrun || !scanner->decompressor)
		return damaged(scanner, "is damaged in the compressed record");
	while (in.pos < in.size || (out.size && out.pos == out.size)) {
		size_t kept = scanner->decompressed.size;

		out = (ZSTD_outBuffer){ .dst = buffer_extend(&scanner->decompressed, CHUNK_BYTES),
					.size = CHUNK_BYTES };
		if (ZSTD_isError(ZSTD_decompressStream(scanner->decompressor, &out, &in)))
			return damaged(scanner, "is damaged in the compressed record");
		buffer_truncate(&scanner->decompressed, kept + out.pos);
		scanner->decompressed_bytes += out.pos;
		if (scanner->decompressed_bytes >
		    FREE_EXPANSION + EXPANSION_LIMIT * scanner->compressed_bytes) {
			error_set(scanner->error,
				  "its compressed records expand more than %d times",
				  EXPANSION_LIMIT);
			return give_up(scanner);
		}
		if (!spool_decompressed(scanner))
			return false;
	}
	return true;
}

static bool read_tracing_data(struct scanner *scanner, uint64_t size)
{
	if (size > SECTION_LIMIT)
		return damaged(scanner, "has tracepoint formats of impossible size");

	const char *bytes = look_ahead(scanner, size);

	if (bytes)
		perf_read_feature(scanner->file, FEATURE_TRACING_DATA, cursor_over(bytes, size));
	return true;
}

/*
 * AUXTRACE and TRACING_DATA records are followed by data that their size leaves out. Returns false
 * if the input ends in that.
 */
static bool scan_user_record(struct scanner *scanner, const char *bytes,
			     struct record_header header)
{
	struct cursor body = { .next = (const uint8_t *)bytes + RECORD_HEADER_SIZE,
			       .left = header.size - RECORD_HEADER_SIZE,
			       .swapped = scanner->file->events.swapped };
	uint64_t following = 0;

	if (header.type == USER_RECORD_COMPRESSED)
		decompress(scanner, body);
	else if (header.type == USER_RECORD_COMPRESSED2)
		decompress(scanner, cursor_part(&body, cursor_u64(&body)));
	else if (header.type == USER_RECORD_AUXTRACE)
		following = cursor_u64(&body);
	else if (header.type == USER_RECORD_TRACING_DATA)
		following = cursor_u32(&body);
	else if (!perf_read_header_record(scanner->file, header, body, scanner->error))
		give_up(scanner);
	if (header.type == USER_RECORD_FINISHED_ROUND && !scanner->file->is_directory) {
		scanner->file->complete_ns = scanner->file->round_ns;
		scanner->file->round_ns = scanner->file->last_ns;
		order_skip(&scanner->file->order, scanner->input->fd, scanner->offset, header.size);
	}
	skip(scanner, header.size);
	if (header.type == USER_RECORD_TRACING_DATA && !read_tracing_data(scanner, following))
		return true;
	return skip(scanner, following);
}

/* Returns false if the input ends before the record does. */
static bool scan_record(struct scanner *scanner)
{
	const char *bytes = look_ahead(scanner, RECORD_HEADER_SIZE);

	if (!bytes)
		return false;

	struct record_header header = record_header_at(bytes, scanner->file->events.swapped);

	if (header.size < RECORD_HEADER_SIZE)
		return damaged(scanner, "is damaged: a record has no size");
	bytes = look_ahead(scanner, header.size);
	if (!bytes)
		return false;
	if (header.type >= USER_RECORD_FIRST)
		return scan_user_record(scanner, bytes, header);
	/* Once records are spooled, all are, so that blocks do not end at each change of place. */
	if (scanner->input->is_stream || scanner->decompressor)
		spool(scanner, bytes, header);
	else
		order_add(&scanner->file->order, scanner->input->fd, scanner->offset, header.size,
			  count_record(scanner, bytes, header.type));
	scanner->used += header.size;
	scanner->offset += header.size;
	return true;
}

bool perf_scan(struct perf_file *file, const struct scan_input *input,
	       const struct perf_file_reader *reader, struct error *error)
{
	struct scanner scanner = { .file = file,
				   .input = input,
				   .reader = reader,
				   .error = error,
				   .offset = input->records.offset };

	while (!scanner.stopped && look_ahead(&scanner, 1)) {
		if (!scan_record(&scanner))
			damaged(&scanner, "is cut off in the record");
	}
	if (scanner.decompressed.size)
		damaged(&scanner, "is cut off in the compressed record that ends");
	ZSTD_freeDStream(scanner.decompressor);
	buffer_free(&scanner.decompressed);
	buffer_free(&scanner.chunk);
	return !scanner.failed;
}
