/* Opens a perf.data file, pipe or directory. */
#include "perf/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "perf/scan.h"

#define PART_LIMIT 4096
#define LONG_SCAN_BYTES (16U << 20)

typedef VECTOR(struct scan_input) input_list;

void perf_file_damaged(struct perf_file *file, const char *format, ...)
{
	scoped_buffer struct buffer text = { 0 };
	va_list arguments;

	if (file->damage.message[0])
		return;
	va_start(arguments, format);
	buffer_vprintf(&text, format, arguments);
	va_end(arguments);
	error_set(&file->damage, "%s", buffer_text(&text));
}

static int keep_fd(struct perf_file *file, int fd)
{
	if (fd >= 0)
		vector_push(&file->fds, fd);
	return fd;
}

/* Reads until it has them all, or the input ends. Returns -1 for an error. */
static ssize_t read_up_to(int fd, char *bytes, size_t size)
{
	size_t done = 0;

	for (ssize_t got = 1; got && done < size; done += (size_t)got) {
		got = read(fd, bytes + done, size - done);
		if (got < 0)
			return -1;
	}
	return (ssize_t)done;
}

static bool read_magic(struct perf_file *file, int fd, char *head, struct error *error)
{
	ssize_t size = read_up_to(fd, head, PERF_PIPE_HEADER_SIZE);
	struct cursor cursor = cursor_over(head, (size_t)MAX(size, 0));
	uint64_t magic = cursor_u64(&cursor);

	if (size < 0)
		return fail(error, "%s", strerror(errno));
	if (!size)
		return fail(error, "it is empty");
	cursor.swapped = file->events.swapped = magic == __builtin_bswap64(PERF_MAGIC);
	if (size >= 8 && !memcmp(head, "PERFFILE", 8))
		return fail(error, "it is in the format of a perf older than Linux 3.4");
	if (magic != PERF_MAGIC && !cursor.swapped)
		return fail(error, "it is not a perf.data file%s",
			    size >= 2 && !memcmp(head, "\x1f\x8b", 2)
				    ? ". Unpack it with gunzip first"
				    : "");
	file->is_pipe = cursor_u64(&cursor) == PERF_PIPE_HEADER_SIZE;
	if (cursor.overrun)
		return fail(error, "it is cut off in its header");
	return true;
}

/*
 * The header of a file that is not in pipe format has offsets all over it. If such a file comes
 * through a pipe, it must be copied to where it can be read at any offset.
 */
static int copy_stream(struct perf_file *file, int fd, const char *head,
		       const struct progress *progress, struct error *error)
{
	int copy = keep_fd(file, open_temporary());
	bool written = copy >= 0 && write_whole(copy, head, PERF_PIPE_HEADER_SIZE);
	char chunk[65536];

	for (ssize_t size, done = 0; written && (size = read(fd, chunk, sizeof(chunk)));
	     done += size) {
		written = size > 0 && write_whole(copy, chunk, (size_t)size);
		if (written && progress->report)
			progress->report(progress->context, "Copying", (uint64_t)done, 0);
	}
	if (!written)
		error_set(error,
			  "it cannot be copied to %s: %s. Set TMPDIR to a directory with room",
			  temporary_directory(), strerror(errno));
	return written ? copy : -1;
}

static bool add_main_input(struct perf_file *file, int fd, const struct progress *progress,
			   input_list *inputs, struct error *error)
{
	char head[PERF_PIPE_HEADER_SIZE];
	struct stat status;

	if (!read_magic(file, fd, head, error))
		return false;

	struct scan_input input = { .fd = fd,
				    .is_stream = fstat(fd, &status) || !S_ISREG(status.st_mode) ||
						 lseek(fd, 0, SEEK_CUR) != sizeof(head),
				    .records.offset = sizeof(head) };

	if (input.is_stream && !file->is_pipe) {
		input = (struct scan_input){ .fd = copy_stream(file, fd, head, progress, error) };
		if (input.fd < 0 || fstat(input.fd, &status))
			return false;
	}
	if (file->is_pipe && !input.is_stream)
		input.records.size =
			(uint64_t)status.st_size - MIN((uint64_t)status.st_size, sizeof(head));
	if (!file->is_pipe &&
	    !perf_read_header(file, input.fd, (uint64_t)status.st_size, &input.records, error))
		return false;
	vector_push(inputs, input);
	return true;
}

static uint32_t count_parts(int directory)
{
	DIR *listing = fdopendir(fcntl(directory, F_DUPFD_CLOEXEC, 0));
	uint32_t count = 0;
	uint64_t number;

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		if (starts_with(entry->d_name, "data.") &&
		    parse_integer(entry->d_name + strlen("data."), &number))
			count++;
	}
	if (listing)
		closedir(listing);
	return count;
}

/* `perf record --threads` leaves the header in "data", and each thread's records in "data.N". */
static bool add_parts(struct perf_file *file, int directory, input_list *inputs,
		      struct error *error)
{
	uint32_t count = count_parts(directory);

