/* The one epoll set. */
#include "session/loop.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/sink.h"
#include "base/units.h"

#define SIGNAL_SOURCE (1U << 31)

struct signal_event {
	int signal;
	enum loop_event event;
	bool interactive;
};

static const struct signal_event signal_events[] = {
	{ .signal = SIGINT, .event = EVENT_STOP },
	{ .signal = SIGTERM, .event = EVENT_STOP },
	{ .signal = SIGHUP, .event = EVENT_STOP },
	{ .signal = SIGCHLD, .event = EVENT_CHILD },
	{ .signal = SIGPIPE }, /* the write fails instead, like the next */
	{ .signal = SIGXFSZ },
	{ .signal = SIGWINCH, .event = EVENT_RESIZE, .interactive = true },
	{ .signal = SIGTSTP, .event = EVENT_SUSPEND, .interactive = true },
	{ .signal = SIGCONT, .event = EVENT_CONTINUE, .interactive = true },
};

static bool watch(struct loop *loop, int fd, uint32_t bits)
{
	struct epoll_event readable = { .events = EPOLLIN, .data.u32 = bits };

	return fd >= 0 &&
	       (!epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, fd, &readable) || errno == EEXIST);
}

bool loop_watch(struct loop *loop, int fd, enum loop_event event)
{
	return watch(loop, fd, event);
}

/* A blocked signal is queued even if it is ignored, which would defeat nohup. */
static bool is_ignored_hangup(int signal)
{
	struct sigaction action;

	return signal == SIGHUP && !sigaction(signal, NULL, &action) &&
	       action.sa_handler == SIG_IGN;
}

bool loop_init(struct loop *loop, bool interactive, struct error *error)
{
	sigset_t handled;

	/* If a parent left it ignored, the command's status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&handled);
	for (size_t i = 0; i < ARRAY_SIZE(signal_events); i++) {
		if ((interactive || !signal_events[i].interactive) &&
		    !is_ignored_hangup(signal_events[i].signal))
			sigaddset(&handled, signal_events[i].signal);
	}
	sigprocmask(SIG_BLOCK, &handled, &loop->original_mask);
	loop->deadline_ns = 0;
	loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	loop->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	loop->signal_fd = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
	if (watch(loop, loop->timer_fd, EVENT_DEADLINE) &&
	    watch(loop, loop->signal_fd, SIGNAL_SOURCE))
		return true;
	return fail(error, "cannot set up the event loop: %s", strerror(errno));
}

void loop_free(struct loop *loop)
{
	close_fd(&loop->epoll_fd);
	close_fd(&loop->timer_fd);
	close_fd(&loop->signal_fd);
}

static uint32_t read_signals(const struct loop *loop)
{
	struct signalfd_siginfo info;
	uint32_t events = 0;

	while (read(loop->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		for (size_t i = 0; i < ARRAY_SIZE(signal_events); i++) {
			if (signal_events[i].signal == (int)info.ssi_signo)
				events |= signal_events[i].event;
		}
	}
	if (events & EVENT_STOP)
		sinks_hurry();
	return events;
}

/* Setting the timer also clears an expiry. One that is left set stays readable, as it should. */
static void set_deadline(struct loop *loop, uint64_t deadline_ns)
{
	struct itimerspec timer = { .it_value = ns_timespec(deadline_ns) };

	if (deadline_ns != loop->deadline_ns)
		timerfd_settime(loop->timer_fd, TFD_TIMER_ABSTIME, &timer, NULL);
	loop->deadline_ns = deadline_ns;
}

uint32_t loop_wait(struct loop *loop, uint64_t deadline_ns)
{
	struct epoll_event ready[16];
	uint32_t events = 0;

	set_deadline(loop, deadline_ns);
	if (sinks_send_until_readable(loop->epoll_fd))
		events = EVENT_OUTPUT;
	for (int i = epoll_wait(loop->epoll_fd, ready, ARRAY_SIZE(ready), events ? 0 : -1);
	     i-- > 0;) {
		uint32_t source = ready[i].data.u32;

		if (source == SIGNAL_SOURCE)
			events |= read_signals(loop);
		else if (source == EVENT_KEYS && (ready[i].events & (EPOLLHUP | EPOLLERR)))
			events |= EVENT_STOP;
		else
			events |= source;
	}
	return events;
}
