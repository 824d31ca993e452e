/* Typing a filter, a threshold, a search or a file's name. */
#include "ui/prompt.h"

#include <curses.h>

#include "ui/list.h"
#include "ui/slider.h"

static struct editor *editor_of(struct ui *ui)
{
	if (ui->prompt == PROMPT_FILTER)
		return &ui->filter;
	return ui->prompt == PROMPT_SEARCH ? &ui->search : &ui->typed;
}

static void apply_filter(struct ui *ui)
{
	stack_filter_free(&ui->display->stack_filter);
	stack_filter_add(&ui->display->stack_filter, buffer_text(&ui->filter.text));
	ui->display->stack_filter.is_loose = true;
	ui->table_is_stale = true;
}

void prompt_clear_filter(struct ui *ui)
{
	if (!ui->filter.text.size)
		return;
	editor_set(&ui->filter, "");
	apply_filter(ui);
}

void prompt_open(struct ui *ui, enum prompt prompt)
{
	ui->prompt = prompt;
	ui->shows_help = false;
	editor_set(&ui->typed, "");
	editor_of(ui)->after = 0;
}

static bool accept_threshold(struct ui *ui)
{
	const char *typed = buffer_text(&ui->typed.text);
	struct threshold threshold = dataset_threshold(ui->dataset, ui->view);
	struct error error;

	if (!*typed)
		return true;
	if (!slider_parse(&threshold, typed, &error)) {
		ui_notify(ui, NOTICE_WARNING, "%s", error.message);
		return false;
	}
	dataset_set_threshold(ui->dataset, ui->view, threshold.value);
	ui->table_is_stale = true;
	return true;
}

/* A key that changed the view or the page would leave the prompt acting on something else. */
static bool works_beside_prompt(const struct ui *ui, int key)
{
	if (key == KEY_F(3))
		return ui->prompt == PROMPT_SEARCH;
	return key == KEY_UP || key == KEY_DOWN || key == KEY_PPAGE || key == KEY_NPAGE ||
	       key == KEY_F(10) || key == KEY_CONTROL('l');
}

bool prompt_handle_key(struct ui *ui, int key)
{
	struct editor *editor = editor_of(ui);
	size_t size = editor->text.size;

	if (key == KEY_ESCAPE) {
		editor_set(editor, "");
	} else if (key == '\r' || key == '\n' || key == KEY_ENTER) {
		ui->deferred.exports = ui->prompt == PROMPT_FILE && size;
		if (ui->prompt != PROMPT_THRESHOLD || accept_threshold(ui))
			ui->prompt = PROMPT_NONE;
		if (editor == &ui->search && ui->page == PAGE_TABLE && size)
			list_search(ui, ui_cursor(ui)->index);
	} else if (!editor_handle_key(editor, key)) {
		return !works_beside_prompt(ui, key);
	}
	if (editor == &ui->filter && editor->text.size != size)
		apply_filter(ui);
	if (editor == &ui->search && ui->page == PAGE_TABLE && editor->text.size > size)
		list_search(ui, 0);
	if (key == KEY_ESCAPE)
		ui->prompt = PROMPT_NONE;
	return true;
}
