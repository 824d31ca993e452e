/* Background threads. */
#include "base/thread.h"

#include <signal.h>

#include "base/units.h"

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
