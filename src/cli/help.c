/* --help, from the tables of views and options. */
#include "cli/options.h"

static void print_options(FILE *out, const struct view *view)
{
	for (const struct option *option = options; option->name; option++) {
		scoped_buffer struct buffer spelling = { 0 };

		if (option->view != view)
			continue;
		if (option->letter)
			buffer_printf(&spelling, "-%c, ", option->letter);
		buffer_printf(&spelling, "--%s %s", option->name,
			      option->value ? option->value : "");
		fprintf(out, "  %-26s %s\n", buffer_text(&spelling), option->help);
	}
}

void print_help(FILE *out)
{
	fputs("Usage: pxtop [VIEW,...] [OPTION]... [-- COMMAND [ARG]...]\n"
	      "       pxtop doctor\n"
	      "Shows live where time goes that top cannot see. Press ? on the screen for keys.\n"
	      "\nViews (all, if none is named):\n",
	      out);
	for (size_t i = 0; i < VIEW_COUNT; i++) {
		fprintf(out, "  %-8s %s\n  %-8s grouped by", views[i]->name, views[i]->description,
			"");
		for (const struct grouping *each = views[i]->groupings; each->name; each++)
			fprintf(out, "%s %s", each == views[i]->groupings ? "" : ",", each->name);
		fputc('\n', out);
	}
	fputs("\nOptions:\n", out);
	print_options(out, NULL);
	fputs("\nAfter kwork alone, as in perf:\n", out);
	print_options(out, &kwork_view);
	fputs("\nAfter lock alone, as in perf:\n", out);
	print_options(out, &lock_view);
}
