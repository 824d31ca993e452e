/* Writes histories as records. */
#include "recording/tick_writer.h"

#include "recording/fact_records.h"

#define STACK_LIMIT 32768

void tick_writer_clear(struct tick_writer *writer)
{
	map_for_each(uint64_t, id, &writer->stacks)
		stack_release(*(struct stack *const *)map_key(id));
	map_clear(&writer->stacks);
	map_clear(&writer->frames);
}

/* Ids count from 1. */
static uint64_t id_of(struct map *ids, const void *pointer, bool *is_new)
{
	uint64_t *id = map_obtain(ids, &pointer, sizeof(pointer), sizeof(*id), is_new);

	if (*is_new)
		*id = ids->count;
	return *id;
}

static uint64_t define_frame(struct tick_writer *writer, const struct frame *frame)
{
	struct buffer *record = &writer->encoder->record;
	bool is_new;
	uint64_t id = id_of(&writer->frames, frame, &is_new);

	if (!is_new)
		return id;
	wire_put_number(record, FRAME_ID, id);
	wire_put_text(record, FRAME_SYMBOL, frame->symbol);
	wire_put_text(record, FRAME_OBJECT, frame->object);
	wire_put_text(record, FRAME_FILE, frame->file);
	wire_put_number(record, FRAME_OFFSET, frame->offset);
	wire_put_number(record, FRAME_LINE, frame->line);
	wire_put_number(record, FRAME_KERNEL, frame->kernel);
	wire_put_number(record, FRAME_INLINED, frame->inlined);
	wire_put_number(record, FRAME_LOCKING, frame->locking);
	wire_put_number(record, FRAME_DATA, frame->data);
	wire_put_number(record, FRAME_FUNCTION_START, frame->function_start);
	wire_put_number(record, FRAME_LANGUAGE, frame->language);
	wire_put_number(record, FRAME_ROLE, frame->role);
	encoder_add_record(writer->encoder, PXTOP_RECORD_FRAME);
	return id;
}

/* Ids start again only between records, since one may need two stacks. */
static void make_room(struct tick_writer *writer)
{
	if (writer->stacks.count >= STACK_LIMIT ||
	    writer->frames.count >= ID_LIMIT - 2 * STACK_FRAME_LIMIT)
		tick_writer_clear(writer);
}

static uint64_t define_stack(struct tick_writer *writer, struct stack *stack)
{
	struct buffer *record = &writer->encoder->record;
	scoped_buffer struct buffer frames = { 0 };
	bool is_new;

	if (!stack)
		return 0;

	uint64_t id = id_of(&writer->stacks, stack, &is_new);

	if (!is_new)
		return id;
	stack_hold(stack);
	for (uint32_t i = 0; i < MIN(stack->all_count, STACK_FRAME_LIMIT); i++)
		wire_put_varint(&frames, define_frame(writer, stack->all_frames[i]));
	wire_put_number(record, STACK_ID, id);
	wire_put_bytes(record, STACK_FRAMES, frames.bytes, frames.size);
	wire_put_number(record, STACK_TRUNCATED,
			stack->truncated || stack->all_count > STACK_FRAME_LIMIT);
	encoder_add_record(writer->encoder, PXTOP_RECORD_STACK);
	return id;
}

/* Begins a record with the fields that every key has, and returns it. */
static struct buffer *put_task(struct tick_writer *writer, const struct ticked_view *view,
			       const struct key *key, uint64_t stack_id)
{
	struct buffer *record = &writer->encoder->record;

	wire_put_number(record, KEY_STACK, stack_id);
	wire_put_number(record, KEY_PID, key->pid);
	wire_put_number(record, KEY_TID, key->tid);
	wire_put_text(record, KEY_COMM, key->comm);
	wire_put_text(record, KEY_PROCESS, key->process);
	wire_put_text(record, KEY_CGROUP, key->cgroup);
	wire_put_number(record, KEY_OVERFLOW, key->overflow);
	if (codec_is_named(view->codec))
		wire_put_text(record, KEY_VIEW, view->name);
	return record;
}

