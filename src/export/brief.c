/* Shares out the lines of the default report, and writes it. */
#include "export/brief.h"

#include <inttypes.h>

#include "base/units.h"
#include "report/describe.h"
#include "report/fit.h"

#define FINDING_LINES 28 /* the rest are for the tables */
#define PARAGRAPH_LINES 8
#define TABLE_OVERHEAD 3 /* a blank line, a heading and the titles */
#define LEAST_ROWS 3
#define USUAL_ROWS 6
#define LONE_TABLE_ROWS 20
#define NEGLIGIBLE_DIVISOR 1000 /* of the first row */

/* Lines of safe text, none wider than `width`. */
struct page {
	word_list lines;
	size_t width;
};

typedef VECTOR(const struct view_snapshot *) table_list;

static void add_line(struct page *page, const char *text)
{
	scoped_buffer struct buffer line = { 0 };

	text_append_fitted(&line, text, MIN(text_width(text), page->width), ALIGN_LEFT);
	while (line.size && line.bytes[line.size - 1] == ' ')
		buffer_truncate(&line, line.size - 1);
	vector_push(&page->lines, must_strdup(buffer_text(&line)));
}

/* The later lines are indented as far as the prefix. The last that is allowed is cut. */
static void add_paragraph(struct page *page, const char *prefix, const char *text)
{
	size_t indent = strlen(prefix), room = page->width - MIN(indent, page->width - 1);

	for (size_t count = 1; *text; count++) {
		size_t size = count < PARAGRAPH_LINES ? text_first_line_size(text, room, 0)
						      : strlen(text);
		scoped_free char *line = must_asprintf("%*s%.*s", (int)indent,
						       count == 1 ? prefix : "", (int)size, text);

		add_line(page, line);
		text = skip_blanks(text + size);
	}
}

/* Returns how many it had room for. */
static size_t add_findings(struct page *page, const struct findings *findings)
{
	size_t shown = 0;

	add_paragraph(page, "", findings->verdict);
	if (findings->list.count) {
		add_line(page, "");
		add_line(page, "Findings:");
	}
	vector_for_each(finding, &findings->list) {
		size_t before = page->lines.count;

		add_paragraph(page, "- ", finding->text);
		if (finding->advice)
			add_paragraph(page, "  Try: ", finding->advice);
		if (shown && page->lines.count > FINDING_LINES) {
			while (page->lines.count > before)
				free(page->lines.items[--page->lines.count]);
			break;
		}
		shown++;
	}
	if (shown < findings->list.count) {
		scoped_free char *more = must_asprintf("(and %zu more; -o report.html has all)",
						       findings->list.count - shown);

		add_line(page, more);
	}
	return shown;
}

static void choose(table_list *tables, const struct view_snapshot *shown)
{
	vector_for_each(chosen, tables) {
		if (*chosen == shown)
			return;
	}
	if (shown->table.rows.count)
		vector_push(tables, shown);
}

/*
 * First the views that have the findings' evidence, and then the one that sums up all threads. With
 * no finding to point the way, a profile says what the program does instead of waiting.
 */
static table_list choose_tables(const struct snapshot *snapshot, size_t finding_count)
{
	const struct view_snapshot *all = snapshot->views, *end = all + snapshot->view_count;
	table_list tables = { 0 };

	for (size_t i = 0; i < finding_count; i++) {
		for (const struct view_snapshot *shown = all; shown < end; shown++) {
			if (shown->view == snapshot->findings.list.items[i].view)
				choose(&tables, shown);
		}
	}
	for (const struct view_snapshot *shown = all; shown < end; shown++) {
		if (shown->view->shows_findings)
			choose(&tables, shown);
	}
	for (const struct view_snapshot *shown = all; shown < end && !finding_count; shown++) {
		if (shown->view->is_profile)
			choose(&tables, shown);
	}
	/* A file of perf's may have only one kind of event. */
	for (const struct view_snapshot *shown = all; shown < end && !finding_count; shown++) {
		if (shown->view->paths.is_preferred || !snapshot->is_live)
			choose(&tables, shown);
	}
	return tables;
}

