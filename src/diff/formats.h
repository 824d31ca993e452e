/* A comparison in the batch formats that can hold one. */
#pragma once

#include "diff/comparison.h"
#include "export/export.h"

typedef void comparison_writer(FILE *out, const struct comparison *comparison,
			       const struct export_options *options);

/* NULL if the format cannot. */
comparison_writer *comparison_writer_of(const struct format *format);

comparison_writer comparison_write_text, comparison_write_html, comparison_write_svg;
/* Appends "before.data (5.00 s) against after.data (10.0 s)". */
void comparison_describe_sides(const struct comparison *comparison, struct buffer *out);
/* These two append a line of a table, which has no newline. */
void comparison_format_titles(struct buffer *out);
void compared_row_format(const struct compared_row *row, struct buffer *out);
