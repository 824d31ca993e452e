/* Rebuilds a view's history from the notes in which pxtop recorded it, tick by tick. */
#include "base/wire.h"
#include "bpf/lock_pairing.h"
#include "collect/perf/decoder.h"
#include "recording/format.h"
#include "recording/recording.h"
#include "table/cause.h"

#define FRAME_BYTES_LIMIT ((size_t)256 << 20)
#define WEIGHT_LIMIT 1e18

struct tick_decoder {
	struct decoder decoder;
	struct map frames; /* from an id to a buffer that holds it packed */
	struct map stacks; /* from an id to a reference */
	size_t frame_bytes;
};

static void *slot_for(struct map *map, uint64_t id, size_t size)
{
	return id < NOTE_ID_LIMIT ? map_obtain(map, &id, sizeof(id), size, NULL) : NULL;
}

static void read_frame(struct tick_decoder *ticks, const struct wire_message *note)
{
	struct buffer *packed =
		slot_for(&ticks->frames, wire_number(note, FRAME_ID), sizeof(*packed));

	if (!packed)
		return;
	ticks->frame_bytes -= packed->size;
	buffer_free(packed);
	if (ticks->frame_bytes > FRAME_BYTES_LIMIT)
		return;
	frame_pack(packed, &(struct frame){ .symbol = wire_text(note, FRAME_SYMBOL),
					    .object = wire_text(note, FRAME_OBJECT),
					    .file = wire_text(note, FRAME_FILE),
					    .offset = wire_number(note, FRAME_OFFSET),
					    .line = (uint32_t)wire_number(note, FRAME_LINE),
					    .kernel = wire_number(note, FRAME_KERNEL),
					    .inlined = wire_number(note, FRAME_INLINED),
					    .data = wire_number(note, FRAME_DATA),
					    .locking = wire_number(note, FRAME_LOCKING) });
	ticks->frame_bytes += packed->size;
}

static void read_stack(struct tick_decoder *ticks, const struct wire_message *note)
{
	struct stack **stack =
		slot_for(&ticks->stacks, wire_number(note, STACK_ID), sizeof(*stack));
	struct cursor ids = note->fields[STACK_FRAMES].bytes;
	scoped_buffer struct buffer packed = { 0 };

	if (!stack)
		return;
	for (size_t count = 0; ids.left && !ids.overrun && count < STACK_FRAME_LIMIT; count++) {
		uint64_t id = wire_varint(&ids);
		const struct buffer *frame = map_find(&ticks->frames, &id, sizeof(id));

		if (!frame || !frame->size)
			ids.overrun = true;
		else
			buffer_append(&packed, frame->bytes, frame->size);
	}
	stack_release(*stack);
	*stack = stack_intern(&ticks->decoder.trace->ctx->stacks, &packed,
			      wire_number(note, STACK_TRUNCATED) || ids.left || ids.overrun);
}

static struct stack *stack_named(const struct tick_decoder *ticks, uint64_t id)
{
	struct stack **stack = id ? map_find(&ticks->stacks, &id, sizeof(id)) : NULL;

	return stack ? *stack : NULL;
}

static void read_culprit(const struct tick_decoder *ticks, struct cursor bytes,
			 struct culprit *culprit)
{
	struct wire_message fields;

	if (!bytes.left || !wire_read(bytes, &fields) ||
	    wire_number(&fields, CULPRIT_CONTEXT) - 1 >= CONTEXT_SOFTIRQ)
		return;
	*culprit =
		(struct culprit){ .stack = stack_named(ticks, wire_number(&fields, CULPRIT_STACK)),
				  .awaited = wire_number(&fields, CULPRIT_AWAITED),
				  .pid = (uint32_t)wire_number(&fields, CULPRIT_PID),
				  .tid = (uint32_t)wire_number(&fields, CULPRIT_TID),
				  .context = (uint8_t)wire_number(&fields, CULPRIT_CONTEXT),
				  .waited = (uint8_t)wire_number(&fields, CULPRIT_WAITED),
				  .hint = (uint8_t)wire_number(&fields, CULPRIT_HINT),
				  .doubts = (uint8_t)wire_number(&fields, CULPRIT_DOUBTS) };
	copy_name(culprit->name, wire_text(&fields, CULPRIT_NAME), sizeof(culprit->name));
}

