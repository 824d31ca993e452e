/* spinners MILLISECONDS: threads fight for spinlocks, and switch often, on every CPU. */
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>

#include "workload.h"

static int word;

static void *fight(void *unused)
{
	for (sigset_t pending;;) {
		close(dup(0));
		sigpending(&pending);
		syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1, NULL);
	}
	return unused;
}

static void *doze(void *unused)
{
	for (;;) {
		syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL);
		sched_yield();
	}
	return unused;
}

int main(int count, char **words)
{
	for (long i = sysconf(_SC_NPROCESSORS_ONLN); i; i--) {
		start_thread(fight, NULL);
		start_thread(doze, NULL);
	}
	sleep_us(argument(count, words, 1) * 1000);
	return 0;
}
