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

	for (const struct format *const *format = formats; *format; format++) {
		if (ends_with(path, (*format)->extension))
			return *format;
		buffer_printf(&known, " %s", (*format)->extension);
	}
	error_set(error, "The name must end with one of%s", buffer_text(&known));
	return NULL;
}

static bool write_screen(struct ui *ui, const struct format *format, FILE *file)
{
	struct view_settings *settings = ui_settings(ui);
	const struct view_settings before = *settings;
	struct running_totals totals = { 0 };
	struct snapshot snapshot = { .window = ui->window,
				     .view_count = 1,
				     .has_findings = ui->view->draws_on,
				     .is_first = true,
				     .is_live = !ui->request->input,
				     .totals = &totals };

	settings->has_own_grouping = true;
	if (ui->page == PAGE_HEAT)
		settings->grouping = view_grouping(ui->view, "cpu");
	snapshot.views[0] = session_snapshot(ui->session, ui->view, format, ui->window, true);
	if (snapshot.has_findings)
		session_find(ui->session, ui->window, &snapshot.findings);
	format->write(file, &snapshot,
		      &(struct export_options){ .format = format,
						.entries = format == &text_format ? UINT64_MAX : 0,
						.stacks = true });
	*settings = before;
	snapshot_free(&snapshot);
	running_totals_free(&totals);
	return !fflush(file) && !ferror(file);
}

/* pxtop is often root, so it follows no link and replaces nothing. */
void saving_export(struct ui *ui)
{
	const char *path = buffer_text(&ui->typed.text);
	const struct format *format = format_of(path, &ui->notice);

	if (!format) {
		ui->prompt = PROMPT_FILE;
		return;
	}

	scoped_file FILE *file = fopen(path, "wxe");

	if (file && write_screen(ui, format, file)) {
		error_set(&ui->notice, "Wrote %.400s", path);
		ui->notice_is_good = true;
		return;
	}
	error_set(&ui->notice, "Cannot write %.300s: %s. E asks for another name", path,
		  strerror(errno));
	if (file)
		unlink(path);
}
