/*
 * Usage: sharers CASE MILLISECONDS
 * Two threads or processes that use cache lines in a known way. It prints the address of the line
 * that the case is about, and how many steps they took.
 */
#include <stdalign.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "workload.h"

#define LINE 64
#define BATCH 20000
#define NODES (1 << 20)

struct {
	alignas(LINE) volatile long hits;
	volatile long misses;
} stats;

struct slot {
	volatile long sum;
	volatile long count;
};

alignas(LINE) struct slot slots[4];

struct {
	alignas(LINE) pthread_spinlock_t first;
	pthread_spinlock_t second;
} spinlocks;

struct {
	alignas(LINE) pthread_mutex_t mutex;
	volatile long done[2];
} queue;

struct {
	alignas(LINE) volatile long count;
} padded[2], turn;

alignas(LINE) struct {
	volatile unsigned int busy : 8;
	unsigned int : 0;
	volatile unsigned int done : 8;
} flags;

struct node {
	alignas(LINE) struct node *next;
};

static volatile long *counters;
static struct node *nodes;

FRAME static void count_global(long me)
{
	for (int i = 0; i < BATCH; i++) {
		if (me)
			stats.misses++;
		else
			stats.hits++;
	}
}

/* Both stores are followed by the same instruction, one of them by way of a jump. */
FRAME static void count_in_branches(long me)
{
#ifdef __x86_64__
	for (int i = 0; i < BATCH; i++)
		__asm__ volatile("test %2, %2; jz 1f; incq %0; jmp 2f; 1: incq %1; 2:"
				 : "+m"(stats.misses), "+m"(stats.hits)
				 : "r"(me)
				 : "cc");
#else
	count_global(me);
#endif
}

FRAME static void count_own(long me)
{
	volatile long *own = &counters[me];

	for (int i = 0; i < BATCH; i++)
		++*own;
}

FRAME static void add_atomically(long me)
{
	for (int i = 0; i < BATCH; i++)
		__atomic_fetch_add(me ? &stats.misses : &stats.hits, 1, __ATOMIC_SEQ_CST);
}

FRAME static void add_to_one(long me)
{
	(void)me;
	for (int i = 0; i < BATCH; i++)
		__atomic_fetch_add(&stats.hits, 1, __ATOMIC_SEQ_CST);
}

FRAME static void read_only(long me)
{
	(void)me;
	for (int i = 0; i < BATCH; i++)
		(void)stats.misses;
}

FRAME static void write_or_read(long me)
{
	(me ? read_only : count_global)(me);
}

FRAME static void fill_slot(long me)
{
	struct slot *own = &slots[2 + me];

	for (int i = 0; i < BATCH; i++) {
		own->sum += i;
		own->count++;
	}
}

FRAME static void take_own_spinlock(long me)
{
	for (int i = 0; i < BATCH; i++) {
		pthread_spin_lock(me ? &spinlocks.second : &spinlocks.first);
		pthread_spin_unlock(me ? &spinlocks.second : &spinlocks.first);
	}
}

FRAME static void take_mutex(long me)
{
	(void)me;
	for (int i = 0; i < BATCH; i++) {
		pthread_mutex_lock(&queue.mutex);
		pthread_mutex_unlock(&queue.mutex);
	}
}

FRAME static void count_beside_mutex(long me)
{
	for (int i = 0; i < BATCH; i++) {
		pthread_mutex_lock(&queue.mutex);
		pthread_mutex_unlock(&queue.mutex);
		queue.done[me]++;
	}
}

FRAME static void count_padded(long me)
{
	for (int i = 0; i < BATCH; i++)
		__atomic_fetch_add(&padded[me].count, 1, __ATOMIC_SEQ_CST);
}

FRAME static void chase(long me)
{
	static __thread struct node *at;

	at = at ? at : &nodes[me];
	for (int i = 0; i < BATCH; i++)
		at = at->next;
}

FRAME static void take_turn(long me)
{
	for (long end = now_ns() + 10000000; turn.count % 2 != me;) {
		if (now_ns() > end)
			return;
	}
	for (int i = 0; i < 5; i++)
		add_atomically(me);
	turn.count++;
}

FRAME static void join_late(long me)
{
	static __thread bool has_waited;

	if (me && !has_waited)
		sleep_us(4000000);
	has_waited = true;
	add_atomically(me);
}

FRAME static void flip_bits(long me)
{
	for (int i = 0; i < BATCH; i++) {
		if (me)
			flags.done++;
		else
			flags.busy++;
	}
}

