/* Rebuilds a view's history from its records. Nothing in them is trusted. */
#include "recording/tick_reader.h"

#include "recording/codec.h"
#include "recording/fact_records.h"
#include "recording/format.h"

#define FRAME_BYTES_LIMIT ((size_t)256 << 20)
#define WEIGHT_LIMIT 1e18

struct tick_reader {
	struct decoder decoder;
	const struct recorded_view *view;
	struct map frames; /* from an id to a buffer that holds it packed */
	struct map stacks; /* from an id to a reference */
	size_t frame_bytes;
};

static void *slot_for(struct map *map, uint64_t id, size_t size)
{
	return id < ID_LIMIT ? map_obtain(map, &id, sizeof(id), size, NULL) : NULL;
}

/* A later pxtop may know more values. */
static uint8_t known_or_zero(uint64_t value, uint8_t count)
{
	return value < count ? (uint8_t)value : 0;
}

static void read_frame(struct tick_reader *reader, const struct wire_message *record)
{
	struct buffer *packed =
		slot_for(&reader->frames, wire_number(record, FRAME_ID), sizeof(*packed));

	if (!packed)
		return;
	reader->frame_bytes -= packed->size;
	buffer_free(packed);
	if (reader->frame_bytes > FRAME_BYTES_LIMIT)
		return;
	frame_pack(packed,
		   &(struct frame){ .symbol = wire_text(record, FRAME_SYMBOL),
				    .object = wire_text(record, FRAME_OBJECT),
				    .file = wire_text(record, FRAME_FILE),
				    .offset = wire_number(record, FRAME_OFFSET),
				    .function_start = wire_number(record, FRAME_FUNCTION_START),
				    .line = (uint32_t)wire_number(record, FRAME_LINE),
				    .language = known_or_zero(wire_number(record, FRAME_LANGUAGE),
							      LANGUAGES),
				    .role = known_or_zero(wire_number(record, FRAME_ROLE), ROLES),
				    .kernel = wire_number(record, FRAME_KERNEL),
				    .inlined = wire_number(record, FRAME_INLINED),
				    .data = wire_number(record, FRAME_DATA),
				    .locking = wire_number(record, FRAME_LOCKING) });
	reader->frame_bytes += packed->size;
}

static void read_stack(struct tick_reader *reader, const struct wire_message *record)
{
	struct stack **stack =
		slot_for(&reader->stacks, wire_number(record, STACK_ID), sizeof(*stack));
	struct cursor ids = record->fields[STACK_FRAMES].bytes;
	scoped_buffer struct buffer packed = { 0 };

	if (!stack)
		return;
	for (size_t count = 0; ids.left && !ids.overrun && count < STACK_FRAME_LIMIT; count++) {
		uint64_t id = wire_varint(&ids);
		const struct buffer *frame = map_find(&reader->frames, &id, sizeof(id));

		if (!frame || !frame->size)
			ids.overrun = true;
		else
			buffer_append(&packed, frame->bytes, frame->size);
	}
	stack_release(*stack);
	*stack = stack_intern(&reader->decoder.trace->ctx->stacks, &packed,
			      wire_number(record, STACK_TRUNCATED) || ids.left || ids.overrun);
}

static struct stack *stack_named(const struct tick_reader *reader, uint64_t id)
{
	struct stack **stack = id ? map_find(&reader->stacks, &id, sizeof(id)) : NULL;

	return stack ? *stack : NULL;
}

static void read_culprit(const struct tick_reader *reader, struct cursor bytes,
			 struct culprit *culprit)
{
	struct wire_message fields;

	if (!bytes.left || !wire_read(bytes, &fields) ||
	    wire_number(&fields, CULPRIT_CONTEXT) - 1 >= CONTEXT_SOFTIRQ)
		return;
	*culprit =
		(struct culprit){ .stack = stack_named(reader, wire_number(&fields, CULPRIT_STACK)),
				  .awaited = wire_number(&fields, CULPRIT_AWAITED),
				  .pid = (uint32_t)wire_number(&fields, CULPRIT_PID),
				  .tid = (uint32_t)wire_number(&fields, CULPRIT_TID),
				  .context = (uint8_t)wire_number(&fields, CULPRIT_CONTEXT),
				  .waited = (uint8_t)wire_number(&fields, CULPRIT_WAITED),
				  .hint = (uint8_t)wire_number(&fields, CULPRIT_HINT),
				  .doubts = (uint8_t)wire_number(&fields, CULPRIT_DOUBTS) };
	copy_name(culprit->name, wire_text(&fields, CULPRIT_NAME), sizeof(culprit->name));
}

/* Reads the fields that every key has. Returns false if it is outside the target. */
static bool read_task(struct tick_reader *reader, const struct wire_message *record,
		      struct key *key)
{
	struct trace *trace = reader->decoder.trace;
	const char *cgroup = wire_text(record, KEY_CGROUP);

