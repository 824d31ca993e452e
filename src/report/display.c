/* The defaults of a display, and the columns and order that it gives a table. */
#include "report/display.h"

void display_init(struct display *display)
{
	*display = (struct display){ 0 };
	for (size_t i = 0; i < view_count; i++)
		display->settings[i].grouping =
			views[i]->grouping_for_people
				? view_grouping(views[i], views[i]->grouping_for_people)
				: &views[i]->groupings[0];
}

void display_free(struct display *display)
{
	for (size_t i = 0; i < view_count; i++) {
		selection_free(&display->settings[i].selection);
		vector_free(&display->settings[i].metrics);
	}
	vector_free(&display->views);
	stack_filter_free(&display->stack_filter);
}

static struct layout own_layout(const struct view_data *data, const struct view_settings *settings)
{
	if (settings->grouping->layout)
		return *settings->grouping->layout;
	return data->view->choose_layout ? data->view->choose_layout(data) : data->view->layout;
}

static bool is_listed(const column_list *columns, const struct column *wanted)
{
	vector_for_each(column, columns) {
		if (*column == wanted)
			return true;
	}
	return false;
}

static bool is_in_form(const struct placement *placement, enum table_form form)
{
	return !placement->only_in || placement->only_in == form;
}

void view_layout(const struct view_data *data, const struct view_settings *settings,
		 enum table_form form, placement_list *layout)
{
	vector_for_each(column, &settings->metrics) {
		size_t drop_order = settings->metrics_give_way ? layout->count : 0;

		vector_push(layout, (struct placement){ .column = *column,
							.drop_order = (uint8_t)drop_order });
	}
	if (!settings->metrics.count) {
		for (const struct placement *each = own_layout(data, settings).metrics;
		     each->column; each++) {
			if (is_in_form(each, form))
				vector_push(layout, *each);
		}
	}
	for (const struct placement *each = settings->grouping->key_columns; each->column; each++) {
		if (is_in_form(each, form) && !is_listed(&settings->metrics, each->column))
			vector_push(layout, *each);
	}
}

struct sorting view_sorting(const struct view_data *data, const struct view_settings *settings)
{
	if (settings->sorting.count)
		return settings->sorting;

	struct sorting order = own_layout(data, settings).order;

	if (!order.count) {
		order.keys[0] = data->view->count_unit ? &column_count : &column_total;
		order.count = 1;
	}
	order.reversed = settings->sorting.reversed;
	return order;
}

bool layout_has(const placement_list *layout, const struct column *column)
{
	vector_for_each(placement, layout) {
		if (placement->column == column)
			return true;
	}
	return false;
}
