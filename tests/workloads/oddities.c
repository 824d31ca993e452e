/*
 * oddities SCENE [NUMBER]: waits that are easily misread.
 *   rename     sleeps long under its first name, and then briefly as "second"
 *   retry      waits NUMBER ms in ProcSleep(), which a timer breaks after a third of that
 *   timed      the same on a mutex, with a time-out of 300 ms
 *   deadlocks  NUMBER pairs of threads deadlock
 *   counters   two threads take turns on NUMBER condition variables
 */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>

#include "workload.h"

static long number;
static int ends[2];
static pthread_mutex_t *locks;
static pthread_cond_t *conditions;
static pthread_barrier_t all_hold;
static long turn;

static void on_alarm(int unused)
{
	(void)unused;
}

/* The name is PostgreSQL's, and so is in data/reasons. */
FRAME static void ProcSleep(void)
{
	long third_us = number * 1000 / 3;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	setitimer(ITIMER_REAL,
		  &(struct itimerval){ .it_value = { third_us / 1000000, third_us % 1000000 } },
		  NULL);
	while (poll(&(struct pollfd){ .fd = ends[0], .events = POLLIN }, 1, -1) < 0)
		continue;
	KEEP_FRAME();
}

static void retry(void)
{
	CHECK(!pipe(ends));
	if (!fork()) {
		prctl(PR_SET_NAME, "blocker");
		sleep_us(number * 1000);
		_exit(write(ends[1], "", 1) != 1);
	}
	ProcSleep();
}

FRAME static void *keep_trying(void *unused)
{
	for (;;) {
		long due_ns = clock_ns(CLOCK_REALTIME) + 300000000;
		struct timespec due = { .tv_sec = due_ns / 1000000000,
					.tv_nsec = due_ns % 1000000000 };

		if (!pthread_mutex_timedlock(locks, &due))
			return unused;
	}
}

static void hold_past_timeouts(void)
{
	pthread_mutex_lock(locks);

	pthread_t waiter = start_thread(keep_trying, NULL);

	sleep_us(number * 1000);
	pthread_mutex_unlock(locks);
	pthread_join(waiter, NULL);
}

static void *cross(void *index)
{
	pthread_mutex_lock(&locks[(intptr_t)index]);
	pthread_barrier_wait(&all_hold);
	pthread_mutex_lock(&locks[(intptr_t)index ^ 1]);
	return NULL;
}

static void deadlock(void)
{
	pthread_barrier_init(&all_hold, NULL, 2 * number);
	for (intptr_t i = 0; i < 2 * number; i++)
		start_thread(cross, (void *)i);
	pause();
}

static void *take_turns(void *own)
{
	long end_ns = now_ns() + 1500000000;

	pthread_mutex_lock(locks);
	while (turn >= 0) {
		if (turn % 2 != (intptr_t)own) {
			pthread_cond_wait(&conditions[turn % number], locks);
			continue;
		}

		pthread_cond_t *awaited = &conditions[turn % number];

		turn = now_ns() < end_ns ? turn + 1 : -1;
		pthread_mutex_unlock(locks);
		pthread_cond_signal(awaited);
		pthread_mutex_lock(locks);
	}
	pthread_mutex_unlock(locks);
	return NULL;
}

int main(int count, char **words)
{
	number = count > 2 ? argument(count, words, 2) : 1;
	locks = calloc(2 * number, sizeof(pthread_mutex_t));
	conditions = calloc(number, sizeof(pthread_cond_t));
	if (!strcmp(words[1], "rename")) {
		sleep_us(400000);
		prctl(PR_SET_NAME, "second");
		poll(NULL, 0, 50);
	} else if (!strcmp(words[1], "retry")) {
		retry();
	} else if (!strcmp(words[1], "timed")) {
		hold_past_timeouts();
	} else if (!strcmp(words[1], "deadlocks")) {
		deadlock();
	} else {
		pin_to(0);

		pthread_t other = start_thread(take_turns, (void *)1);

		take_turns(NULL);
		pthread_join(other, NULL);
	}
	return 0;
}