enum arrangement {
	THREADS,
	GENERATIONS,
	ONE_THREAD,
	ONE_CPU,
	FORKED,
	MAPPED_TWICE,
};

static const struct example {
	const char *name;
	void (*step)(long me);
	const volatile void *line; /* NULL for the counters */
	enum arrangement arrangement;
} examples[] = {
	{ "globals", count_global, &stats, THREADS },
	{ "branches", count_in_branches, &stats, THREADS },
	{ "heap", count_own, NULL, THREADS },
	{ "atomics", add_atomically, &stats, THREADS },
	{ "reader", write_or_read, &stats, THREADS },
	{ "slots", fill_slot, slots, THREADS },
	{ "spinlocks", take_own_spinlock, &spinlocks, THREADS },
	{ "processes", count_own, NULL, MAPPED_TWICE },
	{ "one-atomic", add_to_one, &stats, THREADS },
	{ "mutex", take_mutex, &queue, THREADS },
	{ "beside-mutex", count_beside_mutex, &queue, THREADS },
	{ "bits", flip_bits, &flags, THREADS },
	{ "generations", add_atomically, &stats, GENERATIONS },
	{ "late", join_late, &stats, THREADS },
	{ "padded", count_padded, padded, THREADS },
	{ "read-only", read_only, &stats, THREADS },
	{ "one-thread", add_atomically, &stats, ONE_THREAD },
	{ "one-cpu", add_atomically, &stats, ONE_CPU },
	{ "chase", chase, NULL, THREADS },
	{ "turns", take_turn, &stats, THREADS },
	{ "forked", add_atomically, &stats, FORKED },
};

static const struct example *example;
static long end_ns;

static void *work(void *argument)
{
	long me = (long)argument, steps = 0;

	pin_to(example->arrangement == ONE_CPU ? 0 : (int)me);
	for (; now_ns() < end_ns; steps++)
		example->step(me);
	return (void *)steps;
}

static void *work_briefly(void *argument)
{
	pin_to((int)(long)argument);
	for (long until_ns = now_ns() + 200000000; now_ns() < until_ns;)
		example->step((long)argument);
	return NULL;
}

static void replace_threads(void)
{
	while (now_ns() < end_ns) {
		pthread_t first = start_thread(work_briefly, NULL),
			  second = start_thread(work_briefly, (void *)1);

		pthread_join(first, NULL);
		pthread_join(second, NULL);
	}
}

static void *map_counters(int fd)
{
	void *mapping = mmap(NULL, LINE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	CHECK(mapping != MAP_FAILED);
	return mapping;
}

static void link_nodes(void)
{
	CHECK((nodes = aligned_alloc(LINE, NODES * sizeof(*nodes))));
	for (long i = 0; i < NODES; i++)
		nodes[i].next = &nodes[(i * 1664525 + 1013904223) % NODES];
}

int main(int count, char **words)
{
	long length_ms = argument(count, words, 2), steps = 0;
	int fd = memfd_create("counters", 0);
	void *other_steps = NULL;
	pid_t child = 0;

	for (size_t i = 0; i < sizeof(examples) / sizeof(*examples); i++)
		example = strcmp(words[1], examples[i].name) ? example : &examples[i];
	CHECK(example && !ftruncate(fd, LINE));
	counters =
		example->arrangement == MAPPED_TWICE ? map_counters(fd) : aligned_alloc(LINE, LINE);
	pthread_spin_init(&spinlocks.first, 0);
	pthread_spin_init(&spinlocks.second, 0);
	if (example->step == chase)
		link_nodes();
	say_ready();
	end_ns = now_ns() + length_ms * 1000000;

	const volatile void *line = example->line ? example->line : counters;

	if (example->arrangement >= FORKED && !(child = fork())) {
		counters = map_counters(fd);
		work((void *)1);
		_exit(0);
	}
	if (example->arrangement == GENERATIONS) {
		replace_threads();
	} else if (example->arrangement == THREADS || example->arrangement == ONE_CPU) {
		pthread_t other = start_thread(work, (void *)1);

		steps = (long)work(0);
		pthread_join(other, &other_steps);
	} else {
		steps = (long)work(0);
	}
	waitpid(child, NULL, 0);
	printf("{\"pid\": %d, \"address\": \"%p\", \"steps\": %ld}\n", getpid(), (const void *)line,
	       steps + (long)other_steps);
	return 0;
}
