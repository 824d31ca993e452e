/* sleeper COUNT MICROSECONDS: sleeps COUNT times. */
#include "workload.h"

/*
 * The time off the CPU lies between off_ns and elapsed_ns. The kernel counts part of a wake-up
 * as the thread's CPU time, which on an idle virtual CPU can be 25 us for each nap.
 */
static long elapsed_ns, off_ns;

FRAME static void take_nap(long us)
{
	long cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID), start = now_ns();

	sleep_us(us);

	long nap_ns = now_ns() - start;

	off_ns += nap_ns - (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu);
	elapsed_ns += nap_ns;
}

int main(int count, char **words)
{
	long start = now_ns();

	for (long i = argument(count, words, 1); i; i--)
		take_nap(argument(count, words, 2));
	printf("{\"pid\": %d, \"start_ns\": %ld, \"off_ns\": %ld, \"elapsed_ns\": %ld}\n", getpid(),
	       start, off_ns, elapsed_ns);
	return 0;
}
