/* Asks the histories of a data set for tables, trends and findings. */
#include "report/query.h"

#include "collect/perf/decoder.h"
#include "report/dated_findings.h"
#include "report/runners.h"

static void walk_view(const void *context, struct window window, struct estimator how)
{
	const struct view_query *asked = context;

	asked->view->rows.walk(asked, window, how);
}

/* perf report has a row for each address that is in no symbol, and its files are to read alike. */
static uint32_t fields_for(const struct view_data *data, uint32_t fields)
{
	bool is_perfs = data->decoder && !data->decoder->type->reads_ticks;

	return is_perfs && (fields & BY_FUNCTION) ? fields | BY_UNNAMED_ADDRESS : fields;
}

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
		.walk = view->rows.walk ? walk_view : NULL,
		.walk_context = asked,
		.fields = fields_for(data, asked->fields),
		.sorting = view_sorting(data, settings),
		.selection = settings->selection,
		.select = view->rows.select,
		.stack_filter = &asked->display->stack_filter,
		.cause = view->rows.cause,
		.hides_idle = view->rows.cause && asked->display->hides_idle,
		.threshold_ns = data->threshold_ns,
		.lists_open = asked->lists_open,
		.has_stacks = view->has_stacks,
		.is_profile = view->is_profile,
		.is_inexact = (decoder && decoder->is_inexact) ||
			      (view->is_profile && asked->display->weighs_by_latency),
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
	dated_findings_add(&asked);
	findings_give_verdict(asked.findings, asked.window);
}

void query_table(const struct view_query *asked, struct table *table)
{
	struct query query = table_query(asked);

	if (asked->view->rows.build)
		asked->view->rows.build(asked, &query, table);
	else
		table_build(table, &query);
	if (view_culprit_column(asked->view))
		runners_explain_rows(asked->dataset, query.history->type, table);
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
