/* Aggregation, history and queries, on made-up waits. */
#include "tables.h"

#include "bpf/duration_buckets.h"
#include "collect/bpf/task_table.h"
#include "entries/offcpu.h"
#include "table/compaction.h"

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

	size_t left = stacks.stacks.count + stacks.frames.count;

	stack_table_clear(&stacks);
	return left != 0;
}

static void add_ended(const char *frames, uint32_t tid, uint64_t start_ns, uint64_t end_ns,
		      double probability)
{
	struct wait wait = { .key = { .stack = make_stack(&stacks, frames), .tid = tid },
			     .waiter = tid,
			     .start_ns = start_ns,
			     .end_ns = end_ns,
			     .sites = ANY_SITE,
			     .probability = probability };

	aggregator_add_ended(&aggregator, &wait);
	stack_release(wait.key.stack);
}

static void tick_with_open_wait(uint64_t start_ns, uint64_t end_ns)
{
	aggregator_end_tick(&aggregator, end_ns);
	aggregator_add_open(&aggregator,
			    &(struct wait){ .waiter = 1, .start_ns = start_ns, .end_ns = end_ns });
	aggregator_close_tick(&aggregator);
}

static const struct stats *only_row(uint64_t start_ns, uint64_t end_ns)
{
	query(&table, &aggregator, BY_STACK, start_ns, end_ns, "");
	assert_int_equal(table.rows.count, 1);
	return &table.rows.items[0]->stats;
}

TEST(steal_that_is_counted_late_is_not_lost)
{
	const struct task_record records[] = {
		{ .on_cpu_ns = SECOND },
		{ .on_cpu_ns = 2 * SECOND, .interrupted_ns = 100 * MS, .stolen_ns = 1500 * MS },
		{ .on_cpu_ns = 3 * SECOND, .interrupted_ns = 100 * MS, .stolen_ns = 1500 * MS },
	};
	struct task_table tasks = { 0 };
	uint64_t stolen_ns = 0;

	for (size_t i = 0; i < ARRAY_SIZE(records); i++) {
		task_table_update(&tasks, &records[i], (struct key){ .tid = 1 }, &aggregator);
		close_tick(&aggregator, (i + 1) * SECOND);
	}
	task_table_clear(&tasks);
	vector_for_each(tick, &aggregator.history.ticks) {
		map_for_each(const struct stats, entry, &tick->entries)
			stolen_ns += run_times_of(entry).stolen_ns;
	}
	assert_int_equal(stolen_ns, 1500 * MS);
}

TEST(a_wait_counts_while_it_lasts)
{
	tick_with_open_wait(1 * SECOND, 2 * SECOND);
	tick_with_open_wait(1 * SECOND, 3 * SECOND);

	const struct stats *stats = only_row(0, 3 * SECOND);

	assert_true(stats->count == 1 && stats->open == 1 && stats->total_ns == 2 * SECOND);
	add_ended("a", 1, 1 * SECOND, 4 * SECOND, 1);
	close_tick(&aggregator, 5 * SECOND);
	stats = only_row(0, 5 * SECOND);
	assert_true(stats->count == 1 && !stats->open && stats->total_ns == 3 * SECOND);
	assert_int_equal(table.directs.count, 1);
	stats = only_row(3 * SECOND, 5 * SECOND);
	assert_true(!stats->count && stats->total_ns == SECOND && stats->seen.max_ns == 3 * SECOND);
	stats = only_row(2 * SECOND, 3 * SECOND);
	assert_true(stats->open == 1 && stats->total_ns == SECOND &&
		    stats->seen.max_ns == 2 * SECOND);

	history_resolve(&aggregator.history);
	history_merge(&aggregator.history, BY_STACK, 0);
	stats = only_row(0, 5 * SECOND);
	assert_true(stats->count == 1 && stats->total_ns == 3 * SECOND && table.directs.count == 1);
	assert_true(aggregator.history.ticks.count == 1 && !aggregator.history.open_waits.count);
}

