/* Background threads. */
#include "base/thread.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/units.h"

#define RAISED_NICE (-10)
#define SHORTEST_SLICE_NS 100000

static _Thread_local bool wants_priority;

int thread_start(pthread_t *thread, void *(*body)(void *), void *argument)
{
	sigset_t blocked, before;

	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGFPE);
	sigdelset(&blocked, SIGILL);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);

	int code = pthread_create(thread, NULL, body, argument);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return code;
}

bool thread_join(pthread_t thread)
{
	struct timespec deadline = ns_timespec(read_clock_ns(CLOCK_REALTIME) + 2 * NS_PER_SECOND);

	return !pthread_timedjoin_np(thread, NULL, &deadline);
}

void monotonic_cond_init(pthread_cond_t *cond)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(cond, &attributes);
	pthread_condattr_destroy(&attributes);
}

/* These are raw system calls, since musl's sched_getscheduler() and its like always fail. */
void thread_raise_priority(void)
{
	if (wants_priority)
		return;
	wants_priority = true;
	if (syscall(SYS_sched_getscheduler, 0) == SCHED_OTHER &&
	    getpriority(PRIO_PROCESS, 0) == 0 && !setpriority(PRIO_PROCESS, 0, RAISED_NICE))
		syscall(SYS_sched_setscheduler, 0, SCHED_OTHER | SCHED_RESET_ON_FORK,
			&(struct sched_param){ 0 });
}

void thread_shorten_slices(void)
{
	/* The first version of struct sched_attr, which only newer C libraries declare. */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attributes;

	if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) ||
	    attributes.policy != SCHED_OTHER)
		return;
	attributes.runtime_ns = SHORTEST_SLICE_NS;
	syscall(SYS_sched_setattr, 0, &attributes, 0);
}

bool thread_wants_priority(void)
{
	return wants_priority;
}
