/* Opens the source of each live view and those that it needs beside it, and makes them tick. */
#include "dataset/sources.h"

#include <errno.h>

#include "base/heap.h"
#include "base/limits.h"
#include "base/units.h"
#include "collect/bpf/collector.h"
#include "collect/perf/perf_source.h"

/* What stands in the way of BPF is the one to report, since most often it stops perf events too. */
static struct source *open_bpf_or_perf(struct view_data *data, struct error *error)
{
	const struct decoder_type *decoder = view_live_decoder(data->view);
	struct context *ctx = data->dataset->ctx;
	enum source_choice choice = ctx->options.source;
	struct error ignored;

	if (decoder && (choice == SOURCE_PERF || !data->view->source.collector))
		return perf_source_create(decoder, ctx, &data->aggregator, error);

	struct source *source =
		collector_create(data->view->source.collector, ctx, &data->aggregator, error);

	if (source || choice == SOURCE_BPF || !decoder)
		return source;
	source = perf_source_create(decoder, ctx, &data->aggregator, &ignored);
	if (source)
		context_warn(ctx, "using perf events, which cost more, instead of BPF: %.440s",
			     error->message);
	return source;
}

static void adopt(struct view_data *data, struct source *source)
{
	/* A partial source lists no direct events. */
	uint64_t threshold =
		data->is_partial ? UINT64_MAX : dataset_threshold(data->dataset, data->view).value;

	data->source = source;
	data->source_name = source->type->name;
	if (source->type->set_threshold)
		source->type->set_threshold(source, threshold);
}

/* Its source begins again. */
static void make_whole(struct view_data *data)
{
	if (!data->source || !data->is_partial)
		return;
	data->is_partial = false;
	data->began = false;
	adopt(data, data->source);
}

static bool open_source(struct view_data *data)
{
	const struct view_source *ops = &data->view->source;
	struct error error;

	make_whole(data);
	if (data->source)
		return true;
	if (data->problem.message[0])
		return false;

	struct source *source =
		ops->open ? ops->open(data, &error) : open_bpf_or_perf(data, &error);

	if (source)
		adopt(data, source);
	else
		data->problem = error;
	return source;
}

bool sources_open_view(struct dataset *dataset, const struct view *view)
{
	for (const struct view *const *input = view->source.inputs; input && *input; input++)
		open_source(dataset_view(dataset, *input));
	return open_source(dataset_view(dataset, view_owning_history(view)));
}

bool sources_use_bpf(const struct dataset *dataset, const struct view *view)
{
	const struct source *source = dataset_read(dataset, view)->source;

	return source && !strcmp(source->type->name, "bpf");
}

void sources_open_helper(struct dataset *dataset, const struct view *view, enum helper_role role)
{
	struct view_data *data = dataset_view(dataset, view);
	struct error error;

	if (role == HELPER_WHOLE)
		make_whole(data);
	if (data->source || data->problem.message[0] || dataset->ctx->options.source == SOURCE_PERF)
		return;

	struct source *source = view->source.open
					? view->source.open(data, &error)
					: collector_create(view->source.collector, dataset->ctx,
							   &data->aggregator, &error);

	if (source) {
		data->is_partial = role == HELPER_PARTIAL;
		adopt(data, source);
	} else if (limit_remedy(errno)) {
		/* What the kernel lacks is for doctor to say, but a limit is the user's to raise.
		 */
		context_warn(dataset->ctx, "the other views go without the help of %s: %.400s",
			     view->name, error.message);
	}
}

void sources_finish_loading(struct dataset *dataset)
{
	struct context *ctx = dataset->ctx;

	for_each_view_data(data, dataset) {
		if (data->view->source.open_helpers)
			data->view->source.open_helpers(data);
	}
	for_each_view_data(data, dataset) {
		if (data->view->source.connect)
			data->view->source.connect(data);
	}

	const char *problem = kernel_symbols_problem(ctx->kernel_symbols);

	if (problem)
		context_warn(ctx, "%s", problem);
	/* libbpf has parsed and freed the kernel's BTF for each object, which leaves holes. */
	features_release(&ctx->features);
	heap_trim();
}

