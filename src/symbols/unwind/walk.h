/* A walk up one user stack: where it stands, and what lies there. For the unwinder's own files. */
#pragma once

#include "symbols/unwind/unwind.h"

enum step {
	STEP_TAKEN,
	STEP_ENTRY, /* this was the outermost frame */
	STEP_FAILED,
};

struct walk {
	struct objects *objects;
	struct space *space;
	const struct user_context *context;
	struct tail_calls *tail_calls;
	struct registers registers;
	bool is_return; /* pc follows a call, and is not an interrupted instruction */
	bool has_gap;	/* callers may have been skipped */
	uint64_t
		sender_stack; /* the stack pointer, if the last frame was HotSpot's interpreter's */
};

/* Where the program counter lies. */
struct place {
	const struct mapping *mapping;
	struct object *object; /* the mapping's, unless the code was moved */
	const char *path;
	struct image *image;
	uint64_t address;     /* in the image, or else in the file */
	const char *function; /* from the image or the perf map */
	uint64_t function_offset;
};

/* The place's image and function last only until the next call of this, or of could_return_to(). */
struct place walk_locate(const struct walk *walk);
struct image_file place_file(const struct place *place);
/* Whether the address is code that follows a call, as far as that can be seen. */
bool walk_could_return_to(const struct walk *walk, uint64_t address);
/* Moves to the caller, unless that would go nowhere. */
enum step walk_arrive(struct walk *walk, const struct registers *caller);

bool walk_is_at_entry(const struct walk *walk, const struct place *place);
/* Whether the callers are on another stack, though the rules do not say so. */
bool walk_switches_stacks(const struct walk *walk, const struct place *place);

void walk_pack(const struct walk *walk, const struct place *place, bool is_return,
	       struct buffer *packed);
/* Packs a frame which says that callers of the place may have been skipped. */
void walk_mark_gap(struct walk *walk, const struct place *place, struct buffer *packed);
