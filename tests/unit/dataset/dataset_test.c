/* Two data sets in one process: all of the demo, and its first half. */
#include "datasets.h"

#include <unistd.h>

#include "report/labels.h"
#include "session/demo.h"

static struct dataset *whole, *half;

static struct dataset *play_demo(uint64_t end_ns)
{
	struct error error;
	scoped_fd int fd = demo_open(&error);
	scoped_free char *path = must_asprintf("/proc/self/fd/%d", fd);

	return play_file(path, end_ns);
}

static int open_both(void **state __attribute__((unused)))
{
	whole = play_demo(0);
	half = play_demo(whole->extent.start_ns + window_length_ns(whole->extent) / 2);
	return 0;
}

static int close_both(void **state __attribute__((unused)))
{
	dataset_destroy(whole);
	dataset_destroy(half);
	return 0;
}

static char *labels_of(const struct view *view, const struct row *row)
{
	struct labels labels = { 0 };
	scoped_buffer struct buffer text = { 0 };

	row_labels(view, row, &labels);
	vector_for_each(label, &labels.list)
		buffer_printf(&text, "%s=%s ", label->name, label->value);
	labels_free(&labels);
	return must_strdup(buffer_text(&text));
}

static void assert_rows_match(const struct view *view, const char *grouping)
{
	uint32_t fields = view_grouping(view, grouping)->fields;
	struct table of_whole, of_half;

	query_whole(whole, view, fields, &of_whole);
	query_whole(half, view, fields, &of_half);
	assert_true(of_half.rows.count > 0);
	assert_true(of_half.summary.stats.total_ns < of_whole.summary.stats.total_ns);
	vector_for_each(row, &of_half.rows) {
		const struct row *twin = table_find(&of_whole, &(*row)->key);

		assert_non_null(twin);

		scoped_free char *names = labels_of(view, *row),
				 *twin_names = labels_of(view, twin);

		assert_string_equal(names, twin_names);
	}
	table_free(&of_whole);
	table_free(&of_half);
}

TEST(a_row_is_found_in_another_data_set_by_its_key)
{
	assert_rows_match(&kwork_view, "cpu");
	assert_rows_match(&lock_view, "caller");
	assert_rows_match(&offcpu_view, "stack");
	assert_rows_match(&offcpu_view, "cgroup");
	assert_rows_match(&threads_view, "thread");
}

TEST(the_labels_of_a_row_are_names_and_no_ids)
{
	struct table table;

	query_whole(whole, &threads_view, BY_PID, &table);

	scoped_free char *names = labels_of(&threads_view, table.rows.items[0]);

	assert_string_equal(names, "process=shop ");
	table_free(&table);
}

TEST(a_data_set_keeps_its_own_threshold_and_outlives_another)
{
	uint64_t before_ns = dataset_threshold(half, &lock_view).value;
	struct table table;

	dataset_set_threshold(whole, &lock_view, 2 * before_ns);
	assert_int_equal(dataset_threshold(whole, &lock_view).value, 2 * before_ns);
	assert_int_equal(dataset_threshold(half, &lock_view).value, before_ns);
	dataset_destroy(whole);
	whole = NULL;
	query_whole(half, &lock_view, BY_CALLER, &table);
	assert_true(table.rows.items[0]->heaviest.stack->count > 0);
	table_free(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_row_is_found_in_another_data_set_by_its_key),
		cmocka_unit_test(the_labels_of_a_row_are_names_and_no_ids),
		cmocka_unit_test(a_data_set_keeps_its_own_threshold_and_outlives_another),
	};

	return cmocka_run_group_tests(tests, open_both, close_both);
}
