/* Writes histories as notes. */
#include "recording/tick_writer.h"

#include "table/access.h"
#include "table/cause.h"

#define STACK_LIMIT 32768

void tick_notes_clear(struct tick_notes *notes)
{
	map_for_each(uint64_t, id, &notes->stacks)
		stack_release(*(struct stack *const *)map_key(id));
	map_clear(&notes->stacks);
	map_clear(&notes->frames);
}

/* Ids count from 1. */
static uint64_t id_of(struct map *ids, const void *pointer, bool *is_new)
{
	uint64_t *id = map_obtain(ids, &pointer, sizeof(pointer), sizeof(*id), is_new);

	if (*is_new)
		*id = ids->count;
	return *id;
}

static uint64_t define_frame(struct tick_notes *notes, const struct frame *frame)
{
	struct buffer *note = &notes->notebook->note;
	bool is_new;
	uint64_t id = id_of(&notes->frames, frame, &is_new);

	if (!is_new)
		return id;
	wire_put_number(note, FRAME_ID, id);
	wire_put_text(note, FRAME_SYMBOL, frame->symbol);
	wire_put_text(note, FRAME_OBJECT, frame->object);
	wire_put_text(note, FRAME_FILE, frame->file);
	wire_put_number(note, FRAME_OFFSET, frame->offset);
	wire_put_number(note, FRAME_LINE, frame->line);
	wire_put_number(note, FRAME_KERNEL, frame->kernel);
	wire_put_number(note, FRAME_INLINED, frame->inlined);
	wire_put_number(note, FRAME_LOCKING, frame->locking);
	wire_put_number(note, FRAME_DATA, frame->data);
	notebook_add(notes->notebook, NOTE_FRAME);
	return id;
}

/* Ids start again only between notes, since one may need two stacks. */
static void make_room(struct tick_notes *notes)
{
	if (notes->stacks.count >= STACK_LIMIT ||
	    notes->frames.count >= NOTE_ID_LIMIT - 2 * STACK_FRAME_LIMIT)
		tick_notes_clear(notes);
}

static uint64_t define_stack(struct tick_notes *notes, struct stack *stack)
{
	struct buffer *note = &notes->notebook->note;
	scoped_buffer struct buffer frames = { 0 };
	bool is_new;

	if (!stack)
		return 0;

	uint64_t id = id_of(&notes->stacks, stack, &is_new);

	if (!is_new)
		return id;
	stack_hold(stack);
	for (uint32_t i = 0; i < MIN(stack->count, STACK_FRAME_LIMIT); i++)
		wire_put_varint(&frames, define_frame(notes, stack->frames[i]));
	wire_put_number(note, STACK_ID, id);
	wire_put_bytes(note, STACK_FRAMES, frames.bytes, frames.size);
	wire_put_number(note, STACK_TRUNCATED,
			stack->truncated || stack->count > STACK_FRAME_LIMIT);
	notebook_add(notes->notebook, NOTE_STACK);
	return id;
}

static void put_culprit(struct buffer *note, const struct culprit *culprit, uint64_t stack_id)
{
	scoped_buffer struct buffer fields = { 0 };

	if (!culprit->context)
		return;
	wire_put_number(&fields, CULPRIT_STACK, stack_id);
	wire_put_number(&fields, CULPRIT_PID, culprit->pid);
	wire_put_number(&fields, CULPRIT_TID, culprit->tid);
	wire_put_text(&fields, CULPRIT_NAME, culprit->name);
	wire_put_number(&fields, CULPRIT_CONTEXT, culprit->context);
	wire_put_number(&fields, CULPRIT_WAITED, culprit->waited);
	wire_put_number(&fields, CULPRIT_HINT, culprit->hint);
	wire_put_number(&fields, CULPRIT_AWAITED, culprit->awaited);
	wire_put_number(&fields, CULPRIT_DOUBTS, culprit->doubts);
	wire_put_bytes(note, WHO_CULPRIT, fields.bytes, fields.size);
}

/* Begins a note, and returns it. */
static struct buffer *put_key(struct tick_notes *notes, const struct key *key)
{
	make_room(notes);

	uint64_t stack_id = define_stack(notes, stack_resolved(key->stack));
	uint64_t culprit_stack_id = define_stack(notes, stack_resolved(key->culprit.stack));
	struct buffer *note = &notes->notebook->note;

