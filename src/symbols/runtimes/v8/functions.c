/* Reads functions and their scripts. */
#include "symbols/runtimes/v8/functions.h"

#include "symbols/runtimes/v8/objects.h"

#define SCRIPT_LINE_OFFSET 24
#define SCRIPT_ID 64
#define SOURCE_LIMIT (64 << 20)
#define LINE_LIMIT (1 << 20)

/* A ScopeInfo's slots follow its first word. */
#define SCOPE_LOCAL_COUNT 2
#define SCOPE_START_FROM_13 3
#define INLINE_LOCALS_LIMIT 75 /* the names of more are in a table, which takes one slot */
#define INFERRED_AFTER_NAME 2
#define START_AFTER_NAME 3

struct function {
	struct cached_object cached;
	struct buffer name;
	uint64_t script, script_id; /* the script is 0 for one that is built into V8 */
	int32_t start;
};

struct script {
	struct cached_object cached;
	struct buffer name;
	int32_t first_line;
	VECTOR(uint64_t) line_starts; /* empty if its source could not be read */
};

struct heap_frame v8_function_at(struct v8 *v8, uint64_t shared)
{
	const struct v8_constants *constants = constants_of(v8);

	return (struct heap_frame){ .function = shared,
				    .check = heap_check(
					    v8_field(v8, shared, constants->shared_name),
					    v8_field(v8, shared, constants->shared_script), 0) };
}

static uint64_t slot_of(struct v8 *v8, uint64_t scope, uint64_t index)
{
	return v8_field(v8, scope, (1 + index) * sizeof(uint64_t));
}

/* A function that has no name may have one that V8 inferred from where it was assigned. */
static void read_scope(struct v8 *v8, uint64_t scope, struct function *function)
{
	uint64_t locals = (uint32_t)v8_integer(slot_of(v8, scope, SCOPE_LOCAL_COUNT));
	uint64_t name = constants_of(v8)->scope_variables +
			(locals < INLINE_LOCALS_LIMIT ? locals : 1) + locals;
	bool has_start_first = constants_of(v8)->scope_variables > SCOPE_START_FROM_13;
	uint64_t start =
		slot_of(v8, scope, has_start_first ? SCOPE_START_FROM_13 : name + START_AFTER_NAME);

	function->start = v8_is_pointer(start) ? NO_POSITION : v8_integer(start);
	/* The scope of a whole script has neither. */
	if (v8_is_pointer(slot_of(v8, scope, name + 1)))
		return;
	v8_read_string(v8, slot_of(v8, scope, name), &function->name);
	if (!function->name.size)
		v8_read_string(v8, slot_of(v8, scope, name + INFERRED_AFTER_NAME), &function->name);
}

static int64_t read_function(void *context, const uint64_t *key, void *entry)
{
	struct v8 *v8 = context;
	const struct v8_constants *constants = constants_of(v8);
	struct function *function = entry;
	uint64_t name = v8_field(v8, key[0], constants->shared_name);
	uint64_t script = v8_field(v8, key[0], constants->shared_script);

	if (v8_type(v8, key[0]) != constants->type_of_shared ||
	    v8_function_at(v8, key[0]).check != key[1])
		return -1;
	function->start = NO_POSITION;
	if (v8_type(v8, name) == constants->type_of_scope)
		read_scope(v8, name, function);
	else
		v8_read_string(v8, name, &function->name);
	if (!function->name.size)
		buffer_puts(&function->name, "<anonymous>");
	if (v8_type(v8, script) == constants->type_of_script) {
		function->script = script;
		function->script_id = v8_field(v8, script, SCRIPT_ID);
	}
	return (int64_t)function->name.capacity;
}

static void free_function(void *entry)
{
	buffer_free(&((struct function *)entry)->name);
}

const struct object_type function_type = { .size = sizeof(struct function),
					   .read = read_function,
					   .free = free_function };

static bool add_line_starts(struct v8 *v8, const struct characters *part, uint64_t position,
			    struct script *script)
{
	scoped_buffer struct buffer text = { 0 };

	if (!remote_append(&v8->base.remote, part->address, part->count * part->width, SOURCE_LIMIT,
			   &text))
		return false;
	for (const char *at = text.bytes;
	     at && (at = memchr(at, '\n', text.size - (size_t)(at - text.bytes))); at++) {
		size_t offset = (size_t)(at - text.bytes);

		if (script->line_starts.count == LINE_LIMIT)
			return false;
		if (part->width == 1 || (!(offset % 2) && !at[1]))
			vector_push(&script->line_starts, position + offset / part->width + 1);
	}
	return true;
}

/* V8 makes a table of the lines only when it needs one itself, so this reads the source. */
static int64_t read_script(void *context, const uint64_t *key, void *entry)
{
	struct v8 *v8 = context;
	const struct v8_constants *constants = constants_of(v8);
	struct script *script = entry;
	string_parts parts = { 0 };
	uint64_t position = 0;

	if (v8_type(v8, key[0]) != constants->type_of_script ||
	    v8_field(v8, key[0], SCRIPT_ID) != key[1])
		return -1;
	if (!v8_read_string(v8, v8_field(v8, key[0], constants->script_name), &script->name) ||
	    !script->name.size) {
		buffer_truncate(&script->name, 0);
		buffer_puts(&script->name, "<eval>");
	}
	script->first_line = v8_integer(v8_field(v8, key[0], SCRIPT_LINE_OFFSET));

	bool is_read =
		v8_find_characters(v8, v8_field(v8, key[0], constants->script_source), &parts);

	vector_push(&script->line_starts, 0);
	vector_for_each(part, &parts) {
		is_read = is_read && add_line_starts(v8, part, position, script);
		position += part->count;
	}
	vector_free(&parts);
	if (!is_read)
		vector_free(&script->line_starts);
	return (int64_t)(script->name.capacity + script->line_starts.capacity * sizeof(uint64_t));
}

static void free_script(void *entry)
{
	struct script *script = entry;

	buffer_free(&script->name);
	vector_free(&script->line_starts);
}

const struct object_type script_type = { .size = sizeof(struct script),
					 .read = read_script,
					 .free = free_script };

static const struct function *find_function(struct v8 *v8, const struct heap_frame *function)
{
	return object_cache_get(&v8->functions, &function_type, &v8->base.remote, v8,
				(uint64_t[]){ function->function, function->check });
}

bool v8_knows_function(struct v8 *v8, const struct heap_frame *function)
{
	return find_function(v8, function);
}

bool v8_pack_function(struct v8 *v8, const struct heap_frame *sampled, int32_t position,
		      bool is_inlined, struct buffer *packed)
{
	const struct function *function = find_function(v8, sampled);
	const struct script *script = NULL;
	struct frame frame = { .symbol = MARK_OF_UNKNOWN, .language = LANGUAGE_JAVASCRIPT };

	if (function && function->script)
		script = object_cache_get(&v8->scripts, &script_type, &v8->base.remote, v8,
					  (uint64_t[]){ function->script, function->script_id });
	if (function) {
		frame.symbol = function->name.bytes;
		frame.inlined = is_inlined;
		if (position == NO_POSITION)
			position = function->start;
	}
	if (script)
		frame.file = script->name.bytes;
	if (script && position >= 0 && script->line_starts.count)
		frame.line = (uint32_t)script->first_line +
			     (uint32_t)vector_count_up_to(&script->line_starts, (uint64_t)position);
	frame_pack(packed, &frame);
	return function;
}
