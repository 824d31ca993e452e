/* Bounds how often a descriptor wakes an event loop. */
#include "collect/perf/wake_limiter.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/memory.h"

static bool watch(const struct wake_limiter *limiter, int operation, int fd, uint32_t events)
{
	return !epoll_ctl(limiter->fd, operation, fd, &(struct epoll_event){ .events = events });
}

bool wake_limiter_init(struct wake_limiter *limiter, int source)
{
	*limiter = (struct wake_limiter){ .source = source };
	limiter->fd = epoll_create1(EPOLL_CLOEXEC);
	limiter->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	return source >= 0 && limiter->fd >= 0 && limiter->timer_fd >= 0 &&
	       watch(limiter, EPOLL_CTL_ADD, source, EPOLLIN) &&
	       watch(limiter, EPOLL_CTL_ADD, limiter->timer_fd, EPOLLIN);
}

void wake_limiter_free(struct wake_limiter *limiter)
{
	close_fd(&limiter->fd);
	close_fd(&limiter->timer_fd);
}

/* Setting the timer also takes back an expiry, so it is never read. A time of 0 stops it. */
static void set_paused(struct wake_limiter *limiter, bool is_paused)
{
	struct itimerspec end = { .it_value =
					  ns_timespec(is_paused ? limiter->charged_until_ns : 0) };

	limiter->is_paused = is_paused;
	timerfd_settime(limiter->timer_fd, TFD_TIMER_ABSTIME, &end, NULL);
	watch(limiter, EPOLL_CTL_MOD, limiter->source, is_paused ? 0 : EPOLLIN);
}

void wake_limiter_update(struct wake_limiter *limiter, uint64_t now)
{
	if (limiter->is_paused && now >= limiter->charged_until_ns)
		set_paused(limiter, false);
}

void wake_limiter_charge(struct wake_limiter *limiter, uint64_t cost_ns, uint64_t now)
{
	if (limiter->is_paused)
		return;
	limiter->charged_until_ns =
		MAX(limiter->charged_until_ns, now - MIN(now, WAKE_BURST_NS)) + cost_ns;
	if (limiter->charged_until_ns > now)
		set_paused(limiter, true);
}
