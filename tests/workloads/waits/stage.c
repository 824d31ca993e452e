#include "stage.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "../workload.h"

#define MS 1000000L
#define BRIEF_ROUNDS 2
#define LONG_HOLD_NS (1100 * MS) /* so that it is open at a tick */
#define OFTEN_FOR_NS (700 * MS)
#define SHORTEST_HOLD_NS (2 * MS)
#define LONGEST_SHORT_HOLD_NS (100 * MS)
#define WATCHDOG_SECONDS 100

struct scene {
	const struct kind *kind;
	long number, leader_tid;
	/* Rounds use the gates in turn, or a quick waiter could pass twice in one. */
	int gates[2][2], done[2];
	long round, round_start_ns, hold_ns, end_ns;
	bool is_over;
	atomic_long started, arrived, finished;
	atomic_long waits, asleep_ns, elapsed_ns;
};

struct moment {
	long wall_ns, awake_ns;
};

static long waiters;
static bool is_long;
static const char *chosen_kind;
static cpu_set_t allowed_cpus;

static _Thread_local struct scene *own_scene;
static _Thread_local int own_schedstat;
static _Thread_local struct moment wait_start;

static long queued_ns(void)
{
	char text[64] = "";

	CHECK(pread(own_schedstat, text, sizeof(text) - 1, 0) > 0);
	return strtol(strchr(text, ' '), NULL, 10);
}

static struct moment this_moment(void)
{
	/* A preemption between the readings would pass for sleep. */
	for (;;) {
		long queued = queued_ns();
		struct moment moment = { now_ns(), queued + clock_ns(CLOCK_THREAD_CPUTIME_ID) };

		if (queued == queued_ns())
			return moment;
	}
}

void stage_begin_wait(void)
{
	wait_start = this_moment();
}

void stage_end_wait(void)
{
	struct moment end = this_moment();
	long elapsed_ns = end.wall_ns - wait_start.wall_ns;

	own_scene->waits++;
	own_scene->elapsed_ns += elapsed_ns;
	own_scene->asleep_ns += elapsed_ns - (end.awake_ns - wait_start.awake_ns);
}

struct scene *stage_scene(void)
{
	return own_scene;
}

long stage_round(void)
{
	return own_scene->round;
}

void stage_join(struct scene *scene)
{
	own_scene = scene;
	if (!own_schedstat)
		own_schedstat = open("/proc/thread-self/schedstat", O_RDONLY);
	CHECK(own_schedstat > 0);
}

long stage_next_hold_ns(void)
{
	struct scene *scene = own_scene;
	long now = now_ns(), overhead_ns = now - scene->round_start_ns - scene->hold_ns;

	scene->round++;
	scene->round_start_ns = now;
	if (scene->round <= BRIEF_ROUNDS) {
		scene->end_ns = now + OFTEN_FOR_NS;
		scene->hold_ns = SHORTEST_HOLD_NS;
	} else if (is_long) {
		scene->hold_ns = scene->round == BRIEF_ROUNDS + 1 ? LONG_HOLD_NS : 0;
	} else if (now < scene->end_ns || scene->round <= 2 * BRIEF_ROUNDS) {
		/* However slow the machine is, the hold should be most of a round. */
		scene->hold_ns = MIN(MAX(4 * overhead_ns, SHORTEST_HOLD_NS), LONGEST_SHORT_HOLD_NS);
	} else {
		scene->hold_ns = 0;
	}
	return scene->hold_ns;
}

static void open_gate(const struct scene *scene)
{
	static const char passes[STAGE_MAX_WAITERS];

	CHECK(write(scene->gates[scene->round % 2][1], passes, waiters) == waiters);
}

FRAME void stage_hold(void)
{
	open_gate(own_scene);
	while (own_scene->arrived < waiters * own_scene->round)
		sleep_us(500);
	sleep_us(own_scene->hold_ns / 1000);
}

void stage_be_leader(void)
{
	struct scene *scene = own_scene;
	char byte;

	while (stage_next_hold_ns()) {
		scene->kind->lead();
		CHECK(read(scene->done[0], &byte, 1) == 1);
	}
	scene->is_over = true;
	open_gate(scene);
}