TEST(a_wait_whose_end_is_lost_stops_where_it_was_last_seen)
{
	tick_with_open_wait(1 * SECOND, 2 * SECOND);
	close_tick(&aggregator, 3 * SECOND);
	close_tick(&aggregator, 4 * SECOND);
	assert_int_equal(only_row(0, 4 * SECOND)->total_ns, SECOND);
	history_forget(&aggregator.history, (struct window){ .end_ns = 4 * SECOND });
	assert_int_equal(aggregator.history.open_waits.count + aggregator.history.ticks.count, 0);
}

static void add_attempt(const char *kernel_frame, uint64_t start_ns, uint64_t end_ns,
			bool timed_out)
{
	scoped_buffer struct buffer packed = { 0 };

	frame_pack(&packed, &(struct frame){ .symbol = kernel_frame, .kernel = true });
	frame_pack(&packed, &(struct frame){ .symbol = "checkout" });

	struct wait wait = { .key = { .stack = stack_intern(&stacks, &packed, false),
				      .tid = 1,
				      .kind = STATE_SLEEPING,
				      .hint = HINT_FUTEX_LOCK },
			     .waiter = 1,
			     .start_ns = start_ns,
			     .end_ns = end_ns,
			     .timed_out = timed_out,
			     .probability = 1 };

	aggregator_add_ended(&aggregator, &wait);
	stack_release(wait.key.stack);
}

TEST(the_attempts_at_a_lock_are_one_wait_in_one_row_though_their_stacks_differ)
{
	add_attempt("futex_wait", 10 * MS, 74 * MS, true);
	add_attempt("futex_do_wait", 74 * MS, 80 * MS, false);
	close_tick(&aggregator, SECOND);
	history_resolve(&aggregator.history);
	query(&table, &aggregator, BY_STACK, 0, SECOND, "");
	assert_int_equal(table.rows.count, 1);
	assert_int_equal(table.rows.items[0]->stats.count, 1);
	assert_int_equal(table.rows.items[0]->stats.total_ns, 70 * MS);
	assert_int_equal(table.rows.items[0]->stats.seen.max_ns, 70 * MS);
}

TEST(samples_share_the_counted_time_exactly)
{
	add_ended("a", 1, 0, 10, 0.01);
	add_ended("b", 1, 20, 50, 0.03);
	add_ended("certain", 1, 60, 160, 1);
	aggregator_add_counted(
		&aggregator, &(struct key){ .tid = 1 },
		&(struct counted_waits){ .count = 131, .total_ns = 1961, .max_ns = 500 });
	aggregator_add_counted(&aggregator, &(struct key){ .tid = 2, .process = "unlike" },
			       &(struct counted_waits){ .count = 5, .total_ns = 50, .max_ns = 10 });
	close_tick(&aggregator, SECOND);
	query(&table, &aggregator, BY_STACK, 0, SECOND, "");

	struct row **rows = table.rows.items;

	assert_true(table.summary.stats.total_ns == 2151 && table.summary.stats.count == 139);
	assert_false(table.summary.estimated);
	assert_true(rows[0]->estimated && rows[1]->estimated);
	assert_true(rows[0]->stats.total_ns == 1001 && rows[1]->stats.total_ns == 1000);
	assert_int_equal(rows[0]->stats.count + rows[1]->stats.count, 133);
	assert_true(!rows[2]->stats.sampled && rows[2]->stats.total_ns == 100);
	assert_true(!rows[3]->key.stack && rows[3]->stats.total_ns == 50);

	query(&table, &aggregator, BY_TID, 0, SECOND, "");
	assert_true(!table.rows.items[0]->estimated &&
		    table.rows.items[0]->stats.seen.max_ns == 500);
	query(&table, &aggregator, BY_TID, 0, SECOND, "b");
	assert_true(table.summary.estimated && table.rows.items[0]->estimated);
}

