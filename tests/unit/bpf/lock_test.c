/* The lock programs, on made-up events. */
#include "bpf_host.h"

#include "bpf/lock.bpf.c"

#define MUTEX ((void *)0x1000)
#define SPINLOCK ((void *)0x2000)
#define OTHER_SPINLOCK ((void *)0x3000)
#define TABLE_SLOTS (2 * 16 + LOCK_TYPES)

static struct css_set root = { .dfl_cgrp = &(struct cgroup){ .kn = &(struct kernfs_node){ 1 } } };
static struct task_struct thread;
static struct task_storage storage;
static struct lock_cpu *state_of_cpu;
static struct lock_counter *counters;

static int set_up(void **state)
{
	settings.counters = (struct counter_layout){ .pool_slots = 16,
						     .most_per_cpu = 16,
						     .overflow_slots = LOCK_TYPES };
	settings.ring_bytes = 4096;
	control = (struct control){ .start_ns = SECOND, .threshold_ns = SECOND };
	budget = (struct budget){ 0 };
	thread = (struct task_struct){ .pid = 1, .group_leader = &thread, .cgroups = &root };
	storage = (struct task_storage){ .tid = 1 };
	state_of_cpu = host_array(&cpus, 1, sizeof(*state_of_cpu));
	counters = host_array(&counter_tables, TABLE_SLOTS, sizeof(*counters));
	host_array(&counter_indexes, 1, sizeof(struct counter_index));
	host_array(&shared_meters, 1, sizeof(struct hook_meters));
	host_array(&shared_writer, 1, sizeof(uint32_t));
	kernel.task = &thread;
	kernel.storage[1] = &storage;
	return 0;
}

static int tear_down(void **state)
{
	host_reset();
	return 0;
}

static void *at(uint64_t us)
{
	kernel.now = SECOND + us * US;
	return NULL;
}

static void iterate_at(uint64_t us)
{
	at(us);
	lock_iterator(
		&(struct bpf_iter__task){ .meta = &(struct bpf_iter_meta){ 0 }, .task = &thread });
}

static void assert_sent(size_t index, enum record_kind kind, uint8_t type, uint64_t us)
{
	assert_true(index < kernel.sent.count);

	const struct wait_record *record = kernel.sent.items[index];

	assert_int_equal(record->kind, kind);
	assert_int_equal(record->type, type);
	assert_int_equal(record->end_ns - record->start_ns, us * US);
}

TEST(a_mutex_that_spins_and_sleeps_is_one_wait)
{
	lock_wait_begin(at(0), MUTEX, LOCK_MUTEX | LOCK_SPIN);
	lock_wait_begin(at(2), MUTEX, LOCK_MUTEX);
	lock_wait_begin(at(6), MUTEX, LOCK_MUTEX | LOCK_SPIN);
	lock_wait_end(at(10), MUTEX);
	assert_int_equal(kernel.sent.count, 1);
	assert_sent(0, RECORD_WAIT, LOCK_MUTEX, 10);
	assert_int_equal(state_of_cpu->common.unmatched, 0);
}

TEST(nested_waits_are_all_counted)
{
	lock_wait_begin(at(0), MUTEX, LOCK_MUTEX);
	lock_wait_begin(at(1), SPINLOCK, LOCK_SPIN);
	lock_wait_begin(at(2), OTHER_SPINLOCK, LOCK_SPIN);
	lock_wait_end(at(4), OTHER_SPINLOCK);
	lock_wait_end(at(6), SPINLOCK);
	lock_wait_end(at(10), MUTEX);
	assert_sent(0, RECORD_WAIT, LOCK_SPIN, 2);
	assert_sent(1, RECORD_WAIT, LOCK_SPIN, 5);
	assert_sent(2, RECORD_WAIT, LOCK_MUTEX, 10);
}

TEST(the_queue_inside_an_rwlock_is_not_a_second_wait)
{
	lock_wait_begin(at(0), SPINLOCK, LOCK_SPIN | LOCK_WRITE);
	lock_wait_begin(at(1), (void *)0x2004, LOCK_SPIN);
	lock_wait_end(at(4), (void *)0x2004);
	lock_wait_end(at(6), SPINLOCK);
	assert_int_equal(kernel.sent.count, 1);
	assert_sent(0, RECORD_WAIT, LOCK_SPIN | LOCK_WRITE, 6);
	assert_int_equal(state_of_cpu->common.unmatched, 0);
}

