/* Asks the histories of a data set for tables, trends and findings. */
#include "report/query.h"

#include "collect/perf/decoder.h"

static struct query table_query(const struct view_query *asked)
{
	const struct view *view = asked->view;
	const struct view_data *data = dataset_read(asked->dataset, view);
	const struct view_settings *settings = display_read(asked->display, view);
	const struct history *history = dataset_history(asked->dataset, view);
	const struct decoder *decoder =
		dataset_read(asked->dataset, view_owning_history(view))->decoder;

	return (struct query){
		.history = history,
		.window = history_window(history, asked->window.start_ns, asked->window.end_ns),
		.fields = asked->fields,
		.sorting = view_sorting(data, settings),
		.selection = settings->selection,
		.select = view->rows.select,
		.stack_filter = &asked->display->stack_filter,
		.cause = view->rows.cause,
		.hides_idle = view->rows.cause && asked->display->hides_idle,
		.threshold_ns = data->threshold_ns,
		.lists_open = asked->lists_open,
		.has_stacks = view->has_stacks,
		.is_inexact = decoder && decoder->is_inexact,
		.living_threads = dataset_living_threads(asked->dataset),
		.refinement = view->rows.refinement,
	};
}

static void search_other_views(struct view_query asked)
{
	for (size_t i = 0; i < view_count; i++) {
		asked.view = views[i];
		if (views[i]->rows.find && !asked.findings->has_searched[i])
			views[i]->rows.find(&asked);
	}
	findings_rank(asked.findings);
}

void query_table(const struct view_query *asked, struct table *table)
{
	struct query query = table_query(asked);

	if (asked->view->rows.build)
		asked->view->rows.build(asked, &query, table);
	else
		table_build(table, &query);
	if (asked->findings && asked->view->shows_findings) {
		struct view_query rest = *asked;

		rest.window = query.window;
		search_other_views(rest);
	}
}

void query_trend(const struct view_query *asked, const struct row_key *key, trend *points)
{
	struct query query = table_query(asked);

	trend_fill(points, &query, key,
		   asked->view->trend ? asked->view->trend : view_weight(asked->view));
}

void query_findings(const struct dataset *dataset, const struct display *display,
		    struct window window, struct findings *findings)
{
	search_other_views((struct view_query){
		.dataset = dataset, .display = display, .window = window, .findings = findings });
}
