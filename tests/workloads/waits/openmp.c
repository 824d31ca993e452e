/* The waits of OpenMP. See stage.h. */
#include <omp.h>

#include "../workload.h"
#include "stage.h"

static long waiters;

static FRAME void critical_wait(long waiter)
{
	static volatile long visits;

#pragma omp critical(section)
	visits++;
	KEEP_FRAME();
}

static FRAME void critical_lead(void)
{
#pragma omp critical(section)
	stage_hold();
	KEEP_FRAME();
}

static FRAME void unnamed_wait(long waiter)
{
	static volatile long visits;

#pragma omp critical
	visits++;
	KEEP_FRAME();
}

static FRAME void unnamed_lead(void)
{
#pragma omp critical
	stage_hold();
	KEEP_FRAME();
}

static omp_lock_t simple_lock;

static FRAME void simple_wait(long waiter)
{
	omp_set_lock(&simple_lock);
	omp_unset_lock(&simple_lock);
	KEEP_FRAME();
}

static FRAME void simple_lead(void)
{
	omp_set_lock(&simple_lock);
	stage_hold();
	omp_unset_lock(&simple_lock);
	KEEP_FRAME();
}

static omp_nest_lock_t nested_lock;

static FRAME void nested_wait(long waiter)
{
	omp_set_nest_lock(&nested_lock);
	omp_unset_nest_lock(&nested_lock);
	KEEP_FRAME();
}

static FRAME void nested_lead(void)
{
	omp_set_nest_lock(&nested_lock);
	stage_hold();
	omp_unset_nest_lock(&nested_lock);
	KEEP_FRAME();
}

static FRAME void barrier_wait(long waiter)
{
#pragma omp barrier
	KEEP_FRAME();
}

static FRAME void barrier_lead(void)
{
	stage_hold();
#pragma omp barrier
	KEEP_FRAME();
}

static void barrier_run(void)
{
	struct scene *scene = stage_scene();

#pragma omp parallel num_threads(waiters + 1)
	{
		stage_join(scene);
		if (omp_get_thread_num())
			stage_be_waiter(omp_get_thread_num() - 1);
		else
			stage_be_leader();
	}
}

/* The runtime's threads wait from the end of one parallel region to the start of the next. */
static void pool_run(void)
{
	struct scene *scene = stage_scene();
	long hold_ns;

	do {
		hold_ns = stage_next_hold_ns();
#pragma omp parallel num_threads(waiters + 1)
		if (omp_get_thread_num()) {
			if (stage_scene() == scene)
				stage_end_wait();
			stage_join(scene);
			stage_begin_wait();
		}
		sleep_us(hold_ns / 1000);
	} while (hold_ns);
}

int main(int count, char **words)
{
	static const struct kind kinds[] = {
		KIND(critical, "lock"),
		KIND(unnamed, "lock"),
		KIND(simple, "lock"),
		KIND(nested, "lock"),
		{ "barrier", "parked", barrier_wait, barrier_lead, barrier_run },
		{ "pool", "parked", NULL, NULL, pool_run },
	};

	waiters = stage_set_up(count, words);
	omp_init_lock(&simple_lock);
	omp_init_nest_lock(&nested_lock);
	stage_play(kinds, sizeof(kinds) / sizeof(kinds[0]));
	return 0;
}
