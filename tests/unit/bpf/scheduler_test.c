/* The scheduler collector's state machine, on made-up events. */
#include "scheduler_host.h"

static struct task_struct *const thread = &threads[1], *const other = &threads[2],
				 *const third = &threads[3];
static const struct wait_counter *counters; /* of `thread` */

/* All threads are targets, and `thread` has been running since time 0. */
static int set_up(void **state)
{
	struct task_storage *storages = host_array(&shared_tasks, THREADS, sizeof(*storages));

	set_up_machine();
	for (uint32_t tid = 1; tid < THREADS; tid++) {
		storages[tid] = (struct task_storage){ .pid = 1, .tid = tid, .namespace_tid = tid };
		kernel.storage[tid] = &storages[tid];
	}
	counters = storages[thread->pid].counters;
	switch_to(0, 0, thread);
	return 0;
}

/* Puts the token buckets so deep in debt that no wait here is sampled. */
static void exhaust_budget(void)
{
	budget.common_ns = 1000 * SECOND;
	for (size_t pool = 0; pool < BUDGET_POOLS; pool++)
		budget.pool_ns[pool] = 1000 * SECOND;
}

static size_t count_sent(enum record_kind kind)
{
	size_t count = 0;

	vector_for_each(record, &kernel.sent) {
		if (*(const uint8_t *)*record == kind)
			count++;
	}
	return count;
}

static const void *last_sent(enum record_kind kind)
{
	const void *last = NULL;

	vector_for_each(record, &kernel.sent) {
		if (*(const uint8_t *)*record == kind)
			last = *record;
	}
	assert_non_null(last);
	return last;
}

static void assert_counted(enum wait_state state, uint64_t count, uint64_t total_us,
			   uint64_t runnable_us)
{
	assert_int_equal(counters[state].count, count);
	assert_int_equal(counters[state].total_ns, total_us * US);
	assert_int_equal(counters[state].runnable_ns, runnable_us * US);
}

/* `thread` sleeps from 10 to 50 us, and `other` wakes it at 40. */
static void sleep_once(void)
{
	switch_to(10, SLEEPING, other);
	wake(40, thread);
	switch_to(50, SLEEPING, thread);
}

TEST(a_sleep_that_is_not_sampled_is_counted_and_not_sent)
{
	exhaust_budget();
	sleep_once();
	assert_counted(STATE_SLEEPING, 1, 40, 10);
	assert_int_equal(kernel.sent.count, 0);
	assert_int_equal(state_of_cpu->common.unmatched, 0);
}

TEST(a_sampled_sleep_is_sent_with_its_waker_and_not_counted)
{
	sleep_once();

	const struct wait_record *wait = last_sent(RECORD_WAIT);

	assert_int_equal(count_sent(RECORD_WAIT), 1);
	assert_int_equal(wait->task.tid, thread->pid);
	assert_int_equal(wait->type, STATE_SLEEPING);
	assert_int_equal(wait->start_ns, ORIGIN + 10 * US);
	assert_int_equal(wait->woken_ns, ORIGIN + 40 * US);
	assert_int_equal(wait->end_ns, ORIGIN + 50 * US);
	assert_int_equal(wait->waker.tid, other->pid);
	assert_counted(STATE_SLEEPING, 0, 0, 0);
}

TEST(a_sample_that_finds_the_ring_full_is_counted_instead)
{
	kernel.ring_is_full = true;
	sleep_once();
	assert_counted(STATE_SLEEPING, 1, 40, 10);
	assert_int_equal(state_of_cpu->common.lost, 1);
}

/* Gives `thread` a user stack whose innermost word is this. */
static void give_user_stack(uint64_t word)
{
	static struct mm_struct memory = { .start_code = 1 };
	static uint64_t stack[USER_PAGE / sizeof(uint64_t)] __attribute__((aligned(USER_PAGE)));

	stack[100] = word;
	thread->mm = &memory;
	thread->thread.fsbase = (uintptr_t)&stack[200];
	kernel.registers[thread->pid][PT_REGS_PROGRAM] = 1;
	kernel.registers[thread->pid][PT_REGS_STACK] = (uintptr_t)&stack[100];
}

TEST(a_sample_waits_for_the_resume_hook_to_add_its_user_stack)
{
	give_user_stack(0xfeed);
	switch_to(10, SLEEPING, idle);
	begin_switch(50, false, 0, thread);
	assert_int_equal(count_sent(RECORD_WAIT), 0);
	resume_tracepoint(NULL, true);
	resume_tracepoint(NULL, true);

	const struct user_sample *sample = last_sent(RECORD_WAIT);

	assert_int_equal(count_sent(RECORD_WAIT), 1);
	assert_memory_equal(sample->stack + RED_ZONE, &(uint64_t){ 0xfeed }, sizeof(uint64_t));
}