TEST(an_end_with_no_begin_is_only_unmatched)
{
	lock_wait_end(at(10), MUTEX);
	assert_int_equal(kernel.sent.count, 0);
	assert_int_equal(state_of_cpu->common.unmatched, 1);
}

TEST(a_finished_spin_is_not_open_at_later_ticks)
{
	lock_wait_begin(at(0), SPINLOCK, LOCK_SPIN);
	lock_wait_end(at(10), SPINLOCK);
	for (uint64_t second = 1; second <= 3; second++)
		iterate_at(second * 1000000);
	assert_int_equal(kernel.sent.count, 1);
	assert_sent(0, RECORD_WAIT, LOCK_SPIN, 10);
}

TEST(a_begin_whose_end_was_skipped_expires)
{
	lock_wait_begin(at(0), SPINLOCK, LOCK_SPIN);
	lock_wait_begin(at(0), MUTEX, LOCK_MUTEX);
	thread.nvcsw++;
	thread.utime++;
	iterate_at(1000000);
	lock_wait_end(at(2000000), SPINLOCK);
	lock_wait_begin(at(3000000), MUTEX, LOCK_MUTEX | LOCK_SPIN);
	lock_wait_end(at(3000005), MUTEX);
	assert_int_equal(kernel.sent.count, 1);
	assert_sent(0, RECORD_WAIT, LOCK_MUTEX, 5);
	assert_int_equal(state_of_cpu->common.unmatched, 2);
}

TEST(a_wait_that_was_reported_open_sends_its_end_whatever_the_budget)
{
	lock_wait_begin(at(0), MUTEX, LOCK_MUTEX);
	iterate_at(20);
	budget.common_ns = budget.pool_ns[0] = 1000 * SECOND;
	lock_wait_end(at(30), MUTEX);
	assert_sent(0, RECORD_OPEN, LOCK_MUTEX, 20);
	assert_sent(1, RECORD_WAIT, LOCK_MUTEX, 30);
}

TEST(a_full_ring_costs_the_stack_but_not_the_time)
{
	uint64_t total_ns = 0;

	kernel.ring_is_full = true;
	for (uintptr_t lock = 1; lock <= 100; lock++) {
		lock_wait_begin(at(10 * lock), (void *)(64 * lock), LOCK_SPIN);
		lock_wait_end(at(10 * lock + 3), (void *)(64 * lock));
	}
	for (size_t i = 0; i < TABLE_SLOTS; i++)
		total_ns += counters[i].waits.total_ns;
	assert_int_equal(total_ns, 300 * US);
	assert_int_equal(state_of_cpu->common.lost, 100);
}

TEST(contention_on_one_of_our_rings_is_discarded)
{
	*(uint32_t *)array_at(&shared_writer, 0) = writer_id();
	lock_wait_begin(at(0), SPINLOCK, LOCK_SPIN);
	lock_wait_end(at(10), SPINLOCK);
	assert_int_equal(kernel.sent.count + state_of_cpu->common.unmatched, 0);
}

TEST(nothing_is_sent_under_the_lock_of_another_tracer_s_ring)
{
	static struct bpf_ringbuf other __attribute__((aligned(4096))) = { .mask = 0xffff };

	lock_wait_begin(at(0), &other.spinlock, LOCK_SPIN);
	lock_wait_end(at(10), &other.spinlock);
	assert_int_equal(kernel.sent.count, 0);
	other.mask = 12345;
	lock_wait_begin(at(20), &other.spinlock, LOCK_SPIN);
	lock_wait_end(at(30), &other.spinlock);
	assert_sent(0, RECORD_WAIT, LOCK_SPIN, 10);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_mutex_that_spins_and_sleeps_is_one_wait),
		CASE(nested_waits_are_all_counted),
		CASE(the_queue_inside_an_rwlock_is_not_a_second_wait),
		CASE(an_end_with_no_begin_is_only_unmatched),
		CASE(a_finished_spin_is_not_open_at_later_ticks),
		CASE(a_begin_whose_end_was_skipped_expires),
		CASE(a_wait_that_was_reported_open_sends_its_end_whatever_the_budget),
		CASE(a_full_ring_costs_the_stack_but_not_the_time),
		CASE(nothing_is_sent_under_the_lock_of_another_tracer_s_ring),
		CASE(contention_on_one_of_our_rings_is_discarded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
