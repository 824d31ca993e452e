/* The table of tasks, when the records are of the whole machine and the target is not. */
#include "collect/perf/tasks.h"
#include "unit.h"

enum {
	TARGET = 10,
	STRANGER,
	CHILD
};

static struct traced_tasks tasks;

static int set_up(void **state __attribute__((unused)))
{
	struct proc_task target = { .pid = TARGET, .tid = TARGET };

	tasks = (struct traced_tasks){ 0 };
	traced_tasks_keep_to(&tasks, &(proc_task_list){ .items = &target, .count = 1 });
	return 0;
}

static int tear_down(void **state __attribute__((unused)))
{
	traced_tasks_clear(&tasks);
	return 0;
}

static bool apply(uint32_t type, const void *body, size_t size)
{
	return traced_tasks_apply(&tasks, &(struct perf_record){ .type = type,
								 .time_ns = 1,
								 .body = cursor_over(body, size) });
}

static bool change_child(uint32_t type, uint32_t parent)
{
	struct task_change change = {
		.pid = CHILD, .parent_pid = parent, .tid = CHILD, .parent_tid = parent
	};

	return apply(type, &change, sizeof(change));
}

static bool name_child(void)
{
	const struct {
		uint32_t pid, tid;
		char comm[8];
	} body = { .pid = CHILD, .tid = CHILD, .comm = "worker" };

	return apply(PERF_RECORD_COMM, &body, sizeof(body));
}

TEST(a_child_of_the_target_is_followed_and_named)
{
	struct key key = { 0 };

	assert_true(change_child(PERF_RECORD_FORK, TARGET));
	assert_true(name_child());
	assert_true(change_child(PERF_RECORD_EXIT, TARGET));
	traced_tasks_identify(&tasks, CHILD, CHILD, &key);
	assert_string_equal(key.comm, "worker");
}

TEST(a_child_of_a_stranger_is_ignored_though_it_has_the_number_of_a_known_task)
{
	change_child(PERF_RECORD_FORK, TARGET);
	change_child(PERF_RECORD_EXIT, TARGET);
	assert_false(change_child(PERF_RECORD_FORK, STRANGER));
	assert_false(name_child());
	assert_false(change_child(PERF_RECORD_EXIT, STRANGER));
	assert_int_equal(tasks.by_tid.count, 1);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_child_of_the_target_is_followed_and_named),
		CASE(a_child_of_a_stranger_is_ignored_though_it_has_the_number_of_a_known_task),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