TEST(a_sample_whose_resume_hook_is_skipped_is_sent_at_the_next_switch)
{
	give_user_stack(0xfeed);
	switch_to(10, SLEEPING, idle);
	begin_switch(50, false, 0, thread);
	begin_switch(60, false, SLEEPING, idle);

	const struct wait_record *wait = last_sent(RECORD_WAIT);

	assert_int_equal(wait->end_ns, ORIGIN + 50 * US);
	assert_int_equal(state_of_cpu->common.lost, 1);
}

TEST(the_resume_hook_ends_a_wait_whose_switch_was_not_seen)
{
	exhaust_budget();
	switch_to(10, SLEEPING, idle);
	kernel.task = thread;
	resume_tracepoint(at(50), true);
	assert_counted(STATE_SLEEPING, 1, 40, 0);
}

TEST(a_task_preempted_on_its_way_to_sleep_is_runnable_throughout)
{
	exhaust_budget();
	begin_switch(10, true, SLEEPING, idle);
	switch_to(50, 0, thread);
	assert_counted(STATE_PREEMPTED, 1, 40, 40);
	assert_counted(STATE_SLEEPING, 0, 0, 0);
}

TEST(a_wake_up_before_the_switch_belongs_to_that_wait_and_not_the_next)
{
	exhaust_budget();
	/* As if on another CPU, while `thread` is still on its way out. */
	kernel.task = other;
	wake(8, thread);
	kernel.task = thread;
	switch_to(10, SLEEPING, idle);
	switch_to(15, 0, thread);
	assert_counted(STATE_SLEEPING, 1, 5, 5);
	switch_to(20, TASK_UNINTERRUPTIBLE, idle);
	switch_to(50, 0, thread);
	assert_counted(STATE_UNINTERRUPTIBLE, 1, 30, 0);
}

TEST(a_wait_that_was_reported_open_is_sent_once_and_not_counted)
{
	exhaust_budget();
	switch_to(10, SLEEPING, other);
	iterate(20, thread);
	iterate(30, thread);

	const struct task_record *open = last_sent(RECORD_TASK);

	assert_int_equal(open_start_ns(open->open), ORIGIN + 10 * US);
	wake(40, thread);
	switch_to(50, SLEEPING, thread);
	iterate(60, thread);

	const struct wait_record *end = last_sent(RECORD_WAIT);
	const struct task_record *after = last_sent(RECORD_TASK);

	assert_int_equal(count_sent(RECORD_STACK), 1);
	assert_int_equal(count_sent(RECORD_WAIT), 1);
	assert_int_equal(end->start_ns, ORIGIN + 10 * US);
	assert_int_equal(end->end_ns, ORIGIN + 50 * US);
	assert_int_equal(after->open, 0);
	assert_counted(STATE_SLEEPING, 0, 0, 0);
}

TEST(a_wait_that_was_reported_open_is_not_counted_even_if_its_end_is_lost)
{
	switch_to(10, SLEEPING, idle);
	iterate(20, thread);
	kernel.ring_is_full = true;
	switch_to(50, 0, thread);
	assert_counted(STATE_SLEEPING, 0, 0, 0);
	assert_int_equal(state_of_cpu->common.lost, 1);
}

TEST(a_task_that_was_already_blocked_gets_a_wait_from_the_start_of_tracing)
{
	other->__state = TASK_UNINTERRUPTIBLE;
	iterate(20, other);
	switch_to(50, SLEEPING, other);

	const struct wait_record *wait = last_sent(RECORD_WAIT);

	assert_int_equal(wait->type, STATE_UNINTERRUPTIBLE);
	assert_int_equal(wait->start_ns, ORIGIN);
	assert_true(wait->began_before_tracing);
}

TEST(a_task_flushes_its_counters_at_exit_and_is_not_reported_again)
{
	exhaust_budget();
	sleep_once();
	switch_to(70, TASK_DEAD, idle);
	iterate(80, thread);

	const struct task_record *last = last_sent(RECORD_TASK);

	assert_int_equal(kernel.sent.count, 1);
	assert_true(last->dead);
	assert_int_equal(last->counters[STATE_SLEEPING].total_ns, 40 * US);
	assert_int_equal(last->on_cpu_ns, 30 * US);
}

TEST(a_flush_that_finds_the_ring_full_keeps_only_the_unreported_waits)
{
	exhaust_budget();
	sleep_once();
	iterate(55, thread);
	switch_to(60, SLEEPING, idle);
	switch_to(67, 0, thread);
	kernel.ring_is_full = true;
	switch_to(70, TASK_DEAD, idle);
	assert_int_equal(state_of_cpu->unflushed[STATE_SLEEPING].count, 1);
	assert_int_equal(state_of_cpu->unflushed[STATE_SLEEPING].total_ns, 7 * US);
	assert_int_equal(state_of_cpu->common.lost, 1);
}

static uint32_t mutex[LOCK_WORDS] __attribute__((aligned(8)));