void stage_be_waiter(long waiter)
{
	struct scene *scene = own_scene;
	char byte;

	for (long round = 1;; round++) {
		CHECK(read(scene->gates[round % 2][0], &byte, 1) == 1);
		if (scene->is_over)
			return;
		stage_begin_wait();
		scene->arrived++;
		scene->kind->wait(waiter);
		stage_end_wait();
		if (++scene->finished == waiters * round)
			CHECK(write(scene->done[1], &byte, 1) == 1);
	}
}

/*
 * Condition variables and the like come with a mutex. Threads that share a CPU, and do not preempt
 * each other when they wake, seldom wait for it.
 */
static void keep_out_of_each_others_way(const struct scene *scene)
{
	long skipped = scene->number % CPU_COUNT(&allowed_cpus);
	int cpu = 0;

	while (!CPU_ISSET(cpu, &allowed_cpus) || skipped--)
		cpu++;
	pin_to(cpu);
	/* musl's sched_setscheduler() always fails. */
	CHECK(!syscall(SYS_sched_setscheduler, 0, SCHED_BATCH, &(struct sched_param){ 0 }));
}

static FRAME void *waiter_thread(void *scene)
{
	stage_join(scene);
	stage_be_waiter(own_scene->started++);
	return NULL;
}

static FRAME void *leader_thread(void *argument)
{
	struct scene *scene = argument;
	pthread_t threads[STAGE_MAX_WAITERS];
	long count = waiters;

	stage_join(scene);
	scene->leader_tid = syscall(SYS_gettid);
	prctl(PR_SET_NAME, scene->kind->name);
	if (strcmp(scene->kind->reason, "lock") != 0)
		keep_out_of_each_others_way(scene);
	if (scene->kind->run) {
		scene->kind->run();
		return NULL;
	}
	for (long i = 0; i < count; i++)
		threads[i] = start_thread(waiter_thread, scene);
	prctl(PR_SET_NAME, "leader");
	stage_be_leader();
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return NULL;
}

long stage_set_up(int count, char **words)
{
	struct rlimit files;

	waiters = argument(count, words, 1);
	CHECK(count > 2 && waiters > 0 && waiters <= STAGE_MAX_WAITERS);
	is_long = !strcmp(words[2], "long");
	chosen_kind = count > 3 ? words[3] : NULL;
	CHECK(!sched_getaffinity(0, sizeof(allowed_cpus), &allowed_cpus));
	CHECK(!getrlimit(RLIMIT_NOFILE, &files));
	files.rlim_cur = files.rlim_max;
	CHECK(!setrlimit(RLIMIT_NOFILE, &files));
	/* Grow the table of descriptors now: with threads, that waits for a grace period. */
	close(fcntl(STDERR_FILENO, F_DUPFD, MIN(files.rlim_max - 1, 20 * waiters)));
	alarm(WATCHDOG_SECONDS);
	return waiters;
}

static void print_scene(const struct scene *scene)
{
	printf("{\"name\": \"%s\", \"reason\": \"%s\", \"leader\": %ld, \"waits\": %ld, "
	       "\"asleep_ns\": %ld, \"elapsed_ns\": %ld}\n",
	       scene->kind->name, scene->kind->reason, scene->leader_tid, (long)scene->waits,
	       (long)scene->asleep_ns, (long)scene->elapsed_ns);
}

static FRAME void join_wait(const pthread_t *threads, long count)
{
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

void stage_play(const struct kind *kinds, long count)
{
	static const struct kind join = { .name = "join", .reason = "parked" };
	static struct scene scenes[32], joining = { .kind = &join };
	pthread_t leaders[32];
	long playing = 0;

	CHECK(count <= 32);
	prctl(PR_SET_NAME, join.name);
	for (long i = 0; i < count; i++) {
		struct scene *scene = &scenes[playing];

		if (chosen_kind && strcmp(chosen_kind, kinds[i].name) != 0)
			continue;
		scene->kind = &kinds[i];
		scene->number = i;
		CHECK(!pipe(scene->gates[0]) && !pipe(scene->gates[1]) && !pipe(scene->done));
		leaders[playing++] = start_thread(leader_thread, scene);
	}
	stage_join(&joining);
	stage_begin_wait();
	join_wait(leaders, playing);
	stage_end_wait();
	for (long i = 0; i < playing; i++)
		print_scene(&scenes[i]);
	print_scene(&joining);
	fflush(stdout);
}
