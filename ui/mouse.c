/* What the mouse does. */
#include "ui/mouse.h"

#include <curses.h>

#include "ui/slider.h"
#include "ui/timeline.h"

static int distance(const struct zone *zone, int x)
{
	if (x < zone->x)
		return zone->x - x;
	if (x >= zone->end)
		return x - zone->end + 1;
	return 0;
}

/* A drag keeps to the kind of zone that it began in, wherever it strays. */
static const struct zone *zone_of(const struct ui *ui, struct mouse_event event)
{
	const struct zone *found = NULL;

	vector_for_each(zone, &ui->zones) {
		if (zone->y == event.y && !distance(zone, event.x) &&
		    (event.action == MOUSE_PRESS || zone->kind == ui->dragged))
			return zone;
		if (event.action == MOUSE_DRAG && zone->kind == ui->dragged &&
		    (!found || distance(zone, event.x) < distance(found, event.x)))
			found = zone;
	}
	return found;
}

static int sort_by(struct ui *ui, const struct column *column)
{
	if (ui_sorting(ui).keys[0] == column)
		return 'r';
	ui_sort_by(ui, column);
	return 0;
}

static void slide_to(struct ui *ui, const struct zone *zone, int x)
{
	struct threshold threshold = dataset_threshold(ui->dataset, ui->view);
	uint64_t value = slider_value_at(threshold.unit, x - zone->x, zone->end - zone->x);

	if (value == threshold.value)
		return;
	dataset_set_threshold(ui->dataset, ui->view, value);
	ui->table_is_stale = true;
}

/* A click on what is selected opens it, so a double click needs no timing. */
static int click(struct ui *ui, const struct zone *zone, int x)
{
	struct cursor_state *cursor = ui_cursor(ui);

	switch (zone->kind) {
	case ZONE_KEY:
		return (int)zone->value;
	case ZONE_COLUMN:
		return sort_by(ui, ui->view->columns[zone->value]);
	case ZONE_ROW:
		if (cursor->follows && cursor->index == zone->value)
			return '\r';
		ui_select(ui, zone->value);
		break;
	case ZONE_FINDING:
		if (!cursor->is_in_table && cursor->finding == zone->value)
			return '\r';
		*cursor = (struct cursor_state){ .finding = zone->value };
		break;
	case ZONE_FRAME:
		if (ui->flame.selected == zone->value)
			return '\r';
		ui->flame.selected = zone->value;
		break;
	case ZONE_SLICE:
		timeline_go_to(ui, zone->value);
		break;
	case ZONE_SLIDER:
		slide_to(ui, zone, x);
		break;
	}
	return 0;
}

int mouse_handle(struct ui *ui, struct mouse_event event)
{
	if (event.action == MOUSE_WHEEL_UP || event.action == MOUSE_WHEEL_DOWN)
		return event.action == MOUSE_WHEEL_UP ? KEY_UP : KEY_DOWN;
	if (event.action != MOUSE_PRESS && (event.action != MOUSE_DRAG || !ui->is_dragging))
		return 0;

	const struct zone *zone = zone_of(ui, event);

	ui->is_dragging = zone && (zone->kind == ZONE_SLIDER || zone->kind == ZONE_SLICE);
	if (!zone)
		return 0;
	ui->dragged = zone->kind;
	/* The hints of a prompt are its own keys. Any other click leaves it. */
	if (zone->kind != ZONE_KEY || (zone->value != '\r' && zone->value != KEY_ESCAPE))
		ui->prompt = PROMPT_NONE;
	return click(ui, zone, event.x);
}