TEST(an_open_wait_with_no_stack_makes_its_peers_estimates)
{
	add_ended("a", 1, 0, 10, 1);
	add_ended("a", 2, 0, 10, 1);
	tick_with_open_wait(20, SECOND);
	query(&table, &aggregator, BY_STACK, 0, SECOND, "a");
	assert_true(table.rows.items[0]->estimated && table.summary.estimated);
	query(&table, &aggregator, BY_STACK | BY_TID, 0, SECOND, "");
	assert_true(table.rows.items[0]->estimated && !table.rows.items[1]->estimated);
}

TEST(merging_forgets_what_the_grouping_does_not_need)
{
	for (uint32_t tid = 1; tid <= 100; tid++) {
		add_ended("a", tid, tid * MS - 10, tid * MS, 1);
		close_tick(&aggregator, tid * MS);
		history_resolve(&aggregator.history);
		history_merge(&aggregator.history, BY_STACK, 0);
	}
	assert_in_range(aggregator.history.ticks.items[0].entries.count, 1, 2);
	assert_int_equal(only_row(0, 100 * MS)->total_ns, 1000);
}

TEST(every_grouping_has_the_same_grand_total)
{
	static const char *const callers[] = { "a x", "a y", "b x", "c" };
	uint64_t expected_ns = 0, random = 1;

	for (uint64_t i = 0; i < 5000; i++) {
		random = random * 6364136223846793005 + 1;

		struct wait wait = { .key = { .stack = make_stack(&stacks, callers[random >> 62]),
					      .address = random >> 40 & 7,
					      .tid = random >> 44 & 7,
					      .kind = random >> 48 & 3 },
				     .start_ns = i * MS,
				     .end_ns = i * MS + (random >> 20 & 0xffff) + 1,
				     .probability = i % 3 ? 0.1 : 1 };

		expected_ns += wait.end_ns - wait.start_ns;
		if (i % 7)
			aggregator_add_ended(&aggregator, &wait);
		else
			aggregator_add_counted(
				&aggregator, &wait.key,
				&(struct counted_waits){ .count = 1,
							 .total_ns = wait.end_ns - wait.start_ns });
		stack_release(wait.key.stack);
		if (i % 1000 == 999)
			close_tick(&aggregator, (i + 1) * MS);
	}
	for (const struct grouping *grouping = lock_view.groupings; grouping->name; grouping++) {
		uint64_t total_ns = 0;

		query(&table, &aggregator, grouping->fields, 0, 5 * SECOND, "");
		vector_for_each(row, &table.rows)
			total_ns += (*row)->stats.total_ns;
		assert_int_equal(total_ns, expected_ns);
		assert_int_equal(table.summary.stats.count, 5000);
	}
}

static size_t rows_matching(const char *terms)
{
	query(&table, &aggregator, BY_CALLER, 0, SECOND, terms);
	return table.rows.count;
}

TEST(the_stack_filter_matches_substrings_at_any_depth)
{
	add_ended("__dev_queue_xmit ip6_xmit inet6_csk_xmit", 1, 0, 9, 1);
	add_ended("__dev_queue_xmit packet_sendmsg", 1, 10, 30, 1);
	add_ended("raw_spin_rq_lock schedule", 1, 30, 31, 1);
	add_ended("tick_do_update irq_enter_rcu", 1, 40, 41, 1);
	close_tick(&aggregator, SECOND);
	assert_int_equal(rows_matching("net"), 1);
	assert_int_equal(table.rows.items[0]->stats.total_ns, 9);
	assert_int_equal(rows_matching("rq"), 2);
	assert_int_equal(rows_matching("net,rq"), 3);
	assert_int_equal(rows_matching("rq !irq"), 1);
	assert_int_equal(rows_matching("!xmit"), 2);
	assert_int_equal(rows_matching(""), 3);
	assert_string_equal(table.rows.items[0]->heaviest.stack->frames[1]->symbol,
			    "packet_sendmsg");
}

