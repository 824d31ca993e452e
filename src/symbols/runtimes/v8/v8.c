/* Steps out of V8's frames, and marks those that hold up an event loop. */
#include "symbols/runtimes/v8/v8.h"

#include "base/units.h"
#include "symbols/runtimes/v8/code.h"
#include "symbols/runtimes/v8/functions.h"
#include "symbols/unwind/tail_calls.h"

#define WORD sizeof(uint64_t)
/* How many words below the frame pointer each is. */
#define SLOT_OF_FUNCTION 2
#define SLOT_OF_BYTECODE 4
#define SLOT_OF_BYTECODE_OFFSET 5
#define FRAMELESS_WORDS 8 /* that a builtin may push without making a frame */

/* The offset of uv_loop_t's `time`, which is in milliseconds. It follows a mutex and a rwlock. */
#define LOOP_TIME (REGISTER_RETURN_IS_ON_STACK ? 544 : 552)
#define LOOP_INTERNAL_FIELDS 40
#define FIELDS_LOOP_COUNT 8
#define LOOP_TIME_SLACK_MS (3600 * 1000)

static struct runtime_layout layout(const struct runtime *runtime)
{
	const struct v8_constants *constants = constants_of((const struct v8 *)runtime);

	return (struct runtime_layout){
		.kind = LAYOUT_OF_V8,
		.v8 = { .function_shared = (uint8_t)constants->function_shared,
			.shared_name = (uint8_t)constants->shared_name,
			.shared_script = (uint8_t)constants->shared_script }
	};
}

static bool is_generated(const struct mapping *mapping)
{
	return mapping && mapping->is_anonymous;
}

/* The builtins, which include the interpreter, are in Node's file. They have no CFI. */
static bool is_builtin(const struct runtime *runtime, const struct code_location *location)
{
	if (!location->image || strcmp(location->path, runtime->path) != 0)
		return false;
	if (location->function)
		return starts_with(location->function, "Builtins_");
	return !image_cfi(location->image, location->address)->frame;
}

/* 0 for a slot that the function has yet to push. */
static uint64_t slot_of(const struct unwind_state *state, uint64_t slot)
{
	uint64_t address = state->registers.values[REGISTER_FRAME] - slot * WORD, word = 0;

	if (address >= state->registers.values[REGISTER_STACK])
		stack_copy_read(&state->stack, address, &word);
	return word;
}

/* NULL for a frame that is V8's own. */
static const struct heap_frame *function_of_frame(const struct runtime_sample *sample,
						  const struct unwind_state *state)
{
	uint64_t place = state->registers.values[REGISTER_FRAME] - state->stack.address;

	for (uint32_t i = 0; slot_of(state, SLOT_OF_FUNCTION) && i < sample->count; i++) {
		if (sample->frames[i].place == place)
			return &sample->frames[i];
	}
	return NULL;
}

/* A builtin that has no frame of its own has left its caller's address near the top of the stack.
 */
static bool pack_caller_of_builtin(struct v8 *v8, const struct unwind_state *state,
				   const struct v8_frame *frame, struct buffer *packed)
{
	const uint64_t *registers = state->registers.values;
	uint64_t end =
		MIN(registers[REGISTER_STACK] + FRAMELESS_WORDS * WORD, registers[REGISTER_FRAME]);
	uint64_t word;

	for (uint64_t at = registers[REGISTER_STACK];
	     at < end && stack_copy_read(&state->stack, at, &word); at += WORD) {
		if (is_generated(address_space_find(state->address_space, word,
						    state->context->time_ns)) &&
		    v8_pack_compiled(v8, frame, word - 1, packed))
			return true;
	}
	return false;
}

static void pack_javascript(struct v8 *v8, struct unwind_state *state,
			    const struct code_location *location, const struct heap_frame *function,
			    struct buffer *packed)
{
	struct v8_frame frame = { .function = function,
				  .bytecode = slot_of(state, SLOT_OF_BYTECODE),
				  .bytecode_offset = slot_of(state, SLOT_OF_BYTECODE_OFFSET) };
	uint64_t address = instruction_address(state->registers.pc, state->is_return_address);

	if (!v8_knows_function(v8, function))
		state->has_gap = true;
	else if ((is_generated(location->mapping) &&
		  v8_pack_compiled(v8, &frame, address, packed)) ||
		 (!state->is_return_address && pack_caller_of_builtin(v8, state, &frame, packed)))
		return;
	v8_pack_function(v8, function, v8_interpreted_position(v8, &frame), false, packed);
}

