/*
 * What the programs copy for a language's runtime, beside the thread's own stack. It is what will
 * have changed by the time that user space could read it. src/symbols/runtimes/ says where to find
 * it, by writing a *layout* into the map `shared_layouts`, and later puts names to it.
 */
#pragma once

#include "collector.h"

enum runtime_layout_kind {
	LAYOUT_OF_NONE,
	LAYOUT_OF_GO,
	LAYOUT_OF_PYTHON,
	LAYOUT_OF_HOTSPOT,
	LAYOUT_OF_V8,
	LAYOUT_OF_LOOP,
};

#define LAYOUT_SLOTS 2048

/* A child of fork() has its parent's start_stack, and so its layout too. exec changes that. */
struct layout_key {
	uint64_t start_stack;
	uint64_t tid; /* only for LAYOUT_OF_LOOP */
};

/* These begin a goroutine's struct g in every version of Go. */
struct goroutine_head {
	uint64_t stack_low, stack_high;
	uint64_t guards_panic_and_defer[4];
	uint64_t thread;       /* its struct m, while it runs */
	uint64_t sp, pc, self; /* saved as it left its own stack */
};

/* From here on, a field is an offset within a structure unless it says otherwise. */
struct go_layout {
	int32_t tls_goroutine; /* from the thread pointer, on x86-64 */
	uint32_t thread_goroutine;
	uint32_t thread_vdso_caller; /* its stack pointer, and then its return address */
};

struct python_layout {
	uint64_t interpreters; /* the address of the head of their list */
	uint64_t gil;	       /* its address, or 0 if each interpreter points to its own */
	uint16_t interpreter_next, interpreter_states, interpreter_gil;
	uint8_t state_thread_id, state_frame;
	uint8_t cframe_frame; /* with has_cframe, a state points to that, and that to the frame */
	bool has_cframe;
	uint8_t frame_back, frame_code, frame_instruction;
	uint8_t frame_entry, least_entry; /* a byte, and its values in the first frame of a call */
	uint16_t frame_locals;
	uint8_t code_filename, code_line_table; /* the name follows the filename */
};

#define PYTHON_STATE_NEXT 8
#define PYTHON_STATE_INTERPRETER 16
#define PYTHON_FLOAT_VALUE 16
#define PYTHON_STRING_HASH 24
#define GIL_LAST_HOLDER 8
#define GIL_LOCKED 16
#define GIL_BYTES 224 /* with its mutexes and condition variables */

struct hotspot_layout {
	uint64_t collections; /* the address of the count of those that may unload classes */
};

struct v8_layout {
	uint8_t function_shared, shared_name, shared_script;
};

/* Where a thread's event loop keeps a word that changes with each turn: a count, or the time. */
struct loop_layout {
	uint64_t address; /* of that word; or of the Python code that has it in a variable */
	uint32_t variable;
};

struct runtime_layout {
	uint32_t kind;
	union {
		struct go_layout go;
		struct python_layout python;
		struct hotspot_layout hotspot;
		struct v8_layout v8;
		struct loop_layout loop;
	};
};

/* A call whose function is an object on the runtime's heap. */
struct heap_frame {
	uint64_t function; /* a code object of Python's, or a SharedFunctionInfo of V8's */
	uint64_t check;	   /* tells it from another that later takes its address */
	/* Python: the low half of its instruction. V8: its frame pointer in the stack's copy. */
	uint32_t place;
	uint32_t is_entry; /* Python: native code called it */
};

SHARED_INLINE uint64_t heap_check(uint64_t first, uint64_t second, uint64_t third)
{
	return (first * 0x9e3779b97f4a7c15 + second) * 0xbf58476d1ce4e5b9 + third;
}

#define HEAP_FRAMES 512
#define GOROUTINE_STACK_BYTES (HEAP_FRAMES * sizeof(struct heap_frame))

/* It follows a user_sample's stack. What is unused at its end is not sent. */
struct runtime_sample {
	uint32_t kind;
	uint32_t count; /* of the frames, or of the stack's bytes */
	uint64_t turn;	/* of a timer's sample: the same throughout one turn of a loop; or 0 */
	union {
		struct {
			uint64_t state;	      /* the thread's PyThreadState, or 0 */
			uint64_t gil, holder; /* the state that has it, or had it last */
			bool holds_gil;
			bool is_whole;
		} python;
		struct {
			uint64_t sp, pc; /* where the goroutine left its stack */
			bool is_in_vdso;
		} go;
		struct {
			uint32_t collections;
		} hotspot;
	};
	union {
		struct heap_frame frames[HEAP_FRAMES]; /* innermost first */
		uint8_t stack[GOROUTINE_STACK_BYTES];
	};
};

#define RUNTIME_SAMPLE_HEAD __builtin_offsetof(struct runtime_sample, frames)

/* Where it begins, from the start of the stack's copy. */
SHARED_INLINE uint64_t runtime_sample_offset(uint64_t stack_size)
{
	return (stack_size + 7) & ~UINT64_C(7);
}

/* How much of it is in use. It may be NULL. */
SHARED_INLINE uint64_t runtime_sample_bytes(const struct runtime_sample *sample)
{
	if (!sample)
		return 0;
	return RUNTIME_SAMPLE_HEAD +
	       (uint64_t)sample->count *
		       (sample->kind == LAYOUT_OF_GO ? 1 : sizeof(struct heap_frame));
}

#define FRAME_HEAD_BYTES 112 /* holds all that is read of a Python frame */

/* Scratch space, with the state of a walk: on the stack, the verifier would follow its values. */
struct runtime_walk {
	struct runtime_layout layout;
	struct loop_layout loop;
	uint64_t thread_pointer;
	uint64_t interpreter, state, frame; /* the next of each to visit */
	union {
		uint8_t bytes[256 + sizeof(uint64_t)];
		struct goroutine_head goroutine;
	};
	struct runtime_sample sample;
};
