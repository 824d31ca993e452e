/* The kwork programs and their reader, on made-up events. */
#include "bpf_host.h"
#include "tables.h"

#include "bpf/kwork.bpf.c"
#include "collect/bpf/kwork_counters.h"
#include "entries/kwork.h"

#define NET_RX 3
#define ORIGIN SECOND

static struct aggregator aggregator;
static struct name_pool names;
static struct counter_tables mapped;
static struct kwork_reader reader;
static struct table table;

static int set_up(void **state)
{
	struct counter_layout layout = { .pool_slots = 32,
					 .most_per_cpu = 16,
					 .overflow_slots = KWORK_CLASSES };

	settings.counters = layout;
	settings.ring_bytes = 4096;
	control = (struct control){ .start_ns = ORIGIN, .threshold_ns = SECOND };
	mapped = (struct counter_tables){ .control = &control,
					  .cpu_count = 2,
					  .cpu_size = sizeof(struct kwork_cpu),
					  .slot_size = sizeof(struct kwork_counter),
					  .layout = layout };
	host_array(&shared_meters, 1, sizeof(struct hook_meters));
	mapped.cpus = host_array(&shared_kwork, 2, mapped.cpu_size);
	mapped.slots = host_array(&counter_tables, counter_slot_count(layout, 2), mapped.slot_size);
	mapped.indexes = host_array(&counter_indexes, 4, sizeof(*mapped.indexes));
	host_array(&queued, QUEUED_SLOTS, sizeof(struct queued_work));
	reader = (struct kwork_reader){
		.aggregator = &aggregator,
		.names = &names,
		.kernel_symbols =
			kernel_symbols_create(&(struct kernel_sources){ .kallsyms = "/dev/null" }),
		.tables = &mapped,
		.works = host_array(&shared_works, WORK_SLOTS, sizeof(struct work_slot))
	};
	aggregator_init(&aggregator, &kwork_entries, ORIGIN);
	return 0;
}

static int tear_down(void **state)
{
	table_free(&table);
	aggregator_free(&aggregator);
	map_clear(&names.names);
	kernel_symbols_destroy(reader.kernel_symbols);
	host_reset();
	return 0;
}

static void *at(uint64_t us, uint32_t cpu)
{
	kernel.now = ORIGIN + us * US;
	kernel.cpu = cpu;
	return NULL;
}

/* Returns the rows of the tick that this ends. */
static struct row **tick_as(enum flush_mode mode, uint64_t us)
{
	uint64_t start_ns = aggregator.tick.start_ns, end_ns = ORIGIN + us * US;

	aggregator_end_tick(&aggregator, end_ns);
	kwork_read_counters(&reader, mode, end_ns);
	aggregator_close_tick(&aggregator);
	query(&table, &aggregator, kwork_view.groupings->fields, start_ns, end_ns, "");
	return table.rows.items;
}

static struct row **tick(uint64_t us)
{
	return tick_as(FLUSH_QUICK, us);
}

TEST(two_idle_cpus_do_not_share_a_start_time)
{
	softirq_entry(at(20, 0), NET_RX);
	softirq_entry(at(63, 1), NET_RX);
	softirq_exit(at(83, 0), NET_RX);
	softirq_exit(at(100, 1), NET_RX);

	struct row **rows = tick(200);

	assert_int_equal(table.rows.count, 2);
	assert_int_equal(rows[0]->stats.total_ns, 63 * US);
	assert_int_equal(rows[1]->stats.total_ns, 37 * US);
	assert_int_equal(rows[1]->heaviest.cpu, 1);
}

