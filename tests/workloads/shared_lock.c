/*
 * shared_lock N: holds a mutex in shared memory, for which N processes wait, each at an address of
 * its own. Each line on standard input adds one more.
 */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "workload.h"

#define SIZE (1 << 20)
#define OFFSET 0x23040

static pthread_mutex_t *map_mutex(int memory)
{
	char *start = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);

	CHECK(start != MAP_FAILED);
	return (void *)(start + OFFSET);
}

static void add_waiter(int memory)
{
	pthread_mutex_t *mutex = map_mutex(memory);

	if (fork())
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	pthread_mutex_lock(mutex);
	_exit(0);
}

int main(int count, char **words)
{
	int memory = memfd_create("shared_lock", 0);
	pthread_mutexattr_t shared;

	CHECK(!ftruncate(memory, SIZE));

	pthread_mutex_t *mutex = map_mutex(memory);

	pthread_mutexattr_init(&shared);
	pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(mutex, &shared);
	pthread_mutex_lock(mutex);
	for (long i = 0; i < argument(count, words, 1); i++)
		add_waiter(memory);
	say_ready();
	while (getchar() != EOF)
		add_waiter(memory);
	return 0;
}