	*key = (struct key){ .stack = stack_named(reader, wire_number(record, KEY_STACK)),
			     .overflow = wire_number(record, KEY_OVERFLOW) != 0 };
	if (!trace_identify(trace, (uint32_t)wire_number(record, KEY_PID),
			    (uint32_t)wire_number(record, KEY_TID), 0, key))
		return false;
	copy_name(key->comm, wire_text(record, KEY_COMM), sizeof(key->comm));
	copy_name(key->process, wire_text(record, KEY_PROCESS), sizeof(key->process));
	key->cgroup = *cgroup ? name_intern(&trace->ctx->names, cgroup) : NULL;
	return true;
}

static bool is_runnable(const struct tick_reader *reader, const struct key *key)
{
	const struct tick_codec *codec = reader->view->codec;

	return codec->is_runnable && codec->is_runnable(key);
}

static void read_bins(struct cursor entry, struct histogram *histogram)
{
	struct wire_message bin;

	for (struct wire_field field; wire_next(&entry, &field);) {
		if (field.field == ENTRY_BIN && wire_read(field.bytes, &bin) &&
		    wire_double(&bin, BIN_WEIGHT) < WEIGHT_LIMIT)
			histogram_add(histogram, MIN(wire_number(&bin, BIN_MEAN), INT64_MAX),
				      wire_double(&bin, BIN_WEIGHT));
	}
}

static void read_entry(struct tick_reader *reader, const struct key *key,
		       const struct wire_message *record, bool is_sample)
{
	struct stats stats = {
		.count = wire_number(record, ENTRY_COUNT),
		.total_ns = wire_number(record, ENTRY_TOTAL),
		.runnable_ns = wire_number(record, ENTRY_RUNNABLE),
		.seen = { .min_ns = wire_number(record, ENTRY_MIN),
			  .max_ns = wire_number(record, ENTRY_MAX),
			  .max_start_ns = wire_number(record, ENTRY_MAX_START),
			  .max_began_before_tracing =
				  wire_number(record, ENTRY_MAX_BEGAN_BEFORE_TRACING) },
		.counted = { .min_ns = wire_number(record, ENTRY_COUNTED_MIN),
			     .max_ns = wire_number(record, ENTRY_COUNTED_MAX) },
		.sites = wire_number(record, KEY_SITES),
		.sampled = wire_number(record, ENTRY_SAMPLED),
	};

	if (is_runnable(reader, key))
		stats.runnable_ns = stats.total_ns;
	read_bins(record->whole, &stats.histogram);
	if (!is_sample)
		aggregator_add_stats(reader->decoder.aggregator, key, &stats);
	else if (key->stack)
		aggregator_put_sample(reader->decoder.aggregator, key, &stats);
	stats_free(&stats);
}

static void count_malformed(struct tick_reader *reader)
{
	reader->decoder.aggregator->tick.losses.lost++;
}

static void read_direct(struct tick_reader *reader, const struct key *key,
			const struct wire_message *record)
{
	struct wait wait = { .key = *key,
			     .start_ns = wire_number(record, WAIT_START),
			     .end_ns = wire_number(record, WAIT_END),
			     .began_before_tracing =
				     wire_number(record, WAIT_BEGAN_BEFORE_TRACING) };

	if (wait.end_ns > INT64_MAX || wait.end_ns < wait.start_ns)
		count_malformed(reader);
	else if (wait.end_ns - wait.start_ns >= reader->decoder.threshold_ns)
		aggregator_add_direct(reader->decoder.aggregator, &wait);
}

static void read_open_wait(struct tick_reader *reader, const struct key *key,
			   const struct wire_message *record)
{
	struct open_wait wait = {
		.key = *key,
		.start_ns = wire_number(record, WAIT_START),
		.end_ns = wire_number(record, WAIT_END),
		.woken_ns = wire_number(record, WAIT_WOKEN),
		.noticed_ns = wire_number(record, WAIT_NOTICED),
		.cycle = (uint32_t)wire_number(record, WAIT_CYCLE),
		.sites = wire_number(record, KEY_SITES),
		.timed_out = wire_number(record, WAIT_TIMED_OUT),
		.began_before_tracing = wire_number(record, WAIT_BEGAN_BEFORE_TRACING),
	};

	if (is_runnable(reader, key))
		wait.woken_ns = wait.start_ns;
	if (wait.end_ns > INT64_MAX || (wait.end_ns && wait.end_ns < wait.start_ns))
		count_malformed(reader);
	else
		aggregator_put_open_wait(reader->decoder.aggregator,
					 wire_number(record, WAIT_WAITER), &wait);
}

