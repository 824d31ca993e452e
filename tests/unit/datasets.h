/* Plays a recording into a data set, with no command line and no session. */
#pragma once

#include "unit.h"

#include "dataset/playback.h"
#include "report/query.h"
#include "views/list.h"

/* It has every view that the file has, from the start to `end_ns`, or if that is 0, to the end. */
static inline struct dataset *play_file(const char *path, uint64_t end_ns)
{
	static const struct dataset_options options;
	static const struct progress silent;
	struct error error = { 0 };
	struct recording *recording = recording_open(path, &silent, true, &error);

	assert_string_equal(error.message, "");

	struct dataset *dataset = dataset_create(&options, recording, &error);

	assert_non_null(dataset);
	playback_init(dataset, &silent);
	for (size_t i = 0; i < view_count; i++) {
		if (view_owning_history(views[i]) == views[i])
			playback_add_view(dataset, views[i], BY_EVERYTHING, false);
	}
	assert_true(playback_begin(dataset, (struct window){ .end_ns = end_ns }, false, &error));
	assert_true(playback_advance(dataset, dataset->extent.end_ns, &error));
	return dataset;
}

static inline void query_whole(const struct dataset *dataset, const struct view *view,
			       uint32_t fields, struct table *table)
{
	struct display display;

	display_init(&display);
	display_settings(&display, view)->sorting =
		(struct sorting){ .keys = { &column_total }, .count = 1 };
	query_table(&(struct view_query){ .dataset = dataset,
					  .display = &display,
					  .view = view,
					  .window = dataset->extent,
					  .fields = fields },
		    table);
	display_free(&display);
}
