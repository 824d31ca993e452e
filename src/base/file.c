/* Whole reads and writes. */
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#define FILE_LIMIT ((size_t)256 << 20)

bool read_file(struct buffer *contents, const char *path_format, ...)
{
	scoped_buffer struct buffer path = { 0 };
	va_list arguments;

	va_start(arguments, path_format);
	buffer_vprintf(&path, path_format, arguments);
	va_end(arguments);
	buffer_truncate(contents, 0);

	scoped_fd int fd = open(buffer_text(&path), O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;
	while (contents->size <= FILE_LIMIT) {
		char chunk[16384];
		ssize_t size = read(fd, chunk, sizeof(chunk));

		if (size <= 0)
			return size == 0;
		buffer_append(contents, chunk, (size_t)size);
	}
	errno = EFBIG;
	return false;
}

const char *status_field(const struct buffer *contents, const char *name)
{
	size_t length = strlen(name);

	for (const char *line = buffer_text(contents); *line;) {
		if (!strncmp(line, name, length) && line[length] == ':')
			return line + length + 1 + strspn(line + length + 1, " \t");
		line = strchrnul(line, '\n');
		if (*line)
			line++;
	}
	return "";
}

bool read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));

		if (!got)
			errno = ENODATA;
		if (got <= 0)
			return false;
		done += (size_t)got;
	}
	return true;
}

bool write_whole(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)bytes + done, size - done);

		if (written < 0)
			return false;
		done += (size_t)written;
	}
	return true;
}

const char *temporary_directory(void)
{
	const char *chosen = getenv("TMPDIR");

	if (chosen && *chosen)
		return chosen;
	return access("/var/tmp", W_OK) ? "/tmp" : "/var/tmp";
}

int open_temporary(void)
{
	scoped_free char *path = must_asprintf("%s/pxtop.XXXXXX", temporary_directory());
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd >= 0)
		unlink(path);
	return fd;
}

struct rlimit raise_open_files(void)
{
	struct rlimit old;

	getrlimit(RLIMIT_NOFILE, &old);
	setrlimit(RLIMIT_NOFILE,
		  &(struct rlimit){ .rlim_cur = old.rlim_max, .rlim_max = old.rlim_max });
	return old;
}
