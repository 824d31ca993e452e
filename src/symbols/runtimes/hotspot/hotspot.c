/* Steps out of the frames of the interpreter, of compiled methods and of stubs. */
#include "symbols/runtimes/hotspot/hotspot.h"

#include "base/units.h"
#include "symbols/runtimes/hotspot/blobs.h"
#include "symbols/runtimes/hotspot/methods.h"
#include "symbols/unwind/tail_calls.h"

#define RETRY_NS (50 * NS_PER_MS)
#define ATTEMPT_LIMIT 100
#define WORD sizeof(uint64_t)
#define IS_X86 REGISTER_RETURN_IS_ON_STACK

/* How many words below an interpreted frame's pointer it keeps each. */
#define SLOT_OF_CALLERS_SP 1
#define SLOT_OF_METHOD 3
#define SLOT_OF_BYTECODE (IS_X86 ? 8 : 9)
/* The interpreter keeps its place here, and stores it only before a call. */
#define REGISTER_BYTECODE (IS_X86 ? 13 : 22)

bool hotspot_is_ready(struct hotspot *hotspot)
{
	if (hotspot->is_ready || now_ns() < hotspot->tried_ns + RETRY_NS)
		return hotspot->is_ready;
	hotspot->tried_ns = now_ns();

	bool is_read = vm_structs_read(&hotspot->vm, &hotspot->base);
	uint32_t version = hotspot->vm.version;

	/* Java 8 called its HotSpot 25. It kept its list of threads in another way. */
	if (version == 25 && !hotspot->vm.thread_list_at)
		version = 8;
	if (version == 17 || version == 21 || version == 25)
		hotspot->is_ready = is_read;
	else if (version)
		runtime_give_up(&hotspot->base, short_text_printf("Java %u", version).text);
	if (hotspot->is_ready)
		runtime_publish(&hotspot->base);
	if (!hotspot->is_ready && !hotspot->base.is_disabled &&
	    ++hotspot->attempts == ATTEMPT_LIMIT)
		runtime_give_up(&hotspot->base, "a JVM that cannot be read");
	return hotspot->is_ready;
}

static struct runtime_layout layout(const struct runtime *runtime)
{
	return (struct runtime_layout){
		.kind = LAYOUT_OF_HOTSPOT,
		.hotspot.collections = ((const struct hotspot *)runtime)->vm.full_collections_at
	};
}

struct reading hotspot_end_reading(struct hotspot *hotspot)
{
	struct reading reading = { .time_ns = now_ns() };

	remote_gather(&hotspot->base.remote, &hotspot->vm.full_collections_at, 1, sizeof(uint32_t),
		      &reading.collections);
	return reading;
}

bool hotspot_trusts(const struct hotspot *hotspot, struct reading reading)
{
	return reading.time_ns <= hotspot->base.remote.since_ns || !hotspot->sample ||
	       hotspot->sample->hotspot.collections == reading.collections;
}

static uint64_t word_at(const struct unwind_state *state, uint64_t address)
{
	uint64_t word = 0;

	stack_copy_read(&state->stack, address, &word);
	return word;
}

static bool is_in_interpreter(const struct hotspot *hotspot, uint64_t address)
{
	return hotspot->vm.interpreter_start <= address && address < hotspot->vm.interpreter_end;
}

/* Whether a call ends just before the address, in a method's own code. */
static bool follows_call(const struct blob *blob, uint64_t address)
{
	struct cursor code = cursor_over(blob->code.bytes, blob->code.size);
	uint64_t offset = address - blob->code_start;

	if (!IS_X86)
		return blob->method;
	return cursor_peek(&code, offset - CALL_SIZE, 1) == 0xe8 ||
	       (cursor_peek(&code, offset - 2, 2) & 0xf8ff) == 0xd0ff;
}

/* A method that calls a stub which cannot stop has no PcDesc for that call. */
static bool can_return_to(struct hotspot *hotspot, uint64_t address, bool is_from_stub)
{
	if (address == hotspot->vm.call_stub_return || is_in_interpreter(hotspot, address))
		return true;

	const struct blob *blob = hotspot_blob_at(hotspot, address);

	if (!blob)
		return false;
	return blob_has_call_site(blob, address) ||
	       (is_from_stub && (!blob->method || follows_call(blob, address)));
}

/* The return address is the word below the caller's stack pointer. */
static enum step return_to(struct hotspot *hotspot, struct unwind_state *state, uint64_t sp,
			   uint64_t frame_pointer, bool is_from_stub)
{
	struct registers caller = state->registers;

	caller.pc = strip_pointer_auth(word_at(state, sp - WORD));
	caller.values[REGISTER_STACK] = sp;
	caller.values[REGISTER_FRAME] = frame_pointer;
	if (sp <= state->registers.values[REGISTER_STACK] ||
	    !can_return_to(hotspot, caller.pc, is_from_stub))
		return STEP_FAILED;
	state->is_return_address = true;
	return unwind_move_to_caller(state, &caller);
}

