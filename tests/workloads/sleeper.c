/* sleeper COUNT MICROSECONDS: sleeps COUNT times. */
#include "workload.h"

FRAME static long take_nap(long us)
{
	long cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID), start = now_ns();

	sleep_us(us);
	return now_ns() - start - (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu);
}

int main(int count, char **words)
{
	long total = 0, start = now_ns();

	for (long i = argument(count, words, 1); i; i--)
		total += take_nap(argument(count, words, 2));
	printf("{\"pid\": %d, \"start_ns\": %ld, \"off_ns\": %ld}\n", getpid(), start, total);
	return 0;
}
