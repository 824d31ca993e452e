/*
 * throng SCENE THREADS MILLISECONDS [NUMBER]: many threads that time their own waits.
 *   sites     they sleep at four sites, for multiples of NUMBER microseconds
 *   brief     the same, but each thread ends after three sleeps and is replaced
 *   holders   they need a mutex, which "hog" and "rival" hold for 6 and 3 ms at a time
 *   halves    half of them, with no name of their own, queue for a file's lock; the rest sleep
 *   mappers   they map and unmap memory
 *   requests  each is made for one short task, all on one CPU
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "workload.h"

#define SITES 4
#define HOLDERS 2

static long end_ns, unit_us;
static atomic_long waited_ns[SITES], waits[SITES];
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int holder = HOLDERS;
static pthread_barrier_t all_made;
static char lock_path[64];

static void note(int site, long start_ns)
{
	waited_ns[site] += now_ns() - start_ns;
	waits[site]++;
}

/* All four have the same frame and system call, so only a stack tells them apart. */
#define SITE(name, site, units)                                                                    \
	FRAME static void name(void)                                                               \
	{                                                                                          \
		long start_ns = now_ns();                                                          \
                                                                                                   \
		sleep_us(unit_us *(units));                                                        \
		note(site, start_ns);                                                              \
	}

SITE(site_often, 0, 1)
SITE(site_twin, 1, 1)
SITE(site_medium, 2, 8)
SITE(site_seldom, 3, 40)

static void visit_a_site(unsigned int *seed)
{
	int chance = rand_r(seed) % 100;

	if (chance < 60)
		site_often();
	else if (chance < 90)
		site_twin();
	else if (chance < 98)
		site_medium();
	else
		site_seldom();
}

static unsigned int seed_of(void *number)
{
	return (unsigned int)(uintptr_t)number * 2654435761U;
}

static void *visit_sites(void *number)
{
	unsigned int seed = seed_of(number);

	while (now_ns() < end_ns)
		visit_a_site(&seed);
	return NULL;
}

static void *visit_three(void *number)
{
	unsigned int seed = seed_of(number);

	prctl(PR_SET_NAME, "brief");
	for (int i = 0; i < 3; i++)
		visit_a_site(&seed);
	return NULL;
}

static void *replace(void *number)
{
	for (uintptr_t next = (uintptr_t)number << 20; now_ns() < end_ns; next++)
		pthread_join(start_thread(visit_three, (void *)next), NULL);
	return NULL;
}

FRAME static void look_up(void)
{
	if (pthread_mutex_trylock(&table_lock)) {
		int blamed = holder;
		long start_ns = now_ns();

		pthread_mutex_lock(&table_lock);
		note(blamed, start_ns);
	}
	pthread_mutex_unlock(&table_lock);
}

FRAME static void compact(int own)
{
	pthread_mutex_lock(&table_lock);
	holder = own;
	sleep_us(own ? 3000 : 6000);
	holder = HOLDERS;
	pthread_mutex_unlock(&table_lock);
}

static void *use_table(void *number)
{
	unsigned int seed = seed_of(number);
	uintptr_t own = (uintptr_t)number;

	if (own < HOLDERS)
		prctl(PR_SET_NAME, own ? "rival" : "hog");
	while (now_ns() < end_ns) {
		if (own < HOLDERS) {
			sleep_us(own ? 89000 : 101000);
			compact((int)own);
		} else {
			sleep_us(unit_us / 2 + rand_r(&seed) % unit_us);
			look_up();
		}
	}
	return NULL;
}

FRAME static void take_file(int fd)
{
	long start_ns = now_ns();

	flock(fd, LOCK_EX);
	note(0, start_ns);
}

static void *queue_or_sleep(void *number)
{
	if ((uintptr_t)number % 2) {
		while (now_ns() < end_ns)
			site_twin();
		return NULL;
	}

	int fd = open(lock_path, O_RDWR);

	while (now_ns() < end_ns) {
		take_file(fd);
		sleep_us(500);
		flock(fd, LOCK_UN);
		site_twin();
	}
	return NULL;
}

static void *map_and_unmap(void *unused)
{
	while (now_ns() < end_ns)
		munmap(mmap(NULL, 1 << 18, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
		       1 << 18);
	return unused;
}

static void *serve(void *unused)
{
	prctl(PR_SET_NAME, "request");
	spin_ns(200000);
	/* A wait behind the others on the way out would be missing from its own count. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
	waited_ns[0] += schedstat_of(gettid()).queued_ns;
	waits[0]++;
	return unused;
}

static void serve_requests(pthread_t *threads, long count)
{
	pin_to(0);
	while (now_ns() < end_ns) {
		for (long i = 0; i < count; i++)
			threads[i] = start_thread(serve, NULL);
		for (long i = 0; i < count; i++)
			pthread_join(threads[i], NULL);
	}
}

static void *(*body)(void *);

static void *start_together(void *number)
{
	pthread_barrier_wait(&all_made);
	return body(number);
}

static void report(void)
{
	printf("{\"pid\": %d, \"waited_ns\": [", getpid());
	for (int site = 0; site < SITES; site++)
		printf("%s%ld", site ? ", " : "", (long)waited_ns[site]);
	printf("], \"waits\": [");
	for (int site = 0; site < SITES; site++)
		printf("%s%ld", site ? ", " : "", (long)waits[site]);
	puts("]}");
}

int main(int count, char **words)
{
	long thread_count = argument(count, words, 2),
	     length_ns = argument(count, words, 3) * 1000000;
	pthread_t *threads = calloc(thread_count, sizeof(*threads));

	unit_us = count > 4 ? argument(count, words, 4) : 0;
	snprintf(lock_path, sizeof(lock_path), "/proc/self/fd/%d", memfd_create("lock", 0));
	body = !strcmp(words[1], "sites")     ? visit_sites
	       : !strcmp(words[1], "brief")   ? replace
	       : !strcmp(words[1], "holders") ? use_table
	       : !strcmp(words[1], "halves")  ? queue_or_sleep
	       : !strcmp(words[1], "mappers") ? map_and_unmap
					      : NULL;
	pthread_barrier_init(&all_made, NULL, thread_count + 1);
	for (long i = 0; body && i < thread_count; i++)
		threads[i] = start_thread(start_together, (void *)i);
	end_ns = now_ns() + length_ns;
	if (body)
		pthread_barrier_wait(&all_made);
	else
		serve_requests(threads, thread_count);
	for (long i = 0; body && i < thread_count; i++)
		pthread_join(threads[i], NULL);
	report();
	free(threads);
	return 0;
}