	for (uint32_t part = 0; count; part++) {
		scoped_free char *name = must_asprintf("data.%" PRIu32, part);
		int fd = keep_fd(file, openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
		struct stat status;

		if (part == PART_LIMIT)
			return fail(error, "it has more than %d parts", PART_LIMIT);
		if (fd < 0 && errno == ENOENT) {
			perf_file_damaged(file, "lacks its part %s, so its figures may be wrong",
					  name);
			file->lacks_records = true;
			continue;
		}
		if (fd < 0 || fstat(fd, &status))
			return fail(error, "%s: %s", name, strerror(errno));
		vector_push(inputs, (struct scan_input){
					    .fd = fd, .records.size = (uint64_t)status.st_size });
		count--;
	}
	return true;
}

static const char *remedy_for_open(int code)
{
	if (code == EACCES)
		return ". A recording is readable only by whoever made it, and so is a store";
	if (code == ENOENT)
		return ". Make one with pxtop record or perf record";
	return "";
}

/* /dev/fd is a link into /proc. Where either is missing, the descriptor is still there to copy. */
static int open_input(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd >= 0 || errno != ENOENT || !starts_with(path, DESCRIPTOR_DIRECTORY))
		return fd;

	const char *digits = path + strlen(DESCRIPTOR_DIRECTORY);
	char *end;
	unsigned long number = strtoul(digits, &end, 10);

	if (end == digits || *end || number > INT_MAX)
		return -1;
	return fcntl((int)number, F_DUPFD_CLOEXEC, 0);
}

static bool find_inputs(struct perf_file *file, const char *path, const struct progress *progress,
			input_list *inputs, struct error *error)
{
	int fd = STDIN_FILENO;
	struct stat status;

	if (strcmp(path, "-") != 0)
		fd = keep_fd(file, open_input(path));
	if (fd < 0 || fstat(fd, &status))
		return fail(error, "%s%s", strerror(errno), remedy_for_open(errno));
	if (isatty(fd))
		return fail(error, "it is a terminal. Pipe a recording in, or name a file");
	if (!S_ISDIR(status.st_mode)) {
		if (!add_main_input(file, fd, progress, inputs, error))
			return false;
		if (file->is_directory)
			return fail(error,
				    "it is only the header of a recording. Give its directory");
		return true;
	}

	int data = keep_fd(file, openat(fd, "data", O_RDONLY | O_CLOEXEC | O_NONBLOCK));

	if (data < 0)
		return fail(error, "it is a directory, and its file 'data' cannot be opened: %s",
			    strerror(errno));
	file->is_directory = true;
	return add_main_input(file, data, progress, inputs, error) &&
	       add_parts(file, fd, inputs, error);
}

static bool scan_all(struct perf_file *file, input_list *inputs,
		     const struct perf_file_reader *reader, struct error *error)
{
	uint64_t bytes = 0;

	vector_for_each(input, inputs) {
		input->bytes_before = bytes;
		bytes += input->records.size;
	}
	if (reader->will_name_kernel && bytes > LONG_SCAN_BYTES)
		recorded_kernel_prefetch(&file->kernel);
	vector_for_each(input, inputs) {
		input->bytes_in_all = bytes;
		if (!perf_scan(file, input, reader, error))
			return false;
	}
	/* Since 6.1 perf ends with each event's count of losses, which repeats those records. */
	file->lost = MAX(file->lost, file->lost_in_stream);
	perf_events_find_formats(&file->events);
	if (!file->events.list.count)
		return fail(error, "it %s",
			    file->damage.message[0] ? file->damage.message : "has no events");
	return order_finish(&file->order, error);
}

struct perf_file *perf_file_open(const char *path, const struct perf_file_reader *reader,
				 struct error *error)
{
	struct perf_file *file = must_zalloc(sizeof(*file));
	input_list inputs = { 0 };
	struct error reason = { 0 };

	file->path = must_strdup(strcmp(path, "-") != 0 ? path : "standard input");
	file->order.events = &file->events;

	bool opened = find_inputs(file, path, &reader->progress, &inputs, &reason) &&
		      scan_all(file, &inputs, reader, &reason);

	vector_free(&inputs);
	if (opened)
		return file;
	error_set(error, "cannot read %.200s: %.280s", file->path, reason.message);
	perf_file_close(file);
	return NULL;
}

void perf_file_close(struct perf_file *file)
{
	if (!file)
		return;
	order_free(&file->order);
	perf_events_free(&file->events);
	vector_for_each(fd, &file->fds)
		close_fd(fd);
	vector_free(&file->fds);
	recorded_kernel_free(&file->kernel);
	map_clear(&file->build_ids);
	free(file->path);
	free(file->hostname);
	free(file->architecture);
	free(file->recorder);
	free(file->command_line);
	free(file);
}
