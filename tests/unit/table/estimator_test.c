/* How the estimator divides time among sampled stacks, on made-up waits. */
#include "tables.h"

#include "entries/lock.h"
#include "entries/offcpu.h"
#include "table/compaction.h"

#define HERE (ANY_SITE | 0x6)
#define THERE (ANY_SITE | 0x18)

static struct stack_table stacks;
static struct aggregator aggregator;
static struct table table;

static int set_up(void **state)
{
	(void)state;
	aggregator_init(&aggregator, &offcpu_entries, 0);
	return 0;
}

/* Fails if anything still holds a stack. */
static int tear_down(void **state)
{
	(void)state;
	table_free(&table);
	aggregator_free(&aggregator);

	size_t left = stacks.stacks.count;

	stack_table_clear(&stacks);
	return left != 0;
}

static void add_counted(uint32_t tid, uint64_t sites, uint64_t count, uint64_t total_ns)
{
	aggregator_add_counted(
		&aggregator, &(struct key){ .pid = 1, .tid = tid },
		&(struct counted_waits){
			.count = count, .total_ns = total_ns, .max_ns = total_ns, .sites = sites });
}

/* It stands for so many others of its length. */
static void add_sample(const char *frames, uint32_t tid, uint64_t sites, uint64_t duration_ns,
		       double others)
{
	struct wait wait = { .key = { .stack = make_stack(&stacks, frames), .pid = 1, .tid = tid },
			     .waiter = tid,
			     .end_ns = duration_ns,
			     .sites = sites,
			     .probability = 1 / (others + 1) };

	aggregator_add_ended(&aggregator, &wait);
	stack_release(wait.key.stack);
}

static const struct stats *through(const char *frame)
{
	query(&table, &aggregator, BY_STACK, 0, SECOND, frame);
	return &table.summary.stats;
}

TEST(threads_with_no_sample_get_the_shares_of_their_pool_and_keep_their_totals)
{
	for (uint32_t tid = 1; tid <= 1000; tid++)
		add_counted(tid, HERE, 10, 1000 * US + tid);
	for (uint32_t tid = 1; tid <= 40; tid++)
		add_sample(tid % 4 ? "often" : "seldom", tid, HERE, 100 * US, 250);
	close_tick(&aggregator, SECOND);
	assert_float_equal((double)through("often")->total_ns / (1000 * MS), 0.75, 0.01);
	query(&table, &aggregator, BY_TID, 0, SECOND, "");
	vector_for_each(row, &table.rows) {
		uint32_t tid = (*row)->heaviest.tid;

		assert_int_equal((*row)->stats.total_ns, (tid <= 40 ? 1100 : 1000) * US + tid);
		assert_int_equal((*row)->stats.count, tid <= 40 ? 11 : 10);
	}
}

TEST(threads_that_wait_elsewhere_donate_no_stack)
{
	for (uint32_t tid = 1; tid <= 100; tid++)
		add_counted(tid, tid <= 50 ? HERE : THERE, 10, MS);
	add_sample("here", 1, HERE, 100 * US, 500);
	close_tick(&aggregator, SECOND);
	query(&table, &aggregator, BY_TID, 0, SECOND, "here");
	assert_int_equal(table.rows.count, 50);
	vector_for_each(row, &table.rows)
		assert_in_range((*row)->heaviest.tid, 1, 50);
}

TEST(short_waits_that_few_samples_stand_for_do_not_swell_the_count_of_long_ones)
{
	for (uint32_t tid = 1; tid <= 100; tid++) {
		add_counted(tid, HERE, 1000 + 2, 1000 * US + 2 * (400 * MS));
		add_sample("long", tid, HERE, 400 * MS, 2);
	}
	add_sample("short", 1, HERE, US, 20000);
	close_tick(&aggregator, SECOND);
	assert_in_range(through("long")->count, 290, 310);
}

