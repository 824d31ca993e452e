/* The scheduler's stopwatches, on made-up clocks. No test can make a hypervisor steal time. */
#include "bpf_host.h"

#include "bpf/run_time.bpf.h"

static struct rq queues[2];
static struct task_struct thread;
static struct run_time run;

static void move_to(uint32_t cpu)
{
	kernel.cpu = thread.thread_info.cpu = cpu;
	thread.se.cfs_rq = &queues[cpu].cfs;
}

static int set_up(void **state)
{
	for (int cpu = 0; cpu < 2; cpu++)
		queues[cpu] =
			(struct rq){ .cfs.rq = &queues[cpu],
				     .cpu = cpu,
				     .prev_steal_time_rq = (uint64_t)(1 + cpu) * 100 * SECOND };
	run = (struct run_time){ 0 };
	kernel.now = SECOND;
	move_to(0);
	return 0;
}

static void pass(uint64_t ms, uint64_t stolen_ms)
{
	kernel.now += ms * MS;
	thread.se.sum_exec_runtime += run.on_cpu & STOPWATCH_RUNNING ? (ms - stolen_ms) * MS : 0;
	queues[kernel.cpu].prev_steal_time_rq += stolen_ms * MS;
}

static void expect(uint64_t on_cpu_ms, uint64_t stolen_ms)
{
	struct task_record record;

	read_run_time(&record, &run, &thread, kernel.now);
	assert_int_equal(record.on_cpu_ns, on_cpu_ms * MS);
	assert_int_equal(record.stolen_ns, stolen_ms * MS);
}

TEST(only_what_is_stolen_during_its_runs_is_a_task_s)
{
	start_running(&run, &thread, read_clocks(&thread));
	pass(10, 3);
	expect(10, 3);
	stop_running(&run, &thread, read_clocks(&thread));
	pass(50, 20);
	stop_running(&run, &thread, read_clocks(&thread));
	expect(10, 3);
	move_to(1);
	start_running(&run, &thread, read_clocks(&thread));
	pass(10, 4);
	expect(20, 7);
	stop_running(&run, &thread, read_clocks(&thread));
	expect(20, 7);
}

TEST(what_was_stolen_between_a_wake_up_and_its_run_is_not_the_run_s)
{
	kernel.now += 5 * MS;
	start_running(&run, &thread, read_clocks(&thread));
	pass(10, 2);
	queues[0].prev_steal_time_rq += 5 * MS;
	expect(10, 2);
	stop_running(&run, &thread, read_clocks(&thread));
	expect(10, 2);
}

TEST(a_task_that_never_switches_is_stolen_from_too)
{
	move_to(1);
	backfill_run(&run, &thread, kernel.now);
	pass(1000, 300);
	expect(1000, 300);
}

TEST(a_run_with_an_unseen_start_is_not_charged_all_since_boot)
{
	run.on_cpu = stopwatch_start(0, kernel.now);
	pass(10, 0);
	stop_running(&run, &thread, read_clocks(&thread));
	expect(10, 0);
}

TEST(the_clocks_of_two_cpus_are_never_subtracted)
{
	start_running(&run, &thread, read_clocks(&thread));
	pass(10, 2);
	move_to(1);
	expect(10, 0);
	stop_running(&run, &thread, read_clocks(&thread));
	expect(10, 0);
}

#define CASE(test) cmocka_unit_test_setup(test, set_up)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(only_what_is_stolen_during_its_runs_is_a_task_s),
		CASE(what_was_stolen_between_a_wake_up_and_its_run_is_not_the_run_s),
		CASE(a_task_that_never_switches_is_stolen_from_too),
		CASE(a_run_with_an_unseen_start_is_not_charged_all_since_boot),
		CASE(the_clocks_of_two_cpus_are_never_subtracted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