/* From a frame that ends at `sp`, and has saved the frame pointer below its return address. */
static enum step leave_frame(struct hotspot *hotspot, struct unwind_state *state, uint64_t sp,
			     bool is_from_stub)
{
	return return_to(hotspot, state, sp, word_at(state, sp - 2 * WORD), is_from_stub);
}

/*
 * As the interpreter enters a method, the frame pointer is still an outer frame's. Compiled frames
 * in between have left their return addresses.
 */
static bool may_skip_frames(const struct hotspot *hotspot, const struct unwind_state *state)
{
	const uint64_t *registers = state->registers.values;

	for (uint64_t address = registers[REGISTER_STACK]; address < registers[REGISTER_FRAME];
	     address += WORD) {
		uint64_t word = word_at(state, address);

		if (hotspot_has_code_at(hotspot, word) && !is_in_interpreter(hotspot, word))
			return true;
	}
	return false;
}

static enum step step_out_of_interpreter(struct hotspot *hotspot, struct unwind_state *state,
					 struct buffer *packed)
{
	const uint64_t *registers = state->registers.values;
	uint64_t frame = registers[REGISTER_FRAME];

	if (frame - SLOT_OF_BYTECODE * WORD - registers[REGISTER_STACK] > state->stack.size)
		return STEP_FAILED;

	const struct method *method =
		hotspot_method(hotspot, word_at(state, frame - SLOT_OF_METHOD * WORD));
	uint64_t saved = word_at(state, frame - SLOT_OF_BYTECODE * WORD);

	/* A native method has no bytecode. */
	if (!method || (method->bytecode_size && saved - method->bytecode >= method->bytecode_size))
		return STEP_FAILED;

	uint64_t index = method->bytecode_size ? saved - method->bytecode : 0;

	if (!state->is_return_address) {
		if (registers[REGISTER_BYTECODE] - method->bytecode < method->bytecode_size)
			index = registers[REGISTER_BYTECODE] - method->bytecode;
		else if (may_skip_frames(hotspot, state))
			return STEP_FAILED;
	}
	state->has_gap |= !method_pack(hotspot, method, (int32_t)index, false, packed);

	/* It has extended its caller's frame, to make room for its variables. */
	uint64_t callers_sp = word_at(state, frame - SLOT_OF_CALLERS_SP * WORD);
	enum step step = leave_frame(hotspot, state, frame + 2 * WORD, false);

	if (step == STEP_TAKEN && callers_sp > state->registers.values[REGISTER_STACK])
		state->registers.values[REGISTER_STACK] = callers_sp;
	return step;
}

static bool has_bytes(const struct blob *blob, uint64_t address, const char *bytes)
{
	uint64_t offset = address - blob->code_start;

	return offset < blob->code.size && strlen(bytes) <= blob->code.size - offset &&
	       !memcmp(blob->code.bytes + offset, bytes, strlen(bytes));
}

/* An x86-64 prologue may push the frame pointer, and then moves the stack pointer once. */
static uint64_t bytes_in_prologue(const struct blob *blob, uint64_t pc)
{
	uint64_t end = MIN(blob->frame_complete, blob->code_start + blob->code.size);

	for (uint64_t at = pc; at < end; at++) {
		if (!has_bytes(blob, at, "\x48\x83\xec") && !has_bytes(blob, at, "\x48\x81\xec"))
			continue;

		/* With -XX:+PreserveFramePointer, a move comes between the two. */
		uint64_t push = has_bytes(blob, at - 1, "\x55") ? at - 1 : at - 4;

		return has_bytes(blob, push, "\x55") && pc > push ? 2 * WORD : WORD;
	}
	return blob->frame_bytes;
}

/* How much of the frame there is at an instruction, with the return address. */
static uint64_t frame_bytes_at(const struct blob *blob, uint64_t pc, bool is_return_address)
{
	if (!IS_X86)
		return blob->frame_bytes;
	/* An epilogue pops the frame pointer, compares the stack pointer to poll, and returns. */
	if (has_bytes(blob, pc, "\x49\x3b\xa7") || has_bytes(blob, pc, "\x49\x3b\x67") ||
	    (has_bytes(blob, pc, "\x0f\x87") && has_bytes(blob, pc + 6, "\xc3")))
		return WORD;
	if (is_return_address)
		return blob->frame_bytes;
	if (pc < blob->frame_complete)
		return bytes_in_prologue(blob, pc);
	if (has_bytes(blob, pc, "\xc3"))
		return WORD;
	return has_bytes(blob, pc, "\x5d") ? 2 * WORD : blob->frame_bytes;
}

