/*
 * Three threads that wait for a queued lock and for replies at one call site: the same system call
 * at the same depth. Replies come first, and later each is awaited with the lock held.
 */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "workload.h"

#define CLERKS 3
#define EARLY_REPLIES 20
#define TURNS 8

static uint32_t has_turn[CLERKS] = { 1 };

static FRAME void sleep_on(uint32_t *word, long milliseconds)
{
	struct timespec limit = { .tv_nsec = milliseconds * 1000000 };

	syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 0, &limit);
	KEEP_FRAME();
}

static FRAME void await_turn(uint32_t *word, long milliseconds)
{
	sleep_on(word, milliseconds);
	KEEP_FRAME();
}

static FRAME void await_reply(uint32_t *word, long milliseconds)
{
	sleep_on(word, milliseconds);
	KEEP_FRAME();
}

static FRAME void *serve(void *argument)
{
	uint32_t *own = argument, *next = &has_turn[(own - has_turn + 1) % CLERKS];
	uint32_t reply = 0;

	pthread_setname_np(pthread_self(), "clerk");
	for (int i = 0; i < EARLY_REPLIES; i++)
		await_reply(&reply, 60);
	for (int i = 0; i < TURNS; i++) {
		while (!__atomic_exchange_n(own, 0, __ATOMIC_ACQUIRE))
			await_turn(own, 900);
		await_reply(&reply, 150);
		__atomic_store_n(next, 1, __ATOMIC_RELEASE);
		syscall(SYS_futex, next, FUTEX_WAKE_PRIVATE, 1);
	}
	return NULL;
}

int main(void)
{
	pthread_t clerks[CLERKS];

	for (int i = 0; i < CLERKS; i++)
		clerks[i] = start_thread(serve, &has_turn[i]);
	for (int i = 0; i < CLERKS; i++)
		pthread_join(clerks[i], NULL);
	return 0;
}