/* What a row, direct event or open wait has beside its key. */
static void read_waiter(struct tick_decoder *ticks, const struct wire_message *note,
			struct key *key)
{
	struct wire_message lock;

	key->number = (uint32_t)wire_number(note, WHO_HINT);
	read_culprit(ticks, note->fields[WHO_CULPRIT].bytes, &key->culprit);
	if (ticks->decoder.type != &lock_tick_decoder)
		return;
	key->kind = wire_number(note, WHO_STATE) % LOCK_TYPES;
	if (!wire_read(note->fields[WHO_LOCK].bytes, &lock))
		return;
	key->address = wire_number(&lock, AWAITED_ADDRESS);
	key->place = wire_number(&lock, AWAITED_PLACE);
	if (*wire_text(&lock, AWAITED_NAME))
		key->name = name_intern(&ticks->decoder.trace->ctx->names,
					wire_text(&lock, AWAITED_NAME));
}

/* Returns false if it is outside the target. The stack is borrowed. */
static bool read_key(struct tick_decoder *ticks, const struct wire_message *note, struct key *key)
{
	struct trace *trace = ticks->decoder.trace;

	const char *cgroup = wire_text(note, WHO_CGROUP);

	*key = (struct key){ .stack = stack_named(ticks, wire_number(note, WHO_STACK)),
			     .kind = (uint32_t)MIN(wire_number(note, WHO_STATE), STATE_UNKNOWN),
			     .overflow = !!wire_number(note, WHO_OVERFLOW) };
	if (!trace_identify(trace, (uint32_t)wire_number(note, WHO_PID),
			    (uint32_t)wire_number(note, WHO_TID), 0, key))
		return false;
	copy_name(key->comm, wire_text(note, WHO_COMM), sizeof(key->comm));
	copy_name(key->process, wire_text(note, WHO_PROCESS), sizeof(key->process));
	key->cgroup = *cgroup ? name_intern(&trace->ctx->names, cgroup) : NULL;
	return true;
}

static void read_bins(struct cursor row, struct histogram *histogram)
{
	struct wire_message bin;

	for (struct wire_field field; wire_next(&row, &field);) {
		if (field.field == ROW_BIN && wire_read(field.bytes, &bin) &&
		    wire_double(&bin, BIN_WEIGHT) < WEIGHT_LIMIT)
			histogram_add(histogram, MIN(wire_number(&bin, BIN_MEAN), INT64_MAX),
				      wire_double(&bin, BIN_WEIGHT));
	}
}

static void read_row(struct decoder *decoder, const struct key *key,
		     const struct wire_message *note, struct cursor bytes, bool is_sample)
{
	struct stats stats = {
		.count = wire_number(note, ROW_COUNT),
		.total_ns = wire_number(note, ROW_TOTAL),
		.runnable_ns = wire_number(note, key->kind == STATE_PREEMPTED &&
								 decoder->type == &tick_decoder
							 ? ROW_TOTAL
							 : ROW_RUNNABLE),
		.seen = { .min_ns = wire_number(note, ROW_MIN),
			  .max_ns = wire_number(note, ROW_MAX),
			  .max_start_ns = wire_number(note, ROW_MAX_START),
			  .max_began_before_tracing =
				  wire_number(note, ROW_MAX_BEGAN_BEFORE_TRACING) },
		.counted = { .min_ns = wire_number(note, ROW_COUNTED_MIN),
			     .max_ns = wire_number(note, ROW_COUNTED_MAX) },
		.sites = wire_number(note, WHO_SITES),
		.sampled = wire_number(note, ROW_SAMPLED),
	};

	read_bins(bytes, &stats.histogram);
	if (!is_sample)
		aggregator_add_stats(decoder->aggregator, key, &stats);
	else if (key->stack)
		aggregator_put_sample(decoder->aggregator, key, &stats);
	stats_free(&stats);
}

