/* The counter tables, from the programs that claim slots to the reader that frees them. */
#include "bpf_host.h"

#include "bpf/collector.bpf.h"
#include "collect/bpf/counter_tables.h"

#define CPUS 192
#define KINDS 2
#define MOST_PER_CPU 4096
#define POOL_SLOTS 16384
#define PROCESS 7

struct counter {
	struct counter_slot slot;
	uint64_t count;
};

/* What one swap has read. */
struct reading {
	uint32_t pooled_slots[CPUS];
	uint64_t pooled, spare, overflow; /* events */
};

static const struct counter_needs needs = { .most_per_cpu = MOST_PER_CPU,
					    .average_per_cpu = 512,
					    .least_pool = POOL_SLOTS,
					    .overflow_slots = KINDS,
					    .spare_slots = 64 };
static int slots_map;
static struct counter_tables mapped;

/* Two CPUs are online at the start. */
static int set_up(void **state)
{
	struct counter_layout layout = counter_layout_for(&needs, CPUS, 2);

	settings.counters = layout;
	control = (struct control){ 0 };
	mapped = (struct counter_tables){ .control = &control,
					  .cpu_count = CPUS,
					  .cpu_size = sizeof(struct cpu_common),
					  .layout = layout,
					  .slot_size = sizeof(struct counter) };
	mapped.cpus = host_array(&mapped, CPUS, mapped.cpu_size);
	mapped.slots = host_array(&slots_map, counter_slot_count(layout, CPUS), mapped.slot_size);
	mapped.indexes =
		host_array(&counter_indexes, table_number(CPUS, 0), sizeof(*mapped.indexes));
	return 0;
}

static int tear_down(void **state)
{
	host_reset();
	return 0;
}

/* So many threads of one process each wait once for the same lock. */
static void count_threads(uint32_t cpu, uint32_t threads)
{
	kernel.cpu = cpu;
	for (uint32_t tid = 1; tid <= threads; tid++) {
		bool claimed = false;
		struct counter *counter =
			find_counter(&slots_map, KINDS, counter_tables_cpu(&mapped, cpu),
				     make_tag(1, PROCESS, tid), 0x1000, &claimed);

		assert_non_null(counter);
		assert_int_equal(claimed, !counter->count);
		counter->count++;
	}
}

static void add_slot(void *context, const struct counter_slot *slot, uint32_t cpu)
{
	struct reading *reading = context;
	uint64_t count = ((const struct counter *)slot)->count;

	if (slot->tag & TAG_OVERFLOW) {
		reading->overflow += count;
	} else if (slot->tag & TAG_ANY_THREAD) {
		reading->spare += count;
	} else {
		reading->pooled += count;
		reading->pooled_slots[cpu]++;
	}
}

static struct reading swap(enum flush_mode mode)
{
	struct reading reading = { 0 };

	counter_tables_swap(&mapped, mode, add_slot, &reading);
	return reading;
}

TEST(a_pool_goes_by_the_online_cpus_and_is_no_larger_than_the_possible_ones_can_use)
{
	assert_int_equal(counter_layout_for(&needs, CPUS, CPUS).pool_slots, CPUS * 512);
	assert_int_equal(counter_layout_for(&needs, CPUS, 2).pool_slots, POOL_SLOTS);
	assert_int_equal(counter_layout_for(&needs, 2, 2).pool_slots, MOST_PER_CPU);
}

TEST(any_cpu_has_one_slot_for_each_of_a_thousand_keys_in_every_tick)
{
	for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
		count_threads(cpu, 1000);
		count_threads(CPUS - 1 - cpu, 1000);
		count_threads(cpu, 1000);

		struct reading reading = swap(FLUSH_QUICK);

		assert_int_equal(reading.pooled_slots[cpu], 1000);
		assert_int_equal(reading.pooled_slots[CPUS - 1 - cpu], 1000);
		assert_int_equal(reading.pooled, 3000);
	}
}

TEST(a_flood_on_one_cpu_leaves_slots_for_the_others)
{
	count_threads(0, 2 * POOL_SLOTS);
	count_threads(1, 1000);

	struct reading reading = swap(FLUSH_QUICK);

	assert_int_equal(reading.pooled_slots[0], MOST_PER_CPU);
	assert_int_equal(reading.pooled_slots[1], 1000);
	assert_int_equal(reading.spare, 2 * POOL_SLOTS - MOST_PER_CPU);
}

TEST(an_empty_pool_loses_no_event_and_is_not_written)
{
	for (uint32_t cpu = 0; cpu < CPUS; cpu++)
		count_threads(cpu, 1000);
	assert_int_equal(control.pools.taken[0], POOL_SLOTS);

	struct reading reading = swap(FLUSH_QUICK);

	assert_int_equal(reading.pooled, POOL_SLOTS);
	assert_int_equal(reading.spare, CPUS * 1000 - POOL_SLOTS);
}

TEST(the_slots_of_a_stalled_cpu_go_to_no_other)
{
	count_threads(1, 10);
	counters_enter(counter_tables_cpu(&mapped, 1), 0);
	assert_int_equal(swap(FLUSH_QUICK).pooled, 0);
	assert_int_equal(swap(FLUSH_QUICK).pooled, 0);
	count_threads(0, 20);
	counters_leave(counter_tables_cpu(&mapped, 1), 0);

	struct reading reading = swap(FLUSH_QUICK);

	assert_int_equal(reading.pooled_slots[0], 20);
	assert_int_equal(reading.pooled_slots[1], 10);
	assert_int_equal(reading.pooled, 30);
	assert_int_equal(control.pools.taken[0], 0);
}

TEST(the_last_swap_has_every_kind_of_slot_of_a_stalled_cpu)
{
	count_threads(1, MOST_PER_CPU + 5);
	counters_enter(counter_tables_cpu(&mapped, 1), 0);

	struct reading reading = swap(FLUSH_FINAL);

	assert_int_equal(reading.pooled, MOST_PER_CPU);
	assert_int_equal(reading.spare, 5);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_pool_goes_by_the_online_cpus_and_is_no_larger_than_the_possible_ones_can_use),
		CASE(any_cpu_has_one_slot_for_each_of_a_thousand_keys_in_every_tick),
		CASE(a_flood_on_one_cpu_leaves_slots_for_the_others),
		CASE(an_empty_pool_loses_no_event_and_is_not_written),
		CASE(the_slots_of_a_stalled_cpu_go_to_no_other),
		CASE(the_last_swap_has_every_kind_of_slot_of_a_stalled_cpu),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
