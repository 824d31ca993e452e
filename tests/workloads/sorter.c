/* sorter MILLISECONDS [COMMAND...]: sleeps inside a qsort callback, and then runs the command. */
#include "workload.h"

#ifndef COMPARE
#define COMPARE compare_slowly
#endif

static long nap_us;

static inline __attribute__((always_inline)) void inlined_nap(void)
{
	sleep_us(nap_us); /* NAP LINE */
}

FRAME static int COMPARE(const void *a, const void *b)
{
	if (nap_us)
		inlined_nap(); /* CALL LINE */
	nap_us = 0;
	return *(const int *)a - *(const int *)b;
}

FRAME static void sort_numbers(void)
{
	int numbers[] = { 5, 3, 8, 1, 9, 2, 7 };

	qsort(numbers, sizeof(numbers) / sizeof(*numbers), sizeof(*numbers), COMPARE);
	KEEP_FRAME();
}

int main(int count, char **words)
{
	nap_us = argument(count, words, 1) * 1000;
	say_ready();
	sort_numbers();
	if (count > 2)
		CHECK(!execv(words[2], words + 2));
	return 0;
}
