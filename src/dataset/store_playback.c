/* Fills a data set from its store. */
#include "dataset/store_playback.h"

#include "dataset/playback.h"
#include "recording/store/player.h"

const struct tick_codec *store_codec_of(const struct view *view)
{
	if (view->runs_only_if_named || view_owning_history(view) != view)
		return NULL;
	return view->recording.store_codec ? view->recording.store_codec
					   : playback_format(view).codec;
}

struct ticked_view store_view_of(struct view_data *data)
{
	const struct view *view = data->view;

	return (struct ticked_view){ .name = view->name,
				     .codec = store_codec_of(view),
				     .history = &data->aggregator.history,
				     .threshold_ns = data->threshold_ns,
				     .has_timer_samples = view->recording.has_timer_samples,
				     .lists_every_thread = view->source.lists_every_thread };
}

void store_playback_add_view(struct dataset *dataset, const struct view *view, uint32_t fields)
{
	struct view_data *data = dataset_view(dataset, view);
	struct stored_view stored = { .recorded.codec = store_codec_of(view),
				      .aggregator = &data->aggregator };

	if (!stored.recorded.codec ||
	    !piece_has_view(dataset->store->newest, view->name, &stored.recorded.threshold_ns)) {
		error_set(&data->problem,
			  "the store %.200s has nothing for this view. Record with: %s",
			  dataset->store->path, view_record_command(view));
		return;
	}
	if (!dataset->options->thresholds[view_index(view)].is_given)
		data->threshold_ns = stored.recorded.threshold_ns;
	copy_name(stored.recorded.name, view->name, sizeof(stored.recorded.name));
	vector_push(&dataset->player->views, stored);
	data->aggregator.fields = fields;
	data->source_name = "file";
	data->began = data->has_recorded_ticks = true;
}

static void warn_of_faults(struct dataset *dataset)
{
	word_list faults = { 0 };

	store_list_faults(dataset->store, &faults);
	vector_for_each(fault, &faults)
		context_warn(dataset->ctx, "%s. The rest of the store is read", *fault);
	words_free(&faults);
}

/* Each run has an anchor of its own, and so has each setting of the clock. */
static void add_anchors(struct dataset *dataset)
{
	dataset->anchors.count = 0;
	vector_for_each(played, &dataset->player->spans) {
		struct clock_anchor anchor = { played->start_ns,
					       span_wall_range(&played->span).since_ns };
		uint64_t before_ns = dataset_wall_ns(dataset, anchor.time_ns);

		if (before_ns > anchor.wall_ns + NS_PER_SECOND)
			context_warn(dataset->ctx,
				     "the clock went back from %s to %s, so those times come twice",
				     format_time_of_day(before_ns).text,
				     format_time_of_day(anchor.wall_ns).text);
		dataset_add_anchor(dataset, anchor);
	}
}

bool store_playback_begin(struct dataset *dataset, struct wall_range wanted, uint64_t resolution_ns,
			  struct error *error)
{
	if (!store_player_begin(dataset->player, wanted, resolution_ns, error))
		return false;
	dataset->wanted = wanted;
	dataset->extent = dataset->player->extent;
	dataset->time_ns = dataset->previous_time_ns = dataset->extent.start_ns;
	add_anchors(dataset);
	finding_log_clear(&dataset->findings);
	store_player_read_findings(dataset->player, playback_take_finding, dataset);
	warn_of_faults(dataset);
	return true;
}

void store_playback_advance(struct dataset *dataset, uint64_t until_ns)
{
	const struct traced_tasks *tasks = &dataset->player->tasks;

	dataset->previous_time_ns = dataset->time_ns;
	dataset->time_ns = store_player_advance(dataset->player, until_ns);
	if (tasks->filter && !tasks->has_matched && dataset->time_ns == dataset->extent.end_ns)
		context_warn(dataset->ctx,
			     "no wait in that time is of a task that -p or --tid names");
}