TEST(a_stack_that_is_named_after_its_tick_joins_its_row)
{
	struct wait wait = { .key.stack = stack_handle_create(), .end_ns = 5, .probability = 1 };

	add_ended("a", 0, 10, 20, 1);
	aggregator_add_ended(&aggregator, &wait);
	close_tick(&aggregator, SECOND);
	history_resolve(&aggregator.history);
	assert_int_equal(rows_matching(""), 2);
	stack_handle_resolve(wait.key.stack, make_stack(&stacks, "a"));
	stack_release(wait.key.stack);
	history_resolve(&aggregator.history);
	assert_int_equal(aggregator.history.ticks.items[0].entries.count, 1);
	assert_int_equal(only_row(0, SECOND)->total_ns, 15);
}

static void keep_culprit(void *kept, const struct culprit *culprit, uint64_t total_ns)
{
	*(struct culprit *)kept = *culprit;
	assert_int_equal(total_ns, 100);
}

/* A holder that caused 100 ns of waiting. Only 1 ns of its sleeps has their stack. */
static struct culprit poll_holder(struct stack *sleep, struct stack *release, uint64_t asleep_ns)
{
	struct culprit holder = { .context = CONTEXT_TASK, .tid = 7, .stack = release }, chosen;
	struct culprit_poll poll = { 0 };

	culprit_poll_add(&poll, &chosen, &holder, 100 - asleep_ns);
	holder.doubts = DOUBT_NO_STACK;
	culprit_poll_add(&poll, &chosen, &holder, asleep_ns - 1);
	holder = (struct culprit){ .context = CONTEXT_TASK, .tid = 7, .stack = sleep, .waited = 1 };
	culprit_poll_add(&poll, &chosen, &holder, 1);
	culprit_poll_end(&poll, keep_culprit);
	return chosen;
}

TEST(a_holders_sleeps_count_though_few_have_stacks)
{
	struct stack *sleep = make_stack(&stacks, "nap"), *release = make_stack(&stacks, "unlock");

	assert_ptr_equal(poll_holder(sleep, release, 60).stack, sleep);
	assert_ptr_equal(poll_holder(sleep, release, 40).stack, release);
	stack_release(sleep);
	stack_release(release);
}

static void keep_heavy_culprit(void *kept, const struct culprit *culprit, uint64_t total_ns)
{
	if (total_ns == 100)
		*(struct culprit *)kept = *culprit;
}

/* The holder was off the CPU at an unknown place, and "worker-2" slept at a known one. */
static struct culprit poll_beside_worker(struct culprit holder, struct stack *sleep)
{
	struct culprit peer = {
		.context = CONTEXT_TASK, .tid = 8, .name = "worker-2", .stack = sleep, .waited = 1
	};
	struct culprit_poll poll = { 0 };
	struct culprit chosen;

	holder.context = CONTEXT_TASK;
	holder.doubts = DOUBT_NO_STACK;
	culprit_poll_add(&poll, &chosen, &peer, 1);
	culprit_poll_add(&poll, &chosen, &holder, 40);
	/* Waits that timed out say nothing of its state. */
	holder.doubts = DOUBT_FROM_LOCK_FIELD;
	culprit_poll_add(&poll, &chosen, &holder, 60);
	culprit_poll_end(&poll, keep_heavy_culprit);
	return chosen;
}

TEST(a_holder_borrows_the_place_of_its_sleep_only_from_its_own_pool)
{
	struct stack *sleep = make_stack(&stacks, "nap");
	struct culprit alike =
		poll_beside_worker((struct culprit){ .tid = 7, .name = "worker-10" }, sleep);
	struct culprit other =
		poll_beside_worker((struct culprit){ .tid = 7, .name = "logger" }, sleep);

	assert_int_equal(alike.tid, 7);
	assert_ptr_equal(alike.stack, sleep);
	assert_null(other.stack);
	assert_int_equal(other.doubts, DOUBT_NO_STACK);
	stack_release(sleep);
}

TEST(totals_more_than_32_bits_apart_sort_correctly)
{
	add_ended("small", 1, 0, 2, 1);
	add_ended("large", 2, 0, (UINT64_C(1) << 32) + 1, 1);
	add_ended("larger", 3, 0, UINT64_C(1) << 33, 1);
	close_tick(&aggregator, 10 * SECOND);
	query(&table, &aggregator, BY_TID, 0, 10 * SECOND, "");
	for (uint32_t i = 0; i < 3; i++)
		assert_int_equal(table.rows.items[i]->heaviest.tid, 3 - i);
}

