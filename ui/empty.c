/* Says why a table is empty. */
#include "ui/empty.h"

#include <inttypes.h>

#include "ui/controls.h"

static const char *hint_at_other_times(const struct ui *ui)
{
	const struct view_words *words = &ui->view->words;
	bool had_load = false;

	vector_for_each(slice, session_timeline(ui->session))
		had_load |= slice->peaks[view_index(ui->view)] > 0;
	if (had_load)
		return words->no_rows_now ? words->no_rows_now
					  : "There were some at other times: { and } go there.";
	if (words->never_any_rows)
		return words->never_any_rows;
	return session_target_end(ui->session) ? "The target has ended."
					       : "There were none at any other time either.";
}

/* The view has run, and its table has been built. */
static void explain_no_rows(const struct ui *ui, struct buffer *reason)
{
	const struct selection *chosen = &ui_settings(ui)->selection;
	const char *events = ui->view->words.events;
	scoped_buffer struct buffer filtered = { 0 };

	if (controls_describe_filtered(ui, &filtered))
		buffer_printf(reason, "Nothing matches the filter, which hides %s. Esc clears it.",
			      filtered.bytes);
	else if (ui->table.hidden_idle_ns)
		buffer_puts(reason, "Everything here is idle. Press i to show it.");
	else if (ui->table.rows_below_threshold)
		buffer_puts(reason, "Every row is below the threshold. - or F7 lowers it.");
	else if (chosen->pid || chosen->tid)
		buffer_printf(reason, "No %s of %s %" PRIu32 " in this window. Esc goes back.",
			      events, chosen->tid ? "thread" : "process",
			      chosen->tid ? chosen->tid : chosen->pid);
	else if (chosen->kinds || chosen->names.count || chosen->addresses.count || chosen->cpus)
		buffer_printf(reason, "No %s in this window, of those that the options choose.",
			      events);
	else
		buffer_printf(reason, "No %s in this window. %s", events, hint_at_other_times(ui));
}

void empty_draw(const struct ui *ui, struct area area)
{
	const char *problem = dataset_view_problem(ui->dataset, ui->view);
	scoped_buffer struct buffer reason = { 0 };
	line_list lines = { 0 };

	if (problem)
		buffer_printf(&reason, "%s is unavailable: %s", ui->view->name, problem);
	else if (ui->deferred.view_to_start)
		buffer_puts(&reason, "Starting...");
	else if (!dataset_view_runs(ui->dataset, ui->view) && !ui->ended)
		buffer_printf(&reason, "Press %zu to start %s.", view_index(ui->view) + 1,
			      ui->view->words.start_prompt ? ui->view->words.start_prompt
							   : "this view");
	else if (!dataset_view_runs(ui->dataset, ui->view))
		buffer_puts(&reason, "This view was not running while the command was.");
	else if (!ui->table_view)
		buffer_puts(&reason, "Adding up...");
	else if (!window_length_ns(ui->table.window))
		buffer_puts(&reason, ui->is_paused
					     ? "This view had not begun at this time. ] goes on."
					     : "Gathering...");
	else
		explain_no_rows(ui, &reason);
	lines_add(&lines, STYLE_PLAIN, "%s", "");
	lines_add_wrapped(&lines, problem ? STYLE_WARNING : STYLE_PLAIN, buffer_text(&reason),
			  area.width, 0);
	lines_draw(&lines, area, 0);
	lines_free(&lines);
}
