/*
 * This directory compares two data sets, "before" and "after".
 *
 * Each is cut into a few intervals, and all that is compared is a *series* (series.h): a time,
 * interval by interval, under a name that has no pid or address in it (names.h). The
 * spread between a side's own intervals is the noise. changes.c compares the uses of time
 * (report/time_use.h), and puts those that differ by more into sentences. rows.c compares each
 * view's table and call paths. formats.h writes the result.
 */
#pragma once

#include "diff/series.h"
#include "report/flame_tree.h"
#include "report/labels.h"
#include "report/time_use.h"

/* One of the two. */
struct compared_side {
	const struct dataset *dataset;
	const struct display *display;
	window_list intervals; /* in order. There is at least one */
	uint64_t whole_run;    /* a hash of its command's arguments, if it is all of that; or 0 */
};

static inline struct basis basis_of_sides(const struct compared_side sides[SIDES], bool is_per_run)
{
	return (struct basis){ { &sides[BEFORE].intervals, &sides[AFTER].intervals }, is_per_run };
}

struct change {
	const struct view *view;
	struct difference difference;
	char *text;
	bool is_regression; /* it is a rise, and no larger fall has brought it about */
};

struct compared_row {
	struct labels labels;
	struct difference difference;
};

struct compared_view {
	const struct view *view;
	const char *grouping;
	const char *column;		  /* that is compared */
	VECTOR(struct compared_row) rows; /* the largest difference first */
	struct flame_tree flames;
};

/* It needs nothing of the data sets. Its texts are untrusted. */
struct comparison {
	char *names[SIDES]; /* for the caller to give. It frees them */
	uint64_t lengths_ns[SIDES];
	bool is_per_run;	       /* its times are totals, and not in each second */
	uint64_t busy_ns[SIDES];       /* the time that is not idle */
	VECTOR(struct change) changes; /* the largest first */
	VECTOR(struct compared_view) views;
	word_list notes; /* on how it was made */
};

/* Compares the views that both displays list. */
void comparison_make(struct comparison *comparison, const struct compared_side sides[SIDES]);
void comparison_free(struct comparison *comparison);
/* The first change, or that there is none. */
const char *comparison_verdict(const struct comparison *comparison);
/* Appends its labels, between blanks. */
void compared_row_describe(const struct compared_row *row, struct buffer *out);

/* What its times are in each of. */
static inline const char *comparison_unit(const struct comparison *comparison)
{
	return comparison->is_per_run ? "run" : "second";
}

static inline bool compared_view_differs(const struct compared_view *compared)
{
	return compared->rows.count && difference_is_change(&compared->rows.items[0].difference);
}
