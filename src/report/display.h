/*
 * How the user wants to see a data set: which views, grouped, sorted and filtered in what way. The
 * command line gives its first state, and the screen's keys change it. It holds no data, so a
 * change needs no new capture.
 */
#pragma once

#include "dataset/dataset.h"

typedef VECTOR(const struct column *) column_list;

struct view_settings {
	const struct grouping *grouping;
	bool has_own_grouping;	/* the user has set it */
	struct sorting sorting; /* with no keys for the view's own order */
	struct selection selection;
	column_list metrics;   /* empty for the view's own */
	bool metrics_give_way; /* on a narrow screen, from the right */
};

struct display {
	view_list views;  /* to start with, in the order named */
	bool names_views; /* or else those are the default ones */
	struct view_settings settings[VIEW_LIMIT];
	struct stack_filter stack_filter;
	bool hides_idle;
	bool keeps_stalls;	/* among the findings, whatever the window */
	bool weighs_by_latency; /* in the views that are profiles */
};

void display_init(struct display *display);
void display_free(struct display *display);

static inline struct view_settings *display_settings(struct display *display,
						     const struct view *view)
{
	return &display->settings[view_index(view)];
}

static inline const struct view_settings *display_read(const struct display *display,
						       const struct view *view)
{
	return &display->settings[view_index(view)];
}

typedef VECTOR(struct placement) placement_list;

/* Appends the columns of a view's table, left to right. Metrics that the user chose always hold. */
void view_layout(const struct view_data *data, const struct view_settings *settings,
		 enum table_form form, placement_list *layout);
bool layout_has(const placement_list *layout, const struct column *column);
/* It has at least one key. */
struct sorting view_sorting(const struct view_data *data, const struct view_settings *settings);