static bool is_evidence(const struct snapshot *snapshot, const struct view_snapshot *shown,
			const struct row *row)
{
	vector_for_each(finding, &snapshot->findings.list) {
		if (finding->view != shown->view)
			continue;

		struct row_key key =
			row_key_of(view_entry_type(shown->view), &finding->key, row->fields);

		if (!memcmp(&key, &row->key, sizeof(key)))
			return true;
	}
	return false;
}

static bool is_negligible(const struct view_snapshot *shown, const struct row *row)
{
	const struct column *sorted = view_sorting(shown->data, shown->settings).keys[0];
	scoped_buffer struct buffer scratch = { 0 };
	uint64_t top = column_value(sorted, shown->table.rows.items[0], &scratch).number;

	return column_value(sorted, row, &scratch).number < top / NEGLIGIBLE_DIVISOR;
}

/* The top rows, in their order. A finding's own row takes the place of one that is not. */
static size_t choose_rows(const struct snapshot *snapshot, const struct view_snapshot *shown,
			  struct row **rows, size_t limit)
{
	const struct table *table = &shown->table;
	size_t evidence = 0, count = 0;

	vector_for_each(row, &table->rows)
		evidence += is_evidence(snapshot, shown, *row);

	size_t others = limit - MIN(limit, evidence);

	for (size_t i = 0; i < table->rows.count && count < limit; i++) {
		if (is_evidence(snapshot, shown, table->rows.items[i])) {
			rows[count++] = table->rows.items[i];
		} else if (others && !is_negligible(shown, table->rows.items[i])) {
			rows[count++] = table->rows.items[i];
			others--;
		}
	}
	return count;
}

/* With no row, adds the titles. */
static void add_row(struct page *page, const fitted_list *columns, const struct row *row)
{
	scoped_buffer struct buffer line = { 0 };
	scoped_buffer struct buffer cell = { 0 };

	vector_for_each(each, columns) {
		const struct column *column = each->placement.column;

		if (row)
			fit_cell(each, row, &cell);
		text_append_fitted(&line, row ? buffer_text(&cell) : column_label(column),
				   each->width,
				   column->unit == UNIT_TEXT ? ALIGN_LEFT : ALIGN_RIGHT);
		buffer_repeat(&line, ' ', each->gap);
	}
	add_line(page, buffer_text(&line));
}

static void add_heading(struct page *page, const struct view_snapshot *shown, size_t row_count)
{
	scoped_buffer struct buffer heading = { 0 };

	buffer_printf(&heading, "%s by %s (%s", view_subject(shown->view),
		      shown->settings->grouping->name, shown->view->name);
	if (row_count < shown->table.rows.count)
		buffer_printf(&heading, ", %zu of %zu rows", row_count, shown->table.rows.count);
	buffer_puts(&heading, shown->is_by_latency ? ", weighted by latency): " : "): ");
	view_summarise(shown->data, &shown->table, &heading);
	add_line(page, heading.bytes);
}

static void add_table(struct page *page, const struct snapshot *snapshot,
		      const struct view_snapshot *shown, size_t limit)
{
	struct row *rows[LONE_TABLE_ROWS];
	size_t count = choose_rows(snapshot, shown, rows, limit);
	placement_list layout = { 0 };

	view_layout(shown->data, shown->settings, FORM_BRIEF, &layout);

	fitted_list columns = fit_columns(
		&(struct fit_request){ .layout = &layout,
				       .form = FORM_BRIEF,
				       .sorted = view_sorting(shown->data, shown->settings).keys[0],
				       .rows = rows,
				       .row_count = count,
				       .width = page->width });

	if (page->lines.count)
		add_line(page, "");
	add_heading(page, shown, count);
	add_row(page, &columns, NULL);
	for (size_t i = 0; i < count; i++)
		add_row(page, &columns, rows[i]);
	if (shown->view->words.legend && fitted_picture(&columns))
		add_line(page, shown->view->words.legend);
	vector_free(&columns);
	vector_free(&layout);
}

