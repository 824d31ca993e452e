/* The life of a data set, and what can be asked of it without building a table. */
#include "dataset/dataset.h"

#include "recording/replay.h"
#include "recording/store/player.h"

static struct context *create_context(const struct dataset_options *options,
				      const struct recording *recording, struct error *error)
{
	struct target target = options->target;

	if (!recording)
		return context_create(&target, &options->capture, &options->symbols, NULL, error);

	struct recorded_machine machine = replay_describe_machine(recording);

	if (!target.cpus.count)
		target.cpus = recording->input.cpus;
	return context_create(&target, &options->capture, &options->symbols, &machine, error);
}

static struct dataset *create(const struct dataset_options *options, struct context *ctx)
{
	struct dataset *dataset = must_zalloc(sizeof(*dataset));

	dataset->options = options;
	dataset->ctx = ctx;
	for (size_t i = 0; i < view_count; i++) {
		struct view_data *data = &dataset->views[i];
		struct threshold_choice choice = options->thresholds[i];

		data->dataset = dataset;
		data->view = views[i];
		data->threshold_ns = choice.is_given ? choice.ns : views[i]->default_threshold_ns;
		data->state = must_zalloc(views[i]->state_size);
		aggregator_init(&data->aggregator, view_entry_type(views[i]), 0);
	}
	return dataset;
}

struct dataset *dataset_create(const struct dataset_options *options, struct recording *recording,
			       struct error *error)
{
	struct context *ctx = create_context(options, recording, error);

	if (!ctx) {
		recording_close(recording);
		return NULL;
	}

	struct dataset *dataset = create(options, ctx);

	dataset->recording = recording;
	return dataset;
}

struct dataset *dataset_create_of_store(const struct dataset_options *options, struct store *store,
					struct error *error)
{
	/* Its stacks come with their names. */
	static const struct recorded_kernel no_symbols = { .recorded.has_ends = true };
	struct context *ctx =
		context_create(&options->target, &options->capture, &options->symbols,
			       &(struct recorded_machine){ .kernel = &no_symbols }, error);

	if (!ctx) {
		store_close(store);
		return NULL;
	}

	struct dataset *dataset = create(options, ctx);

	dataset->store = store;
	dataset->player = must_memdup(&(struct store_player){ .store = store, .ctx = ctx },
				      sizeof(*dataset->player));
	return dataset;
}

void dataset_stop(struct dataset *dataset)
{
	if (dataset->ctx)
		governor_stop(&dataset->ctx->governor);
	for_each_view_data(data, dataset) {
		source_destroy(data->source);
		data->source = NULL;
	}
}

void dataset_destroy(struct dataset *dataset)
{
	if (!dataset)
		return;
	dataset_stop(dataset);
	replay_destroy(dataset->replay);
	if (dataset->player)
		store_player_free(dataset->player);
	free(dataset->player);
	store_close(dataset->store);
	for_each_view_data(data, dataset) {
		aggregator_free(&data->aggregator);
		if (data->view->clear_state)
			data->view->clear_state(data);
		free(data->state);
	}
	finding_log_clear(&dataset->findings);
	vector_free(&dataset->anchors);
	/* A resolver thread that is stuck in a file system may still come back to the recording. */
	if (context_destroy(dataset->ctx))
		recording_close(dataset->recording);
	free(dataset);
}

static const struct view_data *owner_of_history(const struct dataset *dataset,
						const struct view *view)
{
	return dataset_read(dataset, view_owning_history(view));
}

bool dataset_view_runs(const struct dataset *dataset, const struct view *view)
{
	const struct view_data *data = owner_of_history(dataset, view);

	return (data->source || data->began) && !data->is_partial;
}

const char *dataset_view_problem(const struct dataset *dataset, const struct view *view)
{
	const char *message = owner_of_history(dataset, view)->problem.message;

	return *message ? message : NULL;
}

const char *dataset_source_name(const struct dataset *dataset, const struct view *view)
{
	return owner_of_history(dataset, view)->source_name;
}

const struct history *dataset_history(const struct dataset *dataset, const struct view *view)
{
	static const struct entry_type no_type;
	static const struct history nothing = { .type = &no_type };
	const struct view_data *data = owner_of_history(dataset, view);

	return data->is_partial ? &nothing : &data->aggregator.history;
}

const struct history *dataset_living_threads(const struct dataset *dataset)
{
	for (size_t i = 0; i < view_count; i++) {
		if (views[i]->source.lists_every_thread)
			return &dataset->views[i].aggregator.history;
	}
	return NULL;
}

uint32_t dataset_cpu_count(const struct dataset *dataset)
{
	struct cpu_list online;

	if (dataset->store)
		return piece_run(dataset->store->newest).cpu_count;
	if (dataset->recording)
		return MIN(dataset->recording->input.file->online_cpus, CPU_LIMIT);
	return cpu_list_read(&online, "online") ? cpu_list_end(&online) : 0;
}

uint64_t dataset_wall_ns(const struct dataset *dataset, uint64_t time_ns)
{
	size_t passed = vector_count_up_to(&dataset->anchors, time_ns);

	if (!dataset->anchors.count)
		return 0;
	return clock_anchor_wall_ns(dataset->anchors.items[passed ? passed - 1 : 0], time_ns);
}

/* An anchor at the window's very end is of what follows it. */
struct wall_range dataset_wall_range(const struct dataset *dataset, struct window window)
{
	uint64_t last_ns = dataset_wall_ns(dataset, window.end_ns - 1);

	return (struct wall_range){ .since_ns = dataset_wall_ns(dataset, window.start_ns),
				    .until_ns = last_ns ? last_ns + 1 : 0 };
}

void dataset_add_anchor(struct dataset *dataset, struct clock_anchor anchor)
{
	size_t count = dataset->anchors.count;

	if (!count || clock_step_ns(dataset->anchors.items[count - 1], anchor))
		vector_push(&dataset->anchors, anchor);
}

struct threshold dataset_threshold(const struct dataset *dataset, const struct view *view)
{
	const struct view_data *data = owner_of_history(dataset, view);

	if (data->view->source.threshold)
		return data->view->source.threshold(data);
	return (struct threshold){ .unit = THRESHOLD_NS, .value = data->threshold_ns };
}

void dataset_set_threshold(struct dataset *dataset, const struct view *view, uint64_t value)
{
	struct view_data *data = dataset_view(dataset, view_owning_history(view));

	if (data->view->source.set_threshold)
		data->view->source.set_threshold(data, value);
	else
		data->threshold_ns = value;
	if (data->source && data->source->type->set_threshold && !data->must_reopen)
		data->source->type->set_threshold(data->source, value);
}

void dataset_resolve(struct dataset *dataset)
{
	for_each_view_data(data, dataset) {
		if (data->source)
			history_resolve(&data->aggregator.history);
	}
}

void dataset_forget(struct dataset *dataset, uint64_t until_ns)
{
	for_each_view_data(data, dataset)
		history_forget(&data->aggregator.history, (struct window){ .end_ns = until_ns });
	finding_log_forget(&dataset->findings, until_ns);
}
