/*
 * Small programs with one cause of slowness each, or none. They run until they are killed.
 *
 *   orphan        a thread exits while it holds a mutex
 *   pool          eight threads share two connections
 *   spinners      four threads compute
 *   producer      it computes, and now and then prints a line
 *   mystery       it waits on a futex of its own making
 *   turns         four threads each hold a mutex for 10 ms
 *   allocators    eight threads allocate and free
 *   big_heap      it keeps touching 32 MiB
 *   healthy RATE  sixteen workers get RATE jobs a second, in batches
 */
#include <linux/futex.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WORKERS 16
#define OWN_FRAME __attribute__((noinline))

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static uint32_t available;
static volatile uint64_t sink;

static pthread_t start(void *(*function)(void *), uint32_t count)
{
	pthread_t thread = 0;

	while (count--)
		pthread_create(&thread, NULL, function, NULL);
	return thread;
}

static void *lock_and_leave(void *unused)
{
	pthread_mutex_lock(&ledger_lock);
	return unused;
}

static OWN_FRAME void take_connection(void)
{
	pthread_mutex_lock(&ledger_lock);
	while (!available)
		pthread_cond_wait(&changed, &ledger_lock);
	available--;
	pthread_mutex_unlock(&ledger_lock);
	sink++;
}

static OWN_FRAME void give(uint32_t count)
{
	pthread_mutex_lock(&ledger_lock);
	available += count;
	pthread_mutex_unlock(&ledger_lock);
	while (count--)
		pthread_cond_signal(&changed);
	sink++;
}

static void *use_connections(void *unused)
{
	for (;;) {
		take_connection();
		usleep(10000);
		give(1);
		usleep(500);
	}
	return unused;
}

static void *spin(void *unused)
{
	for (uint64_t sum = 0;; sum++)
		__asm__ volatile("" : "+r"(sum));
	return unused;
}

static void *work(void *unused)
{
	for (;;) {
		take_connection();
		for (uint32_t i = 0; i < 200000; i++)
			__asm__ volatile("");
	}
	return unused;
}

static OWN_FRAME void compute_report(void)
{
	for (uint32_t i = 0; i < 100000000; i++)
		__asm__ volatile("");
}

static OWN_FRAME void await_mystery(void)
{
	syscall(SYS_futex, &available, FUTEX_WAIT_PRIVATE, 0, NULL);
	sink++;
}

static void *take_turns(void *unused)
{
	for (;;) {
		pthread_mutex_lock(&ledger_lock);
		usleep(10000);
		pthread_mutex_unlock(&ledger_lock);
		usleep(1000);
	}
	return unused;
}

static void *parse_message(void *unused)
{
	for (;;) {
		void *volatile message = calloc(1, 20000);

		free(message);
	}
	return unused;
}

static OWN_FRAME void acquire_ledger(void)
{
	while (pthread_mutex_trylock(&ledger_lock))
		usleep(10000);
	sink++;
}

static OWN_FRAME void tick_clock(void)
{
	usleep(10000);
	sink++;
}

static OWN_FRAME void *lock_monitor(void *unused)
{
	for (;; tick_clock())
		usleep(30000);
	return unused;
}

static void touch_heap(void)
{
	size_t size = 32 << 20;
	volatile char *heap = malloc(size);

	if (!heap)
		return;
	for (size_t place = 0;; place = (place + 4096) % size)
		heap[place] = 1;
}

int main(int count, char **arguments)
{
	const char *mode = count > 1 ? arguments[1] : "";

	if (!strcmp(mode, "orphan")) {
		pthread_join(start(lock_and_leave, 1), NULL);
		start(lock_and_leave, 2);
	} else if (!strcmp(mode, "pool")) {
		available = 2;
		start(use_connections, 8);
	} else if (!strcmp(mode, "spinners")) {
		start(spin, 4);
	} else if (!strcmp(mode, "producer")) {
		while (write(STDOUT_FILENO, "\n", 1) == 1)
			compute_report();
	} else if (!strcmp(mode, "mystery")) {
		await_mystery();
	} else if (!strcmp(mode, "turns")) {
		start(take_turns, 4);
	} else if (!strcmp(mode, "allocators")) {
		start(parse_message, 8);
	} else if (!strcmp(mode, "retry")) {
		pthread_join(start(lock_and_leave, 1), NULL);
		start(lock_monitor, 1);
		acquire_ledger();
	} else if (!strcmp(mode, "big_heap")) {
		touch_heap();
	} else if (!strcmp(mode, "healthy") && count > 2) {
		for (start(work, WORKERS);; give(WORKERS))
			usleep(WORKERS * 1000000 / (uint32_t)strtoul(arguments[2], NULL, 10));
	} else {
		return 2;
	}
	return pause();
}
