/* Fills a data set from its store. Add the views, begin, and advance to the end. */
#pragma once

#include "dataset/dataset.h"
#include "recording/codec.h"

/* How a store holds a view's history; NULL if it holds none. */
const struct tick_codec *store_codec_of(const struct view *view);
/* The view as a store's writer takes it. */
struct ticked_view store_view_of(struct view_data *data);

/* If the store lacks it, the view has a problem. Only `fields` of its keys need be kept apart. */
void store_playback_add_view(struct dataset *dataset, const struct view *view, uint32_t fields);
/*
 * Sets the data set's extent, and gives it the dated findings of that time. If it has been played
 * before, that is forgotten, unless this fails. See store_plan() for the resolution.
 */
bool store_playback_begin(struct dataset *dataset, struct wall_range wanted, uint64_t resolution_ns,
			  struct error *error);
/* Plays on, as one tick, to about that time. */
void store_playback_advance(struct dataset *dataset, uint64_t until_ns);
