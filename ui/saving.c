/* Exports what is on the screen to a new file. */
#include "ui/saving.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

void saving_propose_name(struct ui *ui)
{
	const struct format *format = ui->page == PAGE_FLAME ? &folded_format : &csv_format;
	struct buffer *name = &ui->typed.text;
	struct stat status;
	struct tm local;
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S",
		 localtime_r(&(time_t){ time(NULL) }, &local));
	for (int copy = 1; copy == 1 || !lstat(name->bytes, &status); copy++) {
		editor_set(&ui->typed, "");
		buffer_printf(name, "pxtop-%s-%s", ui->view->name, stamp);
		if (copy > 1)
			buffer_printf(name, "-%d", copy);
		buffer_puts(name, format->extension);
	}
}

static const struct format *format_of(const char *path, struct error *error)
{
	scoped_buffer struct buffer known = { 0 };

	if (format_of_file(path))
		return format_of_file(path);
	for (const struct format *const *format = formats; *format; format++)
		buffer_printf(&known, " %s", (*format)->extension);
	error_set(error, "The name must end with one of%s", buffer_text(&known));
	return NULL;
}

static const struct grouping *grouping_by_cpu(const struct view *view)
{
	for (const struct grouping *grouping = view->groupings; grouping->name; grouping++) {
		if (grouping->fields & BY_CPU)
			return grouping;
	}
	return &view->groupings[0];
}

/* A report or a trace is of every view that runs, and any other format of the one that is shown. */
static view_list choose_views(const struct ui *ui, const struct format *format)
{
	view_list chosen = { 0 };

	for (size_t i = 0; i < view_count; i++) {
		if (views[i] == ui->view ||
		    (format->has_timeline && dataset_view_runs(ui->dataset, views[i])))
			vector_push(&chosen, views[i]);
	}
	return chosen;
}

static bool write_screen(struct ui *ui, const struct format *format, FILE *file)
{
	struct display display = *ui->display; /* it borrows the lists */
	struct view_settings *settings = display_settings(&display, ui->view);
	struct running_totals totals = { 0 };
	scoped_buffer struct buffer subject = { 0 };

	command_line_describe_target(ui->line, &ui->dataset->ctx->target, &subject);

	struct snapshot snapshot = { .dataset = ui->dataset,
				     .display = &display,
				     .subject = buffer_text(&subject),
				     .warnings = session_warnings(ui->session),
				     .slices = session_timeline(ui->session),
				     .window = ui->window,
				     .wall = dataset_wall_range(ui->dataset, ui->window),
				     .cost = ui->cost,
				     .traced = traced_share_of(ui->dataset, ui->window),
				     .has_findings =
					     ui->view->shows_findings || format->has_timeline,
				     .is_first = true,
				     .is_last = true,
				     .is_live = !ui->line->input,
				     .tells_time = ui->dataset->store,
				     .totals = &totals };
	struct export_options options = { .format = format,
					  .entries = format == &text_format ? UINT64_MAX : 0,
					  .stacks = true };

	settings->has_own_grouping = true;
	if (ui->page == PAGE_HEAT)
		settings->grouping = grouping_by_cpu(ui->view);
	display.views = choose_views(ui, format);
	display.names_views = !format->has_timeline;
	vector_for_each(view, &display.views)
		snapshot_add_view(&snapshot, ui->dataset, &display, *view, format);
	if (snapshot.has_findings)
		query_findings(ui->dataset, &display, ui->window, &snapshot.findings);
	format->write(file, &snapshot, &options);
	snapshot_free(&snapshot);
	running_totals_free(&totals);
	vector_free(&display.views);
	return !fflush(file) && !ferror(file);
}

/* pxtop is often root, so it follows no link and replaces nothing. */
void saving_export(struct ui *ui)
{
	const char *path = buffer_text(&ui->typed.text);
	struct error error;
	const struct format *format = format_of(path, &error);

	if (!format) {
		ui_notify(ui, NOTICE_WARNING, "%s", error.message);
		ui->prompt = PROMPT_FILE;
		return;
	}

	scoped_file FILE *file = fopen(path, "wxe");

	if (file && write_screen(ui, format, file)) {
		ui_notify(ui, NOTICE_GOOD, "Wrote %.400s", path);
		return;
	}
	ui_notify(ui, NOTICE_WARNING, "Cannot write %.300s: %s. E asks for another name", path,
		  strerror(errno));
	if (file)
		unlink(path);
}
