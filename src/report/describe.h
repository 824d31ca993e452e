/* Pieces of text that the screen and the text format share. All of these append to `out`. */
#pragma once

#include "dataset/dataset.h"

/* The view's own summary of a table, or else the next. */
void view_summarise(const struct view_data *data, const struct table *table, struct buffer *out);
/* "1520 waits, 1.20 s, 3 open" */
void view_summarise_events(const struct view *view, const struct table *table, struct buffer *out);

/* "do_epoll_wait+0x4a0  [kernel]", with the source line where it is known. */
void format_frame_line(struct buffer *out, const struct frame *frame);
/* The same within a width: the object and the offset go first, and the function's name last. */
void fit_frame_line(struct buffer *out, const struct frame *frame, size_t width);
/* "woken by writer (tid 812)". Returns a last clause, such as "released in", or NULL. */
const char *format_culprit_heading(struct buffer *out, const struct view *view,
				   const struct culprit *culprit);
/* The same with its clause, after a comma. */
void format_whole_culprit_heading(struct buffer *out, const struct view *view,
				  const struct culprit *culprit);

/* These two keep all of `out` within `width` if they can. SIZE_MAX is no limit. */

/* The values of the columns that say whose a direct event is, between blanks. */
void format_direct_columns(struct buffer *out, const struct view *view, const struct direct *direct,
			   size_t width);
/* "62.0%  main.c:14  checksum", or without a line, "62.0%  checksum+0x1f". */
void format_hot_line(struct buffer *out, const struct row *row, const struct hot_line *line,
		     size_t width);
