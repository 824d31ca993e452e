/* The help page, from the tables of actions and columns. */
#include "ui/help.h"

#include "ui/bindings.h"
#include "ui/list.h"

#define HELP_INDENT 19

static void add_definition(line_list *lines, const char *term, const char *meaning, int width)
{
	scoped_free char *text = must_asprintf("  %-*s %s", HELP_INDENT - 3, term, meaning);

	lines_add_wrapped(lines, STYLE_PLAIN, text, width, HELP_INDENT);
}

static void add_keys(line_list *lines, bool of_flame, int width)
{
	lines_add_heading(lines, of_flame ? "Keys of the flame graph" : "Keys");
	for (const struct action_binding *binding = action_bindings; binding->run; binding++) {
		scoped_buffer struct buffer label = { 0 };
		scoped_buffer struct buffer help = { 0 };

		action_describe(binding, &label, &help);
		if ((binding->pages == ON_FLAME) == of_flame)
			add_definition(lines, buffer_text(&label), buffer_text(&help), width);
	}
}

static void add_column(line_list *lines, const struct ui *ui, const struct column *column,
		       int width)
{
	size_t first = lines->count;

	add_definition(lines, column_label(column), column->help, width);
	for (size_t i = first; i < lines->count && column == ui_sorting(ui).keys[0]; i++)
		lines->items[i].style = STYLE_SELECTED;
}

/* In the table's order, with the one that it is sorted by marked. */
static void add_shown_columns(line_list *lines, const struct ui *ui, const placement_list *layout,
			      int width)
{
	scoped_free char *heading = must_asprintf("%s: %s", ui->view->name, ui->view->description);
	const struct column *sorted = ui_sorting(ui).keys[0];

	lines_add_heading(lines, heading);
	if (!layout_has(layout, sorted))
		add_column(lines, ui, sorted, width);
	vector_for_each(placement, layout)
		add_column(lines, ui, placement->column, width);
	add_definition(lines, "timeline", ui->view->words.load_help, width);
}

static void add_other_columns(line_list *lines, const struct ui *ui, const placement_list *layout,
			      int width)
{
	lines_add_heading(lines, "Other columns: F2, g or Enter shows them");
	for (const struct column *const *column = ui->view->columns; *column; column++) {
		if ((*column)->unit != UNIT_FLAG && !layout_has(layout, *column))
			add_definition(lines, column_label(*column), (*column)->help, width);
	}
}

void help_add_page(line_list *lines, const struct ui *ui, int width)
{
	static const char *const remarks[][2] = {
		{ "~", "An estimate from samples. The sum of all rows is exact" },
		{ ">", "At least: the wait began before pxtop did" },
		{ "threshold",
		  "Waits or runs this long are also listed one by one. The shorter ones "
		  "still count in the table" },
		{ "lost",
		  "Events that pxtop missed, because a buffer was full or a hook was busy" },
		{ "unmatched", "Events of which only the start or the end was seen" },
		{ "traced", "The part of the time in which every event was traced. The rest is "
			    "sampled, to keep the cost low" },
		{ "via perf", "This view reads perf events, and not BPF: see pxtop doctor" },
		{ "cost", "pxtop's own threads and hooks, in % of the machine. With >, the hooks "
			  "could not be timed" },
		{ "!", "On the timeline: a stall, or in a store, a new finding" },
		{ "mouse",
		  "Click a tab, title, row, frame, hint or the timeline, and again to open. "
		  "Drag the slider. With Shift, the terminal selects text" },
		{ "typing", "Left, Right, Home, End, Delete, and Ctrl with A, E, U, K or W" },
	};
	const word_list *warnings = session_warnings(ui->session);
	placement_list layout = { 0 };

	list_layout(ui, &layout);
	if (warnings->count)
		lines_add_heading(lines, "Warnings");
	vector_for_each(warning, warnings)
		lines_add_wrapped(lines, STYLE_WARNING, *warning, width, 2);
	if (ui->page == PAGE_FLAME)
		add_keys(lines, true, width);
	add_shown_columns(lines, ui, &layout, width);
	add_keys(lines, false, width);
	if (ui->page != PAGE_FLAME)
		add_keys(lines, true, width);
	lines_add_heading(lines, "Marks and words");
	for (size_t i = 0; i < ARRAY_SIZE(remarks); i++)
		add_definition(lines, remarks[i][0], remarks[i][1], width);
	add_other_columns(lines, ui, &layout, width);
	vector_free(&layout);
}
