/* The verdict on a cache line, from who uses which bytes. */
#include "unit.h"

#include "views/c2c/line.h"

struct use {
	uint32_t tid, offset;
	bool write;
	enum access_check check;
	uint64_t samples, first_ns, last_ns;
};

static enum sharing verdict(const struct use *uses)
{
	struct row row = { 0 }, summary = { 0 };

	c2c_key_set(&row.heaviest, (struct c2c_key){ .line_id = 1 });

	for (; uses->tid; uses++) {
		uint64_t counters[MEMORY_COUNTERS] = { [MEMORY_CONFIRMED] = 1,
						       [MEMORY_WATCH_HITS] = 32,
						       [MEMORY_CHECK] = uses->check };
		struct stats stats = c2c_stats(uses->samples, 0, counters);
		struct key key = { .tid = uses->tid };
		struct access_shape shape = { .offset = uses->offset,
					      .size = 8,
					      .write = uses->write };

		c2c_key_set(&key, (struct c2c_key){ .line_id = 1, .shape = shape });

		memory_counters_set_times(counters, uses->first_ns, uses->last_ns);
		stats_merge(map_obtain(&row.parts, &key, sizeof(key), sizeof(stats), NULL), &stats);
		stats_merge(&row.stats, &stats);
	}
	assert_true(
		line_refine(&row, &summary, &(struct line_settings){ .engine = ENGINE_SOFTWARE }));

	enum sharing sharing = line_of(&row)->sharing;

	line_destroy(row.detail);
	map_for_each(struct stats, part, &row.parts)
		stats_free(part);
	map_clear(&row.parts);
	stats_free(&row.stats);
	return sharing;
}

#define WRITES(thread, at, count, ...)                                                             \
	{                                                                                          \
		.tid = (thread), .offset = (at), .write = true, .samples = (count), __VA_ARGS__    \
	}
#define READS(thread, at, count)                                                                   \
	{                                                                                          \
		.tid = (thread), .offset = (at), .samples = (count)                                \
	}
#define assert_verdict(sharing, ...)                                                               \
	assert_int_equal(verdict((const struct use[]){ __VA_ARGS__, { 0 } }), sharing)

TEST(a_monitor_that_looks_in_does_not_make_sharing_true)
{
	assert_verdict(SHARING_FALSE, WRITES(1, 0, 900), WRITES(2, 8, 900), READS(3, 0, 1),
		       READS(3, 8, 0));
	assert_verdict(SHARING_MIXED, WRITES(1, 0, 900), WRITES(2, 8, 900), READS(3, 0, 400),
		       READS(3, 8, 400));
}

TEST(a_slow_writer_counts_if_it_is_the_only_one)
{
	assert_verdict(SHARING_TRUE, WRITES(1, 0, 0), READS(2, 0, 900), READS(3, 0, 900));
	assert_verdict(SHARING_FALSE, WRITES(1, 8, 0), READS(2, 0, 900), READS(3, 0, 900));
}

TEST(threads_that_follow_each_other_in_one_slot_do_not_share_it)
{
	assert_verdict(SHARING_FALSE, WRITES(1, 0, 400, .first_ns = 1, .last_ns = 9),
		       WRITES(2, 8, 400, .first_ns = 2, .last_ns = 9),
		       WRITES(3, 0, 400, .first_ns = 10, .last_ns = 19),
		       WRITES(4, 8, 400, .first_ns = 10, .last_ns = 19));
}

TEST(two_groups_with_a_variable_each_are_mixed)
{
	assert_verdict(SHARING_MIXED, WRITES(1, 0, 400), WRITES(2, 0, 400), WRITES(3, 8, 400),
		       WRITES(4, 8, 400));
}

TEST(a_field_that_all_only_read_leaves_a_mutex_true)
{
	assert_verdict(SHARING_TRUE, WRITES(1, 0, 20), READS(1, 16, 300), WRITES(2, 0, 20),
		       READS(2, 16, 300));
}

TEST(an_access_that_was_jumped_over_does_not_count_unless_it_was_once_seen)
{
	assert_verdict(SHARING_MIXED, WRITES(1, 0, 900), WRITES(2, 8, 900), WRITES(2, 0, 60));
	assert_verdict(SHARING_FALSE, WRITES(1, 0, 900), WRITES(2, 8, 900), WRITES(2, 0, 30),
		       WRITES(2, 0, 30, .check = ACCESS_SKIPPED));
	assert_verdict(SHARING_MIXED, WRITES(1, 0, 900), WRITES(2, 8, 900),
		       WRITES(2, 0, 30, .check = ACCESS_SEEN),
		       WRITES(2, 0, 30, .check = ACCESS_SKIPPED));
}

TEST(an_access_that_has_had_no_check_counts_only_with_several_samples)
{
	assert_verdict(SHARING_FALSE, WRITES(1, 0, 900), WRITES(2, 8, 900),
		       WRITES(2, 0, 1, .check = ACCESS_UNCHECKED));
	assert_verdict(SHARING_MIXED, WRITES(1, 0, 900), WRITES(2, 8, 900),
		       WRITES(2, 0, 60, .check = ACCESS_UNCHECKED));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_monitor_that_looks_in_does_not_make_sharing_true),
		cmocka_unit_test(a_slow_writer_counts_if_it_is_the_only_one),
		cmocka_unit_test(threads_that_follow_each_other_in_one_slot_do_not_share_it),
		cmocka_unit_test(two_groups_with_a_variable_each_are_mixed),
		cmocka_unit_test(a_field_that_all_only_read_leaves_a_mutex_true),
		cmocka_unit_test(an_access_that_has_had_no_check_counts_only_with_several_samples),
		cmocka_unit_test(
			an_access_that_was_jumped_over_does_not_count_unless_it_was_once_seen),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