static enum step step_out_of_method(struct hotspot *hotspot, struct unwind_state *state,
				    struct blob *blob, struct buffer *packed)
{
	const uint64_t *registers = state->registers.values;
	uint64_t pc = state->registers.pc, sp = registers[REGISTER_STACK];

	if (pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1])
		pc = word_at(state, sp + blob->original_pc_offset);

	uint64_t frame_bytes = frame_bytes_at(blob, pc, state->is_return_address);
	bool has_saved_frame_pointer = frame_bytes > WORD && pc >= blob->frame_complete;
	size_t from = packed->size;

	/* An interrupted instruction comes before the call that ends at the next PcDesc. */
	state->has_gap |= !blob_pack(hotspot, blob, pc + !state->is_return_address, packed);

	uint64_t frame_pointer = has_saved_frame_pointer
					 ? word_at(state, sp + frame_bytes - 2 * WORD)
					 : registers[REGISTER_FRAME];
	bool is_proven = state->is_return_address && blob_has_call_site(blob, pc);
	enum step step = return_to(hotspot, state, sp + frame_bytes, frame_pointer, false);

	/* Another method may have taken the address since the sample. */
	if (step == STEP_FAILED && !is_proven)
		buffer_truncate(packed, from);
	return step;
}

/* A stub has a frame of a fixed size, or one with a frame pointer, or none. */
static enum step step_out_of_stub(struct hotspot *hotspot, struct unwind_state *state,
				  const struct blob *blob, struct buffer *packed)
{
	uint64_t sp = state->registers.values[REGISTER_STACK];
	uint64_t frame = state->registers.values[REGISTER_FRAME], frame_bytes = blob->frame_bytes;
	bool is_interrupted = !state->is_return_address;

	frame_pack(packed, &(struct frame){ .symbol = buffer_text(&blob->name),
					    .object = hotspot->base.path,
					    .role = ROLE_PLUMBING });
	if (state->registers.pc == hotspot->vm.call_stub_return)
		return unwind_step_by_frame_pointer(state);
	if (IS_X86 && is_interrupted &&
	    return_to(hotspot, state, sp + WORD, frame, true) == STEP_TAKEN)
		return STEP_TAKEN;
	if (frame_bytes && leave_frame(hotspot, state, sp + frame_bytes, true) == STEP_TAKEN)
		return STEP_TAKEN;
	if (frame < sp || frame - sp > state->stack.size || may_skip_frames(hotspot, state))
		return STEP_FAILED;
	return leave_frame(hotspot, state, frame + 2 * WORD, true);
}

static enum step step(struct runtime *runtime, struct unwind_state *state,
		      const struct code_location *location, struct buffer *packed)
{
	struct hotspot *hotspot = (struct hotspot *)runtime;
	uint64_t pc = state->registers.pc;

	if (location->image || !hotspot_is_ready(hotspot) || !hotspot_has_code_at(hotspot, pc))
		return STEP_DECLINED;
	hotspot->sample = runtime_sample_of(runtime, state->context);
	tail_calls_skip(state->tail_calls);
	if (is_in_interpreter(hotspot, pc))
		return step_out_of_interpreter(hotspot, state, packed);

	struct blob *blob = hotspot_blob_at(hotspot, pc);

	if (!blob)
		return STEP_FAILED;
	if (blob->method)
		return step_out_of_method(hotspot, state, blob, packed);
	return step_out_of_stub(hotspot, state, blob, packed);
}

/* The JVM's own threads, such as its collector's, keep all their frames. */
static bool splice(struct runtime *runtime, const struct user_context *context, frame_list *frames,
		   bool is_whole)
{
	bool has_java = false;

	(void)context;
	vector_for_each(frame, frames)
		has_java |= frame->language == LANGUAGE_JAVA;
	vector_for_each(frame, frames) {
		if (runtime_has_frame(runtime, frame) ||
		    (frame->object && ends_with(frame->object, "/libjli.so")))
			frame->role = has_java ? ROLE_PLUMBING : ROLE_NONE;
	}
	return is_whole;
}

static void detach(struct runtime *runtime)
{
	struct hotspot *hotspot = (struct hotspot *)runtime;

	object_cache_clear(&hotspot->methods, &method_type);
	object_cache_clear(&hotspot->blobs, &blob_type);
	map_clear(&hotspot->blob_hints);
}

const struct runtime_ops hotspot_ops = {
	.versions = "HotSpot 17, 21 and 25",
	.file_name = "jvm.so",
	.load = hotspot_load,
	.size = sizeof(struct hotspot),
	.layout = layout,
	.step = step,
	.splice = splice,
	.inspect = hotspot_inspect,
	.inspection_period_ns = 250 * NS_PER_MS,
	.detach = detach,
};