/* One source may feed another's aggregator from its first moment, so those all start first. */
void sources_begin(struct dataset *dataset, uint64_t start_ns)
{
	dataset_add_anchor(dataset, clock_anchor_now());
	governor_begin(&dataset->ctx->governor, start_ns);
	for_each_view_data(data, dataset) {
		if (data->source && !data->began)
			aggregator_restart(&data->aggregator, start_ns);
	}
	for_each_view_data(data, dataset) {
		if (data->source && !data->began) {
			data->source->type->begin(data->source, start_ns);
			data->began = true;
		}
	}
}

static bool can_start(const struct dataset *dataset, const struct view *view)
{
	return !dataset_view_runs(dataset, view) && !dataset_view_problem(dataset, view);
}

bool sources_can_start_view(const struct dataset *dataset, const struct view *view)
{
	if (!dataset_is_live(dataset) || dataset_view_problem(dataset, view))
		return false;
	for (const struct view *const *input = view->source.inputs; input && *input; input++) {
		if (can_start(dataset, *input))
			return true;
	}
	return can_start(dataset, view);
}

void sources_start_view(struct dataset *dataset, const struct view *view)
{
	if (!sources_can_start_view(dataset, view))
		return;
	sources_open_view(dataset, view);
	sources_finish_loading(dataset);
	sources_begin(dataset, now_ns());
}

/* The history stays. */
bool sources_reopen(struct dataset *dataset)
{
	bool has_reopened = false;

	for_each_view_data(data, dataset) {
		if (!data->source || !data->must_reopen)
			continue;
		source_destroy(data->source);
		data->source = NULL;
		data->must_reopen = false;
		data->began = open_source(data);
		if (data->source)
			data->source->type->begin(data->source, now_ns());
		has_reopened = true;
	}
	return has_reopened;
}

void sources_drain(struct dataset *dataset)
{
	context_prepare_drain(dataset->ctx);
	for_each_view_data(data, dataset) {
		if (data->source && data->source->type->drain)
			data->source->type->drain(data->source);
	}
	if (dataset->ctx->surroundings)
		surroundings_look(dataset->ctx->surroundings);
	context_submit(dataset->ctx);
}

void sources_tick(struct dataset *dataset, enum flush_mode mode)
{
	governor_pause(&dataset->ctx->governor);
	context_begin_tick(dataset->ctx);
	context_prepare_drain(dataset->ctx);
	dataset->previous_time_ns = dataset->time_ns;

	struct clock_anchor now = clock_anchor_now();

	dataset->time_ns = now.time_ns;
	dataset_add_anchor(dataset, now);
	governor_begin_tick(&dataset->ctx->governor, dataset->time_ns);
	for_each_view_data(data, dataset) {
		if (data->source)
			data->source->type->tick(data->source, dataset->time_ns, mode);
	}
	for_each_view_data(data, dataset) {
		if (data->source && data->view->source.finish_tick)
			data->view->source.finish_tick(data);
	}
	for_each_view_data(data, dataset) {
		if (data->source && data->source->type->close_tick)
			data->source->type->close_tick(data->source);
	}
	governor_end_tick(&dataset->ctx->governor);
	context_end_tick(dataset->ctx, dataset->previous_time_ns);
}

void sources_find_stalls(struct dataset *dataset, bool is_last)
{
	for_each_view_data(data, dataset) {
		if (data->source && !data->is_partial && data->view->source.find_stalls)
			data->view->source.find_stalls(data, is_last);
	}
}

bool sources_have_pending_open_waits(const struct dataset *dataset)
{
	for (size_t i = 0; i < view_count; i++) {
		map_for_each(const struct open_wait, wait,
			     &dataset->views[i].aggregator.history.open_waits) {
			if (key_is_pending(&wait->key))
				return true;
		}
	}
	return false;
}
