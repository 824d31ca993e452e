/* Fills a data set from its recording. */
#include "dataset/playback.h"

#include "recording/codec.h"
#include "recording/store/player.h"

/* NULL if the view is never recorded as ticks, whatever a file may claim. */
static const struct tick_codec *codec_of(const struct view_recording *recording)
{
	return recording->codec || recording->recorded_as ? recording->codec : &named_codec;
}

struct view_format playback_format(const struct view *view)
{
	const struct view *owner = view_owning_history(view);

	return (struct view_format){ .name = owner->name,
				     .codec = codec_of(&owner->recording),
				     .decoders = owner->source.decoders };
}

static struct view_content content_of(const struct dataset *dataset, const struct view *view)
{
	return replay_find_content(dataset->recording, playback_format(view), dataset->ctx);
}

bool playback_has_view(const struct dataset *dataset, const struct view *view)
{
	return view_content_exists(content_of(dataset, view));
}

bool playback_has_ticks(const struct dataset *dataset, const struct view *view)
{
	return content_of(dataset, view).ticks;
}

void playback_init(struct dataset *dataset, const struct progress *progress)
{
	dataset->replay = replay_create(dataset->recording, dataset->ctx, progress);
	if (dataset->recording->anchor.wall_ns)
		dataset_add_anchor(dataset, dataset->recording->anchor);
}

static void restore_threshold(struct view_data *data)
{
	const struct recording *recording = data->dataset->recording;
	const struct recorded_view *ticks = content_of(data->dataset, data->view).ticks;

	if (ticks && ticks->codec->restores_threshold)
		data->threshold_ns = ticks->threshold_ns;
	else if (recording->has_threshold)
		data->threshold_ns = recording->threshold_ns;
}

void playback_add_view(struct dataset *dataset, const struct view *view, uint32_t fields,
		       bool keeps_spare_directs)
{
	struct view_data *data = dataset_view(dataset, view);

	if (!dataset->options->thresholds[view_index(view)].is_given)
		restore_threshold(data);

	struct replayed_view replayed = {
		.format = playback_format(view),
		.record_command = view_record_command(view),
		.aggregator = &data->aggregator,
		.threshold_ns = data->threshold_ns,
		.keeps_spare_directs = keeps_spare_directs,
	};

	data->aggregator.fields = fields;
	data->source_name = "file";
	data->decoder = replay_add_view(dataset->replay, &replayed, &data->problem);
	data->began = data->decoder;
	data->has_recorded_ticks = data->decoder && data->decoder->type->reads_ticks;
	if (data->decoder && view->recording.on_replay)
		view->recording.on_replay(data);
}

static bool is_of_target(struct dataset *dataset, const struct finding *finding)
{
	const struct target *target = &dataset->ctx->target;

	vector_for_each(victim, &finding->victims) {
		if (dataset->store && target->names.count &&
		    stored_names_choose(&dataset->player->names, &victim->thread))
			return true;
		if (id_list_has(&target->pids, victim->thread.pid) ||
		    id_list_has(&target->tids, victim->thread.tid))
			return true;
	}
	return !target_lists_tasks(target);
}

void playback_take_finding(void *context, struct finding finding, const char *view_name)
{
	struct dataset *dataset = context;

	finding.view = view_named(view_name);
	if (!finding.view || !finding.occurrences.count || !is_of_target(dataset, &finding)) {
		finding_free(&finding);
		return;
	}

	const struct grouping *grouping = view_grouping(finding.view, finding.grouping);

	finding.grouping = grouping ? grouping->name : finding.view->groupings[0].name;
	finding_log_add(&dataset->findings, finding);
}

static void take_if_played(void *context, struct finding finding, const char *view_name)
{
	const struct dataset *dataset = context;
	size_t kept = 0;

	vector_for_each(each, &finding.occurrences) {
		if (window_overlap_ns(dataset->extent, occurrence_window(each)))
			finding.occurrences.items[kept++] = *each;
	}
	finding.occurrences.count = kept;
	playback_take_finding(context, finding, view_name);
}

bool playback_choose_bounds(struct dataset *dataset, struct time_range times, struct window *bounds,
			    struct error *error)
{
	const struct recording *recording = dataset->recording;
	struct window extent = recording_extent(recording);
	struct wall_range wanted;

	if (!dataset->anchors.count) {
		dataset_add_anchor(dataset,
				   (struct clock_anchor){ extent.end_ns, recording->written_ns });
		context_warn(dataset->ctx,
			     "%.200s has no times of day, so it is taken to end when the file was "
			     "last changed, at %s",
			     recording->input.file->path,
			     format_time_of_day(recording->written_ns).text);
	}

	struct wall_range whole = dataset_wall_range(dataset, extent);

	if (!time_range_resolve(times, whole, recording->input.file->path, &wanted, error))
		return false;
	*bounds = (struct window){ 0 };
	if (wanted.since_ns > whole.since_ns)
		bounds->start_ns = extent.start_ns + (wanted.since_ns - whole.since_ns);
	if (wanted.until_ns < whole.until_ns)
		bounds->end_ns = extent.start_ns + (wanted.until_ns - whole.since_ns);
	return true;
}

bool playback_begin(struct dataset *dataset, struct window bounds, bool has_intervals,
		    struct error *error)
{
	if (!replay_begin(dataset->replay, bounds, has_intervals, &dataset->extent, error))
		return false;
	dataset->time_ns = dataset->extent.start_ns;
	dataset->previous_time_ns = dataset->extent.start_ns;
	recording_read_findings(dataset->recording, take_if_played, dataset);
	return true;
}

bool playback_advance(struct dataset *dataset, uint64_t until_ns, struct error *error)
{
	bool has_played = replay_advance(dataset->replay, &until_ns, error);

	dataset->previous_time_ns = dataset->time_ns;
	dataset->time_ns = until_ns;
	replay_warn(dataset->replay);
	return has_played;
}

uint64_t playback_direct_floor_ns(const struct dataset *dataset, const struct view *view)
{
	const struct decoder *decoder = dataset_read(dataset, view)->decoder;

	return decoder ? decoder->threshold_ns : 0;
}
