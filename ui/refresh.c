/* Builds what the screen shows from the history. */
#include "ui/refresh.h"

#include <string.h>

#include "base/pacer.h"
#include "report/call_paths.h"
#include "table/sort.h"

#define TREND_SLICES 40 /* or the window's, if those are more */

static uint32_t wanted_fields(const struct ui *ui)
{
	if (ui->page == PAGE_FLAME)
		return path_fields(ui->view, ui_settings(ui));
	return ui_settings(ui)->grouping->fields | (ui->page == PAGE_HEAT ? BY_CPU : 0);
}

/* Sets aside what has been built, for refresh_sweep() to free later. */
static void retire(struct ui *ui)
{
	vector_push(&ui->retired_tables, ui->table);
	vector_push(&ui->retired_trees, ui->tree);
	findings_free(&ui->findings);
	ui->table = (struct table){ 0 };
	ui->tree = (struct flame_tree){ 0 };
	ui->trend.count = 0;
	ui->table_view = NULL;
}

void refresh_discard(struct ui *ui)
{
	if (!ui->table_view ||
	    (ui->table_view == ui->view && ui->table_fields == wanted_fields(ui)))
		return;
	retire(ui);
	ui->table_is_stale = true;
}

static void find_selection(struct ui *ui)
{
	struct cursor_state *cursor = ui_cursor(ui);

	if (ui->page > PAGE_ROW)
		return;

	const struct row *followed = cursor->follows ? table_find(&ui->table, &cursor->key) : NULL;

	for (size_t i = 0; followed && i < ui->table.rows.count; i++) {
		if (ui->table.rows.items[i] == followed)
			cursor->index = i;
	}
	cursor->index = MIN(cursor->index, MAX(ui->table.rows.count, 1) - 1);
}

static struct view_query query_of(const struct ui *ui)
{
	return (struct view_query){ .dataset = ui->dataset,
				    .display = ui->display,
				    .view = ui->view,
				    .window = ui->window,
				    .fields = wanted_fields(ui),
				    .lists_open = true };
}

/* The old table keeps its stacks alive meanwhile, so that their shapes do not change. */
static void build_table(struct ui *ui)
{
	struct view_query asked = query_of(ui);
	struct flame_tree tree = { 0 };
	struct findings findings = { 0 };
	struct table table;

	ui->table_is_stale = ui->order_is_stale = false;
	if (ui->page != PAGE_FLAME && !ui_settings(ui)->selection.pid && !ui->is_glimpse)
		asked.findings = &findings;
	query_table(&asked, &table);
	if (!pacer_is_cancelled() && ui->page == PAGE_FLAME)
		flame_tree_build(&tree, ui->view, ui_settings(ui)->grouping, &table,
				 ui->flame.is_inverted);
	if (pacer_is_cancelled()) {
		vector_push(&ui->retired_tables, table);
		vector_push(&ui->retired_trees, tree);
		findings_free(&findings);
		ui->table_is_stale = true;
		return;
	}

	size_t trend_points = ui->trend.count;

	retire(ui);
	ui->table = table;
	ui->tree = tree;
	ui->findings = findings;
	ui->table_view = asked.view;
	ui->table_fields = asked.fields;
	ui->trend.count = trend_points;
	ui->trend_is_stale = true;
	if (ui->page == PAGE_HEAT)
		ui->cpu_count = dataset_cpu_count(ui->dataset);
	find_selection(ui);
}

static void sort_table(struct ui *ui)
{
	struct sorting sorting = ui_sorting(ui);

	ui->order_is_stale = false;
	sort_rows(ui->table.rows.items, ui->table.rows.count, &sorting);
	ui->order_is_stale |= pacer_is_cancelled();
	find_selection(ui);
}

static bool trend_is_due(struct ui *ui)
{
	const struct row *row = ui->page <= PAGE_ROW ? ui_selected_row(ui) : NULL;

	return row &&
	       (ui->trend_is_stale || memcmp(&row->key, &ui->trend_key, sizeof(row->key)) != 0);
}

static void build_trend(struct ui *ui)
{
	const timeline *slices = session_timeline(ui->session);
	struct view_query asked = query_of(ui);
	struct row_key key = ui_selected_row(ui)->key;
	trend points = { 0 };

	if (slices->count) {
		size_t last = timeline_find(slices, ui->window.end_ns);
		size_t first = timeline_find(slices, ui->window.start_ns + 1);

		for (size_t i = MIN(first, last - MIN(last, TREND_SLICES - 1)); i <= last; i++)
			vector_push(&points,
				    (struct trend_point){ .window = slices->items[i].window });
	}
	query_trend(&asked, &key, &points);
	if (pacer_is_cancelled()) {
		vector_free(&points);
		return;
	}
	vector_free(&ui->trend);
	ui->trend = points;
	ui->trend_key = key;
	ui->trend_is_stale = false;
}

bool refresh_is_due(struct ui *ui)
{
	return ui->table_is_stale || ui->order_is_stale || trend_is_due(ui);
}

void refresh_build(struct ui *ui)
{
	if (ui->table_is_stale)
		build_table(ui);
	if (!pacer_is_cancelled() && ui->order_is_stale)
		sort_table(ui);
	if (!pacer_is_cancelled() && trend_is_due(ui))
		build_trend(ui);
}

/* A key that is handled in pacer_step() may retire more tables, which moves the lists. */
void refresh_sweep(struct ui *ui)
{
	while (ui->retired_tables.count) {
		struct table table = ui->retired_tables.items[--ui->retired_tables.count];
		struct flame_tree tree = ui->retired_trees.items[--ui->retired_trees.count];

		table_free(&table);
		flame_tree_free(&tree);
	}
}

void refresh_free(struct ui *ui)
{
	retire(ui);
	refresh_sweep(ui);
	vector_free(&ui->retired_tables);
	vector_free(&ui->retired_trees);
	vector_free(&ui->trend);
}
