/*
 * Usage: stretch SOURCE STORE
 *
 * Writes a store of one day, from midnight UTC, through pxtop's own writer. Its ticks are the first
 * summaries of another store, over and over.
 */
#include "dataset/store_playback.h"
#include "recording/store/player.h"
#include "recording/store/writer.h"
#include "table/compaction.h"

static const struct store_limits no_limits = { .keep_ns = INT64_MAX, .max_bytes = INT64_MAX };

static void __attribute__((noreturn)) die(const struct error *error)
{
	complain("%s", error->message);
	exit(EXIT_FAILURE);
}

static struct dataset *open_source(const char *path, ticked_views *stored)
{
	static const struct dataset_options options;
	struct error error;
	struct store *store = store_open(path, &error);
	struct dataset *dataset = store ? dataset_create_of_store(&options, store, &error) : NULL;

	if (!dataset)
		die(&error);
	for_each_view_data(data, dataset) {
		if (!store_codec_of(data->view))
			continue;
		store_playback_add_view(dataset, data->view, BY_EVERYTHING);
		vector_push(stored, store_view_of(data));
	}
	return dataset;
}

/* Leaves one tick in each history. */
static void play_next(struct dataset *source)
{
	struct error error;

	dataset_forget(source, UINT64_MAX);
	if (source->time_ns == source->extent.end_ns &&
	    !store_playback_begin(source, source->store->extent, tier_block_ns(TIER_SUMMARY),
				  &error))
		die(&error);
	store_playback_advance(source, source->time_ns + tier_block_ns(TIER_SUMMARY));
	for_each_view_data(data, source)
		history_fold_open_waits(&data->aggregator.history, source->extent, UINT64_MAX);
}

int main(int count, char **words)
{
	uint64_t now = read_clock_ns(CLOCK_REALTIME), step_ns = tier_block_ns(TIER_SUMMARY);
	struct store_run run = { .name_of = view_name,
				 .arguments = words,
				 .start = { NS_PER_SECOND, now - now % NS_PER_DAY } };
	struct error error = { "usage: stretch SOURCE STORE" };
	struct keeper *keeper = count == 3 ? keeper_open(words[2], no_limits, &error) : NULL;

	if (!keeper)
		die(&error);

	struct dataset *source = open_source(words[1], &run.views);
	struct store_writer *writer = store_writer_create(keeper, &run);

	for (uint64_t time_ns = run.start.time_ns; time_ns < run.start.time_ns + NS_PER_DAY;
	     time_ns += step_ns) {
		play_next(source);
		vector_for_each(view, &run.views) {
			view->history->ticks.items[0].start_ns = time_ns;
			view->history->ticks.items[0].end_ns = time_ns + step_ns;
			while (view->history->open_waits.count)
				history_remove_open_wait(view->history,
							 map_first(&view->history->open_waits));
		}
		store_writer_add_ticks(writer);
	}
	return store_writer_finish(writer) ? EXIT_SUCCESS : EXIT_FAILURE;
}