static void read_wait(struct decoder *decoder, const struct key *key,
		      const struct wire_message *note, bool is_open_wait)
{
	struct open_wait open_wait = {
		.key = *key,
		.start_ns = wire_number(note, WAIT_START),
		.end_ns = wire_number(note, WAIT_END),
		.woken_ns = wire_number(note, key->kind == STATE_PREEMPTED &&
							      decoder->type == &tick_decoder
						      ? WAIT_START
						      : WAIT_WOKEN),
		.noticed_ns = wire_number(note, WAIT_NOTICED),
		.cycle = (uint32_t)wire_number(note, WAIT_CYCLE),
		.sites = wire_number(note, WHO_SITES),
		.timed_out = wire_number(note, WAIT_TIMED_OUT),
		.began_before_tracing = wire_number(note, WAIT_BEGAN_BEFORE_TRACING)
	};

	if (open_wait.end_ns > INT64_MAX ||
	    ((open_wait.end_ns || !is_open_wait) && open_wait.end_ns < open_wait.start_ns))
		decoder->aggregator->tick.losses.lost++;
	else if (is_open_wait)
		aggregator_put_open_wait(decoder->aggregator, wire_number(note, WAIT_WAITER),
					 &open_wait);
	else if (open_wait.end_ns - open_wait.start_ns >= decoder->threshold_ns)
		aggregator_add_direct(
			decoder->aggregator,
			&(struct wait){ .key = *key,
					.start_ns = open_wait.start_ns,
					.end_ns = open_wait.end_ns,
					.began_before_tracing = open_wait.began_before_tracing });
}

static void read_access(struct decoder *decoder, struct key key, const struct wire_message *note)
{
	const char *mapping = wire_text(note, ACCESS_MAPPING);
	uint64_t counters[MEMORY_COUNTERS] = { 0 };

	key.kind = (uint32_t)wire_number(note, WHO_STATE);
	key.address = wire_number(note, ACCESS_LINE_ADDRESS);
	key.number = (uint32_t)wire_number(note, ACCESS_LINE_NUMBER);
	key.name = *mapping ? name_intern(&decoder->trace->ctx->names, mapping) : NULL;
	key.cpu = (uint32_t)wire_number(note, ACCESS_CPU);
	for (uint32_t i = 0; i < MEMORY_SOFTWARE_COUNTERS; i++)
		counters[i] = wire_number(note, ACCESS_COUNTERS + i);
	if (key.number == NO_LINE || trace_wants_cpu(decoder->trace, key.cpu))
		aggregator_add_stats(decoder->aggregator, &key,
				     &(struct stats){ .count = wire_number(note, ACCESS_SAMPLES),
						      .total_ns = wire_number(note, ACCESS_TIME),
						      .memory = counters });
}

static void read_tick(struct decoder *decoder, const struct wire_message *note)
{
	uint32_t first = decoder->type == &tick_decoder ? TICK_LOST : TICK_LOCK_LOST;
	struct losses losses = { .lost = wire_number(note, first),
				 .unmatched = wire_number(note, first + 1),
				 .direct_dropped = wire_number(note, first + 2) };

	if (decoder->type == &line_tick_decoder)
		losses = (struct losses){ .lost = wire_number(note, TICK_SAMPLES_LOST) };
	aggregator_add_losses(decoder->aggregator, &losses);
	decoder->aggregator->history.capabilities = (uint32_t)wire_number(note, TICK_CAPABILITIES);
}

/* The kind, with those of the lock view turned into offcpu's; 0 if it is not for this decoder. */
static uint64_t own_kind(const struct decoder_type *type, uint64_t kind)
{
	if (kind == NOTE_FRAME || kind == NOTE_STACK || kind == NOTE_TICK)
		return kind;
	if (type == &line_tick_decoder)
		return kind == NOTE_ACCESS ? kind : 0;
	if (kind == (type == &lock_tick_decoder ? NOTE_LOCK_SAMPLE : NOTE_SAMPLE))
		return NOTE_SAMPLE;
	if (type == &lock_tick_decoder)
		return kind >= NOTE_LOCK_ROW && kind <= NOTE_LOCK_OPEN_WAIT
			       ? kind - NOTE_LOCK_ROW + NOTE_ROW
			       : 0;
	return (kind >= NOTE_ROW && kind <= NOTE_OPEN_WAIT) || kind == NOTE_RUN ? kind : 0;
}

