/*
 * Keeps the history of a long run small. First neighbouring slices are joined, which loses only the
 * moment at which things happened. Then the lightest entries are downsampled. Totals stay exact.
 */
#pragma once

#include "report/timeline.h"

/* Brings the old slices of a live data set down to `bytes`, but for those in the paused window. */
void age_history(struct dataset *dataset, timeline *slices, struct window paused, size_t bytes);
/* Joins the slices of a recording while they hold too much. */
void age_recording(struct dataset *dataset, timeline *slices);
/* Downsamples every tick, if that is what --max-memory takes. */
void age_to_memory_cap(struct dataset *dataset);
