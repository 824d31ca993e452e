/* tallies MILLISECONDS: two threads count side by side, through C11 and a kernel-style helper. */
#include <sched.h>
#include <stdatomic.h>

#include "workload.h"

static struct {
	atomic_long hits;
	long misses;
} __attribute__((aligned(64))) tallies;

static inline void arch_atomic64_inc(long *counter)
{
	__atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

static inline void atomic_long_inc(long *counter)
{
	arch_atomic64_inc(counter);
}

/* It is inlined too, but is the program's own. */
static inline void note_miss(void)
{
	atomic_long_inc(&tallies.misses); // misses
}

static void stay_on_cpu(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void *count_hits(void *unused)
{
	for (stay_on_cpu(0);;)
		atomic_fetch_add(&tallies.hits, 1); // hits
	return unused;
}

static void *count_misses(void *unused)
{
	for (stay_on_cpu(1);;)
		note_miss();
	return unused;
}

int main(int count, char **words)
{
	start_thread(count_hits, NULL);
	start_thread(count_misses, NULL);
	sleep_us(argument(count, words, 1) * 1000);
	return 0;
}
