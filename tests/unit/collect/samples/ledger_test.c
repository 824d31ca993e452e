/* A thread's accounts from made-up task samples, and their division among its sightings. */
#include "collect/samples/shares.h"

#include "unit.h"

static const struct clock_losses no_losses;

/* Times are in ms. A wait's start of 0 means that the thread is running. */
static struct task_sample sample(uint64_t time, uint64_t seen, uint64_t wait_start,
				 uint64_t running, uint64_t queued, uint64_t voluntary)
{
	return (struct task_sample){
		.time_ns = time * MS,
		.seen_ns = seen * MS,
		.open = wait_start ? open_word(wait_start * MS, STATE_SLEEPING) : 0,
		.counters = { .running_ns = running * MS,
			      .queued_ns = queued * MS,
			      .voluntary = voluntary },
	};
}

static struct ledger ledger_at(struct task_sample first)
{
	struct ledger ledger = { 0 };

	ledger_begin_at(&ledger, &first);
	return ledger;
}

static struct followed_wait settle(struct ledger *ledger, struct task_sample next)
{
	return ledger_settle(ledger, &next, no_losses);
}

TEST(what_neither_ran_nor_queued_was_blocked)
{
	struct ledger ledger = ledger_at(sample(1000, 0, 0, 50, 5, 7));

	settle(&ledger, sample(1100, 1000, 0, 80, 15, 27));

	struct wait_pool pool = ledger_take_pool(&ledger);

	assert_int_equal(ledger_take_run(&ledger).on_cpu_ns, 30 * MS);
	assert_int_equal(pool.queued_ns, 10 * MS);
	assert_int_equal(pool.blocked_ns, 60 * MS);
	assert_int_equal(pool.voluntary, 20);
}

TEST(a_wait_that_no_other_followed_has_its_exact_length)
{
	struct ledger ledger = ledger_at(sample(1000, 0, 900, 0, 0, 1));
	struct followed_wait wait = settle(&ledger, sample(1300, 1200, 1290, 30, 10, 2));

	assert_int_equal(wait.woken_ns, 1250 * MS);
	assert_int_equal(wait.end_ns, 1260 * MS);
	ledger_take_wait(&ledger, &wait);
	assert_memory_equal(&ledger.pool, &(struct wait_pool){ 0 }, sizeof(ledger.pool));
	assert_int_equal(ledger.followed.start_ns, 1290 * MS);
}

TEST(a_stall_among_short_waits_gets_the_time_that_they_do_not_explain)
{
	struct ledger ledger = ledger_at(sample(1000, 0, 0, 0, 0, 0));

	/* A hundred waits of 1 ms, a stall of 200 that is last seen at 50, and ten more. */
	settle(&ledger, sample(1150, 1000, 1100, 0, 0, 101));

	struct followed_wait stall = settle(&ledger, sample(1310, 1150, 0, 0, 0, 111));

	assert_int_equal(stall.end_ns - stall.start_ns, 200 * MS);
}

TEST(a_promised_wait_is_whole_even_if_it_was_young_when_it_was_seen)
{
	struct ledger ledger = ledger_at(sample(1000, 0, 0, 0, 0, 0));

	/* Two waits of 30 ms, one of 210 that is seen only at 90, and another of 30. */
	settle(&ledger, sample(1150, 1000, 1060, 0, 0, 3));

	struct followed_wait stall = settle(&ledger, sample(1300, 1150, 0, 0, 0, 4));

	assert_int_equal(stall.end_ns - stall.start_ns, 210 * MS);
}

TEST(a_thread_that_never_blocks_loses_the_rest_to_steal)
{
	struct ledger ledger = ledger_at(sample(1000, 0, 0, 0, 0, 0));
	struct task_sample next = sample(1100, 1000, 0, 80, 0, 0);

	ledger_settle(&ledger, &next, (struct clock_losses){ .uncounted = 0.1, .stolen = 0.1 });

	struct run_times run = ledger_take_run(&ledger);

	assert_int_equal(run.on_cpu_ns, 100 * MS);
	assert_in_range(run.stolen_ns, 20 * MS - 1, 20 * MS);
	assert_int_equal(ledger.pool.blocked_ns, 0);
}

TEST(a_new_thread_is_queued_from_its_birth)
{
	struct ledger ledger = { 0 };

	ledger_begin_at_birth(&ledger, 1000 * MS);
	settle(&ledger, sample(1010, 0, 0, 7, 3, 0));

	struct wait_pool pool = ledger_take_pool(&ledger);

	assert_int_equal(pool.involuntary, 1);
	assert_int_equal(pool.queued_ns, 3 * MS);
}

static void add_by_site(void *sums, struct sighting *sighting, const struct counted_waits *share)
{
	struct counted_waits *sum = &((struct counted_waits *)sums)[sighting->place.site];

	sum->count += share->count;
	sum->total_ns += share->total_ns;
	sum->runnable_ns += share->runnable_ns;
}

static void see(struct sightings *sightings, uint32_t site, double length_ms)
{
	sightings_add(sightings, &(struct sighting){ .place.site = site,
						     .merged = 1,
						     .blocked_ns = 25 * MS,
						     .waits = 25 / length_ms });
}

TEST(shares_go_by_the_sightings_and_add_up_to_the_pool)
{
	struct wait_pool pool = { .blocked_ns = 100 * MS, .queued_ns = 7, .voluntary = 1001 };
	struct sightings sightings = { 0 };

	see(&sightings, 1, 5);
	for (int i = 0; i < 3; i++)
		see(&sightings, 2, 0.1);
	/* The second tick has no sighting of its own. */
	for (int tick = 0; tick < 2; tick++) {
		struct counted_waits sums[3] = { 0 };

		sightings_divide(&sightings, &pool, add_by_site, sums);
		assert_int_equal(sums[1].total_ns - sums[1].runnable_ns, 25 * MS);
		assert_int_equal(sums[1].total_ns + sums[2].total_ns, 100 * MS + 7);
		assert_int_equal(sums[1].count, 5);
		assert_int_equal(sums[2].count, 996);
	}
	sightings_free(&sightings);
}

TEST(waits_that_were_too_brief_to_be_seen_are_not_counted_with_the_long_ones)
{
	struct wait_pool pool = { .blocked_ns = 100 * MS, .voluntary = 500 };
	struct sightings sightings = { 0 };
	struct counted_waits sums[2] = { 0 };

	for (int i = 0; i < 4; i++)
		see(&sightings, 1, 11);
	sightings_divide(&sightings, &pool, add_by_site, sums);
	assert_int_equal(sums[1].total_ns, 100 * MS);
	assert_int_equal(sums[1].count, 10);
	assert_int_equal(sums[0].count, 490);
	sightings_free(&sightings);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_neither_ran_nor_queued_was_blocked),
		cmocka_unit_test(a_wait_that_no_other_followed_has_its_exact_length),
		cmocka_unit_test(a_stall_among_short_waits_gets_the_time_that_they_do_not_explain),
		cmocka_unit_test(a_promised_wait_is_whole_even_if_it_was_young_when_it_was_seen),
		cmocka_unit_test(a_thread_that_never_blocks_loses_the_rest_to_steal),
		cmocka_unit_test(a_new_thread_is_queued_from_its_birth),
		cmocka_unit_test(shares_go_by_the_sightings_and_add_up_to_the_pool),
		cmocka_unit_test(
			waits_that_were_too_brief_to_be_seen_are_not_counted_with_the_long_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
