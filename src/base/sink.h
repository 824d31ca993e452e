/*
 * Writes to a pipe, socket or terminal without waiting for its reader. What does not fit is kept,
 * and the event loop sends it when there is room. Any thread may write.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

struct sink {
	int fd;
	size_t chunk_limit; /* what one write takes without blocking, once poll() reports room */
	struct buffer backlog;
	size_t sent; /* of the backlog */
	int error;   /* the errno of a failed write; nothing more is written */
	struct sink *next;
};

/* The descriptor stays the caller's. The sink must not move. These set errno on failure. */
bool sink_open(struct sink *sink, int fd);
bool sink_write(struct sink *sink, const void *bytes, size_t size);
/*
 * Waits until all has been written. After a signal to stop, it gives the reader a little longer and
 * then fails with EINTR.
 */
bool sink_drain(struct sink *sink);
/* Drops the backlog. */
bool sink_close(struct sink *sink);
/* The bytes that the reader has yet to be sent. */
size_t sink_backlog(const struct sink *sink);

/*
 * For the event loop. If any sink has a backlog, sends it until `fd` is readable. Returns true, and
 * sooner, when one has caught up or has failed.
 */
bool sinks_send_until_readable(int fd);
/* Tells the sinks of a signal to stop that has been read, and so is no longer pending. */
void sinks_hurry(void);
