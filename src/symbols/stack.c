/* Interns frames and stacks. */
#include "symbols/stack.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/vector.h"

/* Followed by the symbol, the object and the file, each with its NUL. */
struct packed_frame {
	uint64_t address;
	uint64_t offset;
	uint64_t function_start;
	uint32_t size; /* with the names */
	uint32_t line;
	uint16_t language, role; /* wide enough to leave no padding */
	bool kernel;
	bool inlined;
	bool locking;
	bool data;
};

/* An entry of the table. Its key is the packed frame, into which its names point. */
struct interned_frame {
	struct frame frame;
	uint64_t hash; /* of its packed bytes */
	uint32_t references;
};

/* Names are cut to this many bytes. Those of C++ templates can be far longer. */
#define NAME_LIMIT 4096

void stack_table_clear(struct stack_table *table)
{
	memset(table->recent_frames, 0, sizeof(table->recent_frames));
	map_clear(&table->frames);
	map_clear(&table->stacks);
	reason_rules_free(&table->rules);
}

/* Returns where the next one goes. */
static char *pack_name(char *next, const char *name, size_t length)
{
	if (length)
		memcpy(next, name, length);
	next[length] = '\0';
	return next + length + 1;
}

static size_t length_to_pack(const char *name)
{
	return name ? strnlen(name, NAME_LIMIT) : 0;
}

void frame_pack(struct buffer *packed, const struct frame *frame)
{
	size_t of_symbol = length_to_pack(frame->symbol), of_object = length_to_pack(frame->object),
	       of_file = length_to_pack(frame->file);
	struct packed_frame head = { .address = frame->address,
				     .offset = frame->offset,
				     .function_start = frame->function_start,
				     .size = (uint32_t)(sizeof(head) + (of_symbol + 1) +
							(of_object + 1) + (of_file + 1)),
				     .language = frame->language,
				     .role = frame->role,
				     .line = frame->line,
				     .kernel = frame->kernel,
				     .inlined = frame->inlined,
				     .data = frame->data,
				     .locking = frame->locking };
	char *next = mempcpy(buffer_extend(packed, head.size), &head, sizeof(head));

	next = pack_name(next, frame->symbol, of_symbol);
	next = pack_name(next, frame->object, of_object);
	pack_name(next, frame->file, of_file);
}

static struct packed_frame head_at(const void *bytes)
{
	struct packed_frame head;

	memcpy(&head, bytes, sizeof(head));
	return head;
}

static const char *unpack_name(struct cursor *cursor)
{
	const char *name = cursor_string(cursor);

	return *name ? name : NULL;
}

struct frame frame_unpack(struct cursor *cursor)
{
	struct packed_frame head;

	cursor_read(cursor, &head, sizeof(head));

	struct frame frame = { .offset = head.offset,
			       .function_start = head.function_start,
			       .address = head.address,
			       .line = head.line,
			       .language = (uint8_t)head.language,
			       .role = (uint8_t)head.role,
			       .kernel = head.kernel,
			       .inlined = head.inlined,
			       .data = head.data,
			       .locking = head.locking };

	frame.symbol = unpack_name(cursor);
	frame.object = unpack_name(cursor);
	frame.file = unpack_name(cursor);
	return frame;
}

/* The address is the first member of a packed frame. */
void frames_set_address(struct buffer *packed, size_t from, uint64_t address)
{
	for (size_t at = from; at < packed->size; at += head_at(packed->bytes + at).size)
		memcpy(packed->bytes + at, &address, sizeof(address));
}

void frames_set_role(struct buffer *packed, size_t from, enum frame_role role)
{
	for (size_t at = from; at < packed->size; at += head_at(packed->bytes + at).size) {
		struct packed_frame head = head_at(packed->bytes + at);

		if (head.role == ROLE_NONE)
			head.role = role;
		memcpy(packed->bytes + at, &head, sizeof(head));
	}
}

/* A frame's numbers nearly always tell it from others, and are far quicker to hash than its names.
 */
static struct frame **recent_slot(struct stack_table *table, const void *packed)
{
	struct packed_frame head = head_at(packed);
	uint64_t numbers =
		head.address + (head.offset << 24) + ((uint64_t)head.size << 12) + head.line;

	return &table->recent_frames[numbers * 0x9e3779b97f4a7c15 >> (64 - RECENT_FRAME_BITS)];
}