static void put_culprit(struct buffer *record, const struct culprit *culprit, uint64_t stack_id)
{
	scoped_buffer struct buffer fields = { 0 };

	wire_put_number(&fields, CULPRIT_STACK, stack_id);
	wire_put_number(&fields, CULPRIT_PID, culprit->pid);
	wire_put_number(&fields, CULPRIT_TID, culprit->tid);
	wire_put_text(&fields, CULPRIT_NAME, culprit->name);
	wire_put_number(&fields, CULPRIT_CONTEXT, culprit->context);
	wire_put_number(&fields, CULPRIT_WAITED, culprit->waited);
	wire_put_number(&fields, CULPRIT_HINT, culprit->hint);
	wire_put_number(&fields, CULPRIT_AWAITED, culprit->awaited);
	wire_put_number(&fields, CULPRIT_DOUBTS, culprit->doubts);
	wire_put_bytes(record, KEY_CULPRIT, fields.bytes, fields.size);
}

/* Defines the key's stacks, which are records of their own, and then begins the key's record. */
static struct buffer *begin_record(struct tick_writer *writer, const struct ticked_view *view,
				   const struct key *key)
{
	make_room(writer);

	uint64_t stack_id = define_stack(writer, stack_resolved(key->stack));
	uint64_t culprit_stack_id = define_stack(writer, stack_resolved(key->culprit.stack));
	struct buffer *record = put_task(writer, view, key, stack_id);

	if (key->culprit.context)
		put_culprit(record, &key->culprit, culprit_stack_id);
	return record;
}

static void put_wait_key(struct buffer *record, const struct ticked_view *view,
			 const struct key *key)
{
	wire_put_number(record, KEY_HINT, key->hint);
	wait_object_write(record, KEY_WAIT_OBJECT, key->object);
	view->codec->write_key(record, key);
}

static void put_stats(struct buffer *record, const struct stats *stats)
{
	scoped_buffer struct buffer bin = { 0 };

	wire_put_number(record, ENTRY_COUNT, stats->count);
	wire_put_number(record, ENTRY_TOTAL, stats->total_ns);
	wire_put_number(record, ENTRY_MIN, stats->seen.min_ns);
	wire_put_number(record, ENTRY_MAX, stats->seen.max_ns);
	wire_put_number(record, ENTRY_MAX_START, stats->seen.max_start_ns);
	wire_put_number(record, ENTRY_MAX_BEGAN_BEFORE_TRACING,
			stats->seen.max_began_before_tracing);
	wire_put_number(record, ENTRY_COUNTED_MIN, stats->counted.min_ns);
	wire_put_number(record, ENTRY_COUNTED_MAX, stats->counted.max_ns);
	wire_put_number(record, ENTRY_SAMPLED, stats->sampled);
	wire_put_number(record, ENTRY_RUNNABLE, stats->runnable_ns);
	wire_put_number(record, KEY_SITES, stats->sites);
	for (uint32_t i = 0; i < stats->histogram.count; i++) {
		buffer_truncate(&bin, 0);
		wire_put_number(&bin, BIN_MEAN, (uint64_t)stats->histogram.bins[i].mean_ns);
		wire_put_double(&bin, BIN_WEIGHT, stats->histogram.bins[i].weight);
		wire_put_bytes(record, ENTRY_BIN, bin.bytes, bin.size);
	}
}

/* `kind` is that of the record, if the entry is of waits. */
static void write_entry(struct tick_writer *writer, const struct ticked_view *view, uint32_t kind,
			const struct stats *stats)
{
	const struct tick_codec *codec = view->codec;
	const struct key *key = map_key(stats);
	struct buffer *record = begin_record(writer, view, key);

	if (codec->write_own && codec->write_own(record, key, stats)) {
		encoder_add_record(writer->encoder, codec->records.own);
		return;
	}
	put_wait_key(record, view, key);
	put_stats(record, stats);
	if (codec->write_stats)
		codec->write_stats(record, stats);
	encoder_add_record(writer->encoder, kind);
}

static void write_direct(struct tick_writer *writer, const struct ticked_view *view,
			 const struct direct *direct)
{
	struct buffer *record = begin_record(writer, view, &direct->key);

	put_wait_key(record, view, &direct->key);
	wire_put_number(record, WAIT_START, direct->start_ns);
	wire_put_number(record, WAIT_END, direct->start_ns + direct->duration_ns);
	wire_put_number(record, WAIT_WOKEN, direct->woken_ns);
	wire_put_number(record, WAIT_BEGAN_BEFORE_TRACING, direct->began_before_tracing);
	encoder_add_record(writer->encoder, view->codec->records.direct);
}

