/*
 * crowd COUNT [NAME]...: parks COUNT threads at one call site, and one for each NAME. On each line
 * of its input, one more thread falls asleep a second later. It ends with its input.
 */
#include <sys/prctl.h>

#include "workload.h"

static int arrived;

FRAME static void *parked(void *name)
{
	if (name)
		prctl(PR_SET_NAME, name);
	__atomic_add_fetch(&arrived, 1, __ATOMIC_SEQ_CST);
	pause();
	KEEP_FRAME();
	return NULL;
}

FRAME static void *latecomer(void *unused)
{
	spin_ns(1000000000);
	printf("{\"asleep_ns\": %ld}\n", now_ns());
	fflush(stdout);
	pause();
	KEEP_FRAME();
	return unused;
}

int main(int count, char **words)
{
	long threads = argument(count, words, 1);

	for (long i = 0; i < threads; i++)
		start_thread(parked, NULL);
	for (int i = 2; i < count; i++)
		start_thread(parked, words[i]);
	while (__atomic_load_n(&arrived, __ATOMIC_SEQ_CST) < threads + count - 2)
		sleep_us(1000);
	say_ready();
	while (getchar() != EOF)
		start_thread(latecomer, NULL);
	return 0;
}
