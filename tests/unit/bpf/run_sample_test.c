/* The timer's program and the blaming of its samples, on made-up events. */
#include "scheduler_host.h"

#define PERIOD_US 500

static struct task_struct *const thread = &threads[1], *const other = &threads[2],
				 *const stranger = &threads[3];

/* Two threads are targets, and `thread` has been running since time 0. */
static int set_up(void **state)
{
	struct task_storage *storages = host_array(&shared_tasks, THREADS, sizeof(*storages));

	set_up_machine();
	run_budget = (struct run_budget){ 0 };
	state_of_cpu->sampling.period_ns = PERIOD_US * US;
	state_of_cpu->sampling.busy_at_hits = UINT64_MAX;
	for (uint32_t tid = 1; tid <= 2; tid++) {
		storages[tid] = (struct task_storage){ .pid = 1, .tid = tid };
		kernel.storage[tid] = &storages[tid];
	}
	switch_to(0, 0, thread);
	return 0;
}

struct sent {
	uint64_t samples, weight_ns, blames;
	struct blame_record blame;
};

static struct sent what_was_sent(void)
{
	struct sent sent = { 0 };

	vector_for_each(record, &kernel.sent) {
		const struct wait_record *run = *record;

		if (run->kind == RECORD_RUN) {
			sent.samples++;
			sent.weight_ns += run->end_ns - run->start_ns;
		} else if (run->kind == RECORD_BLAME) {
			sent.blames++;
			sent.blame = *(const struct blame_record *)*record;
		}
	}
	return sent;
}

TEST(only_a_target_is_sampled)
{
	on_timer(at(500));
	switch_to(600, SLEEPING, stranger);
	on_timer(at(1000));
	assert_int_equal(what_was_sent().samples, 1);
	assert_int_equal(what_was_sent().weight_ns, PERIOD_US * US);
}

/* One CPU's timer fires here as often as those of 100 would, for two seconds. */
TEST(many_cpus_get_no_more_stacks_and_their_weights_still_add_up)
{
	const uint64_t fires = 400000;

	for (uint64_t fire = 1; fire <= fires; fire++)
		on_timer(at(fire * PERIOD_US / 100));

	struct sent sent = what_was_sent();

	assert_in_range(sent.samples, RUN_RATE.burst, RUN_RATE.burst + 1100);
	assert_in_range(sent.weight_ns / (PERIOD_US * US), fires * 9 / 10, fires * 11 / 10);
}

TEST(a_sample_is_blamed_once_for_a_wait_that_began_before_it)
{
	switch_to(10, SLEEPING, other);
	on_timer(at(500));
	wake(600, thread);
	wake(610, thread);

	struct sent sent = what_was_sent();

	assert_int_equal(sent.blames, 1);
	assert_int_equal(sent.blame.tid, other->pid);
	assert_int_equal(sent.blame.since_ns, ORIGIN + 10 * US);
}

TEST(a_sample_of_another_thread_or_from_before_the_wait_is_not_blamed)
{
	on_timer(at(500));
	switch_to(510, SLEEPING, other);
	wake(600, thread);
	switch_to(610, SLEEPING, thread);
	on_timer(at(1000));
	switch_to(1010, SLEEPING, stranger);
	wake(1100, other);
	assert_int_equal(what_was_sent().blames, 0);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down_machine)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(only_a_target_is_sampled),
		CASE(many_cpus_get_no_more_stacks_and_their_weights_still_add_up),
		CASE(a_sample_is_blamed_once_for_a_wait_that_began_before_it),
		CASE(a_sample_of_another_thread_or_from_before_the_wait_is_not_blamed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
