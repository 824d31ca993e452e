/*
 * passages KIND: threads that wait, or are preempted, deep inside libc and under all sorts of
 * frames. It is meant to be built with no unwinding tables.
 */
#include <semaphore.h>
#include <signal.h>
#include <string.h>

#include "workload.h"

#define NAP_US 60000

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, quiet_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t semaphore, started;
static volatile int choice, sink;

FRAME static void nap(void)
{
	sleep_us(NAP_US);
}

FRAME static void *on_mutex(void *unused)
{
	sem_post(&started);
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
	return unused;
}

FRAME static void *on_rwlock(void *unused)
{
	sem_post(&started);
	pthread_rwlock_wrlock(&rwlock);
	return unused;
}

FRAME static void *on_condition(void *unused)
{
	pthread_mutex_lock(&quiet_mutex);
	sem_post(&started);
	for (;;)
		pthread_cond_wait(&condition, &quiet_mutex);
	return unused;
}

FRAME static void *on_semaphore(void *unused)
{
	sem_post(&started);
	sem_wait(&semaphore);
	return unused;
}

/* No return can be reached from its calls, and they cannot be reached but through a table. */
FRAME static void *in_endless_switch(void *unused)
{
	sem_post(&started);
	for (;;) {
		switch (choice) {
		case 0:
			nap();
			break;
		case 1:
			sink += 3;
			break;
		case 2:
			sink ^= rand();
			break;
		case 3:
			sink *= 7;
			break;
		case 4:
			sched_yield();
			break;
		case 5:
			sink = getpid();
			break;
		}
	}
	return unused;
}

FRAME static void on_signal(int number)
{
	nap();
	sink = number;
}

FRAME static int compare_and_raise(const void *a, const void *b)
{
	raise(SIGUSR1);
	return *(const int *)a - *(const int *)b;
}

FRAME static void under_array(int size)
{
	int numbers[size];

	memset(numbers, 0, sizeof(numbers));
	qsort(numbers, 2, sizeof(*numbers), compare_and_raise);
	sink = numbers[0];
}

FRAME static void at_exit(void)
{
	nap();
	KEEP_FRAME();
}

FRAME static void release(void)
{
	pthread_mutex_unlock(&mutex);
	pthread_rwlock_unlock(&rwlock);
	pthread_cond_signal(&condition);
	sem_post(&semaphore);
	KEEP_FRAME();
}

FRAME static void wait_everywhere(void)
{
	void *(*const bodies[])(void *) = { on_mutex, on_rwlock, on_condition, on_semaphore,
					    in_endless_switch };

	pthread_mutex_lock(&mutex);
	pthread_rwlock_wrlock(&rwlock);
	for (size_t i = 0; i < sizeof(bodies) / sizeof(*bodies); i++) {
		start_thread(bodies[i], NULL);
		sem_wait(&started);
	}
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	under_array(100 + choice);
	release();
	atexit(at_exit);
	exit(0);
}

FRAME static int compare_texts(const void *a, const void *b)
{
	return strcmp(a, b);
}

FRAME static void *compute(void *unused)
{
	for (long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 100000000;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;) {
		char(*texts)[32] = calloc(200, sizeof(*texts));

		for (int i = 0; i < 200; i++)
			snprintf(texts[i], sizeof(*texts), "%g %d", rand() / 7.0, i);
		qsort(texts, 200, sizeof(*texts), compare_texts);
		sink = (int)strtod(texts[0], NULL);
		free(texts);
	}
	return unused;
}

/* Each of its wake-ups preempts the other thread, wherever that is. */
FRAME static void *interrupt(void *unused)
{
	for (;;)
		sleep_us(300);
	return unused;
}

int main(int count, char **words)
{
	CHECK(count == 2);
	sem_init(&semaphore, 0, 0);
	sem_init(&started, 0, 0);
	if (!strcmp(words[1], "wait"))
		wait_everywhere();
	pin_to(sched_getcpu());
	start_thread(interrupt, NULL);
	pthread_join(start_thread(compute, NULL), NULL);
	return 0;
}
