/* Writes a perf.data file. */
#include "perf/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/limits.h"
#include "perf/record.h"

/* The last size that perf 6.1 accepts. */
#define ATTRIBUTES_SIZE PERF_ATTR_SIZE_VER7
#define SECTION_ENTRY_SIZE (2 * sizeof(uint64_t))

size_t record_begin(struct buffer *out, uint32_t type, uint16_t misc)
{
	buffer_append(out, &(struct record_header){ .type = type, .misc = misc },
		      RECORD_HEADER_SIZE);
	return out->size - RECORD_HEADER_SIZE;
}

void record_end(struct buffer *out, size_t start)
{
	buffer_repeat(out, '\0', -(out->size - start) % sizeof(uint64_t));

	uint16_t size = (uint16_t)(out->size - start);

	memcpy(out->bytes + start + offsetof(struct record_header, size), &size, sizeof(size));
}

void record_put_text(struct buffer *out, const char *text)
{
	buffer_puts(out, text);
	buffer_repeat(out, '\0', sizeof(uint64_t) - strlen(text) % sizeof(uint64_t));
}

void section_put_text(struct buffer *out, const char *text)
{
	size_t padding = PERF_STRING_ALIGN - strlen(text) % PERF_STRING_ALIGN;

	buffer_put_u32(out, (uint32_t)(strlen(text) + padding));
	buffer_puts(out, text);
	buffer_repeat(out, '\0', padding);
}

static size_t ids_size(const struct perf_event *event)
{
	return event->ids.count * sizeof(uint64_t);
}

void section_put_events(struct buffer *out, const struct perf_events *events)
{
	buffer_put_u32(out, (uint32_t)events->list.count);
	buffer_put_u32(out, ATTRIBUTES_SIZE);
	vector_for_each(event, &events->list) {
		buffer_append(out, &(*event)->attributes, ATTRIBUTES_SIZE);
		buffer_put_u32(out, (uint32_t)(*event)->ids.count);
		section_put_text(out, (*event)->name);
		buffer_append(out, (*event)->ids.items, ids_size(*event));
	}
}

static void put_section(struct buffer *out, uint64_t offset, uint64_t size)
{
	buffer_put_u64(out, offset);
	buffer_put_u64(out, size);
}

static void put_header(const struct perf_writer *writer, struct buffer *out, uint64_t features)
{
	buffer_put_u64(out, PERF_MAGIC);
	buffer_put_u64(out, PERF_FILE_HEADER_SIZE);
	buffer_put_u64(out, ATTRIBUTES_SIZE + SECTION_ENTRY_SIZE);
	put_section(out, PERF_FILE_HEADER_SIZE,
		    writer->events->list.count * (ATTRIBUTES_SIZE + SECTION_ENTRY_SIZE));
	put_section(out, writer->records_offset, writer->records_size);
	put_section(out, 0, 0);
	buffer_put_u64(out, features);
	buffer_repeat(out, '\0', PERF_FILE_HEADER_SIZE - out->size);
}

static bool write_out(struct perf_writer *writer, const struct buffer *bytes, struct error *error)
{
	if (!writer->write_errno && !write_whole(writer->fd, bytes->bytes, bytes->size))
		writer->write_errno = errno;
	if (!writer->write_errno)
		return true;

	const char *remedy = limit_remedy(writer->write_errno);

	return fail(error, "cannot write %s: %s%s%s%s", writer->path, strerror(writer->write_errno),
		    remedy ? ". " : "", remedy ? remedy : "",
		    writer->unpublished ? "" : ". pxtop -i still opens what was written before");
}

static const char *describe_file_type(mode_t mode)
{
	if (S_ISLNK(mode))
		return "a symbolic link";
	if (S_ISDIR(mode))
		return "a directory";
	return "no file";
}

