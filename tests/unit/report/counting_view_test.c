/* What a view gets by saying only that it counts things. */
#include "datasets.h"

#include "report/describe.h"
#include "report/display.h"

static const struct view faults = { .count_unit = "faults", .words.events = "faults" };
static const struct view naps = { .words.events = "naps" };

TEST(rows_are_in_the_order_of_their_weight)
{
	const struct view_settings settings = { .grouping = &(struct grouping){ 0 } };

	assert_ptr_equal(view_sorting(&(struct view_data){ .view = &faults }, &settings).keys[0],
			 &column_count);
	assert_ptr_equal(view_sorting(&(struct view_data){ .view = &naps }, &settings).keys[0],
			 &column_total);
}

TEST(its_summary_has_no_time)
{
	const struct table table = { .summary.stats = { .count = 21, .total_ns = 5 } };
	scoped_buffer struct buffer of_faults = { 0 };
	scoped_buffer struct buffer of_naps = { 0 };

	view_summarise_events(&faults, &table, &of_faults);
	view_summarise_events(&naps, &table, &of_naps);
	assert_string_equal(buffer_text(&of_faults), "21 faults");
	assert_string_equal(buffer_text(&of_naps), "21 naps, 5 ns");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_are_in_the_order_of_their_weight),
		cmocka_unit_test(its_summary_has_no_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