static void read_about_thread(struct tick_decoder *ticks, uint64_t kind,
			      const struct wire_message *note, struct cursor bytes)
{
	struct decoder *decoder = &ticks->decoder;
	struct key key;

	if (!read_key(ticks, note, &key))
		return;
	if (kind <= NOTE_OPEN_WAIT || kind == NOTE_SAMPLE)
		read_waiter(ticks, note, &key);
	if (kind == NOTE_ACCESS)
		read_access(decoder, key, note);
	else if (kind == NOTE_RUN)
		aggregator_add_run(decoder->aggregator, &key,
				   (struct run_times){
					   .on_cpu_ns = wire_number(note, RUN_ON_CPU),
					   .interrupted_ns = wire_number(note, RUN_INTERRUPTED),
					   .stolen_ns = wire_number(note, RUN_STOLEN),
				   });
	else if (kind == NOTE_ROW || kind == NOTE_SAMPLE)
		read_row(decoder, &key, note, bytes, kind == NOTE_SAMPLE);
	else
		read_wait(decoder, &key, note, kind == NOTE_OPEN_WAIT);
}

static void read_note(struct tick_decoder *ticks, const struct wire_field *field)
{
	struct decoder *decoder = &ticks->decoder;
	uint64_t kind = own_kind(decoder->type, field->field);
	struct wire_message note;

	if (!kind)
		return;
	if (!wire_read(field->bytes, &note))
		decoder->aggregator->tick.losses.lost++;
	else if (kind == NOTE_FRAME)
		read_frame(ticks, &note);
	else if (kind == NOTE_STACK)
		read_stack(ticks, &note);
	else if (kind == NOTE_TICK)
		read_tick(decoder, &note);
	else
		read_about_thread(ticks, kind, &note, field->bytes);
}

static void read_sample(struct decoder *decoder, const struct perf_record *record,
			const struct binding *binding)
{
	struct cursor raw = record->raw;

	(void)binding;
	for (struct wire_field field; wire_next(&raw, &field);)
		read_note((void *)decoder, &field);
	decoder->aggregator->tick.losses.lost += raw.overrun;
}

static bool prepare(struct decoder *decoder, struct error *error)
{
	const struct recording *recording = decoder->trace->recording;

	decoder->bindings[recording->notes->index].handle = read_sample;
	if (!recording->tick_bounds.count)
		return fail(error, "the recording ends before its first tick does");
	return decoder->type != &tick_decoder ||
	       !memcmp(decoder->trace->ctx->scope->cpus.bits, recording->cpus.bits,
		       sizeof(recording->cpus.bits)) ||
	       fail(error, "its waits were counted by thread, not by CPU. Give -C to pxtop record "
			   "instead");
}

static void clear(struct decoder *decoder)
{
	struct tick_decoder *ticks = (void *)decoder;

	map_for_each(struct buffer, frame, &ticks->frames)
		buffer_free(frame);
	map_for_each(struct stack *, stack, &ticks->stacks)
		stack_release(*stack);
	map_clear(&ticks->frames);
	map_clear(&ticks->stacks);
}

static bool suits(const struct recording *recording)
{
	return recording->has_offcpu_ticks;
}

const struct decoder_type tick_decoder = {
	.size = sizeof(struct tick_decoder),
	.suits = suits,
	.reads_ticks = true,
	.prepare = prepare,
	.clear = clear,
};

static bool has_locks(const struct recording *recording)
{
	return recording->has_lock_ticks && recording->tick_bounds.count;
}

const struct decoder_type lock_tick_decoder = {
	.size = sizeof(struct tick_decoder),
	.suits = has_locks,
	.reads_ticks = true,
	.prepare = prepare,
	.clear = clear,
};

static bool has_lines(const struct recording *recording)
{
	return recording->has_line_ticks;
}

const struct decoder_type line_tick_decoder = {
	.size = sizeof(struct tick_decoder),
	.suits = has_lines,
	.reads_ticks = true,
	.engine = ENGINE_SOFTWARE,
	.prepare = prepare,
	.clear = clear,
};
