/* The help page, from the tables of actions and columns. */
#include "ui/help.h"

#include "ui/bindings.h"

#define HELP_INDENT 18

static void add_definition(line_list *lines, const char *term, const char *meaning, int width)
{
	scoped_free char *text = must_asprintf("  %-*s%s", HELP_INDENT - 2, term, meaning);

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

static void add_columns(line_list *lines, const struct view *view, int width)
{
	scoped_free char *heading = must_asprintf("%s: %s", view->name, view->description);

	lines_add_heading(lines, heading);
	for (const struct column *const *column = view->columns; *column; column++) {
		if ((*column)->unit != UNIT_FLAG)
			add_definition(lines, (*column)->title, (*column)->help, width);
	}
	add_definition(lines, "timeline", view->words.load_help, width);
}

void help_add_page(line_list *lines, const struct ui *ui, int width)
{
	static const char *const remarks[][2] = {
		{ "~", "Estimated from sampled stacks or thinned history; the sum of all rows is "
		       "exact" },
		{ ">", "At least: the wait began before pxtop did" },
		{ "lost", "Events that a full ring or a skipped hook cost" },
		{ "cost", "pxtop's own threads and hooks, in % of the machine" },
		{ "!", "On the timeline: a stall, or in a store, a new finding" },
		{ "mouse",
		  "Click a tab, title, row, frame, hint or the timeline, and again to open. "
		  "Drag the slider. With Shift, the terminal selects text" },
		{ "typing", "Left, Right, Home, End, Delete, and Ctrl with A, E, U, K or W" },
	};
	const word_list *warnings = session_warnings(ui->session);

	if (warnings->count)
		lines_add_heading(lines, "Warnings");
	vector_for_each(warning, warnings)
		lines_add_wrapped(lines, STYLE_WARNING, *warning, width, 2);
	add_keys(lines, ui->page == PAGE_FLAME, width);
	add_keys(lines, ui->page != PAGE_FLAME, width);
	add_columns(lines, ui->view, width);
	lines_add_heading(lines, "Marks and more");
	for (size_t i = 0; i < ARRAY_SIZE(remarks); i++)
		add_definition(lines, remarks[i][0], remarks[i][1], width);
}
