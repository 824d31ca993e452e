/*
 * Usage: till THREADS CHECKSUM_US HOLD_US PAUSE_US
 *
 * Each thread handles requests for ever. One takes 200 us to parse, and that long for its checksum.
 * It then holds stock_lock while it sleeps that long, and pauses. A length of 0 leaves a step out.
 */
#include <sys/prctl.h>

#include "workload.h"

pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;
static long checksum_us, hold_us, pause_us;

static inline __attribute__((always_inline)) void compute_us(long us)
{
	long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + us * 1000;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end) {
		for (volatile int i = 0; i < 5000; i++)
			continue;
	}
}

static FRAME void parse_request(void)
{
	compute_us(200);
}

static FRAME void checksum(void)
{
	compute_us(checksum_us);
}

static FRAME void update_stock(void)
{
	pthread_mutex_lock(&stock_lock);
	if (hold_us)
		sleep_us(hold_us);
	pthread_mutex_unlock(&stock_lock);
	KEEP_FRAME();
}

static __attribute__((noreturn)) void *serve(void *number)
{
	char name[16];

	snprintf(name, sizeof(name), "clerk-%d", (int)(getpid() % 100 + (long)number));
	prctl(PR_SET_NAME, name);
	for (;;) {
		parse_request();
		checksum();
		update_stock();
		if (pause_us)
			sleep_us(pause_us);
	}
}

int main(int count, char **words)
{
	checksum_us = argument(count, words, 2);
	hold_us = argument(count, words, 3);
	pause_us = argument(count, words, 4);
	for (long i = 0; i < argument(count, words, 1); i++)
		start_thread(serve, (void *)i);
	puts("ready");
	fflush(stdout);
	pause();
}
