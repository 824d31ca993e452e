/*
 * settler NAPS: a thread that runs and naps below frames that it never touches again, so that NUMA
 * balancing unmaps their pages and nothing maps them back.
 */
#include <string.h>

#include "workload.h"

static long naps;

FRAME static void run_and_nap(void)
{
	for (long i = 0; i < naps; i++) {
		spin_ns(20000000);
		sleep_us(2000);
	}
}

FRAME static void *settle(void *unused)
{
	char untouched[3 * 4096];

	memset(untouched, 1, sizeof(untouched));
	__asm__ volatile("" : : "r"(untouched) : "memory");
	run_and_nap();
	KEEP_FRAME();
	return unused;
}

int main(int count, char **words)
{
	naps = argument(count, words, 1);
	pthread_join(start_thread(settle, NULL), NULL);
	return 0;
}
