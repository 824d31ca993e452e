/* Fills a data set from its recording. Add the views, begin, and advance to the end. */
#pragma once

#include "base/typed_time.h"
#include "dataset/dataset.h"
#include "recording/replay.h"

/* The forms in which a recording may hold the history that a view reads. */
struct view_format playback_format(const struct view *view);
/* Whether the recording has anything for it. */
bool playback_has_view(const struct dataset *dataset, const struct view *view);
/* The same, if pxtop recorded it from its own history. */
bool playback_has_ticks(const struct dataset *dataset, const struct view *view);

/* The progress is copied, and reported to while the recording is played. */
void playback_init(struct dataset *dataset, const struct progress *progress);
/*
 * If that fails, the view has a problem. Only `fields` of its keys need be kept apart. It can keep
 * some events below its threshold too, in case that is lowered.
 */
void playback_add_view(struct dataset *dataset, const struct view *view, uint32_t fields,
		       bool keeps_spare_directs);
/* A finding_taker, whose context is a data set. It keeps those that are of the target. */
void playback_take_finding(void *context, struct finding finding, const char *view_name);
/* Turns times of day into bounds. */
bool playback_choose_bounds(struct dataset *dataset, struct time_range times, struct window *bounds,
			    struct error *error);
/* Sets the data set's extent, from bounds of which either may be 0. */
bool playback_begin(struct dataset *dataset, struct window bounds, bool has_intervals,
		    struct error *error);
/* Plays on, as one tick, to about that time. Every stack is then named. */
bool playback_advance(struct dataset *dataset, uint64_t until_ns, struct error *error);
/* The length from which the recording has every direct event; 0 for a live view. */
uint64_t playback_direct_floor_ns(const struct dataset *dataset, const struct view *view);
