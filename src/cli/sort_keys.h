/* Finds the views, groupings and columns that a user names, and explains a name that is wrong. */
#pragma once

#include "base/spelling.h"
#include "report/display.h"

/* Each applies to those of the display's views that have it. One of them must. */
bool apply_grouping(struct display *display, const char *name, struct error *error);
bool apply_sorting(struct display *display, const char *list, struct error *error);

/* Sets the message, and is false. */
bool unknown_key(const struct view *const *among, size_t count, const char *key, bool is_grouping,
		 struct error *error);
struct guess_text guess_view(const char *name);
