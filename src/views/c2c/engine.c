/* Chooses and opens an engine. */
#include "views/c2c/engine.h"

#include "collect/memory/hardware.h"
#include "collect/memory/software.h"
#include "collect/perf/perf_source.h"

static enum engine choose_engine(struct view_data *data)
{
	struct c2c_state *state = data->state;
	struct context *ctx = data->dataset->ctx;
	const struct memory_options *options = &ctx->options.memory;
	struct error ignored;

	if (state->engine != ENGINE_AUTO)
		return state->engine;
	state->engine = options->events.count ? ENGINE_HARDWARE : options->engine;
	if (state->engine == ENGINE_AUTO)
		state->engine =
			hardware_is_usable(ctx, &ignored) ? ENGINE_HARDWARE : ENGINE_SOFTWARE;
	if (state->engine == ENGINE_SOFTWARE && options->has_own_latency)
		context_warn(ctx, "--ldlat has no effect: memory events are not supported "
				  "here, so the software engine runs");
	return state->engine;
}

struct source *c2c_open(struct view_data *data, struct error *error)
{
	struct context *ctx = data->dataset->ctx;

	if (choose_engine(data) == ENGINE_SOFTWARE)
		return software_create(ctx, &data->aggregator, error);
	return perf_source_create(&memory_decoder, ctx, &data->aggregator, error);
}

bool c2c_probe(struct context *ctx, const char **how, struct error *error)
{
	struct aggregator unused;

	if (hardware_is_usable(ctx, error)) {
		*how = "with the hardware engine";
		return true;
	}
	aggregator_init(&unused, &c2c_entries, 0);

	struct source *source = software_create(ctx, &unused, error);
	bool works = source;

	source_destroy(source);
	*how = "with the software engine, since there are no memory events";
	return works;
}

/* perf c2c reads the hardware engine's samples, but could not use the software engine's. */
uint32_t c2c_recorded_as(struct view_data *data)
{
	return choose_engine(data) == ENGINE_SOFTWARE ? RECORDED_AS_TICKS : RECORDED_AS_EVENTS;
}

void c2c_on_replay(struct view_data *data)
{
	struct memory_options *options = &data->dataset->ctx->options.memory;
	struct c2c_state *state = data->state;

	state->engine = data->decoder->type->reads_ticks ? ENGINE_SOFTWARE : ENGINE_HARDWARE;
	/* The recorder has already left out the loads below its own. */
	if (!options->has_own_latency)
		options->latency = 0;
}

struct threshold c2c_threshold(const struct view_data *data)
{
	const struct memory_options *options = &data->dataset->ctx->options.memory;

	if (c2c_engine(data) == ENGINE_HARDWARE)
		return (struct threshold){ .unit = THRESHOLD_CYCLES, .value = options->latency };
	return (struct threshold){ .unit = THRESHOLD_SHARE, .value = options->least_share };
}

void c2c_set_threshold(struct view_data *data, uint64_t value)
{
	struct memory_options *options = &data->dataset->ctx->options.memory;

	if (c2c_engine(data) != ENGINE_HARDWARE) {
		options->least_share = value;
		return;
	}
	options->latency = value;
	/* An event's latency is fixed when it is opened. */
	data->must_reopen = data->source;
}
