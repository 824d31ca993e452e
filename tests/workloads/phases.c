/*
 * Times its own phases, by the wall clock and by each thread's CPU clock.
 *
 *   phases cycle THREADS MS     each thread computes twice, sleeps, and queues behind a hog
 *   phases periodic HZ MS       two pieces of work, and a sleep until the next period
 *   phases serial MS            one thread works for MS, and then two for MS each
 *   phases lull MS              it sleeps alone, and then computes while four threads wait for it
 *   phases relay MS             three threads take turns to compute
 *   phases hot MS               never waits
 *   phases owner MS             a lock's owner computes, more of it outside the lock than inside
 *   phases stuck_owner MS       it never lets go
 *   phases producer MS          a reader waits for a writer that computes
 *   phases slow_producer MS     it writes once, and computes something else just before
 */
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "workload.h"

#define THREAD_LIMIT 1000
#define MS 1000000L

enum phase {
	CRUNCH,
	HASH,
	DOZE,
	QUEUE,
	PHASES
};

static const char *const names[PHASES] = { "crunch", "hash", "doze", "queue" };
static atomic_long wall_ns[PHASES], cpu_ns[PHASES];
static long end_ns, stretch_ns = MS;
static volatile unsigned long sink;

static struct life {
	long tid, start_ns, end_ns;
} lives[THREAD_LIMIT];

/* It looks at the clock seldom, so that nearly all of the time is the caller's own. */
static inline __attribute__((always_inline)) void compute(clockid_t clock, long until_ns)
{
	for (unsigned long value = sink; clock_ns(clock) < until_ns; sink = value) {
		for (int i = 0; i < 8000; i++)			 /* the hot line */
			value = value * 6364136223846793005 + 1; /* the hot line, too */
	}
}

#define COMPUTING(name)                                                                            \
	static FRAME void name(long ns)                                                            \
	{                                                                                          \
		compute(CLOCK_THREAD_CPUTIME_ID, clock_ns(CLOCK_THREAD_CPUTIME_ID) + ns);          \
	}

COMPUTING(crunch)
COMPUTING(hash)
COMPUTING(prepare)
COMPUTING(checksum)

static FRAME void doze(long ns)
{
	sleep_us(ns / 1000);
}

/* The hog has this CPU too, so a yield waits for the rest of its slice. */
static FRAME void queue(long ns)
{
	for (long until_ns = now_ns() + ns; now_ns() < until_ns;)
		sched_yield();
	KEEP_FRAME();
}

static FRAME void doze_till(long time_ns)
{
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
			&(struct timespec){ time_ns / 1000000000, time_ns % 1000000000 }, NULL);
	KEEP_FRAME();
}

static void timed(enum phase phase, void (*work)(long), long argument)
{
	long wall = now_ns(), cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	work(argument);
	cpu_ns[phase] += clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu;
	wall_ns[phase] += now_ns() - wall;
}

static void *cycle(void *argument)
{
	struct life *life = argument;

	life->tid = gettid();
	while (now_ns() < end_ns) {
		timed(CRUNCH, crunch, 3 * stretch_ns);
		timed(HASH, hash, stretch_ns);
		timed(DOZE, doze, 20 * MS);
		timed(QUEUE, queue, 15 * MS);
	}
	life->end_ns = now_ns();
	return NULL;
}

static pid_t start_hog(void)
{
	pid_t hog = fork();

	if (hog)
		return hog;
	prctl(PR_SET_NAME, "hog");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;)
		sink++;
}

static void run_cycles(long count)
{
	static pthread_t threads[THREAD_LIMIT];

	CHECK(count <= THREAD_LIMIT);
	stretch_ns = count == 1 ? 4 * MS : MS / 4;
	if (count == 1)
		pin_to(sched_getcpu());

	pid_t hog = start_hog();

	for (long i = 0; i < count; i++) {
		pthread_t thread = start_thread(cycle, &lives[i]);

		/* Its life begins inside that call, and this is the nearest time that is known. */
		lives[i].start_ns = now_ns();
		threads[i] = thread;
	}
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	kill(hog, SIGKILL);
	waitpid(hog, NULL, 0);
}

static void run_periods(long hz)
{
	long period_ns = 1000 * MS / hz;

	prctl(PR_SET_TIMERSLACK, 1);
	for (long next_ns = now_ns() / period_ns * period_ns; next_ns < end_ns;) {
		timed(CRUNCH, crunch, period_ns * 3 / 10);
		timed(HASH, hash, period_ns / 10);
		next_ns += period_ns;
		timed(DOZE, doze_till, next_ns);
	}
}

