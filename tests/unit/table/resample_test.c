/* Resampling keeps totals exact, and their split unbiased. */
#include "tables.h"

#include "table/resample.h"

#define THREADS 4
#define LIGHT_STACKS 2000

static const struct entry_type plain;

static void add(struct tick *tick, struct stack_table *stacks, uint32_t tid, const char *names,
		uint64_t total_ns)
{
	struct key key = { .stack = make_stack(stacks, names), .pid = 1, .tid = tid };
	struct stats *entry = tick_entry(tick, &key);

	entry->count++;
	entry->total_ns += total_ns;
	stats_observe(entry, 0, total_ns, false, 1);
	stack_release(key.stack);
}

/* `outermost` and `tid` may be NULL and 0, for any. */
static uint64_t total_of(const struct tick *tick, const char *outermost, uint32_t tid)
{
	uint64_t total_ns = 0;

	map_for_each(const struct stats, entry, &tick->entries) {
		const struct key *key = map_key(entry);

		if ((!tid || key->tid == tid) &&
		    (!outermost ||
		     !strcmp(key->stack->frames[key->stack->count - 1]->symbol, outermost)))
			total_ns += entry->total_ns;
	}
	return total_ns;
}

TEST(light_stacks_are_drawn_by_weight_and_a_heavy_one_stays_exact)
{
	static struct stack_table stacks;
	struct tick tick = { 0 };

	/* A quarter of the stacks, with three times the weight, have half of the light time. */
	for (uint32_t i = 0; i < LIGHT_STACKS; i++) {
		scoped_free char *names = must_asprintf("leaf%u %s", i, i % 4 ? "many" : "few");

		add(&tick, &stacks, 1 + i / (LIGHT_STACKS / THREADS), names, i % 4 ? MS : 3 * MS);
	}
	add(&tick, &stacks, 1, "hot", SECOND);
	tick_resample(&tick, &plain, 200);
	assert_in_range(tick.entries.count, 150, 200 + THREADS);
	assert_int_equal(total_of(&tick, "hot", 0), SECOND);
	assert_int_equal(total_of(&tick, NULL, 0), 4 * SECOND);
	assert_int_equal(total_of(&tick, NULL, THREADS), 750 * MS);
	assert_in_range(total_of(&tick, "few", 0), 1200 * MS, 1800 * MS);
	map_for_each(const struct stats, entry, &tick.entries)
		assert_int_equal(entry->sampled, entry->count > 1);
	tick_free(&tick);
	stack_table_clear(&stacks);
}

TEST(all_but_the_busiest_threads_are_summed_by_name)
{
	static struct stack_table stacks;
	struct tick tick = { 0 };
	struct map ids = { 0 };

	for (uint32_t tid = 2; tid <= 101; tid++)
		add(&tick, &stacks, tid, "work", tid * MS);
	assert_false(tick_find_busiest_threads(&tick, &plain, 100, &ids));
	assert_true(tick_find_busiest_threads(&tick, &plain, 10, &ids));
	tick_keep_threads(&tick, &ids);
	assert_int_equal(tick.entries.count, 11);
	assert_int_equal(total_of(&tick, NULL, 92), 92 * MS);
	assert_int_equal(total_of(&tick, NULL, 91), 0);
	assert_int_equal(total_of(&tick, NULL, 0), 5150 * MS);
	map_clear(&ids);
	tick_free(&tick);
	stack_table_clear(&stacks);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(light_stacks_are_drawn_by_weight_and_a_heavy_one_stays_exact),
		cmocka_unit_test(all_but_the_busiest_threads_are_summed_by_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
