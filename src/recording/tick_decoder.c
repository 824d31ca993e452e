/* Plays one view's ticks from a recording. */
#include "recording/tick_decoder.h"

#include "recording/codec.h"
#include "recording/tick_reader.h"

struct tick_decoder {
	struct decoder decoder;
	const struct recorded_view *view;
	struct definitions definitions;
	uint64_t wanted_ns;
};

static void read_sample(struct decoder *decoder, const struct perf_record *sample,
			const struct binding *binding)
{
	struct tick_decoder *own = (void *)decoder;
	struct tick_reader reader = { .ctx = decoder->trace->ctx,
				      .tasks = &decoder->trace->tasks,
				      .definitions = &own->definitions,
				      .view = own->view,
				      .aggregator = decoder->aggregator,
				      .threshold_ns = MIN(decoder->threshold_ns, own->wanted_ns) };
	struct cursor raw = sample->raw;

	(void)binding;
	for (struct wire_field record; wire_next(&raw, &record);) {
		if (!definitions_read(&own->definitions, &reader.ctx->stacks, &record))
			tick_reader_read(&reader, &record);
	}
	decoder->aggregator->tick.losses.lost += raw.overrun;
}

static void clear(struct decoder *decoder)
{
	definitions_clear(&((struct tick_decoder *)decoder)->definitions);
}

static const struct decoder_type decoder_type = {
	.size = sizeof(struct tick_decoder),
	.reads_ticks = true,
	.clear = clear,
};

static bool can_read(const struct trace *trace, const struct recording *recording,
		     const struct recorded_view *view, struct error *error)
{
	if (!recording->tick_bounds.count)
		return fail(error, "the recording ends before its first tick does");
	if (view->codec->has_cpus ||
	    cpu_lists_equal(&trace->ctx->target.cpus, &recording->input.cpus))
		return true;
	return fail(error, "%s. Give -C to pxtop record instead",
		    view->codec->waits ? "its waits were counted by thread, not by CPU"
				       : "it can be read only for all the CPUs that were recorded");
}

struct decoder *tick_decoder_add(struct trace *trace, const struct recording *recording,
				 const struct recorded_view *view, struct aggregator *aggregator,
				 uint64_t wanted_ns, struct error *error)
{
	if (!can_read(trace, recording, view, error))
		return NULL;

	struct decoder *decoder = trace_add_decoder(trace, &decoder_type, aggregator, error);

	if (decoder) {
		((struct tick_decoder *)decoder)->view = view;
		((struct tick_decoder *)decoder)->wanted_ns = wanted_ns;
		decoder->bindings[recording->own_event->index].handle = read_sample;
	}
	return decoder;
}
