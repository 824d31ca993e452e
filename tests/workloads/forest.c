/* forest COUNT MICROSECONDS: sleeps once at the end of each of COUNT distinct call paths. */
#include "workload.h"

#define DEPTH 15

static long nap_us;

static void descend(long path, int depth);

FRAME static void go_left(long path, int depth)
{
	descend(path, depth);
	KEEP_FRAME();
}

FRAME static void go_right(long path, int depth)
{
	descend(path, depth);
	KEEP_FRAME();
}

FRAME static void leaf(void)
{
	sleep_us(nap_us);
}

static inline __attribute__((always_inline)) void descend(long path, int depth)
{
	if (!depth)
		leaf();
	else if (path & 1)
		go_right(path >> 1, depth - 1);
	else
		go_left(path >> 1, depth - 1);
}

int main(int count, char **words)
{
	long cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID), start = now_ns();

	nap_us = argument(count, words, 2);
	for (long path = argument(count, words, 1); path--;)
		go_left(path, DEPTH);
	printf("{\"off_ns\": %ld}\n", now_ns() - start - (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu));
	return 0;
}
