/* The keys of rows. */
#include "table/row.h"

#include <string.h>

#include "symbols/callers.h"
#include "table/column.h"

static uint64_t hash_of_name(const char *name)
{
	return name ? hash_bytes(name, strlen(name), 0) : 0;
}

static uint64_t hash_of_frame(const struct frame *frame)
{
	uint64_t hash = frame->offset;

	return frame->symbol ? hash_bytes(frame->symbol, strlen(frame->symbol), hash) : hash;
}

uint64_t function_identity(const struct frame *frame, uint32_t fields)
{
	struct frame function = { .symbol = frame->symbol,
				  .object = frame->object,
				  .file = frame->file,
				  .offset = frame->offset };

	if (frame->symbol || !(fields & BY_UNNAMED_ADDRESS))
		function.function_start = frame->function_start;
	return frame_hash_function(&function);
}

const struct frame *row_function(const struct row *row)
{
	const struct stack *stack = row->heaviest.stack;

	for (uint32_t i = 0; stack && i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (!frame_is_part_of_caller(frame) &&
		    function_identity(frame, row->fields) == row->key.stack)
			return frame;
	}
	return NULL;
}

void row_name_function(const struct row *row, struct buffer *out)
{
	const struct frame *function = row_function(row);

	if (!function)
		buffer_puts(out, missing_stack_label(row));
	else if (row->fields & BY_UNNAMED_ADDRESS)
		frame_name(out, function);
	else
		frame_name_function(out, function);
}

static uint64_t stack_identity(struct stack *handle, uint32_t fields)
{
	const struct stack *stack = stack_resolved(handle);

	/* Time whose stacks await their names is kept apart from time that has no stack. */
	if (handle && !stack)
		return 1;
	if (!stack_innermost_function(stack))
		return 0;
	if (fields & BY_FUNCTION)
		return function_identity(stack_innermost_function(stack), fields);
	return fields & BY_STACK ? stack->shape : hash_of_frame(stack_lock_caller(stack));
}

struct row_key row_key_of(const struct entry_type *type, const struct key *key, uint32_t fields)
{
	struct row_key row = { 0 };

	if (fields & (BY_STACK | BY_CALLER | BY_FUNCTION))
		row.stack = stack_identity(key->stack, fields);
	if (fields & BY_NAME)
		row.name = hash_of_name(key->name);
	if (fields & BY_CGROUP)
		row.cgroup = hash_of_name(key->cgroup);
	if ((fields & BY_OBJECT) && key->object)
		row.object = hash_of_name(key->object->name);
	if (fields & BY_ADDRESS)
		row.address = key->address;
	if ((fields & BY_OBJECT_ID) && type->object_id)
		row.object_id = type->object_id(key);
	if (fields & BY_PID)
		row.pid = key->pid;
	if (fields & BY_TID)
		row.tid = key->tid;
	if (fields & BY_CPU)
		row.cpu = key->cpu;
	if (fields & BY_KIND)
		row.kind = key->kind;
	if (fields & BY_REASON)
		row.reason = entry_cause(type, key).reason;
	if (fields & BY_COMM)
		memcpy(row.comm, key->comm, sizeof(key->comm));
	if (fields & BY_CULPRIT)
		row.culprit = culprit_identity(&key->culprit);
	/* An overflow entry has lost these, and so is a row of its own. */
	if (fields & (BY_NAME | BY_CGROUP | BY_ADDRESS | BY_PID | BY_COMM))
		row.overflow = key->overflow;
	return row;
}
