/* The flame graph on the screen, and the moves within it. */
#include "ui/flame.h"

#include <curses.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "symbols/short_name.h"

#define MAIN_KIND_PERCENT 80

struct box {
	const struct flame_node *node;
	int x, end;
	double exact_x;
};

typedef VECTOR(struct box) box_list;

/* Each depth's boxes come left to right. A frame that rounds to no column has none. */
static box_list lay_out(const struct flame_node *zoomed, int width)
{
	double scale = width / (double)MAX(zoomed->weight, 1);
	box_list boxes = { 0 };

	for (const struct flame_node *node = zoomed->parent; node; node = node->parent)
		vector_push(&boxes, (struct box){ .node = node, .end = width });
	vector_push(&boxes, (struct box){ .node = zoomed, .end = width });
	for (size_t i = boxes.count - 1; i < boxes.count; i++) {
		struct box box = boxes.items[i];

		for (box.node = box.node->first_child; box.node;
		     box.node = box.node->next_sibling) {
			double exact_end = box.exact_x + (double)box.node->weight * scale;

			box.x = (int)lround(box.exact_x);
			box.end = (int)lround(exact_end);
			if (box.end > box.x)
				vector_push(&boxes, box);
			box.exact_x = exact_end;
		}
	}
	return boxes;
}

static bool matches(const struct ui *ui, const struct flame_node *node)
{
	return ui->search.text.size && node->parent &&
	       strcasestr(node->name, ui->search.text.bytes);
}

/* A match inside a match is counted once. */
static uint64_t matched_weight(const struct ui *ui, const struct flame_node *top)
{
	uint64_t weight = 0;

	for (const struct flame_node *node = top; node;) {
		bool is_match = matches(ui, node);

		weight += is_match ? node->weight : 0;
		node = flame_node_next(node, top, !is_match);
	}
	return weight;
}

static double percent_of(uint64_t weight, const struct flame_node *whole)
{
	return 100 * (double)weight / (double)MAX(whole->weight, 1);
}

/*
 * The kind that has nearly all of the frame's time, if the view is coloured so, or in a
 * differential graph, the direction of its change; or NULL.
 */
static const struct kind_name *main_kind(const struct ui *ui, const struct flame_node *node)
{
	static const struct kind_name more = { .tone = TONE_CAUTION, .mark = '+' };
	static const struct kind_name less = { .tone = TONE_GOOD, .mark = '-' };

	if (ui->tree.is_differential && flame_node_direction(&ui->tree, node))
		return flame_node_direction(&ui->tree, node) > 0 ? &more : &less;
	for (size_t kind = 0; kind < COLOURED_KIND_LIMIT; kind++) {
		if (ui->tree.kinds && node->by_kind[kind] > node->weight / 100 * MAIN_KIND_PERCENT)
			return &ui->tree.kinds[kind];
	}
	return NULL;
}

/* It is the legend too. */
static void draw_kinds(const struct ui *ui, struct pen *pen, const struct flame_node *selected)
{
	for (size_t index = COLOURED_KIND_LIMIT; index--;) {
		const struct kind_name *kind = &ui->tree.kinds[index];
		scoped_free char *text =
			must_asprintf(" %c%s %.0f%%", kind->mark, kind->name,
				      percent_of(selected->by_kind[index], selected));

		pen_write_right(pen, style_of_tone(kind->tone), text);
	}
}

static struct short_text format_weight(const struct ui *ui, uint64_t weight)
{
	if (ui->view->count_unit)
		return short_text_printf("%" PRIu64 " %s", weight, ui->view->count_unit);
	return format_duration(weight);
}

