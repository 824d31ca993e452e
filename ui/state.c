/* The selection, the page, and the parts of the screen that can be clicked. */
#include "ui/state.h"

const struct row *ui_selected_row(struct ui *ui)
{
	const struct cursor_state *cursor = ui_cursor(ui);

	if (ui->page == PAGE_ROW)
		return table_find(&ui->table, &cursor->key);
	return cursor->index < ui->table.rows.count ? ui->table.rows.items[cursor->index] : NULL;
}

uint64_t finding_identity(const struct finding *finding)
{
	if (finding->occurrences.count)
		return finding_cause_identity(finding) + finding->is_stall;
	if (finding->root)
		return finding->root;
	return hash_bytes(finding->key.process, COMM_SIZE, finding->kind + finding->key.address);
}

const struct finding *ui_selected_finding(struct ui *ui)
{
	const struct cursor_state *cursor = ui_cursor(ui);

	if (ui->page == PAGE_FINDING) {
		vector_for_each(finding, &ui->findings.list) {
			if (finding_identity(finding) == cursor->opened_finding)
				return finding;
		}
		return NULL;
	}
	if (cursor->is_in_table || !ui->findings.list.count)
		return NULL;
	return &ui->findings.list.items[MIN(cursor->finding, ui->findings.list.count - 1)];
}

void ui_select(struct ui *ui, size_t index)
{
	struct cursor_state *cursor = ui_cursor(ui);

	if (!ui->table.rows.count)
		return;
	cursor->index = MIN(index, ui->table.rows.count - 1);
	cursor->key = ui->table.rows.items[cursor->index]->key;
	cursor->follows = cursor->is_in_table = true;
}

void ui_sort_by(struct ui *ui, const struct column *column)
{
	ui_settings(ui)->sorting = (struct sorting){ .keys = { column }, .count = 1 };
	ui->order_is_stale = true;
	if (!ui->shows_help)
		ui_notify(ui, NOTICE_GOOD, "%s: %s", column_label(column), column->help);
}

void ui_show_page(struct ui *ui, enum page page)
{
	/* The flame graph and the heat map need tables with other groupings. */
	ui->table_is_stale |= page != ui->page && MAX(page, ui->page) > PAGE_ROW;
	ui->page = page;
	ui->page_scroll = 0;
	ui->shows_help = false;
}

void ui_add_zone(struct ui *ui, struct pen start, const struct pen *pen, enum zone_kind kind,
		 uint64_t value)
{
	if (pen->x > start.x)
		vector_push(&ui->zones, (struct zone){ .y = start.y,
						       .x = start.x,
						       .end = pen->x,
						       .kind = kind,
						       .value = value });
}

void ui_notify(struct ui *ui, enum notice_kind kind, const char *format, ...)
{
	va_list arguments;

	buffer_truncate(&ui->notice, 0);
	va_start(arguments, format);
	buffer_vprintf(&ui->notice, format, arguments);
	va_end(arguments);
	ui->notice_kind = kind;
}