/* Renaming a link, or writing through one that somebody else has made, would both do harm. */
static bool create(struct perf_writer *writer, struct error *error)
{
	const char *path = writer->path;
	struct stat status;

	if (lstat(path, &status) || S_ISREG(status.st_mode)) {
		writer->unpublished = must_asprintf("%s.XXXXXX", path);
		writer->fd = mkostemp(writer->unpublished, O_CLOEXEC);
	} else if (S_ISCHR(status.st_mode)) {
		writer->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW);
	} else {
		return fail(error, "cannot write %s: it is %s. Give -o the name of a plain file",
			    path, describe_file_type(status.st_mode));
	}
	if (writer->fd < 0)
		return fail(error, "cannot write %s: %s. Give -o a file that can be written", path,
			    strerror(errno));
	return true;
}

bool perf_writer_open(struct perf_writer *writer, const char *path,
		      const struct perf_events *events, struct error *error)
{
	uint64_t ids_offset =
		PERF_FILE_HEADER_SIZE + events->list.count * (ATTRIBUTES_SIZE + SECTION_ENTRY_SIZE);
	scoped_buffer struct buffer head = { 0 };

	*writer = (struct perf_writer){
		.fd = -1, .path = path, .events = events, .records_offset = ids_offset
	};
	vector_for_each(event, &events->list)
		writer->records_offset += ids_size(*event);
	put_header(writer, &head, 0);
	vector_for_each(event, &events->list) {
		buffer_append(&head, &(*event)->attributes, ATTRIBUTES_SIZE);
		put_section(&head, ids_offset, ids_size(*event));
		ids_offset += ids_size(*event);
	}
	vector_for_each(event, &events->list)
		buffer_append(&head, (*event)->ids.items, ids_size(*event));
	return create(writer, error) && write_out(writer, &head, error);
}

bool perf_writer_publish(struct perf_writer *writer, struct error *error)
{
	scoped_free char *old = must_asprintf("%s.old", writer->path);

	if (!writer->unpublished)
		return true;
	if (rename(writer->path, old) && errno != ENOENT)
		return fail(error, "cannot keep the present %s as %s: %s", writer->path, old,
			    strerror(errno));
	if (rename(writer->unpublished, writer->path))
		return fail(error, "cannot write %s: %s", writer->path, strerror(errno));
	free(writer->unpublished);
	writer->unpublished = NULL;
	return true;
}

bool perf_writer_flush(struct perf_writer *writer, struct error *error)
{
	bool written = write_out(writer, &writer->pending, error);

	writer->records_size += writer->pending.size;
	buffer_truncate(&writer->pending, 0);
	return written;
}

bool perf_writer_finish(struct perf_writer *writer, const struct buffer *sections, size_t count,
			struct error *error)
{
	scoped_buffer struct buffer tail = { 0 };
	scoped_buffer struct buffer head = { 0 };
	uint64_t features = 0;

	if (!perf_writer_flush(writer, error))
		return false;
	for (size_t i = 0; i < count; i++) {
		if (sections[i].size)
			features |= UINT64_C(1) << i;
	}

	uint64_t end = writer->records_offset + writer->records_size;
	uint64_t offset = end + (uint64_t)__builtin_popcountll(features) * SECTION_ENTRY_SIZE;

	for (size_t i = 0; i < count; offset += sections[i++].size) {
		if (sections[i].size)
			put_section(&tail, offset, sections[i].size);
	}
	for (size_t i = 0; i < count; i++)
		buffer_append(&tail, sections[i].bytes, sections[i].size);
	/*
	 * The header goes first, so that a file that is cut off in its sections is not taken for
	 * one whose recorder was killed.
	 */
	put_header(writer, &head, features);
	if (pwrite(writer->fd, head.bytes, head.size, 0) < 0)
		writer->write_errno = errno;
	if (write_out(writer, &tail, error) && close(take_fd(&writer->fd)))
		writer->write_errno = errno;
	return write_out(writer, &writer->pending, error);
}

void perf_writer_close(struct perf_writer *writer)
{
	if (writer->unpublished && writer->fd >= 0)
		unlink(writer->unpublished);
	free(writer->unpublished);
	close_fd(&writer->fd);
	buffer_free(&writer->pending);
}
