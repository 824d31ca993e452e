/* Sums time by caller and by source line. */
#include "table/profile.h"

#include <string.h>

#include "base/pacer.h"
#include "symbols/callers.h"

/* The row is NULL if rows are of functions, since the frames then tell it. */
struct place_key {
	struct row *row;
	const struct frame *function;
	const struct frame *line; /* the same, or the innermost call that is inlined there */
};

struct place {
	struct row *row;
	struct stack *stack;
	uint64_t total_ns;
};

struct line_key {
	struct row *row;
	uint64_t identity;
};

static struct place *obtain_place(struct profile *profile, struct place_key key,
				  struct stack *stack)
{
	bool is_new;
	struct place *place =
		map_obtain(&profile->by_frame, &key, sizeof(key), sizeof(*place), &is_new);

	if (!is_new)
		return place;
	*place = (struct place){ .row = key.row, .stack = stack };
	if (!place->row)
		place->row = table_obtain_row(
			profile->table,
			&(struct row_key){
				.stack = function_identity(key.function, profile->fields) },
			profile->fields);
	return place;
}

/* A function with no time of its own is shown with the heaviest stack that passes through it. */
static void add_to_caller(struct row *caller, const struct key *key, const struct stats *stats)
{
	caller->callees_ns += stats->total_ns;
	caller->stats.sampled |= stats->sampled;
	if (caller->heaviest_ns ||
	    (caller->heaviest.stack && stats->total_ns <= caller->heaviest_call_ns))
		return;
	caller->heaviest_call_ns = stats->total_ns;

	struct key resolved = key_resolved(key);

	resolved.culprit = (struct culprit){ 0 };
	key_assign(&caller->heaviest, &resolved);
}

/* A mark such as "[missing callers]" is no function. */
static bool is_mark(const struct frame *frame)
{
	return frame->symbol && frame->symbol[0] == '[';
}

/* A function that recurses is counted once, at its innermost call. */
static void add_to_functions(struct profile *profile, struct row *own, const struct key *key,
			     const struct stats *stats)
{
	struct stack *stack = stack_resolved(key->stack);
	const struct frame *line = NULL;

	profile->entries++;
	for (uint32_t i = 0; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		line = line ? line : frame;
		if (frame_is_part_of_caller(frame) || is_mark(frame)) {
			line = is_mark(frame) ? NULL : line;
			continue;
		}

		struct place *place = obtain_place(
			profile, (struct place_key){ .function = frame, .line = line }, stack);

		line = NULL;
		if (place->row->last_entry == profile->entries)
			continue;
		place->row->last_entry = profile->entries;
		place->total_ns += stats->total_ns;
		if (place->row == own)
			continue;
		place->row->is_busy |= own->is_busy;
		add_to_caller(place->row, key, stats);
	}
}

/* Time in the kernel or a library goes to the program's line that called it, if that is known. */
static const struct frame *innermost_line(const struct stack *stack)
{
	for (uint32_t i = 0; i < stack->count; i++) {
		if (stack->frames[i]->file && frame_is_programs_own(stack->frames[i]))
			return stack->frames[i];
	}
	return stack->frames[0];
}

void profile_add(struct profile *profile, struct row *row, const struct key *key,
		 const struct stats *stats)
{
	struct stack *stack = stack_resolved(key->stack);

	if (!stack || !stack->count)
		return;
	if (profile->fields & BY_FUNCTION)
		add_to_functions(profile, row, key, stats);
	else
		obtain_place(profile,
			     (struct place_key){ .row = row, .line = innermost_line(stack) }, stack)
			->total_ns += stats->total_ns;
}

static uint64_t identity_of_line(const struct frame *frame, uint32_t fields)
{
	if (frame->file)
		return hash_bytes(frame->file, strlen(frame->file),
				  frame_hash_function(frame) + frame->line);
	return frame_hash_function(frame) + (hot_lines_have_offsets(fields) ? frame->offset : 0);
}

static void keep_if_hot(struct row *row, const struct hot_line *line)
{
	size_t index = row->hot_lines.count;

	if (index == HOT_LINE_LIMIT && line->total_ns <= row->hot_lines.items[index - 1].total_ns)
		return;
	if (index == HOT_LINE_LIMIT)
		stack_release(row->hot_lines.items[--index].stack);
	else
		vector_push(&row->hot_lines, *line);
	for (; index && row->hot_lines.items[index - 1].total_ns < line->total_ns; index--)
		row->hot_lines.items[index] = row->hot_lines.items[index - 1];
	row->hot_lines.items[index] = *line;
	stack_hold(line->stack);
}

void profile_finish(struct profile *profile)
{
	struct map lines = { 0 };

	map_for_each(const struct place, place, &profile->by_frame) {
		const struct frame *frame = ((const struct place_key *)map_key(place))->line;
		struct line_key key = { .row = place->row,
					.identity = identity_of_line(frame, profile->fields) };
		struct hot_line *line = map_obtain(&lines, &key, sizeof(key), sizeof(*line), NULL);

		*line = (struct hot_line){ .stack = place->stack,
					   .frame = frame,
					   .total_ns = line->total_ns + place->total_ns };
		pacer_step();
	}
	map_for_each(const struct hot_line, line, &lines) {
		if (line->total_ns)
			keep_if_hot(((const struct line_key *)map_key(line))->row, line);
	}
	map_clear_large(&lines);
	map_clear_large(&profile->by_frame);
}
