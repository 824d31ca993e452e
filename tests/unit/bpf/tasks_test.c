/* Marking targets, and what the scheduler's hooks do with a task that could not be marked. */
#include "scheduler_host.h"

/* In the kernel these are two objects, each with its own copy. */
#undef OWN_NAMESPACE
#define LICENSE LICENSE_OF_TASKS
#include "bpf/tasks.bpf.c"

#define PXTOP_PID 100

static struct pid_namespace namespace;
static struct pid pids[THREADS];
static struct task_struct *const parent = &threads[1], *const child = &threads[2];

static int set_up(void **state)
{
	set_up_machine();
	for (int tid = 1; tid < THREADS; tid++) {
		pids[tid].numbers[0] = (struct upid){ .nr = tid, .ns = &namespace };
		threads[tid].thread_pid = &pids[tid];
	}
	own_namespace.address = (uintptr_t) & namespace;
	own_tgid = PXTOP_PID;
	failures = 0;
	host_array(&shared_meters, 1, sizeof(struct hook_meters));
	host_array(&initial_storage, PROGRAMS, sizeof(struct task_storage));
	kernel.task = parent;
	return 0;
}

static void mark_by_iterator(struct task_struct *task)
{
	mark_existing(
		&(struct bpf_iter__task){ .meta = &(struct bpf_iter_meta){ 0 }, .task = task });
}

/* The child runs, sleeps past a tick, runs again and exits. */
static void live_and_exit(void)
{
	switch_to(10, SLEEPING, child);
	switch_to(20, SLEEPING, parent);
	iterate(30, child);
	wake(40, child);
	switch_to(50, SLEEPING, child);
	switch_to(60, TASK_DEAD, parent);
}

TEST(a_forked_task_is_marked_and_then_traced)
{
	mark_forked(NULL, child);
	live_and_exit();
	assert_int_equal(failures, 0);
	assert_true(kernel.sent.count > 0);

	const struct task_record *last = kernel.sent.items[kernel.sent.count - 1];

	assert_int_equal(last->kind, RECORD_TASK);
	assert_int_equal(last->task.tid, child->pid);
}

TEST(the_gate_lets_only_the_target_be_sampled)
{
	kernel.task = child;
	assert_false(gate_samples(NULL));
	mark_by_iterator(child);
	assert_true(gate_samples(NULL));
	storage_of(child)->followed_ns = ORIGIN;
	assert_false(gate_samples(NULL));
}

TEST(a_failed_allocation_at_fork_is_counted_and_the_hooks_ignore_the_task)
{
	kernel.is_out_of_memory = true;
	mark_forked(NULL, child);
	kernel.is_out_of_memory = false;
	live_and_exit();
	assert_int_equal(failures, 1);
	assert_null(storage_of(child));
	assert_int_equal(kernel.sent.count, 0);
	assert_int_equal(state_of_cpu->common.lost, 0);
	assert_int_equal(state_of_cpu->common.unmatched, 0);
}

TEST(a_failed_allocation_in_the_iterator_is_counted_and_the_task_is_not_listed)
{
	kernel.is_out_of_memory = true;
	mark_by_iterator(child);
	assert_int_equal(failures, 1);
	assert_int_equal(kernel.sent.count, 0);
	kernel.is_out_of_memory = false;
	mark_by_iterator(child);
	assert_int_equal(failures, 1);
	assert_int_equal(kernel.sent.count, 1);
}

TEST(a_task_that_is_not_to_be_marked_is_no_failure)
{
	child->tgid = PXTOP_PID;
	kernel.is_out_of_memory = true;
	mark_by_iterator(child);
	assert_int_equal(failures, 0);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down_machine)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_forked_task_is_marked_and_then_traced),
		CASE(the_gate_lets_only_the_target_be_sampled),
		CASE(a_failed_allocation_at_fork_is_counted_and_the_hooks_ignore_the_task),
		CASE(a_failed_allocation_in_the_iterator_is_counted_and_the_task_is_not_listed),
		CASE(a_task_that_is_not_to_be_marked_is_no_failure),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
