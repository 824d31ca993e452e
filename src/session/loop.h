/* The one epoll set: descriptors, a deadline and signals, each reported as a bit. */
#pragma once

#include <signal.h>
#include <stdint.h>

#include "base/error.h"

enum loop_event {
	EVENT_DEADLINE = 1 << 0,
	EVENT_STOP = 1 << 1, /* a signal asks pxtop to end */
	EVENT_CHILD = 1 << 2,
	EVENT_RESIZE = 1 << 3,
	EVENT_SUSPEND = 1 << 4,
	EVENT_CONTINUE = 1 << 5,
	EVENT_KEYS = 1 << 6,
	EVENT_RECORDS = 1 << 7,
	EVENT_STACKS = 1 << 8,
	EVENT_COMMAND_OUTPUT = 1 << 9,
	EVENT_RECORDING = 1 << 10,
	EVENT_OUTPUT = 1 << 15, /* a reader that was behind has caught up, or has gone */
};

struct loop {
	int epoll_fd, timer_fd, signal_fd;
	uint64_t deadline_ns;
	sigset_t original_mask; /* for a command to start with */
};

/* Blocks the signals that it reports. Those of a terminal are among them only if `interactive`. */
bool loop_init(struct loop *loop, bool interactive, struct error *error);
void loop_free(struct loop *loop);
/* Reports `event` while the descriptor is readable. A keyboard that hangs up is EVENT_STOP. */
bool loop_watch(struct loop *loop, int fd, enum loop_event event);
/* Waits for events and returns their bits, and sends what sinks hold. A deadline of 0 is none. */
uint32_t loop_wait(struct loop *loop, uint64_t deadline_ns);
