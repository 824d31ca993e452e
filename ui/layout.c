/* Shares out the screen, and draws all of it. */
#include "ui/layout.h"

#include <curses.h>

#include "ui/charts.h"
#include "ui/details.h"
#include "ui/empty.h"
#include "ui/findings.h"
#include "ui/flame.h"
#include "ui/header.h"
#include "ui/heat.h"
#include "ui/hints.h"
#include "ui/list.h"
#include "ui/timeline.h"

/* Heights of the body. */
#define ROOM_FOR_PANE 12
#define ROOM_FOR_CHARTS 23
#define ROOMY 30

static struct area take_bottom(struct area *area, int height)
{
	struct area taken = *area;

	taken.height = CLAMP(height, 0, area->height);
	area->height -= taken.height;
	taken.top += area->height;
	return taken;
}

/* A view's own details need the room more than charts do. */
static int chart_lines(const struct view *view, int body)
{
	if (body >= ROOMY)
		return 5;
	return body >= ROOM_FOR_CHARTS && !view->details ? 3 : 0;
}

static void draw_table_page(struct ui *ui, struct area body)
{
	bool has_pane = body.height >= ROOM_FOR_PANE && ui->table.rows.count;
	/* The charts are of the selected row. */
	int charts = has_pane && !ui_selected_finding(ui) ? chart_lines(ui->view, body.height) : 0;
	int room = body.height - charts;
	int pane = ui->view->pane_height ? ui->view->pane_height(room) : room * 2 / 5;

	if (has_pane && ui_selected_finding(ui))
		findings_draw_pane(ui, take_bottom(&body, pane));
	else if (has_pane)
		details_draw_pane(ui, take_bottom(&body, pane));
	if (charts)
		charts_draw(ui, take_bottom(&body, charts));

	int taken = ui->view->shows_findings ? findings_draw(ui, body) : 0;

	body.top += taken;
	body.height -= taken;
	list_draw(ui, body);
}

void layout_draw(struct ui *ui)
{
	struct area header = { .height = MIN(HEADER_LINES, LINES), .width = COLS };
	struct area body = { .top = header.height, .height = LINES - header.height, .width = COLS };
	struct area footer = take_bottom(&body, body.height > 2 ? 1 : 0);

	ui->zones.count = 0;
	draw_begin();
	header_draw(ui, header);
	hints_draw_footer(ui, pen_at(footer, 0));
	if (!ui->shows_help)
		timeline_draw(ui, take_bottom(&body, timeline_height(ui, LINES)));
	if (ui->shows_help || ui->page == PAGE_ROW || ui->page == PAGE_FINDING)
		details_draw_page(ui, body);
	else if (ui->page == PAGE_FLAME && ui->tree.root && ui->tree.root->weight)
		flame_draw(ui, body);
	else if (ui->page == PAGE_HEAT && ui->table.rows.count)
		heat_draw(ui, body);
	else if (ui->page == PAGE_TABLE)
		draw_table_page(ui, body);
	else
		empty_draw(ui, body);
	draw_end();
}