TEST(handlers_that_share_an_irq_have_a_row_each)
{
	struct irqaction disk = { .name = "disk" }, net = { .name = "net" };

	for (uint64_t i = 0; i < 10; i++) {
		irq_entry(at(10 * i, 0), 11, &disk);
		irq_exit(at(10 * i + 2, 0), 11, &disk, i < 7);
		irq_entry(at(10 * i + 2, 0), 11, &net);
		irq_exit(at(10 * i + 3, 0), 11, &net, i >= 7);
	}

	struct row **rows = tick(200);

	assert_int_equal(table.rows.count, 2);
	assert_string_equal(rows[0]->heaviest.name, "disk");
	assert_true(rows[0]->stats.count == 10 && kwork_stats_of(&rows[0]->stats)->handled == 7);
	assert_true(rows[1]->stats.count == 10 && kwork_stats_of(&rows[1]->stats)->handled == 3);
}

TEST(a_handler_that_calls_another_keeps_its_run)
{
	struct irqaction bridge = { .name = "vmd" }, disk = { .name = "nvme" };

	irq_entry(at(0, 0), 11, &bridge);
	irq_entry(at(1, 0), 12, &disk);
	irq_exit(at(8, 0), 12, &disk, 1);
	irq_exit(at(10, 0), 11, &bridge, 1);

	struct row **rows = tick(200);

	assert_int_equal(table.rows.count, 2);
	assert_true(rows[0]->stats.total_ns == 10 * US &&
		    kwork_stats_of(&rows[0]->stats)->self_ns == 3 * US);
	assert_true(kwork_stats_of(&rows[1]->stats)->self_ns == 7 * US);
}

TEST(an_entry_or_exit_without_its_partner_is_unmatched)
{
	softirq_entry(at(0, 0), NET_RX);
	softirq_entry(at(1000, 0), NET_RX);
	softirq_exit(at(1010, 0), NET_RX);
	softirq_exit(at(5000, 0), NET_RX);

	struct row **rows = tick(6000);

	assert_true(rows[0]->stats.count == 1 && rows[0]->stats.total_ns == 10 * US);
	assert_int_equal(counter_tables_cpu(&mapped, 0)->unmatched, 2);
}

TEST(an_interrupt_is_not_in_the_self_time_of_the_softirq_that_it_lands_in)
{
	softirq_raise(at(1, 0), NET_RX);
	softirq_raise(at(5, 0), NET_RX);
	softirq_entry(at(10, 0), NET_RX);
	local_timer_entry(at(20, 0), 236);
	vector_exit(at(27, 0), 236);
	softirq_exit(at(110, 0), NET_RX);

	struct row **rows = tick(200);

	assert_true(rows[0]->stats.total_ns == 100 * US &&
		    kwork_stats_of(&rows[0]->stats)->self_ns == 93 * US);
	assert_int_equal(kwork_stats_of(&rows[0]->stats)->delay_max_ns, 9 * US);
	assert_string_equal(rows[1]->heaviest.name, "local_timer");
	assert_int_equal(kwork_stats_of(&table.summary.stats)->self_ns, 100 * US);
}

TEST(a_work_item_follows_its_thread_across_sleep_cpus_and_ticks)
{
	struct task_struct worker = { .pid = 7, .flags = PF_WQ_WORKER }, idle = { 0 };
	struct work_struct work = { .func = &work };

	kernel.task = &worker;
	work_queued(at(0, 1), 0, NULL, &work);
	work_start(at(40, 0), &work);
	work_switch(at(50, 0), false, &worker, &idle);

	struct stats first = tick(300)[0]->stats;

	assert_true(first.count == 1 && first.open == 1 && first.total_ns == 260 * US);
	assert_true(kwork_stats_of(&first)->self_ns == 10 * US &&
		    kwork_stats_of(&first)->delay_max_ns == 40 * US);
	work_switch(at(538, 1), false, &idle, &worker);
	work_end(at(540, 1), &work);

	struct stats second = tick(600)[0]->stats;

	assert_true(!second.count && !second.open && second.total_ns == 240 * US);
	assert_true(kwork_stats_of(&second)->self_ns == 2 * US && second.seen.max_ns == 500 * US);
	tick(900);
	assert_int_equal(table.rows.count, 0);
}

