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
	*stack = stack_intern(&ticks->decoder.trace->host->stacks, &packed,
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

/* What a row, direct event or span has beside its subject. */
static void read_waiter(struct tick_decoder *ticks, const struct wire_message *note,
			struct subject *subject)
{
	struct wire_message lock;

	subject->number = (uint32_t)wire_number(note, WHO_HINT);
	read_culprit(ticks, note->fields[WHO_CULPRIT].bytes, &subject->culprit);
	if (ticks->decoder.type != &lock_tick_decoder)
		return;
	subject->kind = wire_number(note, WHO_STATE) % LOCK_TYPES;
	if (!wire_read(note->fields[WHO_LOCK].bytes, &lock))
		return;
	subject->address = wire_number(&lock, AWAITED_ADDRESS);
	subject->place = wire_number(&lock, AWAITED_PLACE);
	if (*wire_text(&lock, AWAITED_NAME))
		subject->name = name_intern(&ticks->decoder.trace->host->names,
					    wire_text(&lock, AWAITED_NAME));
}

/* Returns false if it is outside the target. The stack is borrowed. */
static bool read_subject(struct tick_decoder *ticks, const struct wire_message *note,
			 struct subject *subject)
{
	struct trace *trace = ticks->decoder.trace;

	const char *cgroup = wire_text(note, WHO_CGROUP);

	*subject = (struct subject){ .stack = stack_named(ticks, wire_number(note, WHO_STACK)),
				     .kind = (uint32_t)MIN(wire_number(note, WHO_STATE),
							   STATE_UNKNOWN),
				     .overflow = !!wire_number(note, WHO_OVERFLOW) };
	if (!trace_identify(trace, (uint32_t)wire_number(note, WHO_PID),
			    (uint32_t)wire_number(note, WHO_TID), 0, subject))
		return false;
	copy_name(subject->comm, wire_text(note, WHO_COMM), sizeof(subject->comm));
	copy_name(subject->process, wire_text(note, WHO_PROCESS), sizeof(subject->process));
	subject->cgroup = *cgroup ? name_intern(&trace->host->names, cgroup) : NULL;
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

static void read_row(struct decoder *decoder, const struct subject *subject,
		     const struct wire_message *note, struct cursor bytes, bool is_sample)
{
	struct tally tally = {
		.count = wire_number(note, ROW_COUNT),
		.total_ns = wire_number(note, ROW_TOTAL),
		.runnable_ns = wire_number(note, subject->kind == STATE_PREEMPTED &&
								 decoder->type == &tick_decoder
							 ? ROW_TOTAL
							 : ROW_RUNNABLE),
		.seen = { .min_ns = wire_number(note, ROW_MIN),
			  .max_ns = wire_number(note, ROW_MAX),
			  .max_start_ns = wire_number(note, ROW_MAX_START),
			  .max_is_early = wire_number(note, ROW_MAX_IS_EARLY) },
		.counted = { .min_ns = wire_number(note, ROW_COUNTED_MIN),
			     .max_ns = wire_number(note, ROW_COUNTED_MAX) },
		.sites = wire_number(note, WHO_SITES),
		.sampled = wire_number(note, ROW_SAMPLED),
	};

	read_bins(bytes, &tally.histogram);
	if (!is_sample)
		aggregator_add_tally(decoder->aggregator, subject, &tally);
	else if (subject->stack)
		aggregator_put_sample(decoder->aggregator, subject, &tally);
	tally_free(&tally);
}

static void read_wait(struct decoder *decoder, const struct subject *subject,
		      const struct wire_message *note, bool is_span)
{
	struct span span = { .subject = *subject,
			     .start_ns = wire_number(note, WAIT_START),
			     .end_ns = wire_number(note, WAIT_END),
			     .woken_ns = wire_number(note,
						     subject->kind == STATE_PREEMPTED &&
								     decoder->type == &tick_decoder
							     ? WAIT_START
							     : WAIT_WOKEN),
			     .noticed_ns = wire_number(note, WAIT_NOTICED),
			     .cycle = (uint32_t)wire_number(note, WAIT_CYCLE),
			     .sites = wire_number(note, WHO_SITES),
			     .timed_out = wire_number(note, WAIT_TIMED_OUT),
			     .early = wire_number(note, WAIT_EARLY) };

	if (span.end_ns > INT64_MAX || ((span.end_ns || !is_span) && span.end_ns < span.start_ns))
		decoder->aggregator->tick.losses.lost++;
	else if (is_span)
		aggregator_put_span(decoder->aggregator, wire_number(note, WAIT_OWNER), &span);
	else if (span.end_ns - span.start_ns >= decoder->threshold_ns)
		aggregator_add_direct(decoder->aggregator,
				      &(struct wait){ .subject = *subject,
						      .start_ns = span.start_ns,
						      .end_ns = span.end_ns,
						      .early = span.early });
}

static void read_access(struct decoder *decoder, struct subject subject,
			const struct wire_message *note)
{
	const char *mapping = wire_text(note, ACCESS_MAPPING);
	uint64_t counters[MEMORY_COUNTERS] = { 0 };

	subject.kind = (uint32_t)wire_number(note, WHO_STATE);
	subject.address = wire_number(note, ACCESS_LINE_ADDRESS);
	subject.number = (uint32_t)wire_number(note, ACCESS_LINE_NUMBER);
	subject.name = *mapping ? name_intern(&decoder->trace->host->names, mapping) : NULL;
	subject.cpu = (uint32_t)wire_number(note, ACCESS_CPU);
	for (uint32_t i = 0; i < MEMORY_SOFTWARE_COUNTERS; i++)
		counters[i] = wire_number(note, ACCESS_COUNTERS + i);
	if (subject.number == NO_LINE || trace_wants_cpu(decoder->trace, subject.cpu))
		aggregator_add_tally(decoder->aggregator, &subject,
				     &(struct tally){ .count = wire_number(note, ACCESS_SAMPLES),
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
	decoder->aggregator->history.knowledge = (uint32_t)wire_number(note, TICK_KNOWLEDGE);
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
		return kind >= NOTE_LOCK_ROW && kind <= NOTE_LOCK_SPAN
			       ? kind - NOTE_LOCK_ROW + NOTE_ROW
			       : 0;
	return (kind >= NOTE_ROW && kind <= NOTE_SPAN) || kind == NOTE_RUN ? kind : 0;
}

static void read_about_thread(struct tick_decoder *ticks, uint64_t kind,
			      const struct wire_message *note, struct cursor bytes)
{
	struct decoder *decoder = &ticks->decoder;
	struct subject subject;

	if (!read_subject(ticks, note, &subject))
		return;
	if (kind <= NOTE_SPAN || kind == NOTE_SAMPLE)
		read_waiter(ticks, note, &subject);
	if (kind == NOTE_ACCESS)
		read_access(decoder, subject, note);
	else if (kind == NOTE_RUN)
		aggregator_add_run(decoder->aggregator, &subject,
				   (struct run_times){
					   .on_cpu_ns = wire_number(note, RUN_ON_CPU),
					   .interrupted_ns = wire_number(note, RUN_INTERRUPTED),
					   .stolen_ns = wire_number(note, RUN_STOLEN),
				   });
	else if (kind == NOTE_ROW || kind == NOTE_SAMPLE)
		read_row(decoder, &subject, note, bytes, kind == NOTE_SAMPLE);
	else
		read_wait(decoder, &subject, note, kind == NOTE_SPAN);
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
	       !memcmp(decoder->trace->host->scope->cpus.bits, recording->cpus.bits,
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