TEST(each_duration_lies_in_its_bucket)
{
	for (uint64_t ns = 1; ns < UINT64_C(1) << 60; ns += ns / 23 + 1)
		assert_in_range(ns, bucket_low_ns(duration_bucket(ns)),
				bucket_low_ns(duration_bucket(ns) + 1) - 1);
}

static void add_a_crowd(uint32_t seconds, uint32_t threads)
{
	for (uint64_t second = 0; second < seconds; second++) {
		for (uint32_t tid = 1; tid <= threads; tid++)
			add_ended(tid % 2 ? "odd" : "even", tid, second * SECOND,
				  second * SECOND + tid, 1);
		close_tick(&aggregator, (second + 1) * SECOND);
	}
	history_resolve(&aggregator.history);
}

TEST(joined_ticks_give_the_same_rows_and_leave_their_neighbours_alone)
{
	add_a_crowd(4, 10);
	history_join(&aggregator.history,
		     (struct window){ .start_ns = SECOND, .end_ns = 3 * SECOND }, 0);
	assert_int_equal(aggregator.history.ticks.count, 3);
	query(&table, &aggregator, BY_TID, SECOND, 3 * SECOND, "");
	assert_true(table.rows.count == 10 && table.rows.items[0]->stats.total_ns == 20);
	query(&table, &aggregator, BY_TID, 3 * SECOND, 4 * SECOND, "");
	assert_int_equal(table.summary.stats.total_ns, 55);
}

TEST(a_downsampled_tick_keeps_its_total_its_heaviest_threads_and_its_stacks)
{
	add_a_crowd(1, 1000);
	tick_downsample(aggregator.history.ticks.items, aggregator.history.type, 40);
	assert_in_range(tick_size(aggregator.history.ticks.items), 20, 41);
	query(&table, &aggregator, BY_TID, 0, SECOND, "");
	assert_true(table.is_downsampled && table.summary.stats.total_ns == 500500 &&
		    table.summary.stats.count == 1000);
	assert_true(table.rows.items[0]->heaviest.overflow &&
		    table.rows.items[1]->heaviest.tid == 1000);
	query(&table, &aggregator, BY_STACK, 0, SECOND, "odd");
	assert_int_equal(table.summary.stats.total_ns, 250000);
}

TEST(a_footprint_follows_the_histograms_as_ticks_are_joined_and_downsampled)
{
	struct history *history = &aggregator.history;

	for (uint64_t tick = 0; tick < 2; tick++) {
		/* Thread 1 has one length in each tick, and thread 2 another for each wait. */
		for (uint64_t i = 0; i < 12; i++) {
			add_ended("a", 1, tick * SECOND, tick * SECOND + 50, 1);
			add_ended("a", 2, tick * SECOND, tick * SECOND + (32 << (12 * tick + i)),
				  1);
		}
		close_tick(&aggregator, (tick + 1) * SECOND);
	}

	size_t apart = tick_footprint(history->ticks.items).reducible_bytes;

	history_join(history, (struct window){ .end_ns = 2 * SECOND }, UINT64_MAX);

	size_t joined = tick_footprint(history->ticks.items).reducible_bytes;

	assert_int_equal(joined - apart, (32 - 16) * sizeof(struct bin));
	tick_downsample(history->ticks.items, aggregator.history.type, 0);

	struct footprint downsampled = tick_footprint(history->ticks.items);

	assert_int_equal(downsampled.reducible_bytes, 0);
	assert_in_range(downsampled.residue_bytes, 32 * sizeof(struct bin), joined);
}

