/* Goes to the moments of dated findings, and in a store, into and out of the detail of a time. */
#pragma once

#include "ui/state.h"

/* Puts the window on it. */
void moments_go_to(struct ui *ui, const struct occurrence *occurrence);
/* Goes to the next after the window, or the last before it. */
void moments_seek(struct ui *ui, bool is_forward);
/* Sets the element of each slice of the timeline in which one began. */
void moments_mark_slices(const struct ui *ui, bool *is_marked);

/* These two only ask for it, since a key must not touch the history. */
void moments_zoom_in(struct ui *ui);
/* Returns false if it is not zoomed in. */
bool moments_zoom_out(struct ui *ui);
/* Plays the time that has been asked for. */
void moments_zoom(struct ui *ui, struct zoom zoom);