static size_t overhead_of(const table_list *tables)
{
	size_t lines = 0;

	vector_for_each(shown, tables)
		lines += TABLE_OVERHEAD + ((*shown)->view->words.legend != NULL);
	return lines;
}

static void add_tables(struct page *page, const struct snapshot *snapshot, table_list *tables,
		       size_t room)
{
	while (tables->count && overhead_of(tables) + tables->count * LEAST_ROWS > room)
		tables->count--;
	vector_for_each(shown, tables) {
		size_t limit = tables->count == 1 ? LONE_TABLE_ROWS : USUAL_ROWS;

		add_table(page, snapshot, *shown,
			  MIN(limit, (room - overhead_of(tables)) / tables->count));
	}
}

static void describe_gaps(const struct snapshot *snapshot, const table_list *tables,
			  struct buffer *out)
{
	bool hides_idle = false, has_estimates = false;

	for (size_t i = 0; i < snapshot->view_count; i++) {
		const struct view_snapshot *shown = &snapshot->views[i];

		hides_idle |= shown->table.hidden_idle_ns > 0;
		if (shown->table.losses.lost && view_owning_history(shown->view) == shown->view)
			buffer_printf(out, " %s lost %" PRIu64 " events.", shown->view->name,
				      shown->table.losses.lost);
	}
	vector_for_each(shown, tables) {
		for (size_t i = 0; i < MIN((*shown)->table.rows.count, USUAL_ROWS); i++)
			has_estimates |= (*shown)->table.rows.items[i]->estimated;
	}
	if (snapshot->traced.percent < 100) {
		buffer_puts(out, " ");
		traced_share_describe(snapshot->traced, out);
	} else if (has_estimates) {
		buffer_puts(out, " ~ marks an estimate.");
	}
	if (hides_idle)
		buffer_puts(out, " Idle waits are left out.");
}

static const struct view *evidence_view(const table_list *tables)
{
	vector_for_each(shown, tables) {
		if ((*shown)->view->has_stacks)
			return (*shown)->view;
	}
	return tables->items[0]->view;
}

static void add_footer(struct page *page, const struct snapshot *snapshot, const table_list *tables)
{
	scoped_buffer struct buffer text = { 0 };

	buffer_printf(&text, "Over %s", format_duration(window_length_ns(snapshot->window)).text);
	if (snapshot->tells_time)
		buffer_printf(&text, ", from %s to %s",
			      format_wall_time(snapshot->wall.since_ns, "%F %T").text,
			      format_wall_time(snapshot->wall.until_ns, "%F %T %Z").text);
	buffer_puts(&text, ".");
	describe_gaps(snapshot, tables, &text);
	add_line(page, "");
	add_paragraph(page, "", text.bytes);
	buffer_truncate(&text, 0);
	if (tables->count)
		buffer_printf(&text, "For more: pxtop %s -v, with the same target. ",
			      evidence_view(tables)->name);
	buffer_puts(&text, "For a page to share: -o report.html");
	add_paragraph(page, "", text.bytes);
}

static void write_page(FILE *out, struct page *page)
{
	vector_for_each(line, &page->lines)
		fprintf(out, "%s\n", *line);
	words_free(&page->lines);
}

void brief_write(FILE *out, const struct snapshot *snapshot, size_t width)
{
	struct page body = { .width = width }, footer = { .width = width };
	size_t finding_count =
		snapshot->has_findings ? add_findings(&body, &snapshot->findings) : 0;
	table_list tables = choose_tables(snapshot, finding_count);

	add_footer(&footer, snapshot, &tables);
	add_tables(&body, snapshot, &tables,
		   BRIEF_LINES - MIN(BRIEF_LINES, body.lines.count + footer.lines.count));
	if (!body.lines.count)
		add_paragraph(&body, "", "No view has any rows.");
	write_page(out, &body);
	write_page(out, &footer);
	vector_free(&tables);
}
