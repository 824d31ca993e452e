/*
 * The state of the unwinder on one stack, and what it knows about the present frame. Only the files
 * of this directory and the runtimes use it.
 */
#pragma once

#include "symbols/unwind/unwind.h"

enum step {
	STEP_TAKEN,
	STEP_ENTRY, /* this was the outermost frame: the thread's entry point */
	STEP_FAILED,
	STEP_DECLINED, /* by a runtime: the frame is not its own */
};

struct unwind_state {
	struct objects *objects;
	struct address_space *address_space;
	const struct user_context *context;
	struct tail_calls *tail_calls;
	struct registers registers;
	struct stack_copy stack; /* the context's, until a runtime moves to another */
	bool is_return_address;	 /* pc follows a call, and is not an interrupted instruction */
	bool has_gap;		 /* callers may have been skipped */
	/*
	 * After a step by the frame pointer, the word below that pointer; otherwise 0. If the frame
	 * was of HotSpot's interpreter, it is the caller's own stack pointer, which HotSpot calls
	 * sender_sp.
	 */
	uint64_t sender_sp;
};

/* Where the program counter lies. Each pointer is NULL if that much is not known. */
struct code_location {
	const struct mapping *mapping;
	/* The mapping's, except for moved code: see struct file_above. */
	struct object *object;
	const char *path;
	struct image *image;
	uint64_t address;     /* in the image, or else in the file */
	const char *function; /* from the image or the perf map */
	uint64_t function_offset;
};

/*
 * Locates the present frame. This can load an image and evict another, so the location's image and
 * function last only until the next call of this or of unwind_could_return_to().
 */
struct code_location unwind_locate(const struct unwind_state *state);
struct image_file location_file(const struct code_location *location);
/* Whether the address is code that follows a call, as far as that can be seen. */
bool unwind_could_return_to(const struct unwind_state *state, uint64_t address);
/* Makes the caller the present frame. Fails if it has no address, or is the same frame again. */
enum step unwind_move_to_caller(struct unwind_state *state, const struct registers *caller);

/* Packs the frames at the location, and moves to their caller as native code would. */
enum step unwind_step_natively(struct unwind_state *state, const struct code_location *location,
			       struct buffer *packed);
/* A frame pointer points to the caller's saved frame pointer, which the return address follows. */
enum step unwind_step_by_frame_pointer(struct unwind_state *state);

/* Whether this is the thread's outermost frame, by its name or its stack pointer. */
bool unwind_is_at_entry(const struct unwind_state *state, const struct code_location *location);
/* Whether the callers are on another stack, though the CFI does not say so. */
bool unwind_switches_stacks(const struct unwind_state *state, const struct code_location *location);

/* Packs the function at the location, after any calls that are inlined there. */
void unwind_pack_frame(const struct unwind_state *state, const struct code_location *location,
		       bool is_return_address, struct buffer *packed);
/* Packs a frame which says that callers of the location may have been skipped. */
void unwind_mark_gap(struct unwind_state *state, const struct code_location *location,
		     struct buffer *packed);