static void read_keyed_record(struct tick_reader *reader, uint64_t kind,
			      const struct wire_message *record)
{
	const struct tick_codec *codec = reader->view->codec;
	struct context *ctx = reader->decoder.trace->ctx;
	struct key key;

	if (!recorded_view_owns(reader->view, record) || !read_task(reader, record, &key))
		return;
	if (kind == codec->records.own) {
		codec->read_own(record, key,
				&(struct codec_sink){ .aggregator = reader->decoder.aggregator,
						      .names = &ctx->names,
						      .cpus = &ctx->target.cpus });
		return;
	}
	key.hint = (uint32_t)wire_number(record, KEY_HINT);
	read_culprit(reader, wire_bytes(record, KEY_CULPRIT), &key.culprit);
	codec->read_key(record, &ctx->names, &key);
	key.object = wait_object_read(wire_bytes(record, KEY_WAIT_OBJECT), &ctx->objects);
	if (kind == codec->records.direct)
		read_direct(reader, &key, record);
	else if (kind == codec->records.open_wait)
		read_open_wait(reader, &key, record);
	else
		read_entry(reader, &key, record, kind == codec->records.sample);
	wait_object_release(key.object);
}

static void read_losses(struct tick_reader *reader, const struct wire_message *record,
			uint32_t first_field)
{
	struct losses losses = { .lost = wire_number(record, first_field) };

	if (!reader->view->codec->has_only_lost) {
		losses.unmatched = wire_number(record, first_field + 1);
		losses.direct_dropped = wire_number(record, first_field + 2);
	}
	aggregator_add_losses(reader->decoder.aggregator, &losses);
}

static void read_tick(struct tick_reader *reader, const struct wire_message *record)
{
	if (reader->view->codec->tick_lost)
		read_losses(reader, record, reader->view->codec->tick_lost);
	if (reader->view->codec->tick_lost && !reader->view->codec->has_only_lost)
		aggregator_add_losses(
			reader->decoder.aggregator,
			&(struct losses){ .untraced_ns = wire_number(record, TICK_UNTRACED),
					  .longest_gap_ns =
						  wire_number(record, TICK_LONGEST_GAP) });
	reader->decoder.aggregator->history.capabilities =
		(uint32_t)wire_number(record, TICK_CAPABILITIES);
}

static bool is_wanted(const struct tick_codec *codec, uint64_t kind)
{
	switch (kind) {
	case 0:
		return false;
	case PXTOP_RECORD_FRAME:
	case PXTOP_RECORD_STACK:
	case PXTOP_RECORD_TICK:
		return true;
	case PXTOP_RECORD_VIEW_TICK:
		return codec == &named_codec;
	default:
		return kind == codec->records.entry || kind == codec->records.direct ||
		       kind == codec->records.open_wait || kind == codec->records.sample ||
		       kind == codec->records.own || kind == codec->records.fact;
	}
}

static void read_record(struct tick_reader *reader, uint64_t kind, struct cursor bytes)
{
	struct context *ctx = reader->decoder.trace->ctx;
	struct wire_message record;

	if (!wire_read(bytes, &record)) {
		count_malformed(reader);
		return;
	}
	switch (kind) {
	case PXTOP_RECORD_FRAME:
		read_frame(reader, &record);
		break;
	case PXTOP_RECORD_STACK:
		read_stack(reader, &record);
		break;
	case PXTOP_RECORD_TICK:
		read_tick(reader, &record);
		break;
	case PXTOP_RECORD_VIEW_TICK:
		if (recorded_view_owns(reader->view, &record))
			read_losses(reader, &record, VIEW_LOST);
		break;
	case PXTOP_RECORD_FACT:
	case PXTOP_RECORD_LOCK_FACT:
		fact_read(&record, &ctx->names, &ctx->objects,
			  &reader->decoder.aggregator->tick.facts);
		break;
	default:
		read_keyed_record(reader, kind, &record);
	}
}

static void read_sample(struct decoder *decoder, const struct perf_record *sample,
			const struct binding *binding)
{
	struct tick_reader *reader = (void *)decoder;
	struct cursor raw = sample->raw;

	(void)binding;
	for (struct wire_field field; wire_next(&raw, &field);) {
		if (is_wanted(reader->view->codec, field.field))
			read_record(reader, field.field, field.bytes);
	}
	if (raw.overrun)
		count_malformed(reader);
}

static void clear(struct decoder *decoder)
{
	struct tick_reader *reader = (void *)decoder;

	map_for_each(struct buffer, frame, &reader->frames)
		buffer_free(frame);
	map_for_each(struct stack *, stack, &reader->stacks)
		stack_release(*stack);
	map_clear(&reader->frames);
	map_clear(&reader->stacks);
}

static const struct decoder_type tick_decoder = {
	.size = sizeof(struct tick_reader),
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

struct decoder *tick_reader_add(struct trace *trace, const struct recording *recording,
				const struct recorded_view *view, struct aggregator *aggregator,
				struct error *error)
{
	if (!can_read(trace, recording, view, error))
		return NULL;

	struct decoder *decoder = trace_add_decoder(trace, &tick_decoder, aggregator, error);

	if (decoder) {
		((struct tick_reader *)decoder)->view = view;
		decoder->bindings[recording->own_event->index].handle = read_sample;
	}
	return decoder;
}