static void draw_status(const struct ui *ui, struct pen pen, const struct flame_node *selected)
{
	const struct flame_node *root = ui->tree.root;
	scoped_buffer struct buffer name = { 0 };

	if (ui->search.text.size) {
		scoped_free char *text =
			must_asprintf("  '%.20s' matches %.1f%%", ui->search.text.bytes,
				      percent_of(matched_weight(ui, root), root));

		pen_write_right(&pen, STYLE_CAUTION, text);
	} else if (ui->tree.kinds) {
		draw_kinds(ui, &pen, selected);
	} else if (ui->tree.is_differential) {
		pen_write_right(&pen, STYLE_GOOD, " -less");
		pen_write_right(&pen, STYLE_CAUTION, " +more");
	}
	if (ui->tree.is_differential)
		pen_printf(&pen, STYLE_PLAIN,
			   "%s before, %s after: ", format_weight(ui, selected->by_side[0]).text,
			   format_weight(ui, selected->by_side[1]).text);
	else
		pen_printf(&pen, STYLE_PLAIN,
			   "%s, %.1f%%: ", format_weight(ui, selected->weight).text,
			   percent_of(selected->weight, root));
	name_shorten(&name, selected->name, (size_t)MAX(pen_room(&pen), 0));
	pen_write(&pen, STYLE_STRONG, buffer_text(&name));
	if (selected->kind == FLAME_KERNEL)
		pen_write(&pen, STYLE_FAINT, "  [kernel]");
}

static enum style style_of(const struct ui *ui, const struct flame_node *node)
{
	bool is_odd = hash_bytes(&node->id, sizeof(node->id), 0) & 1;

	if (matches(ui, node))
		return STYLE_FLAME_MATCH;
	if (main_kind(ui, node))
		return block_style_of_tone(main_kind(ui, node)->tone) + is_odd;
	if (node->kind == FLAME_LABEL || ui->tree.kinds || ui->tree.is_differential)
		return STYLE_FLAME_LABEL;
	if (node->kind == FLAME_KERNEL)
		return is_odd ? STYLE_FLAME_KERNEL_ODD : STYLE_FLAME_KERNEL;
	return is_odd ? STYLE_FLAME_USER_ODD : STYLE_FLAME_USER;
}

static void draw_box(struct ui *ui, struct pen pen, const struct box *box, bool is_selected)
{
	enum style style = is_selected ? STYLE_FLAME_SELECTED : style_of(ui, box->node);

	pen.end = MIN(pen.end, pen.x + box->end);
	pen.x += box->x;

	struct pen start = pen;
	const struct kind_name *kind = main_kind(ui, box->node);
	scoped_buffer struct buffer name = { 0 };

	if (matches(ui, box->node))
		pen_write(&pen, style, "*");
	else if (kind)
		pen_printf(&pen, style, "%c", kind->mark);
	else
		pen_write(&pen, style, draw_symbol("▏", "|"));
	if (pen_room(&pen) > 1)
		name_shorten(&name, box->node->name, (size_t)pen_room(&pen));
	pen_cell(&pen, style, buffer_text(&name), pen_room(&pen), ALIGN_LEFT);
	ui_add_zone(ui, start, &pen, ZONE_FRAME, box->node->id);
}

void flame_draw(struct ui *ui, struct area area)
{
	struct flame_state *flame = &ui->flame;
	const struct flame_node *selected = flame_tree_find(&ui->tree, flame->selected);
	box_list boxes = lay_out(flame_tree_find(&ui->tree, flame->zoomed), area.width);
	int deepest = boxes.items[boxes.count - 1].node->depth;

	draw_status(ui, pen_at(area, area.height - 1), selected);
	area.height--;
	ui->page_height = MAX(area.height, 1);
	flame->scroll = MIN(flame->scroll, MAX(deepest + 1 - area.height, 0));
	flame->scroll = CLAMP(flame->scroll, MIN(selected->depth + 2, deepest + 1) - area.height,
			      MAX(selected->depth - 1, 0));
	flame->scroll = MAX(flame->scroll, 0);
	vector_for_each(box, &boxes) {
		int level = box->node->depth - flame->scroll;

		draw_box(ui, pen_at(area, flame->is_inverted ? level : area.height - 1 - level),
			 box, box->node == selected);
	}
	if (deepest - flame->scroll >= area.height) {
		struct pen pen = pen_at(area, flame->is_inverted ? area.height - 1 : 0);
		scoped_free char *text =
			must_asprintf(" %d more %s", deepest + 1 - flame->scroll - area.height,
				      flame->is_inverted ? "below" : "above");

		pen_write_right(&pen, STYLE_FAINT, text);
	}
	vector_free(&boxes);
}