static void *hash_for(void *ns)
{
	timed(HASH, hash, *(long *)ns);
	return NULL;
}

static void run_serial_and_parallel(long ns)
{
	timed(CRUNCH, crunch, ns);

	pthread_t other = start_thread(hash_for, &ns);

	hash_for(&ns);
	pthread_join(other, NULL);
}

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_over;

static FRAME void *reader(void *unused)
{
	pthread_setname_np(pthread_self(), "reader");
	while (!is_over) {
		pthread_mutex_lock(&ledger_lock);
		pthread_mutex_unlock(&ledger_lock);
		sleep_us(200);
	}
	return unused;
}

static FRAME void run_owner(long outside_ns, long inside_ns)
{
	pthread_t thread = start_thread(reader, NULL);

	while (now_ns() < end_ns) {
		prepare(outside_ns);
		pthread_mutex_lock(&ledger_lock);
		checksum(inside_ns);
		pthread_mutex_unlock(&ledger_lock);
	}
	is_over = true;
	pthread_join(thread, NULL);
}

static FRAME void *consumer(void *pipe)
{
	char byte;

	while (read(*(int *)pipe, &byte, 1) == 1)
		continue;
	return NULL;
}

static FRAME void run_producer(long first_ns, long last_ns)
{
	int ends[2];

	CHECK(!pipe(ends));

	pthread_t thread = start_thread(consumer, &ends[0]);

	while (now_ns() < end_ns) {
		prepare(first_ns);
		checksum(last_ns);
		CHECK(write(ends[1], "", 1) == 1);
	}
	close(ends[1]);
	pthread_join(thread, NULL);
}

static void run_lull(long ns)
{
	pthread_t readers[4];

	timed(DOZE, doze, ns);
	pthread_mutex_lock(&ledger_lock);
	for (int i = 0; i < 4; i++)
		readers[i] = start_thread(reader, NULL);
	timed(CRUNCH, crunch, ns / 2);
	is_over = true;
	pthread_mutex_unlock(&ledger_lock);
	for (int i = 0; i < 4; i++)
		pthread_join(readers[i], NULL);
}

static sem_t batons[3];

static __attribute__((noinline)) void await_baton(sem_t *baton)
{
	while (sem_wait(baton))
		continue;
}

static void *run_leg(void *baton)
{
	sem_t *next = &batons[((sem_t *)baton - batons + 1) % 3];

	for (bool is_last = false; !is_last; sem_post(next)) {
		await_baton(baton);
		crunch(20 * MS);
		is_last = now_ns() >= end_ns;
	}
	return NULL;
}

static void run_relay(void)
{
	for (int i = 0; i < 3; i++)
		sem_init(&batons[i], 0, i == 0);

	pthread_t second = start_thread(run_leg, &batons[1]),
		  third = start_thread(run_leg, &batons[2]);

	run_leg(&batons[0]);
	pthread_join(second, NULL);
	pthread_join(third, NULL);
}

static void report(void)
{
	printf("{\"pid\":%d,\"phases\":{", getpid());
	for (enum phase phase = 0; phase < PHASES; phase++)
		printf("%s\"%s\":{\"wall_ns\":%ld,\"cpu_ns\":%ld}", phase ? "," : "", names[phase],
		       (long)wall_ns[phase], (long)cpu_ns[phase]);
	printf("},\"lives\":{");
	for (int i = 0; i < THREAD_LIMIT && lives[i].tid; i++)
		printf("%s\"%ld\":%ld", i ? "," : "", lives[i].tid,
		       lives[i].end_ns - lives[i].start_ns);
	printf("}}\n");
}

int main(int count, char **words)
{
	long ns = argument(count, words, count - 1) * MS;
	const char *mode = words[1];

	end_ns = now_ns() + ns;
	if (!strcmp(mode, "cycle"))
		run_cycles(argument(count, words, 2));
	else if (!strcmp(mode, "periodic"))
		run_periods(argument(count, words, 2));
	else if (!strcmp(mode, "serial"))
		run_serial_and_parallel(ns);
	else if (!strcmp(mode, "lull"))
		run_lull(ns);
	else if (!strcmp(mode, "relay"))
		run_relay();
	else if (!strcmp(mode, "owner"))
		run_owner(6 * MS, 4 * MS);
	else if (!strcmp(mode, "stuck_owner"))
		run_owner(0, ns);
	else if (!strcmp(mode, "producer"))
		run_producer(0, 5 * MS);
	else if (!strcmp(mode, "slow_producer"))
		run_producer(ns / 10 * 8, ns / 10 * 2);
	else
		timed(CRUNCH, crunch, ns);
	report();
	return 0;
}
