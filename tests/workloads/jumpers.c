/*
 * Waits in functions that tail-call others. Usage: jumpers KIND
 * The main thread waits in wait_here(), and a second thread ends the wait once it has begun.
 */
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>

#include "workload.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static sem_t semaphore;
static atomic_bool is_held;
static const char *kind;

int (*join_pointer)(pthread_t, void **) = pthread_join;

static bool is(const char *name)
{
	return !strcmp(kind, name);
}

static bool main_thread_is_in_futex(void)
{
	char text[64];
	FILE *file = fopen("/proc/self/syscall", "r");

	CHECK(file && fgets(text, sizeof(text), file));
	fclose(file);
	return strtol(text, NULL, 10) == SYS_futex;
}

static void hold(void)
{
	is_held = true;
	while (!main_thread_is_in_futex())
		sleep_us(1000);
	sleep_us(30000);
}

FRAME static void hold_and_unlock(void)
{
	hold();
	pthread_mutex_unlock(&mutex);
}

FRAME static void *release_here(void *unused)
{
	pthread_mutex_lock(&mutex);
	pthread_rwlock_wrlock(&rwlock);
	if (is("unlock last")) {
		hold_and_unlock();
	} else {
		if (is("pthread_once"))
			pthread_once(&once, hold);
		else
			hold();
		pthread_mutex_unlock(&mutex);
	}
	pthread_rwlock_unlock(&rwlock);
	sem_post(&semaphore);
	return unused;
}

FRAME static void join_last(pthread_t thread)
{
	pthread_join(thread, NULL);
}

FRAME static void join_or_take(pthread_t thread, bool joins)
{
	if (joins)
		pthread_join(thread, NULL);
	else
		sem_wait(&semaphore);
}

FRAME static void wait_here(pthread_t thread)
{
	if (is("pthread_once"))
		pthread_once(&once, hold);
	else if (is("pthread_join"))
		pthread_join(thread, NULL);
	else if (is("sem_wait"))
		sem_wait(&semaphore);
	else if (is("pthread_rwlock_rdlock"))
		pthread_rwlock_rdlock(&rwlock);
	else if (is("pthread_rwlock_wrlock"))
		pthread_rwlock_wrlock(&rwlock);
	else if (is("pointer"))
		join_pointer(thread, NULL);
	else if (is("one way"))
		join_last(thread);
	else if (is("two ways"))
		join_or_take(thread, true);
	else
		pthread_mutex_lock(&mutex);
	KEEP_FRAME();
}

int main(int count, char **words)
{
	CHECK(count == 2 && !sem_init(&semaphore, 0, 0));
	kind = words[1];
#ifdef TAKE_ADDRESS
	join_pointer = pthread_join;
#endif

	pthread_t thread = start_thread(release_here, NULL);

	while (!is_held)
		sched_yield();
	wait_here(thread);
	return 0;
}