static struct frame *intern_frame(struct stack_table *table, const char *packed)
{
	struct frame **recent = recent_slot(table, packed);
	size_t size = head_at(packed).size;
	bool created;

	if (*recent && head_at(map_key(*recent)).size == size &&
	    !memcmp(map_key(*recent), packed, size))
		return *recent;

	struct interned_frame *interned =
		map_obtain(&table->frames, packed, size, sizeof(*interned), &created);

	*recent = &interned->frame;
	if (created) {
		struct cursor own = cursor_over(map_key(interned), size);
		struct frame *frame = &interned->frame;

		*frame = frame_unpack(&own);
		interned->hash = hash_bytes(packed, size, 0);
		if (!frame->data)
			reason_rules_match(&table->rules, frame);
	}
	return &interned->frame;
}

static void release_frame(struct stack_table *table, struct interned_frame *interned)
{
	if (--interned->references)
		return;
	*recent_slot(table, map_key(interned)) = NULL;
	map_remove(&table->frames, interned);
}

/* See `shape` in struct stack. */
static uint64_t hash_for_grouping(const struct stack *stack)
{
	uint64_t shape = stack->truncated;
	const struct frame *callee = NULL;

	for (uint32_t i = 0; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (frame_is_part_of_caller(frame))
			continue;

		bool is_innermost = !callee || (callee->kernel && !frame->kernel);

		/* It is the same call whether it is interpreted, compiled or inlined. */
		if (frame->language != LANGUAGE_NATIVE && !is_innermost)
			shape = hash_bytes(&shape, sizeof(shape),
					   frame_hash_function(frame) + frame->line);
		else if (is_innermost && frame->symbol)
			shape = hash_bytes(frame->symbol, strlen(frame->symbol),
					   shape + frame->function_start);
		else if (is_innermost && frame->function_start)
			shape = hash_bytes(&shape, sizeof(shape), frame_hash_function(frame));
		else
			shape = hash_bytes(&((const struct interned_frame *)frame)->hash,
					   sizeof(uint64_t), shape);
		callee = frame;
	}
	return shape;
}

/*
 * The first rules that any frame matches. A futex rule that names a library counts only inside the
 * program's own innermost frame. Further out, the library has merely called the program back, and
 * the wait is not the library's.
 */
static struct matched_rules rules_of(const struct stack *stack)
{
	struct matched_rules rules = { 0 };
	bool is_past_library = false;

	for (uint32_t i = 0; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];
		const struct reason_rule *futex = frame->rules.futex_wait;

		rules.any_wait = earlier_rule(rules.any_wait, frame->rules.any_wait);
		rules.parked_wait = earlier_rule(rules.parked_wait, frame->rules.parked_wait);
		rules.wake_up = earlier_rule(rules.wake_up, frame->rules.wake_up);
		if (futex && !(futex->names_library && is_past_library))
			rules.futex_wait = earlier_rule(rules.futex_wait, futex);
		is_past_library |= !frame->kernel && !frame->inlined && !frame->is_library;
	}
	return rules;
}

/* Plumbing that a rule matches stays, since it tells why the thread waits. */
static bool is_folded(const struct frame *frame)
{
	const struct matched_rules *rules = &frame->rules;

	return frame->role == ROLE_PLUMBING && !rules->any_wait && !rules->futex_wait &&
	       !rules->parked_wait && !rules->wake_up;
}

static void fold_plumbing(struct stack *stack)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < stack->all_count; i++)
		kept += !is_folded(stack->all_frames[i]);
	if (!kept || kept == stack->all_count)
		return;

	const struct frame **frames = must_reallocarray(NULL, kept, sizeof(struct frame *));

	stack->count = 0;
	for (uint32_t i = 0; i < stack->all_count; i++) {
		if (!is_folded(stack->all_frames[i]))
			frames[stack->count++] = stack->all_frames[i];
	}
	stack->frames = frames;
}

/* The innermost of the program's own, or else of a package's, or else of any in its language. */
static const struct frame *find_own_frame(const struct stack *stack)
{
	const struct frame *of_package = NULL, *of_library = NULL;

	for (uint32_t i = 0; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (frame->language == LANGUAGE_NATIVE)
			continue;
		if (!frame->is_library && !frame->rules.any_wait && !frame->rules.parked_wait)
			return frame;
		if (!of_package && frame->is_dependency)
			of_package = frame;
		if (!of_library)
			of_library = frame;
	}
	return of_package ? of_package : of_library;
}

