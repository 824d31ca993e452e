/* A table as weighted paths from a root, which is what flame graphs and profiles are made of. */
#pragma once

#include "report/display.h"

struct step {
	const char *name;	   /* untrusted */
	const struct frame *frame; /* NULL for a label, such as a thread's name */
};

/* It lasts until the visitor returns. */
struct path {
	VECTOR(struct step) steps; /* outermost first */
	word_list texts;	   /* that steps point to */
	const struct row *row;
	uint64_t weight;   /* nanoseconds, unless the view weighs samples */
	bool ends_in_kind; /* its last step is only the row's kind, which pprof has as a label */
	uint64_t count;	   /* of waits or runs; 0 if that means nothing */
};

typedef void path_visitor(void *context, const struct path *path);

/* What to group by, so that each row has one stack. */
uint32_t path_fields(const struct view *view, const struct view_settings *settings);
/* A row of a table that was grouped so may have several paths. None has a weight of 0. */
void row_visit_paths(const struct view *view, const struct grouping *grouping,
		     const struct row *row, path_visitor *visit, void *context);

/* The rest is for views. They add steps from the root outwards, and end each path at a leaf. */

struct path_builder {
	const struct view *view;
	uint32_t grouped_by; /* the fields of the user's grouping */
	struct path path;
	path_visitor *visit;
	void *context;
};

/* The name must outlive the walk. NULL or "" becomes "[unknown]". */
void path_add_label(struct path_builder *builder, const char *name);
/* The same for a name that is copied. */
void path_add_text(struct path_builder *builder, const char *name);
void path_add_frame(struct path_builder *builder, const struct frame *frame);
/* The row's cgroup, thread or process, if it is of one. */
void path_add_task(struct path_builder *builder, const struct row *row);
/* The row's kind, reason or culprit, if the user has grouped by that alone. */
void path_add_group(struct path_builder *builder, const struct row *row);
void path_add_stack(struct path_builder *builder, const struct row *row);
/* Hands on the path with this weight, and takes it back to that many steps. */
void path_end(struct path_builder *builder, uint64_t weight, size_t kept_steps);