static const struct flame_node *heaviest_child(const struct flame_node *node,
					       const struct flame_node *zoomed)
{
	const struct flame_node *heaviest = node->first_child;

	/* Of the zoomed frame's callers, only one child is on the screen. */
	for (; zoomed; zoomed = zoomed->parent) {
		if (zoomed->parent == node)
			return zoomed;
	}
	for (const struct flame_node *child = heaviest; child; child = child->next_sibling) {
		if (child->weight > heaviest->weight)
			heaviest = child;
	}
	return heaviest ? heaviest : node;
}

static const struct flame_node *neighbour(const struct flame_node *node,
					  const struct flame_node *zoomed, int direction)
{
	box_list boxes = lay_out(zoomed, COLS);
	const struct flame_node *found = node;

	for (size_t i = 0; i < boxes.count; i++) {
		size_t beside = i + (size_t)direction;

		if (boxes.items[i].node == node && beside < boxes.count &&
		    boxes.items[beside].node->depth == node->depth)
			found = boxes.items[beside].node;
	}
	vector_free(&boxes);
	return found;
}

static int steps_of_key(const struct ui *ui, int key)
{
	if (key == KEY_HOME || key == KEY_END)
		return INT16_MAX;
	if (key == KEY_PPAGE || key == KEY_NPAGE)
		return ui->page_height;
	return 1;
}

void flame_move(struct ui *ui, int key)
{
	const struct flame_node *node = flame_tree_find(&ui->tree, ui->flame.selected),
				*zoomed = flame_tree_find(&ui->tree, ui->flame.zoomed);
	bool is_up = key == KEY_UP || key == 'k' || key == KEY_PPAGE;
	bool is_outward = key == KEY_END || (key != KEY_HOME && is_up != ui->flame.is_inverted);
	int steps = steps_of_key(ui, key);

	if (!node)
		return;
	if (key == KEY_LEFT || key == 'h' || key == KEY_RIGHT || key == 'l') {
		ui->flame.selected =
			neighbour(node, zoomed, key == KEY_LEFT || key == 'h' ? -1 : 1)->id;
		return;
	}
	while (steps-- && (is_outward ? node->first_child : node->parent))
		node = is_outward ? heaviest_child(node, zoomed) : node->parent;
	ui->flame.selected = node->id;
}

void flame_zoom_in(struct ui *ui)
{
	ui->flame.zoomed = ui->flame.selected;
}

bool flame_zoom_out(struct ui *ui)
{
	bool was_zoomed = flame_tree_find(&ui->tree, ui->flame.zoomed) != ui->tree.root;

	ui->flame.zoomed = 0;
	return was_zoomed;
}

static const struct flame_node *first_match(const struct ui *ui, const struct flame_node *node)
{
	while (node && !matches(ui, node))
		node = flame_node_next(node, ui->tree.root, true);
	return node;
}

/* One that is too narrow to be seen is zoomed to. */
void flame_next_match(struct ui *ui)
{
	const struct flame_node *root = ui->tree.root,
				*node = flame_tree_find(&ui->tree, ui->flame.selected);

	if (node)
		node = first_match(ui, flame_node_next(node, root, true));
	if (!node)
		node = first_match(ui, root);
	if (!node) {
		ui_notify(ui, NOTICE_WARNING, "No frame matches. / searches");
		return;
	}

	box_list boxes = lay_out(flame_tree_find(&ui->tree, ui->flame.zoomed), COLS);
	bool is_drawn = false;

	vector_for_each(box, &boxes)
		is_drawn |= box->node == node;
	vector_free(&boxes);
	ui->flame.selected = node->id;
	if (!is_drawn)
		ui->flame.zoomed =
			node->weight >= root->weight / (uint64_t)MAX(COLS / 2, 1) ? 0 : node->id;
}
