/* Waits that go to the kernel with no library to name them. See stage.h. */
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/syscall.h>

#include "../workload.h"
#include "stage.h"

static long waiters;

#define FUTEX(word, operation, value) syscall(SYS_futex, word, operation, value, NULL, NULL, 0)

static atomic_int events;

static FRAME void counter_wait(long waiter)
{
	for (int seen; (seen = events) < stage_round();)
		FUTEX(&events, FUTEX_WAIT_PRIVATE, seen);
	KEEP_FRAME();
}

static FRAME void counter_lead(void)
{
	stage_hold();
	events++;
	FUTEX(&events, FUTEX_WAKE_PRIVATE, INT_MAX);
	KEEP_FRAME();
}

static int semaphores;

static FRAME void sysv_wait(long waiter)
{
	CHECK(!semop(semaphores, &(struct sembuf){ .sem_op = -1 }, 1));
	KEEP_FRAME();
}

static FRAME void sysv_lead(void)
{
	stage_hold();
	CHECK(!semop(semaphores, &(struct sembuf){ .sem_op = (short)waiters }, 1));
	KEEP_FRAME();
}

/* A home-made lock, laid out as glibc's mutex is, with a bystander where that has its owner. */
static struct {
	_Alignas(64) atomic_int state;
	int count, bystander, users, rest[6];
} decoy = { .users = 1 };

enum {
	FREE,
	HELD,
	CONTENDED
};

static inline __attribute__((always_inline)) void enter(void)
{
	if (atomic_compare_exchange_strong(&decoy.state, &(int){ FREE }, HELD))
		return;
	while (atomic_exchange(&decoy.state, CONTENDED) != FREE)
		FUTEX(&decoy.state, FUTEX_WAIT_PRIVATE, CONTENDED);
}

static inline __attribute__((always_inline)) void leave(void)
{
	if (atomic_exchange(&decoy.state, FREE) == CONTENDED)
		FUTEX(&decoy.state, FUTEX_WAKE_PRIVATE, 1);
}

static void *stand_by(void *unused)
{
	prctl(PR_SET_NAME, "bystander");
	decoy.bystander = gettid();
	for (;;)
		sleep_us(50000);
	return NULL;
}

static FRAME void decoy_wait(long waiter)
{
	enter();
	leave();
	KEEP_FRAME();
}

static FRAME void decoy_lead(void)
{
	enter();
	stage_hold();
	leave();
	KEEP_FRAME();
}

int main(int count, char **words)
{
	static const struct kind kinds[] = {
		KIND(counter, "futex"),
		KIND(sysv, "parked"),
		KIND(decoy, "lock"),
	};

	waiters = stage_set_up(count, words);
	semaphores = semget(IPC_PRIVATE, 1, 0600);
	CHECK(semaphores >= 0);
	start_thread(stand_by, NULL);
	stage_play(kinds, sizeof(kinds) / sizeof(kinds[0]));
	CHECK(!semctl(semaphores, 0, IPC_RMID));
	return 0;
}
