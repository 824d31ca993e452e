/* The parts of the report in HTML. */
#pragma once

#include "export/caveats.h"
#include "export/web/markup.h"

#define HTML_DEFAULT_ROWS 100

struct html_report {
	FILE *out;
	const struct snapshot *snapshot;
	const struct export_options *options;
};

/* These two write a whole section, or nothing if there is nothing to show. */
void html_write_findings(const struct html_report *report);
void html_write_timeline(const struct html_report *report);

/* A view's rows, and then its longest direct events. */
void html_write_tables(const struct html_report *report, const struct view_snapshot *shown);

/* Cells of a table that report.js can sort. The texts may be untrusted. */
void html_write_title_cell(FILE *out, const char *title, const char *help, bool is_number);
void html_write_number_cell(FILE *out, const char *text, uint64_t number);
/* Says so if a table has only its first rows. */
void html_write_row_limit(FILE *out, size_t shown, size_t count);
