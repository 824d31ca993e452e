/*
 * Usage: janitor PERIOD_MS HOLD_MS run|sleep|none [PAUSE_US]
 *
 * Four workers take cache_lock briefly, with a pause between two takings. Once in each period the
 * janitor holds it for that long, while it runs or sleeps. With `none`, it only sleeps. It prints
 * the wall time at which each hold began. The first comes after half a period.
 */
#include <string.h>
#include <sys/prctl.h>

#include "workload.h"

#define WORKERS 4

pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static long pause_us = 1000;

static FRAME void look_up(void)
{
	pthread_mutex_lock(&cache_lock);
	spin_ns(1000);
	pthread_mutex_unlock(&cache_lock);
	KEEP_FRAME();
}

static void *work(void *unused)
{
	prctl(PR_SET_NAME, "worker");
	prctl(PR_SET_TIMERSLACK, 1);
	for (;;) {
		look_up();
		sleep_us(pause_us);
	}
	return unused;
}

static FRAME void rehash_table(long hold_ms, int sleeps)
{
	if (sleeps) {
		sleep_us(hold_ms * 1000);
		return;
	}
	for (long end = now_ns() + hold_ms * 1000000; now_ns() < end;) {
		for (volatile int i = 0; i < 10000; i++)
			continue;
	}
}

static FRAME void clean(long hold_ms, int sleeps)
{
	pthread_mutex_lock(&cache_lock);

	long wall_ns = clock_ns(CLOCK_REALTIME), start_ns = now_ns();

	rehash_table(hold_ms, sleeps);
	pthread_mutex_unlock(&cache_lock);
	printf("{\"wall_ns\": %ld, \"duration_ns\": %ld}\n", wall_ns, now_ns() - start_ns);
	fflush(stdout);
}

int main(int count, char **words)
{
	long period_ms = argument(count, words, 1), hold_ms = argument(count, words, 2);

	CHECK(count > 3);
	if (count > 4)
		pause_us = argument(count, words, 4);
	for (int i = 0; i < WORKERS; i++)
		start_thread(work, NULL);
	puts("ready");
	fflush(stdout);
	for (sleep_us(period_ms * 500);; sleep_us((period_ms - hold_ms) * 1000)) {
		if (strcmp(words[3], "none") != 0)
			clean(hold_ms, !strcmp(words[3], "sleep"));
		else
			sleep_us(hold_ms * 1000);
	}
}
