/*
 * rhythm MILLISECONDS: waits as fast as it can for a partner on the same CPU, three times at one
 * call site and then once, for longer, at another.
 */
#include <sys/prctl.h>

#include "workload.h"

/* The microseconds that the partner is asked to take, plus one; 0 once it has. */
static volatile int request;

static void *serve(void *unused)
{
	prctl(PR_SET_NAME, "partner");
	for (;; sched_yield()) {
		if (request > 1)
			spin_ns((request - 1) * 1000L);
		request = 0;
	}
	return unused;
}

static inline __attribute__((always_inline)) void ask(int microseconds)
{
	for (request = microseconds + 1; request;)
		sched_yield();
}

FRAME static void short_site(void)
{
	ask(0);
}

FRAME static void long_site(void)
{
	ask(8);
}

int main(int count, char **words)
{
	long shorts = 0, longs = 0, rounds = 0;

	pin_to(0);

	start_thread(serve, NULL);

	long cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID), start = now_ns(), time = start;

	for (long end = start + argument(count, words, 1) * 1000000; time < end; rounds++) {
		for (int i = 0; i < 3; i++)
			short_site();

		long middle = now_ns();

		long_site();
		shorts += middle - time;
		time = now_ns();
		longs += time - middle;
	}
	/* Each of the four calls costs this thread the same CPU time. */
	cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu;
	printf("{\"pid\": %d, \"waits\": %ld, \"elapsed_ns\": %ld, \"short_ns\": %ld, "
	       "\"long_ns\": %ld}\n",
	       getpid(), rounds * 4, time - start, shorts - cpu * 3 / 4, longs - cpu / 4);
	return 0;
}