TEST(light_stacks_keep_their_totals_among_many_threads)
{
	for (uint32_t tid = 1; tid <= 10000; tid++)
		add_counted(tid, HERE, 10, 10 * MS);
	for (uint32_t site = 0; site < 500; site++) {
		scoped_free char *name = must_asprintf("site%u", site);

		add_sample(name, 1 + site, HERE, MS, 200);
	}
	close_tick(&aggregator, SECOND);
	query(&table, &aggregator, BY_STACK, 0, SECOND, "");
	assert_int_equal(table.rows.count, 500);
	vector_for_each(row, &table.rows)
		assert_in_range((*row)->stats.total_ns, 200 * MS, 202 * MS);
}

TEST(a_downsampled_tick_keeps_the_shares_of_its_stacks)
{
	for (uint32_t tid = 1; tid <= 1000; tid++)
		add_counted(tid, HERE, 10, MS);
	for (uint32_t tid = 1; tid <= 40; tid++)
		add_sample(tid % 4 ? "often" : "seldom", tid, HERE, 100 * US, 250);
	close_tick(&aggregator, SECOND);
	tick_downsample(aggregator.history.ticks.items, aggregator.history.type, 40);
	assert_int_equal(through("")->total_ns, 1004 * MS);
	assert_float_equal((double)through("often")->total_ns / (1004 * MS), 0.75, 0.02);
}

TEST(a_downsampled_futex_that_its_stack_showed_to_be_no_lock_stays_so)
{
	struct error error;
	scoped_buffer struct buffer packed = { 0 };

	assert_true(reason_rules_load(&stacks.rules, NULL, &error));
	frame_pack(&packed, &(struct frame){ .symbol = "pthread_cond_wait" });

	struct wait wait = { .key = { .stack = stack_intern(&stacks, &packed, false),
				      .kind = LOCK_FUTEX,
				      .hint = HINT_FUTEX_LOCK },
			     .end_ns = MS,
			     .probability = 1 };

	aggregator.history.type = &lock_entries;
	for (wait.key.tid = 1; wait.key.tid <= 100; wait.key.tid++)
		aggregator_add_ended(&aggregator, &wait);
	stack_release(wait.key.stack);
	close_tick(&aggregator, SECOND);
	tick_downsample(aggregator.history.ticks.items, &lock_entries, 0);
	query(&table, &aggregator, BY_KIND, 0, SECOND, "");
	assert_int_equal(table.rows.count, 1);
	assert_null(table.rows.items[0]->heaviest.stack);
	assert_int_equal(lock_type_of(&table.rows.items[0]->heaviest), LOCK_PARKED);
}

static void add_open_futex(uint32_t tid, struct stack *stack)
{
	aggregator_add_open(
		&aggregator,
		&(struct wait){ .key = { .stack = stack, .pid = 1, .tid = tid, .hint = HINT_FUTEX },
				.waiter = tid,
				.end_ns = SECOND,
				.sites = HERE });
	stack_release(stack);
}

TEST(an_open_futex_wait_that_has_only_kernel_frames_borrows_its_caller)
{
	scoped_buffer struct buffer packed = { 0 };

	frame_pack(&packed, &(struct frame){ .symbol = "look_up" });
	add_open_futex(1, stack_intern(&stacks, &packed, false));
	add_open_futex(2, make_stack(&stacks, "futex_wait"));
	close_tick(&aggregator, SECOND);
	assert_int_equal(through("look_up")->total_ns, 2 * SECOND);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(threads_with_no_sample_get_the_shares_of_their_pool_and_keep_their_totals),
		CASE(threads_that_wait_elsewhere_donate_no_stack),
		CASE(short_waits_that_few_samples_stand_for_do_not_swell_the_count_of_long_ones),
		CASE(light_stacks_keep_their_totals_among_many_threads),
		CASE(a_downsampled_tick_keeps_the_shares_of_its_stacks),
		CASE(a_downsampled_futex_that_its_stack_showed_to_be_no_lock_stays_so),
		CASE(an_open_futex_wait_that_has_only_kernel_frames_borrows_its_caller),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