	wire_put_number(note, WHO_STACK, stack_id);
	wire_put_number(note, WHO_PID, key->pid);
	wire_put_number(note, WHO_TID, key->tid);
	wire_put_number(note, WHO_STATE, key->kind);
	wire_put_text(note, WHO_COMM, key->comm);
	wire_put_text(note, WHO_PROCESS, key->process);
	wire_put_text(note, WHO_CGROUP, key->cgroup);
	wire_put_number(note, WHO_OVERFLOW, key->overflow);
	put_culprit(note, &key->culprit, culprit_stack_id);
	return note;
}

static struct buffer *put_waiter(struct tick_notes *notes, const struct key *key)
{
	struct buffer *note = put_key(notes, key);
	scoped_buffer struct buffer lock = { 0 };
	scoped_buffer struct buffer scratch = { 0 };

	wire_put_number(note, WHO_HINT, key->number);
	wire_put_number(&lock, AWAITED_ADDRESS, key->address);
	wire_put_number(&lock, AWAITED_PLACE, key->place);
	wire_put_text(&lock, AWAITED_NAME, key_object_name(key, &scratch));
	if (lock.size)
		wire_put_bytes(note, WHO_LOCK, lock.bytes, lock.size);
	return note;
}

static enum note_kind kind_for(enum ticked_view view, enum note_kind of_offcpu)
{
	return view == TICKS_OF_LOCK ? of_offcpu - NOTE_ROW + NOTE_LOCK_ROW : of_offcpu;
}

static void write_run(struct tick_notes *notes, const struct key *key, const struct stats *stats)
{
	struct buffer *note = put_key(notes, key);
	struct run_times run = stats_run(stats);

	wire_put_number(note, RUN_ON_CPU, run.on_cpu_ns);
	wire_put_number(note, RUN_INTERRUPTED, run.interrupted_ns);
	wire_put_number(note, RUN_STOLEN, run.stolen_ns);
	notebook_add(notes->notebook, NOTE_RUN);
}

static void write_row(struct tick_notes *notes, enum note_kind kind, const struct key *key,
		      const struct stats *stats)
{
	struct buffer *note = put_waiter(notes, key);
	scoped_buffer struct buffer bin = { 0 };

	wire_put_number(note, ROW_COUNT, stats->count);
	wire_put_number(note, ROW_TOTAL, stats->total_ns);
	wire_put_number(note, ROW_MIN, stats->seen.min_ns);
	wire_put_number(note, ROW_MAX, stats->seen.max_ns);
	wire_put_number(note, ROW_MAX_START, stats->seen.max_start_ns);
	wire_put_number(note, ROW_MAX_BEGAN_BEFORE_TRACING, stats->seen.max_began_before_tracing);
	wire_put_number(note, ROW_COUNTED_MIN, stats->counted.min_ns);
	wire_put_number(note, ROW_COUNTED_MAX, stats->counted.max_ns);
	wire_put_number(note, ROW_SAMPLED, stats->sampled);
	wire_put_number(note, ROW_RUNNABLE, stats->runnable_ns);
	wire_put_number(note, WHO_SITES, stats->sites);
	for (uint32_t i = 0; i < stats->histogram.count; i++) {
		buffer_truncate(&bin, 0);
		wire_put_number(&bin, BIN_MEAN, (uint64_t)stats->histogram.bins[i].mean_ns);
		wire_put_double(&bin, BIN_WEIGHT, stats->histogram.bins[i].weight);
		wire_put_bytes(note, ROW_BIN, bin.bytes, bin.size);
	}
	notebook_add(notes->notebook, kind);
}

static struct buffer *put_wait(struct tick_notes *notes, const struct key *key, uint64_t start_ns,
			       uint64_t end_ns, bool began_before_tracing)
{
	struct buffer *note = put_waiter(notes, key);

	wire_put_number(note, WAIT_START, start_ns);
	wire_put_number(note, WAIT_END, end_ns);
	wire_put_number(note, WAIT_BEGAN_BEFORE_TRACING, began_before_tracing);
	return note;
}

