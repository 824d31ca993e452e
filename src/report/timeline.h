/*
 * The timeline is the history, cut into slices. A slice has each view's load, which is the
 * one number that the view draws against time, such as the mean number of threads that wait.
 */
#pragma once

#include "dataset/dataset.h"

/* It begins as a tick, and is joined with its neighbours as it ages. */
struct slice {
	struct window window;
	/* By view: its load for each nanosecond, in the busiest of the ticks that were joined. */
	double peaks[VIEW_LIMIT];
	bool is_final; /* its stacks were named when it was measured */
};

typedef VECTOR(struct slice) timeline;

/* The slice that holds this time, or the nearest. The timeline must not be empty. */
size_t timeline_find(const timeline *slices, uint64_t time_ns);
/* The whole slices, at least one, that end with that one and come to about that length. */
struct window timeline_window(const timeline *slices, size_t last, uint64_t length_ns);

/* Appends one of a view's peaks in words: "2.5 threads". */
void timeline_describe_load(const struct view *view, double load, struct buffer *out);

/* Makes a slice of the data set's latest tick. */
void timeline_add(timeline *slices, const struct dataset *dataset);
/* Gives the newest slices their loads. `is_resolved` says that all stacks have their names. */
void timeline_measure(timeline *slices, const struct dataset *dataset, bool is_resolved);
