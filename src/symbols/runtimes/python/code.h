/* A code object is a function's bytecode, with its name, its file and its table of lines. */
#pragma once

#include "symbols/runtimes/python/python.h"

struct code {
	struct cached_object cached;
	uint64_t address;
	struct buffer name, file, line_table;
	uint32_t first_line;
	bool is_callback; /* a coroutine, or what asyncio runs each callback with */
	bool is_loop;	  /* one turn of asyncio's loop */
	/* The last that was looked up, since most frames are at the same call as before. */
	int32_t known_offset;
	uint32_t known_line;

	/* These are read when a thread first waits in it. */
	bool has_bytecode;
	struct buffer bytecode;
	int32_t acquire_index,
		enter_index; /* of "acquire" and "__enter__" among its names; or -1 */
};

extern const struct object_type code_type;

/*
 * The frame's code, or NULL if that has been freed since. It lasts for the present task. `offset`
 * is set to that of the frame's instruction, in bytes.
 */
struct code *python_code_of(struct python *python, const struct heap_frame *frame, int32_t *offset);
/* What BPF would have given as the `check` of a frame of this code. */
uint64_t python_check_of(struct python *python, uint64_t code);
uint32_t code_line(const struct python *python, struct code *code, int32_t offset);
/* Some libraries build their events, queues and joins on locks that nobody holds. */
bool code_awaits_event(const struct code *code);
/* Whether the instruction takes a lock that guards something, and is no wait for an event. */
bool code_takes_lock(struct python *python, struct code *code, int32_t offset);
/* From 3.11: how much of the frame's value stack the blocks around the instruction keep. */
uint32_t code_kept_depth(struct python *python, const struct code *code, int32_t offset);