void tick_notes_write_open_wait(struct tick_notes *notes, enum ticked_view view, uint64_t waiter,
				const struct open_wait *open_wait)
{
	struct buffer *note = put_wait(notes, &open_wait->key, open_wait->start_ns,
				       open_wait->end_ns, open_wait->began_before_tracing);

	wire_put_number(note, WAIT_WAITER, waiter);
	wire_put_number(note, WAIT_NOTICED, open_wait->noticed_ns);
	wire_put_number(note, WAIT_WOKEN, open_wait->woken_ns);
	wire_put_number(note, WAIT_CYCLE, open_wait->cycle);
	wire_put_number(note, WAIT_TIMED_OUT, open_wait->timed_out);
	wire_put_number(note, WHO_SITES, open_wait->sites);
	notebook_add(notes->notebook, kind_for(view, NOTE_OPEN_WAIT));
}

static void write_access(struct tick_notes *notes, const struct key *key, const struct stats *stats)
{
	struct buffer *note = put_key(notes, key);

	wire_put_number(note, ACCESS_SAMPLES, stats->count);
	wire_put_number(note, ACCESS_TIME, stats->total_ns);
	wire_put_number(note, ACCESS_LINE_ADDRESS, key->address);
	wire_put_number(note, ACCESS_LINE_NUMBER, key->number);
	wire_put_text(note, ACCESS_MAPPING, key->name);
	wire_put_number(note, ACCESS_CPU, key->cpu);
	for (uint32_t i = 0; stats->memory && i < MEMORY_SOFTWARE_COUNTERS; i++)
		wire_put_number(note, ACCESS_COUNTERS + i, stats->memory[i]);
	notebook_add(notes->notebook, NOTE_ACCESS);
}

static int compare_sequences(const void *left, const void *right)
{
	const struct stats *a = *(const struct stats *const *)left;
	const struct stats *b = *(const struct stats *const *)right;

	return COMPARE(a->sequence, b->sequence);
}

/* The reader takes a thread's present name from the last of its rows. */
static void write_entries(struct tick_notes *notes, enum ticked_view view, const struct tick *tick)
{
	VECTOR(const struct stats *) entries = { 0 };

	map_for_each(const struct stats, entry, &tick->entries)
		vector_push(&entries, entry);
	vector_sort(&entries, compare_sequences);
	vector_for_each(each, &entries) {
		const struct stats *entry = *each;
		const struct key *key = map_key(entry);

		if (view == TICKS_OF_LINES)
			write_access(notes, key, entry);
		else if (view == TICKS_OF_OFFCPU && key->kind == KIND_ON_CPU)
			write_run(notes, key, entry);
		else
			write_row(notes, kind_for(view, NOTE_ROW), key, entry);
	}
	vector_free(&entries);
}

static void write_view(struct tick_notes *notes, enum ticked_view view, const struct tick *tick)
{
	write_entries(notes, view, tick);
	map_for_each(const struct stats, sample, &tick->samples)
		write_row(notes, view == TICKS_OF_LOCK ? NOTE_LOCK_SAMPLE : NOTE_SAMPLE,
			  map_key(sample), sample);
	vector_for_each(direct, &tick->directs) {
		put_wait(notes, &direct->key, direct->start_ns,
			 direct->start_ns + direct->duration_ns, direct->began_before_tracing);
		notebook_add(notes->notebook, kind_for(view, NOTE_DIRECT));
	}
}

static void put_losses(struct buffer *note, uint32_t first_field, const struct losses *losses)
{
	wire_put_number(note, first_field, losses->lost);
	wire_put_number(note, first_field + 1, losses->unmatched);
	wire_put_number(note, first_field + 2, losses->direct_dropped);
}

void tick_notes_write_tick(struct tick_notes *notes, const struct tick *const *ticks,
			   uint32_t capabilities)
{
	struct buffer *note = &notes->notebook->note;

	for (enum ticked_view view = 0; view < TICKED_VIEWS; view++)
		write_view(notes, view, ticks[view]);
	wire_put_number(note, TICK_START, ticks[TICKS_OF_OFFCPU]->start_ns);
	wire_put_number(note, TICK_END, ticks[TICKS_OF_OFFCPU]->end_ns);
	put_losses(note, TICK_LOST, &ticks[TICKS_OF_OFFCPU]->losses);
	wire_put_number(note, TICK_SAMPLES_LOST, ticks[TICKS_OF_LINES]->losses.lost);
	put_losses(note, TICK_LOCK_LOST, &ticks[TICKS_OF_LOCK]->losses);
	wire_put_number(note, TICK_CAPABILITIES, capabilities);
	notebook_add(notes->notebook, NOTE_TICK);
}