TEST(work_items_past_the_table_of_workers_are_counted_as_lost)
{
	struct work_struct work = { .func = &work };
	struct task_struct worker = { .flags = PF_WQ_WORKER };

	kernel.task = &worker;
	for (worker.pid = 1; worker.pid <= 2 * WORK_SLOTS; worker.pid++)
		work_start(at(10, 0), &work);

	uint64_t lost = ((const struct cpu_common *)counter_tables_cpu(&mapped, 0))->lost;

	assert_true(lost >= WORK_SLOTS);
	assert_int_equal(tick(20)[0]->stats.open + lost, 2 * WORK_SLOTS);
}

TEST(load_is_a_percentage_of_one_cpu)
{
	softirq_entry(at(0, 0), NET_RX);
	softirq_exit(at(1167686, 0), NET_RX);
	tick(10159155);

	scoped_buffer struct buffer totals = { 0 };

	kwork_view.add_totals(&table, &totals);
	assert_non_null(strstr(buffer_text(&totals), " 11.494% of one CPU"));
}

TEST(a_full_table_keeps_the_total_in_a_labelled_row)
{
	struct irqaction action = { .name = "queue" };

	for (int irq = 0; irq < 100; irq++) {
		irq_entry(at(10 * (uint64_t)irq, 1), irq, &action);
		irq_exit(at(10 * (uint64_t)irq + 3, 1), irq, &action, 1);
	}
	assert_true(tick(2000)[0]->heaviest.overflow);
	assert_int_equal(table.summary.stats.total_ns, 300 * US);
}

TEST(percentiles_come_from_the_kernel_s_histogram)
{
	for (uint64_t i = 1; i <= 1000; i++) {
		softirq_entry(at(2000 * i, 0), NET_RX);
		softirq_exit(at(2000 * i + i, 0), NET_RX);
	}

	const struct stats *stats = &tick(3000000)[0]->stats;

	assert_in_range(stats_percentile_ns(stats, 0.5), 470 * US, 530 * US);
	assert_in_range(stats_percentile_ns(stats, 0.99), 930 * US, 1000 * US);
}

static void run_and_stall(void)
{
	softirq_entry(at(10, 1), NET_RX);
	softirq_exit(at(17, 1), NET_RX);
	counters_enter(counter_tables_cpu(&mapped, 1), KWORK_SOFTIRQ);
}

TEST(the_counts_of_a_stalled_cpu_come_with_the_next_tick)
{
	run_and_stall();
	tick(100);
	assert_int_equal(table.rows.count, 0);
	counters_leave(counter_tables_cpu(&mapped, 1), KWORK_SOFTIRQ);

	struct row **rows = tick(200);

	assert_int_equal(table.rows.count, 1);
	assert_int_equal(rows[0]->stats.total_ns, 7 * US);
	tick(300);
	assert_int_equal(table.rows.count, 0);
}

TEST(the_last_tick_has_the_counts_of_a_cpu_that_never_comes_back)
{
	bool claimed = false;

	run_and_stall();

	struct counter_slot *unlinked =
		find_counter(&counter_tables, KWORK_CLASSES, counter_tables_cpu(&mapped, 1),
			     local_tag(KWORK_SOFTIRQ, 1), 0, &claimed);

	assert_true(claimed);
	unlinked->next_used = 0;

	struct row **rows = tick_as(FLUSH_FINAL, 100);

	assert_int_equal(table.rows.count, 1);
	assert_int_equal(rows[0]->stats.total_ns, 7 * US);
}

TEST(the_last_tick_has_the_counts_of_a_cpu_that_stalled_a_tick_before)
{
	run_and_stall();
	tick(100);

	struct row **rows = tick_as(FLUSH_FINAL, 200);

	assert_int_equal(table.rows.count, 1);
	assert_int_equal(rows[0]->stats.total_ns, 7 * US);
}