/* The running task enters futex() on the mutex. */
static void call_futex(uint32_t operation, uint32_t value)
{
	uint64_t *registers = kernel.registers[kernel.task->pid];

	registers[REGISTER_NUMBER] = CALL_FUTEX;
	registers[REGISTER_ADDRESS] = (uintptr_t)mutex;
	registers[REGISTER_OPERATION] = operation | OP_PRIVATE;
	registers[REGISTER_VALUE] = value;
}

/* As glibc's pthread_mutex_lock() does. */
static void block_on_mutex(uint64_t us, const struct task_struct *holder, struct task_struct *next)
{
	mutex[MUTEX_OWNER] = (uint32_t)holder->pid;
	mutex[MUTEX_USERS] = 1;
	call_futex(OP_WAIT, 2);
	switch_to(us, SLEEPING, next);
}

static void unlock_mutex(uint64_t us, struct task_struct *woken)
{
	call_futex(OP_WAKE, 1);
	wake(us, woken);
	kernel.registers[kernel.task->pid][REGISTER_NUMBER] = 0;
}

TEST(a_futex_that_its_holder_wakes_is_a_lock_with_that_owner)
{
	block_on_mutex(10, other, other);
	unlock_mutex(40, thread);
	switch_to(50, SLEEPING, thread);

	const struct wait_record *wait = last_sent(RECORD_WAIT);
	const struct wait_record *release = last_sent(RECORD_WAKER);

	assert_int_equal(wait->hint, HINT_FUTEX_LOCK);
	assert_int_equal(wait->label.address_or_id, (uintptr_t)mutex);
	assert_int_equal(wait->owner.context, CONTEXT_TASK);
	assert_int_equal(wait->owner.tid, other->pid);
	assert_int_equal(wait->owner.stack_id, release->start_ns);
}

TEST(a_futex_wait_in_a_convoy_has_the_long_holder_as_its_owner)
{
	switch_to(5, SLEEPING, other);
	block_on_mutex(10, third, thread);
	block_on_mutex(11, third, third);
	unlock_mutex(100, other);
	switch_to(101, SLEEPING, other);
	unlock_mutex(102, thread);
	switch_to(103, SLEEPING, thread);

	const struct wait_record *wait = last_sent(RECORD_WAIT);

	assert_int_equal(wait->task.tid, thread->pid);
	assert_int_equal(wait->waker.tid, other->pid);
	assert_int_equal(wait->owner.tid, third->pid);
}

TEST(a_futex_wait_that_a_signal_ends_has_no_owner)
{
	block_on_mutex(10, other, other);
	wake(40, thread);
	switch_to(50, SLEEPING, thread);

	const struct wait_record *wait = last_sent(RECORD_WAIT);

	assert_int_equal(wait->hint, HINT_FUTEX);
	assert_int_equal(wait->owner.context, CONTEXT_UNKNOWN);
}

TEST(a_futex_wait_that_is_not_sampled_is_counted_by_task_and_by_futex)
{
	exhaust_budget();
	block_on_mutex(10, other, other);
	unlock_mutex(40, thread);
	switch_to(50, SLEEPING, thread);
	assert_int_equal(counters[CLASS_FUTEX_LOCK].total_ns, 40 * US);
	assert_in_range(state_of_cpu->common.first_used[0], 1, TABLE_SLOTS);

	const struct futex_counter *counter =
		&futex_counters[state_of_cpu->common.first_used[0] - 1];

	assert_int_equal(counter->address, (uintptr_t)mutex);
	assert_int_equal(counter->task.tid, thread->pid);
	assert_int_equal(counter->waits.total_ns, 40 * US);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down_machine)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_sleep_that_is_not_sampled_is_counted_and_not_sent),
		CASE(a_sampled_sleep_is_sent_with_its_waker_and_not_counted),
		CASE(a_sample_that_finds_the_ring_full_is_counted_instead),
		CASE(a_sample_waits_for_the_resume_hook_to_add_its_user_stack),
		CASE(a_sample_whose_resume_hook_is_skipped_is_sent_at_the_next_switch),
		CASE(the_resume_hook_ends_a_wait_whose_switch_was_not_seen),
		CASE(a_task_preempted_on_its_way_to_sleep_is_runnable_throughout),
		CASE(a_wake_up_before_the_switch_belongs_to_that_wait_and_not_the_next),
		CASE(a_wait_that_was_reported_open_is_sent_once_and_not_counted),
		CASE(a_wait_that_was_reported_open_is_not_counted_even_if_its_end_is_lost),
		CASE(a_task_that_was_already_blocked_gets_a_wait_from_the_start_of_tracing),
		CASE(a_task_flushes_its_counters_at_exit_and_is_not_reported_again),
		CASE(a_flush_that_finds_the_ring_full_keeps_only_the_unreported_waits),
		CASE(a_futex_that_its_holder_wakes_is_a_lock_with_that_owner),
		CASE(a_futex_wait_in_a_convoy_has_the_long_holder_as_its_owner),
		CASE(a_futex_wait_that_a_signal_ends_has_no_owner),
		CASE(a_futex_wait_that_is_not_sampled_is_counted_by_task_and_by_futex),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
