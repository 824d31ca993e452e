/* Times of day and lengths, as people type them. */
#include "unit.h"

#include "base/typed_time.h"

/* 2026-12-29 00:00:00 UTC. The tests run an hour east of that. */
#define MIDNIGHT_UTC (UINT64_C(1798502400) * SECOND)
#define AT(day, hour, minute)                                                                      \
	(MIDNIGHT_UTC + (day)*NS_PER_DAY + ((hour)-1) * NS_PER_HOUR + (minute)*NS_PER_MINUTE)

static struct typed_time typed(const char *text)
{
	struct typed_time time = { 0 };
	struct error error;

	assert_true(!text || parse_typed_time(text, &time, &error));
	return time;
}

TEST(each_spelling_of_a_time_is_the_same_time)
{
	static const char *const spellings[] = {
		"2026-12-29 14:05",	     "2026-12-29 14:05:00",	 " 2026-12-29  14:05:00.0 ",
		"2026-12-29T14:05:00+01:00", "2026-12-29T13:05:00Z",	 "2026-12-29 13:05 UTC",
		"2026-12-29T08:05:00-0500",  "2026-12-29T14:05:00.000\r"
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		assert_int_equal(typed(spellings[i]).ns, AT(0, 14, 5));
	assert_int_equal(typed("2026-12-29").ns, AT(0, 1, 0) - NS_PER_HOUR);
	assert_string_equal(format_rfc3339(AT(0, 14, 5) + 7 * MS).text,
			    "2026-12-29T14:05:00.007+01:00");
}

TEST(an_age_counts_back_from_now)
{
	uint64_t before_ns = read_clock_ns(CLOCK_REALTIME) - 90 * NS_PER_MINUTE;

	assert_in_range(typed("-90m").ns, before_ns, before_ns + NS_PER_MINUTE);
	assert_in_range(typed("1h 30min ago").ns, before_ns, before_ns + NS_PER_MINUTE);
}

TEST(what_is_no_time_is_refused)
{
	static const char *const wrong[] = { "",	 "14",	     "24:00",	   "14:60",
					     "14:05:60", "14:05 pm", "2026-02-30", "29/12/2026",
					     "10m",	 "-10",	     "-1M",	   "9999-01-01" };
	struct typed_time time;
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_false(parse_typed_time(wrong[i], &time, &error));
}

static bool resolve(const char *since, const char *until, struct wall_range extent,
		    struct wall_range *resolved)
{
	struct error error;

	return time_range_resolve((struct time_range){ typed(since), typed(until) }, extent, "it",
				  resolved, &error);
}

TEST(a_time_of_day_is_on_the_last_day_that_has_it)
{
	struct wall_range week = { AT(0, 9, 0), AT(7, 9, 0) },
			  minutes = { AT(0, 14, 0), AT(0, 14, 8) };
	struct wall_range chosen;

	assert_true(resolve("14:05", "14:10", week, &chosen));
	assert_int_equal(chosen.since_ns, AT(6, 14, 5));
	assert_int_equal(chosen.until_ns, AT(6, 14, 10));
	assert_true(resolve("23:50", "0:10", week, &chosen));
	assert_int_equal(chosen.until_ns - chosen.since_ns, 20 * NS_PER_MINUTE);
	assert_true(resolve("13:55", NULL, minutes, &chosen));
	assert_int_equal(chosen.since_ns, AT(0, 13, 55));
	assert_true(resolve(NULL, "14:10", minutes, &chosen));
	assert_int_equal(chosen.until_ns, AT(0, 14, 10));
	assert_false(resolve("14:10", NULL, minutes, &chosen));
	assert_false(resolve("14:10", "14:05", week, &chosen));
}

TEST(a_period_is_read_and_written_in_its_units)
{
	uint64_t ns;

	assert_true(parse_period("1w", &ns));
	assert_string_equal(format_period(ns).text, "7 d");
	assert_true(parse_period("2.5 Hours", &ns));
	assert_string_equal(format_period(ns).text, "2 h 30 min");
	assert_false(parse_period("7", &ns));
	assert_false(parse_period("99999999999d", &ns));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_spelling_of_a_time_is_the_same_time),
		cmocka_unit_test(an_age_counts_back_from_now),
		cmocka_unit_test(what_is_no_time_is_refused),
		cmocka_unit_test(a_time_of_day_is_on_the_last_day_that_has_it),
		cmocka_unit_test(a_period_is_read_and_written_in_its_units),
	};

	setenv("TZ", "CET-1", true);
	tzset();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
