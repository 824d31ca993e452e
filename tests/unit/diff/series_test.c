/* What is a change, and what is noise. */
#include "tables.h"

#include "diff/series.h"

/* Each side has ten seconds, and so many milliseconds in each. */
static bool differ(const uint64_t before_ms[10], const uint64_t after_ms[10])
{
	window_list seconds = { 0 };
	struct series series;

	for (uint64_t i = 0; i < 10; i++) {
		vector_push(&seconds,
			    (struct window){ i * NS_PER_SECOND, (i + 1) * NS_PER_SECOND });
		series.total_ns[BEFORE][i] = before_ms[i] * NS_PER_MS;
		series.total_ns[AFTER][i] = after_ms[i] * NS_PER_MS;
	}

	struct difference difference = series_compare(
		&series, &(struct basis){ .intervals = { &seconds, &seconds } }, 0.1);

	vector_free(&seconds);
	return difference_is_change(&difference);
}

static const uint64_t calm[] = { 6, 7, 5, 6, 8, 6, 5, 7, 6, 6 };
static const uint64_t higher[] = { 9, 10, 8, 9, 11, 9, 8, 10, 9, 9 };
static const uint64_t wild[] = { 9, 3, 12, 9, 2, 9, 8, 10, 4, 9 };
static const uint64_t one_burst[] = { 6, 7, 5, 900, 8, 6, 5, 7, 6, 6 };
static const uint64_t bursts[] = { 6, 900, 5, 6, 900, 6, 5, 900, 6, 6 };

TEST(a_steady_rise_is_a_change)
{
	assert_true(differ(calm, higher));
	assert_false(differ(calm, wild));
}

TEST(bursts_are_a_change_if_they_are_several_and_on_one_side)
{
	assert_true(differ(calm, bursts));
	assert_true(differ(bursts, calm));
	assert_false(differ(calm, one_burst));
	assert_false(differ(one_burst, bursts));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_steady_rise_is_a_change),
		cmocka_unit_test(bursts_are_a_change_if_they_are_several_and_on_one_side),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
