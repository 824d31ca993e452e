/*
 * Named call stacks. Frames and stacks are interned, so equal ones have one address, and are
 * counted by reference, so they cost memory only while something holds them.
 *
 * A stack table belongs to the main thread. Other threads *pack* frames: they serialise them into a
 * buffer, which has no pointers, and which stack_intern() later reads.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/map.h"
#include "symbols/reason_rules.h"

/*
 * What a frame is to the runtime of its language (runtimes/runtime.h). Recordings store these by
 * number.
 */
enum frame_role {
	ROLE_NONE,
	ROLE_PLUMBING,	  /* the runtime's means of making a call, such as an interpreter's loop */
	ROLE_CALLBACK,	  /* it runs within one turn of an event loop, which waits for it */
	ROLE_LOCK_HOLDER, /* it is between taking a lock and letting it go */
	ROLES,
};

struct frame {
	const char *symbol; /* NULL if the address is in none */
	const char *object; /* NULL if the address is in no known mapping */
	const char *file;   /* NULL without debug information */
	uint64_t offset;    /* from the symbol, else in the object, else the bare address */
	/* In the object, if the function has no name, or one that overloads may share; or 0. */
	uint64_t function_start;
	/*
	 * Always set in the kernel. In a process it is 0, unless the user context
	 * `keeps_addresses`.
	 */
	uint64_t address;
	/* These, is_library and is_dependency are set when the frame is interned. */
	struct matched_rules rules;
	uint32_t line;
	uint8_t language; /* enum language */
	uint8_t role;	  /* enum frame_role */
	bool kernel;
	bool inlined;
	bool is_library;    /* the reason rules say that it is not the program's own */
	bool is_dependency; /* they say that it is of a package that was installed */
	bool data;	    /* it names a variable, not code */
	bool locking;	    /* part of a kernel lock's implementation, not of its user */
};

/*
 * Whether the frame counts as a part of its caller. A runtime inlines a call at one moment and not
 * at the next, so only native calls do.
 */
static inline bool frame_is_part_of_caller(const struct frame *frame)
{
	return frame->inlined && frame->language == LANGUAGE_NATIVE;
}

/*
 * An interned stack, or a handle that stands in for one while the resolver works on it.
 * Read a stack through stack_resolved().
 */
struct stack {
	const struct frame *const *frames; /* innermost first */
	/* The same with the plumbing that is folded away. A recording keeps that. */
	const struct frame *const *all_frames;
	const struct frame *own_frame; /* if it has a language: see stack_application_frame() */
	uint32_t count, all_count;
	uint32_t references;
	bool truncated;
	bool is_in_callback; /* a frame has that role */
	uint8_t language;    /* of its innermost frame that is not native, if it has one */
	/*
	 * The key by which stacks are grouped. It is a hash of the frames' contents, so it is the
	 * same in every stack table. It leaves out inlined calls, and the offsets in the innermost
	 * functions of the kernel and the process, so stacks that differ only in where those were
	 * stopped group together.
	 */
	uint64_t shape;
	struct matched_rules rules;
	struct stack_table *table; /* NULL in a handle */
	struct stack *target;	   /* of a handle, once it is known */
};

#define RECENT_FRAME_BITS 13

/* All zeroes is an empty table. Release every stack before stack_table_clear(). */
struct stack_table {
	struct map frames;
	struct frame *recent_frames[1 << RECENT_FRAME_BITS]; /* a direct-mapped cache of those */
	struct map stacks;
	reason_rules rules;
	bool shows_plumbing;
};

void stack_table_clear(struct stack_table *table);

/* Appends a copy of the frame and its names. Any thread may call these three. */
void frame_pack(struct buffer *packed, const struct frame *frame);
/* Reads the next packed frame, whose names then point into the cursor's bytes. */
struct frame frame_unpack(struct cursor *cursor);
/* Gives an address to the frames that were packed after the first `from` bytes. */
void frames_set_address(struct buffer *packed, size_t from, uint64_t address);
/* The same for the role of those that have none. */
void frames_set_role(struct buffer *packed, size_t from, enum frame_role role);
/* The stack of these packed frames. The caller owns one reference. */
struct stack *stack_intern(struct stack_table *table, const struct buffer *packed, bool truncated);

/* A handle with one reference. */
struct stack *stack_handle_create(void);
/* Takes over the caller's reference to `stack`. */
void stack_handle_resolve(struct stack *handle, struct stack *stack);

/* These four accept NULL, which stands for no stack. */
struct stack *stack_hold(struct stack *stack);
void stack_release(struct stack *stack);
/* The interned stack, or NULL while a handle is pending. */
struct stack *stack_resolved(struct stack *stack);
/* Replaces a resolved handle by its stack. Returns false while it is pending. */
bool stack_replace_handle(struct stack **stack);

/* "symbol+0x1f", "object+0x1f" or a bare address. */
void frame_describe(struct buffer *out, const struct frame *frame);
/* The same without the offset from a symbol. */
void frame_name(struct buffer *out, const struct frame *frame);
/* The same, but a function with no symbol goes by its start, and so has only one name. */
void frame_name_function(struct buffer *out, const struct frame *frame);
/* A hash of that name and its object. */
uint64_t frame_hash_function(const struct frame *frame);