static enum step step(struct runtime *runtime, struct unwind_state *state,
		      const struct code_location *location, struct buffer *packed)
{
	struct v8 *v8 = (struct v8 *)runtime;

	if (location->function && !strcmp(location->function, "uv_run"))
		v8->loop_registers = state->registers;
	if (!is_generated(location->mapping) && !is_builtin(runtime, location))
		return STEP_DECLINED;

	const struct runtime_sample *sample = runtime_sample_of(runtime, state->context);

	if (!sample) {
		state->has_gap = true;
		return STEP_DECLINED;
	}

	const struct heap_frame *function = function_of_frame(sample, state);

	if (location->image)
		unwind_pack_frame(state, location, state->is_return_address, packed);
	tail_calls_skip(state->tail_calls);
	if (function)
		pack_javascript(v8, state, location, function, packed);
	else if (sample->count == HEAP_FRAMES)
		state->has_gap |= state->registers.values[REGISTER_FRAME] - state->stack.address >
				  sample->frames[HEAP_FRAMES - 1].place;
	return unwind_step_by_frame_pointer(state);
}

/*
 * libuv counts its turns from 1.45, which came with Node 20.3. Before that there is only the loop's
 * time, which Node also updates within a turn whenever it sets a timer.
 */
static uint64_t address_of_turn(struct v8 *v8, uint64_t loop)
{
	struct remote *remote = &v8->base.remote;
	uint64_t counter = remote_u64(remote, loop + LOOP_INTERNAL_FIELDS) + FIELDS_LOOP_COUNT;
	uint64_t count = remote_u64(remote, counter);

	/* The older ones have 0 there, or while they poll, a time in nanoseconds. */
	return count && count < remote->since_ns / 2 ? counter : loop + LOOP_TIME;
}

/* uv_run() keeps its loop in one of the registers that its callees must save. */
static void watch_loop(struct v8 *v8, const struct user_context *context)
{
	uint64_t now_ms = context->time_ns / NS_PER_MS;

	for (int number = 0; number < REGISTER_COUNT; number++) {
		uint64_t loop = v8->loop_registers.values[number];

		if (!is_callee_saved(number) || number == REGISTER_FRAME || loop % WORD)
			continue;

		uint64_t time_ms = remote_u64(&v8->base.remote, loop + LOOP_TIME);

		if (time_ms > now_ms / 2 &&
		    time_ms + LOOP_TIME_SLACK_MS - now_ms < 2 * LOOP_TIME_SLACK_MS) {
			runtime_watch_loop(
				&v8->base, context->tid,
				(struct loop_layout){ .address = address_of_turn(v8, loop) });
			return;
		}
	}
}

static bool is_named(const struct frame *frame, const char *prefix)
{
	return frame->language == LANGUAGE_NATIVE && frame->symbol &&
	       starts_with(frame->symbol, prefix);
}

/* What the innermost function has called stays, since it is that function's own work. */
static bool splice(struct runtime *runtime, const struct user_context *context, frame_list *frames,
		   bool is_whole)
{
	struct v8 *v8 = (struct v8 *)runtime;
	size_t innermost = frames->count;
	/* A stack that is cut short is taken to be in the loop if its thread's others lately were.
	 */
	bool is_in_loop = !is_whole && !runtime_should_watch_loop(runtime, context->tid);
	bool has_own_loop = false;

	for (size_t i = frames->count; i--;) {
		struct frame *frame = &frames->items[i];

		if (is_named(frame, "uv_run") && innermost == frames->count)
			is_in_loop = has_own_loop = true;
		if (frame->language != LANGUAGE_JAVASCRIPT)
			continue;
		innermost = i;
		frame->role = is_in_loop ? ROLE_CALLBACK : ROLE_NONE;
	}
	for (size_t i = 0; innermost < frames->count && i < frames->count; i++) {
		struct frame *frame = &frames->items[i];

		if (is_named(frame, "Builtins_") ||
		    (i > innermost &&
		     (runtime_has_frame(runtime, frame) || is_named(frame, "uv_"))))
			frame->role = ROLE_PLUMBING;
	}
	if (has_own_loop && is_whole && runtime_should_watch_loop(runtime, context->tid))
		watch_loop(v8, context);
	return is_whole;
}

static void detach(struct runtime *runtime)
{
	struct v8 *v8 = (struct v8 *)runtime;

	object_cache_clear(&v8->functions, &function_type);
	object_cache_clear(&v8->scripts, &script_type);
	object_cache_clear(&v8->codes, &code_object_type);
	object_cache_clear(&v8->bytecodes, &bytecode_type);
	map_clear(&v8->code_hints);
}

const struct runtime_ops v8_ops = {
	.versions = "Node 20 to 26",
	.file_name = "node",
	.load = v8_load,
	.size = sizeof(struct v8),
	.layout = layout,
	.step = step,
	.splice = splice,
	.detach = detach,
};