static void sum_up(struct stack *stack)
{
	for (uint32_t i = stack->count; i--;) {
		const struct frame *frame = stack->frames[i];

		stack->is_in_callback |= frame->role == ROLE_CALLBACK;
		if (frame->language != LANGUAGE_NATIVE)
			stack->language = frame->language;
	}
	stack->shape = hash_for_grouping(stack);
	stack->rules = rules_of(stack);
	stack->own_frame = find_own_frame(stack);
}

struct stack *stack_intern(struct stack_table *table, const struct buffer *packed, bool truncated)
{
	VECTOR(void *) key = { 0 };
	bool created;

	for (size_t at = 0; at < packed->size; at += head_at(packed->bytes + at).size)
		vector_push(&key, intern_frame(table, packed->bytes + at));
	/* The key is the array of frames, and one more word that tells a truncated stack apart. */
	vector_push(&key, truncated ? table : NULL);

	struct stack *stack = map_obtain(&table->stacks, key.items, key.count * sizeof(void *),
					 sizeof(*stack), &created);

	if (created) {
		stack->frames = stack->all_frames = map_key(stack);
		stack->count = stack->all_count = (uint32_t)key.count - 1;
		stack->truncated = truncated;
		stack->table = table;
		if (!table->shows_plumbing)
			fold_plumbing(stack);
		sum_up(stack);
		for (uint32_t i = 0; i < stack->all_count; i++)
			((struct interned_frame *)key.items[i])->references++;
	}
	vector_free(&key);
	return stack_hold(stack);
}

struct stack *stack_handle_create(void)
{
	return stack_hold(must_zalloc(sizeof(struct stack)));
}

void stack_handle_resolve(struct stack *handle, struct stack *stack)
{
	handle->target = stack;
}

struct stack *stack_hold(struct stack *stack)
{
	if (stack)
		stack->references++;
	return stack;
}

void stack_release(struct stack *stack)
{
	if (!stack || --stack->references)
		return;
	/* A handle goes, and with it a reference to its stack. */
	if (!stack->table) {
		struct stack *target = stack->target;

		free(stack);
		if (!target || --target->references)
			return;
		stack = target;
	}
	for (uint32_t i = 0; i < stack->all_count; i++)
		release_frame(stack->table, (struct interned_frame *)stack->all_frames[i]);
	if (stack->frames != stack->all_frames)
		free((void *)stack->frames);
	map_remove(&stack->table->stacks, stack);
}

struct stack *stack_resolved(struct stack *stack)
{
	return stack && !stack->table ? stack->target : stack;
}

bool stack_replace_handle(struct stack **stack)
{
	struct stack *handle = *stack;

	if (!handle || handle->table)
		return true;
	if (!handle->target)
		return false;
	*stack = stack_hold(handle->target);
	stack_release(handle);
	return true;
}

void frame_name(struct buffer *out, const struct frame *frame)
{
	if (frame->symbol)
		buffer_puts(out, frame->symbol);
	else if (frame->object)
		buffer_printf(out, "%s+0x%" PRIx64, base_name(frame->object), frame->offset);
	else
		buffer_printf(out, "0x%" PRIx64, frame->offset);
}

static uint64_t function_offset(const struct frame *frame)
{
	return frame->function_start ? frame->function_start : frame->offset;
}

void frame_name_function(struct buffer *out, const struct frame *frame)
{
	frame_name(out, &(struct frame){ .symbol = frame->symbol,
					 .object = frame->object,
					 .offset = function_offset(frame) });
}

uint64_t frame_hash_function(const struct frame *frame)
{
	/* A script's functions are in no object, and two files may each have a main(). */
	const char *object = frame->object ? frame->object : frame->file;

	if (!object)
		object = "";
	return hash_bytes(object, strlen(object),
			  frame->symbol ? hash_bytes(frame->symbol, strlen(frame->symbol),
						     frame->function_start)
					: function_offset(frame));
}

/* Of the runtimes' languages, only Go has machine code that lasts. A mark has none either. */
static bool has_offset(const struct frame *frame)
{
	if (!frame->symbol || frame->inlined || (frame->symbol[0] == '[' && !frame->offset))
		return false;
	return frame->language == LANGUAGE_NATIVE || frame->language == LANGUAGE_GO;
}

void frame_describe(struct buffer *out, const struct frame *frame)
{
	frame_name(out, frame);
	if (has_offset(frame))
		buffer_printf(out, "+0x%" PRIx64, frame->offset);
}
