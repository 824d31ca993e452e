/*
 * oddities SCENE [NUMBER]: waits that are easily misread.
 *   rename     sleeps long under its first name, and then briefly as "second"
 *   retry      waits NUMBER ms in ProcSleep(), which a timer breaks after a third of that
 *   timed      the same on a mutex, with a time-out of 300 ms
 *   deadlocks  NUMBER pairs of threads deadlock
 *   counters   two threads take turns on NUMBER condition variables
 *   cascade    NUMBER idle workers share a flag, and each that is woken wakes the next
 *   readers    a writer waits for a slow reader, and for a quick one that leaves after it
 *   napper     a thread sleeps briefly and often with a mutex, beside NUMBER of as many names
 *   thinkers   NUMBER threads compute with a mutex, and sleep without it
 *   nappers    NUMBER threads sleep both with a mutex and without it
 */
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "workload.h"

static long number;
static int ends[2];
static pthread_mutex_t *locks;
static pthread_cond_t *conditions;
static pthread_barrier_t all_hold;
static long turn;
static int is_asleep = 1;
static atomic_long left_to_wake;
static pthread_rwlock_t catalogue = PTHREAD_RWLOCK_INITIALIZER;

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

static void wake_next(void)
{
	if (left_to_wake-- > 0)
		syscall(SYS_futex, &is_asleep, FUTEX_WAKE_PRIVATE, 1);
}

static void *pass_on(void *unused)
{
	while (!syscall(SYS_futex, &is_asleep, FUTEX_WAIT_PRIVATE, 1, NULL)) {
		wake_next();
		sleep_us(1000);
	}
	return unused;
}

static void cascade(void)
{
	for (long i = 0; i < number; i++)
		start_thread(pass_on, NULL);
	for (int round = 0; round < 25; round++) {
		sleep_us(50000);
		left_to_wake = number;
		wake_next();
	}
}

static void *read_catalogue(void *delay_us)
{
	sleep_us((intptr_t)delay_us);
	pthread_rwlock_rdlock(&catalogue);
	sleep_us(delay_us ? 100000 : 500000);
	pthread_rwlock_unlock(&catalogue);
	return NULL;
}

static void write_after_readers(void)
{
	start_thread(read_catalogue, NULL);
	start_thread(read_catalogue, (void *)450000);
	sleep_us(50000);
	pthread_rwlock_wrlock(&catalogue);
}

FRAME static void nap_inside(void)
{
	sleep_us(2000);
}

static void *hold_and_nap(void *unused)
{
	prctl(PR_SET_NAME, "napper");
	while (!pthread_mutex_lock(locks)) {
		nap_inside();
		pthread_mutex_unlock(locks);
		sleep_us(500);
	}
	return unused;
}

/* Digits would not tell names apart. */
static void *stand_by(void *argument)
{
	intptr_t index = (intptr_t)argument;

	prctl(PR_SET_NAME, (char[]){ (char)('a' + index % 26), (char)('a' + index / 26 % 26), 0 });
	while (!pthread_mutex_lock(locks)) {
		pthread_mutex_unlock(locks);
		sleep_us(50000 + 50 * index);
	}
	return NULL;
}

static void nap_in_a_crowd(void)
{
	for (intptr_t i = 0; i < number; i++)
		start_thread(stand_by, (void *)i);
	sleep_us(500000);
	start_thread(hold_and_nap, NULL);
	sleep_us(2000000);
}

FRAME static void think_outside(void)
{
	sleep_us(5000);
}

static void *compute_and_think(void *unused)
{
	while (!pthread_mutex_lock(locks)) {
		spin_ns(200000);
		pthread_mutex_unlock(locks);
		think_outside();
	}
	return unused;
}

static void run_pool(void *(*body)(void *))
{
	for (intptr_t i = 0; i < number; i++)
		start_thread(body, NULL);
	sleep_us(1000000);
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
	} else if (!strcmp(words[1], "cascade")) {
		cascade();
	} else if (!strcmp(words[1], "readers")) {
		write_after_readers();
	} else if (!strcmp(words[1], "napper")) {
		nap_in_a_crowd();
	} else if (!strcmp(words[1], "thinkers")) {
		run_pool(compute_and_think);
	} else if (!strcmp(words[1], "nappers")) {
		run_pool(hold_and_nap);
	} else {
		pin_to(0);

		pthread_t other = start_thread(take_turns, (void *)1);

		take_turns(NULL);
		pthread_join(other, NULL);
	}
	return 0;
}
