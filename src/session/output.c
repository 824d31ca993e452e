/* Where snapshots go. */
#include "session/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define READER_POLL_MS 50

static ssize_t write_to_sink(void *context, const char *bytes, size_t size)
{
	struct output *output = context;

	if (!output->is_emptied && ftruncate(output->sink.fd, 0))
		return 0;
	output->is_emptied = true;
	if (!sink_write(&output->sink, bytes, size) ||
	    (output->waits_for_reader && !sink_drain(&output->sink)))
		return 0;
	return (ssize_t)size;
}

/* A FIFO cannot be opened until it has a reader, and a signal to stop ends the wait for one. */
static int open_file(const char *path)
{
	struct stat status;
	sigset_t stops;

	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	sigaddset(&stops, SIGHUP);

	scoped_fd int stop_fd = signalfd(-1, &stops, SFD_CLOEXEC);

	for (;;) {
		int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);

		if (fd >= 0 || errno != ENXIO || stat(path, &status) || !S_ISFIFO(status.st_mode))
			return fd;
		if (poll(&(struct pollfd){ .fd = stop_fd, .events = POLLIN }, 1, READER_POLL_MS) >
		    0) {
			errno = EINTR;
			return -1;
		}
	}
}

static ssize_t gather(void *context, const char *bytes, size_t size)
{
	buffer_append(&((struct output *)context)->snapshot, bytes, size);
	return (ssize_t)size;
}

/* Its name does not end as the target's does, so a collector of *.prom passes it over. */
static int open_beside(const char *target, char **path)
{
	*path = must_asprintf("%s.XXXXXX", target);
	return mkostemp(*path, O_CLOEXEC);
}

/* umask() cannot read it without setting it, for the other threads too. */
static mode_t own_umask(void)
{
	scoped_buffer struct buffer status = { 0 };

	return read_file(&status, "/proc/self/status")
		       ? (mode_t)strtoul(status_field(&status, "Umask"), NULL, 8)
		       : 022;
}

/* The file keeps its owner and mode, since another user's program may be the reader. */
static bool replace_target(const struct output *output)
{
	scoped_free char *path = NULL;
	scoped_fd int fd = open_beside(output->target, &path);
	struct stat old;

	if (fd < 0)
		return false;
	if (stat(output->target, &old) || fchown(fd, old.st_uid, old.st_gid))
		old.st_mode = 0666 & ~own_umask();
	if (!fchmod(fd, old.st_mode & 0666) &&
	    write_whole(fd, buffer_text(&output->snapshot), output->snapshot.size) &&
	    !close(take_fd(&fd)) && !rename(path, output->target))
		return true;

	int code = errno;

	unlink(path);
	errno = code;
	return false;
}

/* It tries the directory now, and not after the first interval. */
static bool open_for_replacing(struct output *output, const char *path)
{
	char *resolved = realpath(path, NULL);
	scoped_free char *trial = NULL;

	*output = (struct output){ .target = resolved ? resolved : must_strdup(path) };

	scoped_fd int fd = open_beside(output->target, &trial);

	if (fd >= 0 && !unlink(trial))
		output->stream =
			fopencookie(output, "w", (cookie_io_functions_t){ .write = gather });
	if (!output->stream)
		free(output->target);
	return output->stream;
}

bool output_end_snapshot(struct output *output)
{
	bool written = !fflush(output->stream) && !ferror(output->stream) &&
		       (!output->target || replace_target(output));

	buffer_truncate(&output->snapshot, 0);
	return written;
}

bool output_is_behind(const struct output *output)
{
	return !output->target && sink_backlog(&output->sink);
}

bool output_is_sound(const struct output *output)
{
	if (output->sink.error)
		errno = output->sink.error;
	return !output->sink.error;
}

bool output_drain(struct output *output)
{
	return output->target || sink_drain(&output->sink);
}

bool output_open(struct output *output, const char *path, bool replaces)
{
	struct stat status;

	if (path && replaces && (stat(path, &status) || S_ISREG(status.st_mode)))
		return open_for_replacing(output, path);

	scoped_fd int fd = path ? open_file(path) : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);

	*output = (struct output){ 0 };
	if (fd < 0 || fstat(fd, &status) || !sink_open(&output->sink, fd))
		return false;
	output->is_emptied = !path || !S_ISREG(status.st_mode);
	output->stream =
		fopencookie(output, "w", (cookie_io_functions_t){ .write = write_to_sink });
	if (!output->stream)
		sink_close(&output->sink);
	return output->stream;
}

bool output_close(struct output *output)
{
	bool flushed = !fclose(output->stream);
	bool closed = output->target || sink_close(&output->sink);

	buffer_free(&output->snapshot);
	free(output->target);
	return flushed && closed;
}
