/* Writes to a pipe, socket or terminal without waiting for its reader. */
#include "base/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

/* How long a reader may hold pxtop up after a signal to stop. */
#define GRACE_MS 2000
#define LATER_GRACE_MS 100 /* once a reader has used up the first */
#define SINK_LIMIT 8

static struct {
	pthread_mutex_t lock;
	struct sink *first;
	bool is_stopping, has_given_up;
} sinks = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* Setting O_NONBLOCK on the descriptor itself would set it for the shell and the command too. */
static int reopen_nonblocking(int fd, const struct stat *status)
{
	unsigned int pty_number;

	/* To open the master side of a terminal again would make a new one. */
	if (!S_ISFIFO(status->st_mode) && (!isatty(fd) || !ioctl(fd, TIOCGPTN, &pty_number)))
		return -1;

	scoped_free char *link = must_asprintf("/proc/self/fd/%d", fd);

	return open(link, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

bool sink_open(struct sink *sink, int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return false;
	*sink = (struct sink){ .fd = reopen_nonblocking(fd, &status), .chunk_limit = SSIZE_MAX };
	if (sink->fd < 0) {
		sink->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		if (!S_ISREG(status.st_mode))
			sink->chunk_limit = PIPE_BUF;
	}
	if (sink->fd < 0)
		return false;
	pthread_mutex_lock(&sinks.lock);
	sink->next = sinks.first;
	sinks.first = sink;
	pthread_mutex_unlock(&sinks.lock);
	return true;
}

bool sink_close(struct sink *sink)
{
	struct sink **link = &sinks.first;

	pthread_mutex_lock(&sinks.lock);
	while (*link != sink)
		link = &(*link)->next;
	*link = sink->next;
	pthread_mutex_unlock(&sinks.lock);
	buffer_free(&sink->backlog);
	return !close(take_fd(&sink->fd));
}

/* Returns how many bytes are dealt with, which after an error is all. With the lock held. */
static size_t write_what_fits(struct sink *sink, const char *bytes, size_t size)
{
	struct pollfd room = { .fd = sink->fd, .events = POLLOUT };
	size_t done = 0;

	while (done < size && !sink->error && poll(&room, 1, 0) > 0) {
		ssize_t written =
			write(sink->fd, bytes + done, MIN(size - done, sink->chunk_limit));

		if (written >= 0)
			done += (size_t)written;
		else if (errno == EAGAIN || errno == EINTR)
			break;
		else
			sink->error = errno;
	}
	return sink->error ? size : done;
}

/* Returns whether it has just caught up. With the lock held. */
static bool send_backlog(struct sink *sink)
{
	if (!sink->backlog.size)
		return false;
	sink->sent += write_what_fits(sink, sink->backlog.bytes + sink->sent,
				      sink->backlog.size - sink->sent);
	if (sink->sent < sink->backlog.size)
		return false;
	buffer_free(&sink->backlog);
	sink->sent = 0;
	return true;
}

/* Returns false, and sets errno, if a write has failed. */
static bool check_error(const struct sink *sink)
{
	if (sink->error)
		errno = sink->error;
	return !sink->error;
}

bool sink_write(struct sink *sink, const void *bytes, size_t size)
{
	pthread_mutex_lock(&sinks.lock);
	send_backlog(sink);

	size_t done = sink->backlog.size ? 0 : write_what_fits(sink, bytes, size);

	if (done < size)
		buffer_append(&sink->backlog, (const char *)bytes + done, size - done);
	pthread_mutex_unlock(&sinks.lock);
	return check_error(sink);
}

size_t sink_backlog(const struct sink *sink)
{
	pthread_mutex_lock(&sinks.lock);

	size_t size = sink->backlog.size - sink->sent;

	pthread_mutex_unlock(&sinks.lock);
	return size;
}

/*
 * A signalfd that is readable while a signal to stop is pending. It is never read, because the
 * event loop must get that signal too.
 */
static int watch_for_stop(void)
{
	sigset_t stops;

	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	sigaddset(&stops, SIGHUP);
	return signalfd(-1, &stops, SFD_CLOEXEC);
}

bool sink_drain(struct sink *sink)
{
	scoped_fd int stop_fd = sink_backlog(sink) ? watch_for_stop() : -1;

	while (sink_backlog(sink)) {
		struct pollfd fds[] = { { .fd = sink->fd, .events = POLLOUT },
					{ .fd = stop_fd, .events = POLLIN } };
		int grace_ms = sinks.has_given_up ? LATER_GRACE_MS : GRACE_MS;
		int ready = sinks.is_stopping ? poll(fds, 1, grace_ms) : poll(fds, 2, -1);

		sinks.is_stopping |= fds[1].revents != 0;
		sinks.has_given_up |= !ready;
		pthread_mutex_lock(&sinks.lock);
		if (!ready)
			sink->error = EINTR;
		send_backlog(sink);
		pthread_mutex_unlock(&sinks.lock);
	}
	return check_error(sink);
}

bool sinks_send_until_readable(int fd)
{
	struct pollfd fds[1 + SINK_LIMIT] = { { .fd = fd, .events = POLLIN } };

	for (;;) {
		bool any_caught_up = false;
		nfds_t count = 1;

		pthread_mutex_lock(&sinks.lock);
		for (struct sink *sink = sinks.first; sink; sink = sink->next) {
			any_caught_up |= send_backlog(sink);
			if (sink->backlog.size && count < ARRAY_SIZE(fds))
				fds[count++] = (struct pollfd){ .fd = sink->fd, .events = POLLOUT };
		}
		pthread_mutex_unlock(&sinks.lock);
		if (any_caught_up || count == 1 || fds[0].revents)
			return any_caught_up;
		poll(fds, count, -1);
	}
}

void sinks_hurry(void)
{
	sinks.is_stopping = true;
}
