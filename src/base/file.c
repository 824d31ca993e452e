/* Whole reads of the kernel's text files. */
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#define FILE_LIMIT ((size_t)256 << 20)

bool read_file(struct buffer *contents, const char *path_format, ...)
{
	va_list arguments;
	char path[PATH_MAX];

	va_start(arguments, path_format);
	vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);
	buffer_truncate(contents, 0);

	scoped_fd int fd = open(path, O_RDONLY | O_CLOEXEC);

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
		line += *line != '\0';
	}
	return "";
}
