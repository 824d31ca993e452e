/* Where snapshots go. */
#include "session/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

#define GRACE_MS 2000
#define READER_POLL_MS 50

/* Once asked to stop, it gives the reader a little longer and then fails with EINTR. */
static bool wait_for_room(struct output *output)
{
	struct pollfd fds[] = { { .fd = output->fd, .events = POLLOUT },
				{ .fd = output->stop_fd, .events = POLLIN } };

	while (!fds[0].revents) {
		if (!poll(fds, output->is_stopping ? 1 : 2, output->is_stopping ? GRACE_MS : -1)) {
			errno = EINTR;
			return false;
		}
		output->is_stopping |= fds[1].revents != 0;
	}
	return true;
}

static ssize_t write_all(void *context, const char *bytes, size_t size)
{
	struct output *output = context;

	if (ferror_unlocked(output->stream) || (!output->is_emptied && ftruncate(output->fd, 0)))
		return 0;
	output->is_emptied = true;
	for (size_t done = 0; done < size;) {
		/* A pipe that polls writable takes this much without blocking. */
		size_t chunk = output->is_regular ? size - done : MIN(size - done, PIPE_BUF);
		ssize_t written = output->is_regular || wait_for_room(output)
					  ? write(output->fd, bytes + done, chunk)
					  : -1;

		if (written < 0 && errno != EAGAIN)
			return 0;
		done += (size_t)MAX(written, 0);
	}
	return (ssize_t)size;
}

static int open_file(const char *path, int stop_fd)
{
	struct stat status;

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

bool output_open(struct output *output, const char *path)
{
	struct stat status;
	sigset_t stops;

	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	sigaddset(&stops, SIGHUP);
	*output = (struct output){ .stop_fd = signalfd(-1, &stops, SFD_CLOEXEC) };
	output->fd =
		path ? open_file(path, output->stop_fd) : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	if (output->fd >= 0 && !fstat(output->fd, &status)) {
		output->is_regular = S_ISREG(status.st_mode);
		output->is_emptied = !path || !output->is_regular;
		output->stream =
			fopencookie(output, "w", (cookie_io_functions_t){ .write = write_all });
	}
	if (output->stream)
		return true;
	close_fd(&output->fd);
	close_fd(&output->stop_fd);
	return false;
}

bool output_close(struct output *output)
{
	bool flushed = !fclose(output->stream);

	close_fd(&output->stop_fd);
	return !close(take_fd(&output->fd)) && flushed;
}