void tick_writer_write_open_wait(struct tick_writer *writer, const struct ticked_view *view,
				 uint64_t waiter, const struct open_wait *open_wait)
{
	struct buffer *record = begin_record(writer, view, &open_wait->key);

	put_wait_key(record, view, &open_wait->key);
	wire_put_number(record, WAIT_START, open_wait->start_ns);
	wire_put_number(record, WAIT_END, open_wait->end_ns);
	wire_put_number(record, WAIT_BEGAN_BEFORE_TRACING, open_wait->began_before_tracing);
	wire_put_number(record, WAIT_WAITER, waiter);
	wire_put_number(record, WAIT_NOTICED, open_wait->noticed_ns);
	wire_put_number(record, WAIT_WOKEN, open_wait->woken_ns);
	wire_put_number(record, WAIT_CYCLE, open_wait->cycle);
	wire_put_number(record, WAIT_TIMED_OUT, open_wait->timed_out);
	wire_put_number(record, KEY_SITES, open_wait->sites);
	encoder_add_record(writer->encoder, view->codec->records.open_wait);
}

static int compare_sequences(const void *left, const void *right)
{
	const struct stats *a = *(const struct stats *const *)left;
	const struct stats *b = *(const struct stats *const *)right;

	return COMPARE(a->sequence, b->sequence);
}

/* In the order of their last change: a reader takes a thread's name from the last of its entries.
 */
static void write_entries(struct tick_writer *writer, const struct ticked_view *view,
			  const struct tick *tick)
{
	VECTOR(const struct stats *) entries = { 0 };

	map_for_each(const struct stats, entry, &tick->entries)
		vector_push(&entries, entry);
	vector_sort(&entries, compare_sequences);
	vector_for_each(entry, &entries)
		write_entry(writer, view, view->codec->records.entry, *entry);
	vector_free(&entries);
}

static void put_losses(struct buffer *record, uint32_t first_field, bool has_only_lost,
		       const struct losses *losses)
{
	wire_put_number(record, first_field, losses->lost);
	if (has_only_lost)
		return;
	wire_put_number(record, first_field + 1, losses->unmatched);
	wire_put_number(record, first_field + 2, losses->direct_dropped);
}

static void write_view(struct tick_writer *writer, const struct ticked_view *view,
		       const struct tick *tick)
{
	write_entries(writer, view, tick);
	map_for_each(const struct stats, sample, &tick->samples)
		write_entry(writer, view, view->codec->records.sample, sample);
	vector_for_each(direct, &tick->directs)
		write_direct(writer, view, direct);
	map_for_each(const struct fact_sums, sums, &tick->facts) {
		fact_write(&writer->encoder->record, sums);
		encoder_add_record(writer->encoder, view->codec->records.fact);
	}
	if (codec_is_named(view->codec)) {
		wire_put_text(&writer->encoder->record, VIEW_NAME, view->name);
		put_losses(&writer->encoder->record, VIEW_LOST, false, &tick->losses);
		encoder_add_record(writer->encoder, PXTOP_RECORD_VIEW_TICK);
	}
}

void tick_writer_write_tick(struct tick_writer *writer, const ticked_views *views, size_t index)
{
	const struct tick *first = &views->items[0].history->ticks.items[index];
	struct buffer *record = &writer->encoder->record;
	uint32_t capabilities = 0;
	uint64_t untraced_ns = 0, longest_gap_ns = 0;
	bool is_downsampled = false;

	vector_for_each(view, views) {
		capabilities |= view->history->capabilities;
		if (index >= view->history->ticks.count)
			continue;

		const struct tick *tick = &view->history->ticks.items[index];

		write_view(writer, view, tick);
		is_downsampled |= tick->is_downsampled;
		untraced_ns = MAX(untraced_ns, tick->losses.untraced_ns);
		longest_gap_ns = MAX(longest_gap_ns, tick->losses.longest_gap_ns);
	}
	wire_put_number(record, TICK_START, first->start_ns);
	wire_put_number(record, TICK_END, first->end_ns);
	vector_for_each(view, views) {
		const struct tick_codec *codec = view->codec;

		if (codec->tick_lost && index < view->history->ticks.count)
			put_losses(record, codec->tick_lost, codec->has_only_lost,
				   &view->history->ticks.items[index].losses);
	}
	wire_put_number(record, TICK_CAPABILITIES, capabilities);
	wire_put_number(record, TICK_UNTRACED, untraced_ns);
	wire_put_number(record, TICK_LONGEST_GAP, longest_gap_ns);
	wire_put_number(record, TICK_IS_DOWNSAMPLED, is_downsampled);
	encoder_add_record(writer->encoder, PXTOP_RECORD_TICK);
}
