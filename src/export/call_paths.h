/* A table as weighted paths from a root, which is what flame graphs and profiles are made of. */
#pragma once

#include "views/view.h"

struct step {
	const char *name;	   /* untrusted */
	const struct frame *frame; /* NULL for a label, such as a thread's name */
};

/* It lasts until the visitor returns. */
struct path {
	VECTOR(struct step) steps; /* outermost first */
	word_list texts;	   /* that steps point to */
	const struct row *row;
	uint64_t weight; /* nanoseconds; or samples, if the view has lines */
	uint64_t count;	 /* of waits or runs; 0 if that means nothing */
};

typedef void path_visitor(void *context, const struct path *path);

/* What to group by, so that each row has one stack. */
uint32_t path_fields(const struct view *view, const struct view_settings *settings);
/* A row of a table that was grouped so may have several paths. None has a weight of 0. */
void row_visit_paths(const struct view *view, const struct grouping *grouping,
		     const struct row *row, path_visitor *visit, void *context);