TEST(on_many_cpus_downsampling_again_takes_nothing_more)
{
	for (uint32_t i = 0; i < 512; i++)
		aggregator_add_counted(
			&aggregator, &(struct key){ .cpu = i / 2, .tid = i + 1 },
			&(struct counted_waits){ .count = 1, .total_ns = 1000 + i, .max_ns = 1 });
	close_tick(&aggregator, SECOND);
	for (int round = 0; round < 3; round++)
		tick_downsample(aggregator.history.ticks.items, aggregator.history.type, 40);
	assert_int_equal(tick_size(aggregator.history.ticks.items), 30);
	query(&table, &aggregator, BY_TID, 0, SECOND, "");
	assert_int_equal(table.rows.count, 31);
}

TEST(a_dissolved_open_wait_gives_each_tick_its_part_and_is_counted_once)
{
	struct window all = { .end_ns = 4 * SECOND };

	tick_with_open_wait(SECOND / 2, 1 * SECOND);
	tick_with_open_wait(SECOND / 2, 2 * SECOND);
	add_ended("a", 1, SECOND / 2, 2 * SECOND + 7, 1);
	close_tick(&aggregator, all.end_ns);
	history_resolve(&aggregator.history);
	history_fold_open_waits(&aggregator.history, all, 0);
	assert_int_equal(aggregator.history.open_waits.count, 0);
	assert_int_equal(only_row(SECOND, 2 * SECOND)->total_ns, SECOND);

	const struct stats *stats = only_row(0, all.end_ns);

	assert_true(stats->count == 1 && stats->total_ns == 3 * SECOND / 2 + 7 &&
		    stats->seen.max_ns == stats->total_ns);
}

static void the_longest_direct_events_are_kept_from_whichever_tick(void **state)
{
	static const uint64_t lengths_ns[2][3] = { { 5, 9, 5 }, { 1, 5, 7 } };

	(void)state;
	for (uint64_t tick = 0; tick < 2; tick++) {
		for (size_t i = 0; i < 3; i++)
			aggregator_add_direct(
				&aggregator,
				&(struct wait){ .start_ns = 100 * tick,
						.end_ns = 100 * tick + lengths_ns[tick][i] });
		close_tick(&aggregator, 100 * (tick + 1));
	}
	history_keep_longest_directs(&aggregator.history, 3);
	query(&table, &aggregator, BY_TID, 0, 200, "");
	assert_int_equal(table.directs.count, 3);
	assert_int_equal(table.directs.items[0].duration_ns, 5);
	assert_int_equal(table.directs.items[1].duration_ns, 9);
	assert_int_equal(table.directs.items[2].duration_ns, 7);
	assert_int_equal(table.losses.direct_dropped, 3);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(steal_that_is_counted_late_is_not_lost),
		CASE(a_wait_counts_while_it_lasts),
		CASE(a_wait_whose_end_is_lost_stops_where_it_was_last_seen),
		CASE(the_attempts_at_a_lock_are_one_wait_in_one_row_though_their_stacks_differ),
		CASE(samples_share_the_counted_time_exactly),
		CASE(an_open_wait_with_no_stack_makes_its_peers_estimates),
		CASE(merging_forgets_what_the_grouping_does_not_need),
		CASE(every_grouping_has_the_same_grand_total),
		CASE(the_stack_filter_matches_substrings_at_any_depth),
		CASE(a_stack_that_is_named_after_its_tick_joins_its_row),
		CASE(a_holders_sleeps_count_though_few_have_stacks),
		CASE(a_holder_borrows_the_place_of_its_sleep_only_from_its_own_pool),
		CASE(totals_more_than_32_bits_apart_sort_correctly),
		CASE(joined_ticks_give_the_same_rows_and_leave_their_neighbours_alone),
		CASE(a_downsampled_tick_keeps_its_total_its_heaviest_threads_and_its_stacks),
		CASE(a_footprint_follows_the_histograms_as_ticks_are_joined_and_downsampled),
		CASE(on_many_cpus_downsampling_again_takes_nothing_more),
		CASE(a_dissolved_open_wait_gives_each_tick_its_part_and_is_counted_once),
		CASE(the_longest_direct_events_are_kept_from_whichever_tick),
		CASE(each_duration_lies_in_its_bucket),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