TEST(a_long_work_item_does_not_lift_the_median_of_the_short_ones)
{
	struct task_struct worker = { .pid = 7, .flags = PF_WQ_WORKER };
	struct work_struct work = { .func = &work };

	kernel.task = &worker;
	for (uint64_t i = 0; i < 100; i++) {
		work_start(at(20 * i, 0), &work);
		work_end(at(20 * i + 10, 0), &work);
	}
	work_start(at(2000, 0), &work);

	const struct stats *stats = &tick(86000)[0]->stats;

	assert_int_equal(stats->count, 101);
	assert_in_range(stats_percentile_ns(stats, 0.5), 9 * US, 11 * US);
}

TEST(self_time_after_the_end_of_a_tick_belongs_to_the_next)
{
	struct task_struct worker = { .pid = 7, .flags = PF_WQ_WORKER };
	struct work_struct work = { .func = &work };

	kernel.task = &worker;
	work_start(at(0, 0), &work);
	tick(100);
	work_end(at(230, 0), &work);

	struct stats second = tick(200)[0]->stats;

	assert_true(kwork_stats_of(&second)->self_ns == 100 * US && second.total_ns == 100 * US);

	struct stats third = tick(300)[0]->stats;

	assert_true(kwork_stats_of(&third)->self_ns == 30 * US && third.total_ns == 30 * US);
}

TEST(what_is_stolen_from_an_interrupt_is_not_its_time)
{
	struct {
		struct rq queue;
		uint64_t steal_ns;
	} area = { .queue.cfs.rq = &area.queue, .steal_ns = SECOND };
	struct task_struct task = { .se.cfs_rq = &area.queue.cfs };
	struct irqaction disk = { .name = "disk" };

	kernel.task = &task;
	per_cpu.steal_clock = offsetof(__typeof__(area), steal_ns);
	softirq_entry(at(0, 0), NET_RX);
	area.steal_ns += 1000 * US;
	irq_entry(at(1010, 0), 11, &disk);
	area.steal_ns += 3000 * US;
	irq_exit(at(4015, 0), 11, &disk, 1);
	softirq_exit(at(4035, 0), NET_RX);
	per_cpu.steal_clock = 0;

	/* This is what the task under them loses, beside the steal. */
	assert_int_equal(nested_ns(this_cpu(&shared_kwork)), 35 * US);

	struct row **rows = tick(5000);

	assert_true(rows[0]->stats.total_ns == 4035 * US &&
		    kwork_stats_of(&rows[0]->stats)->self_ns == 30 * US);
	assert_true(rows[1]->stats.total_ns == 3005 * US &&
		    kwork_stats_of(&rows[1]->stats)->self_ns == 5 * US);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(two_idle_cpus_do_not_share_a_start_time),
		CASE(handlers_that_share_an_irq_have_a_row_each),
		CASE(a_handler_that_calls_another_keeps_its_run),
		CASE(an_entry_or_exit_without_its_partner_is_unmatched),
		CASE(an_interrupt_is_not_in_the_self_time_of_the_softirq_that_it_lands_in),
		CASE(a_work_item_follows_its_thread_across_sleep_cpus_and_ticks),
		CASE(work_items_past_the_table_of_workers_are_counted_as_lost),
		CASE(load_is_a_percentage_of_one_cpu),
		CASE(a_full_table_keeps_the_total_in_a_labelled_row),
		CASE(percentiles_come_from_the_kernel_s_histogram),
		CASE(a_long_work_item_does_not_lift_the_median_of_the_short_ones),
		CASE(self_time_after_the_end_of_a_tick_belongs_to_the_next),
		CASE(what_is_stolen_from_an_interrupt_is_not_its_time),
		CASE(the_counts_of_a_stalled_cpu_come_with_the_next_tick),
		CASE(the_last_tick_has_the_counts_of_a_cpu_that_never_comes_back),
		CASE(the_last_tick_has_the_counts_of_a_cpu_that_stalled_a_tick_before),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
