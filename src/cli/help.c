/* --help, from the tables of views and options. */
#include "cli/perf_commands.h"
#include "ui/bindings.h"

/* The one verb that takes the option, as its mode; or 0. */
static uint32_t verb_of(const struct option *option)
{
	bool has_one = option->modes == MODE_RECORD || option->modes == MODE_WATCH ||
		       option->modes == MODE_DIFF;

	return has_one ? option->modes : 0;
}

static void print_options(FILE *out, const struct view *view, uint32_t verb)
{
	for (const struct option *option = options; option->name; option++) {
		scoped_buffer struct buffer spelling = { 0 };

		if (!option->help || option->view != view || verb_of(option) != verb)
			continue;
		if (option->letter)
			buffer_printf(&spelling, "-%c, ", option->letter);
		buffer_printf(&spelling, "--%s %s", option->name,
			      option->value ? option->value : "");
		fprintf(out, "  %-26s %s\n", buffer_text(&spelling), option->help);
	}
}

static void print_perf_command(FILE *out, const struct perf_command *command)
{
	scoped_free char *name = must_asprintf("%s %s", command->view->name, command->word);

	fprintf(out, "  pxtop %-16s", name);
	for (const struct perf_option *option = command->options.supported; option->name;
	     option++) {
		if (option->letter)
			fprintf(out, " -%c", option->letter);
	}
	fputc('\n', out);
}

static void print_keys(FILE *out, bool of_flame)
{
	for (const struct action_binding *binding = action_bindings; binding->run; binding++) {
		scoped_buffer struct buffer label = { 0 };
		scoped_buffer struct buffer help = { 0 };

		action_describe(binding, &label, &help);
		if ((binding->pages == ON_FLAME) == of_flame)
			fprintf(out, "  %-15s %s\n", buffer_text(&label), buffer_text(&help));
	}
}

static bool runs_only_if_named(const struct view *view)
{
	return view->runs_only_if_named || view->is_printed_only_if_named;
}

static bool has_own_options(const struct view *view)
{
	for (const struct option *option = options; option->name; option++) {
		if (option->view == view && option->help)
			return true;
	}
	return false;
}

void print_help(FILE *out)
{
	scoped_buffer struct buffer left_out = { 0 };

	fputs("Usage: pxtop [VIEW,...] [OPTION]... [-- COMMAND [ARG]...]\n"
	      "       pxtop [VIEW,...] [OPTION]... -i FILE\n"
	      "       pxtop record [VIEW,...] [OPTION]... [-- COMMAND [ARG]...]\n"
	      "       pxtop watch --dir DIR [OPTION]... [-- COMMAND [ARG]...]\n"
	      "       pxtop diff BEFORE AFTER [VIEW,...] [OPTION]...\n"
	      "       pxtop info [FILE]\n"
	      "       pxtop doctor\n"
	      "Shows live where time goes that top cannot see. Try: pxtop --demo\n",
	      out);
	views_describe(runs_only_if_named, "and", &left_out);
	fprintf(out, "\nViews (all but %s, if none is named):\n", buffer_text(&left_out));
	for (size_t i = 0; i < view_count; i++) {
		fprintf(out, "  %-8s %s\n  %-8s grouped by", views[i]->name, views[i]->description,
			"");
		for (const struct grouping *each = views[i]->groupings; each->name; each++)
			fprintf(out, "%s %s", each == views[i]->groupings ? "" : ",", each->name);
		fputc('\n', out);
	}
	fputs("\nOptions:\n", out);
	print_options(out, NULL, 0);
	fputs("\nAfter record, which writes " DEFAULT_RECORDING ":\n", out);
	print_options(out, NULL, MODE_RECORD);
	fputs("\nAfter watch, which prints a line for each stall and each new finding:\n", out);
	print_options(out, NULL, MODE_WATCH);
	fputs("\nAfter diff, which takes two recordings, or times such as DIR@14:00..14:05:\n",
	      out);
	print_options(out, NULL, MODE_DIFF);
	for (size_t i = 0; i < view_count; i++) {
		if (!has_own_options(views[i]))
			continue;
		fprintf(out, "\nAfter %s alone, as in perf:\n", views[i]->name);
		print_options(out, views[i], 0);
	}
	fputs("\nperf's own commands, with perf's options and columns. They read " DEFAULT_RECORDING
	      ",\nor with -b trace live:\n",
	      out);
	for (const struct perf_command *command = perf_commands; command->view; command++)
		print_perf_command(out, command);
	fputs("\nKeys:\n", out);
	print_keys(out, false);
	fputs("\nKeys of the flame graph:\n", out);
	print_keys(out, true);
}
