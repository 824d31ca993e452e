/* The waits of POSIX threads, for any libc. See stage.h. */
#include <semaphore.h>

#include "../workload.h"
#include "stage.h"

static long waiters;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static FRAME void mutex_wait(long waiter)
{
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
	KEEP_FRAME();
}

static FRAME void mutex_lead(void)
{
	pthread_mutex_lock(&mutex);
	stage_hold();
	pthread_mutex_unlock(&mutex);
	KEEP_FRAME();
}

static pthread_rwlock_t read_lock = PTHREAD_RWLOCK_INITIALIZER;

static FRAME void reader_wait(long waiter)
{
	pthread_rwlock_rdlock(&read_lock);
	pthread_rwlock_unlock(&read_lock);
	KEEP_FRAME();
}

static FRAME void reader_lead(void)
{
	pthread_rwlock_wrlock(&read_lock);
	stage_hold();
	pthread_rwlock_unlock(&read_lock);
	KEEP_FRAME();
}

static pthread_rwlock_t write_lock = PTHREAD_RWLOCK_INITIALIZER;

static FRAME void writer_wait(long waiter)
{
	pthread_rwlock_wrlock(&write_lock);
	pthread_rwlock_unlock(&write_lock);
	KEEP_FRAME();
}

static FRAME void writer_lead(void)
{
	pthread_rwlock_wrlock(&write_lock);
	stage_hold();
	pthread_rwlock_unlock(&write_lock);
	KEEP_FRAME();
}

static struct timespec far_ahead;
static pthread_mutex_t timed_mutex = PTHREAD_MUTEX_INITIALIZER;

static FRAME void timed_wait(long waiter)
{
	CHECK(!pthread_mutex_timedlock(&timed_mutex, &far_ahead));
	pthread_mutex_unlock(&timed_mutex);
	KEEP_FRAME();
}

static FRAME void timed_lead(void)
{
	CHECK(!pthread_mutex_timedlock(&timed_mutex, &far_ahead));
	stage_hold();
	pthread_mutex_unlock(&timed_mutex);
	KEEP_FRAME();
}

static pthread_once_t once;

static FRAME void once_wait(long waiter)
{
	pthread_once(&once, abort);
	KEEP_FRAME();
}

static FRAME void once_lead(void)
{
	once = (pthread_once_t)PTHREAD_ONCE_INIT;
	pthread_once(&once, stage_hold);
	KEEP_FRAME();
}

struct monitor {
	pthread_mutex_t mutex;
	pthread_cond_t changed;
	long value;
};

static struct monitor news = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0 };

static FRAME void condvar_wait(long waiter)
{
	pthread_mutex_lock(&news.mutex);
	while (news.value < stage_round())
		pthread_cond_wait(&news.changed, &news.mutex);
	pthread_mutex_unlock(&news.mutex);
	KEEP_FRAME();
}

static FRAME void condvar_lead(void)
{
	stage_hold();
	pthread_mutex_lock(&news.mutex);
	news.value++;
	pthread_mutex_unlock(&news.mutex);
	pthread_cond_broadcast(&news.changed);
	KEEP_FRAME();
}

static struct monitor jobs = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0 };

static FRAME void pool_wait(long waiter)
{
	pthread_mutex_lock(&jobs.mutex);
	while (!jobs.value)
		pthread_cond_timedwait(&jobs.changed, &jobs.mutex, &far_ahead);
	jobs.value--;
	pthread_mutex_unlock(&jobs.mutex);
	KEEP_FRAME();
}

static FRAME void pool_lead(void)
{
	stage_hold();
	for (long i = 0; i < waiters; i++) {
		pthread_mutex_lock(&jobs.mutex);
		jobs.value++;
		pthread_mutex_unlock(&jobs.mutex);
		pthread_cond_signal(&jobs.changed);
	}
	KEEP_FRAME();
}

static sem_t semaphore;

static FRAME void semaphore_wait(long waiter)
{
	CHECK(!sem_wait(&semaphore));
	KEEP_FRAME();
}

static FRAME void semaphore_lead(void)
{
	stage_hold();
	for (long i = 0; i < waiters; i++)
		sem_post(&semaphore);
	KEEP_FRAME();
}

static pthread_barrier_t barrier;

static FRAME void barrier_wait(long waiter)
{
	pthread_barrier_wait(&barrier);
	KEEP_FRAME();
}

static FRAME void barrier_lead(void)
{
	stage_hold();
	pthread_barrier_wait(&barrier);
	KEEP_FRAME();
}

int main(int count, char **words)
{
	static const struct kind kinds[] = {
		KIND(mutex, "lock"),  KIND(timed, "lock"),	 KIND(reader, "lock"),
		KIND(writer, "lock"), KIND(once, "lock"),	 KIND(condvar, "parked"),
		KIND(pool, "parked"), KIND(semaphore, "parked"), KIND(barrier, "parked"),
	};

	waiters = stage_set_up(count, words);
	far_ahead.tv_sec = time(NULL) + 3600;
	CHECK(!sem_init(&semaphore, 0, 0));
	CHECK(!pthread_barrier_init(&barrier, NULL, waiters + 1));
	stage_play(kinds, sizeof(kinds) / sizeof(kinds[0]));
	return 0;
}
