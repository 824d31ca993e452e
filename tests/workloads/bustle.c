/*
 * bustle MILLISECONDS PERIOD_MS [FROM_MS UNTIL_MS]: switches too often for hooks to stay attached,
 * beside threads that measure themselves.
 *
 *   ping, pong  wake each other without a pause, from FROM_MS until UNTIL_MS
 *   phases      sleeps in one function for half of each period, and in another for the other half
 *   staller     sleeps briefly, but now and then for 205 ms
 *   waiter      waits for a mutex, which holder holds while it sleeps
 *   brief       is a new thread each time, which computes and ends
 *   zombie      is a child that sleeps for half of the time, and is never reaped
 */
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "workload.h"

#define STALL_US 205000

static long start_ns, end_ns, period_ns, busy_from_ns, busy_until_ns;
static long first_ns, second_ns, stalls, stalled_ns, lock_ns, brief_ns, briefs;
static int there[2], back[2];
static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;

static struct thread {
	const char *name;
	void (*step)(void);
	pthread_t handle;
	struct schedstat times;
	long life_ns, switches;
} threads[7];

static void ping(void)
{
	char byte = 0;

	if (now_ns() < busy_from_ns || now_ns() > busy_until_ns)
		sleep_us(10000);
	CHECK(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) >= 0);
}

static void pong(void)
{
	char byte;

	CHECK(read(there[0], &byte, 1) >= 0 && write(back[1], &byte, 1) == 1);
}

/* These two have frames of one size, so that only their stacks tell them apart. */
FRAME static void sleep_in_first(void)
{
	sleep_us(900);
}

FRAME static void sleep_in_second(void)
{
	sleep_us(901);
}

static void phases(void)
{
	long before_ns = now_ns();
	bool is_first = (before_ns - start_ns) % period_ns < period_ns / 2;

	if (is_first)
		sleep_in_first();
	else
		sleep_in_second();
	*(is_first ? &first_ns : &second_ns) += now_ns() - before_ns;
}

FRAME static void stall(void)
{
	sleep_us(STALL_US);
}

static void staller(void)
{
	for (long count = 200 + random() % 200; count--;)
		sleep_us(500);

	long before_ns = now_ns();

	stall();
	stalled_ns += now_ns() - before_ns;
	stalls++;
}

FRAME static void rest_with_lock(void)
{
	sleep_us(3000);
}

static void holder(void)
{
	pthread_mutex_lock(&ledger_lock);
	rest_with_lock();
	pthread_mutex_unlock(&ledger_lock);
	sleep_us(1000);
}

static void waiter(void)
{
	long before_ns = now_ns();

	pthread_mutex_lock(&ledger_lock);
	lock_ns += now_ns() - before_ns;
	pthread_mutex_unlock(&ledger_lock);
	sleep_us(2000);
}

static void *be_brief(void *unused)
{
	prctl(PR_SET_NAME, "brief");
	spin_ns(1000000);
	brief_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID);
	briefs++;
	return unused;
}

static void spawner(void)
{
	pthread_join(start_thread(be_brief, NULL), NULL);
	sleep_us(30000);
}

static void *live(void *argument)
{
	struct thread *thread = argument;
	long born_ns = now_ns() - schedstat_of(gettid()).queued_ns;
	struct rusage usage;

	prctl(PR_SET_NAME, thread->name);
	while (now_ns() < end_ns)
		thread->step();
	if (thread->step == ping)
		close(there[1]);
	if (thread->step == pong)
		close(back[1]);
	getrusage(RUSAGE_THREAD, &usage);
	thread->switches = usage.ru_nvcsw + usage.ru_nivcsw;
	thread->times = schedstat_of(gettid());
	thread->life_ns = now_ns() - born_ns;
	return NULL;
}

static void leave_zombie(void)
{
	if (fork())
		return;
	prctl(PR_SET_NAME, "zombie");
	while (now_ns() < (start_ns + end_ns) / 2)
		sleep_us(10000);
	_exit(0);
}

int main(int count, char **words)
{
	const struct thread kinds[] = {
		{ .name = "ping", .step = ping },	{ .name = "pong", .step = pong },
		{ .name = "phases", .step = phases },	{ .name = "staller", .step = staller },
		{ .name = "holder", .step = holder },	{ .name = "waiter", .step = waiter },
		{ .name = "spawner", .step = spawner },
	};

	memcpy(threads, kinds, sizeof(threads));
	start_ns = now_ns();
	end_ns = start_ns + argument(count, words, 1) * 1000000;
	period_ns = argument(count, words, 2) * 1000000;
	busy_from_ns = count > 3 ? start_ns + argument(count, words, 3) * 1000000 : start_ns;
	busy_until_ns = count > 3 ? start_ns + argument(count, words, 4) * 1000000 : end_ns;
	leave_zombie();
	CHECK(!pipe(there) && !pipe(back));
	for (size_t i = 0; i < sizeof(threads) / sizeof(*threads); i++)
		threads[i].handle = start_thread(live, &threads[i]);
	printf("{");
	for (size_t i = 0; i < sizeof(threads) / sizeof(*threads); i++) {
		const struct thread *thread = &threads[i];

		pthread_join(thread->handle, NULL);
		printf("\"%s\": {\"running_ns\": %ld, \"queued_ns\": %ld, \"life_ns\": %ld, "
		       "\"switches\": %ld}, ",
		       thread->name, thread->times.running_ns, thread->times.queued_ns,
		       thread->life_ns, thread->switches);
	}
	printf("\"first_ns\": %ld, \"second_ns\": %ld, \"stalls\": %ld, \"stalled_ns\": %ld, "
	       "\"lock_ns\": %ld, \"brief_ns\": %ld, \"briefs\": %ld, \"start_ns\": %ld}\n",
	       first_ns, second_ns, stalls, stalled_ns, lock_ns, brief_ns, briefs, start_ns);
	return 0;
}
