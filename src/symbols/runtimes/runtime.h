/*
 * A *runtime* runs a language whose frames and locks the machine's own do not show. Each has a
 * folder here, which is reached only through its struct runtime_ops:
 *
 *   go/       names and unwinds Go's code by its own tables, and finds goroutines that wait
 *   python/   splices CPython's frames in among the native ones
 *   hotspot/  steps through the code that a JVM has generated
 *   v8/       does the same for Node
 *
 * A runtime is recognised as the image of its file is loaded, and is *attached* to a process when a
 * stack passes through that file. Nothing is done to the process but to read its memory. What will
 * have changed by then is copied with the stack, as bpf/runtime.h explains. What no stack shows,
 * such as a lock's owner, an *inspection* looks for now and then, and tells in reports.
 *
 *   runtimes.h      recognises and attaches them, and times the inspections
 *   report.h        what goes to the main thread
 *   remote.h        reads a process's memory
 *   object_cache.h  keeps what was read for as long as it holds
 *
 * All of this but `load` belongs to the unwinding thread.
 */
#pragma once

#include "bpf/runtime.h"
#include "symbols/elf/elf_contents.h"
#include "symbols/runtimes/remote.h"
#include "symbols/runtimes/report.h"
#include "symbols/stack.h"
#include "symbols/unwind/unwind_state.h"

/* What a runtime has read from its file begins with this. Images and processes hold it. */
struct runtime_file {
	const struct runtime_ops *ops;
	uint32_t references;
	size_t bytes;
	char *unknown_version; /* such as "Python 3.8"; if it is set, nothing more is read */
};

/* A runtime in one process begins with this. The rest of it starts as zeroes. */
struct runtime {
	struct runtime_file *file;
	char *path;    /* of that file */
	uint64_t bias; /* to add to the file's addresses */
	struct remote remote;
	struct runtimes *all;
	uint64_t used_ns, published_ns;
	uint64_t ended_ns;	       /* when its process called exec; or 0 */
	uint64_t due_ns, last_cost_ns; /* of its inspections */
	struct map watched_loops;      /* from a tid to when its layout was written */
	bool is_confirmed;	       /* a stack has passed through its file */
	bool has_rested; /* the last inspection was followed by none, as the process was quiet */
	bool is_disabled;
};

typedef VECTOR(struct frame) frame_list;

/* Stands for a function that was freed, or whose process had gone, before it could be read. */
#define MARK_OF_UNKNOWN "[unknown function]"

/* Only `load` and `size` are needed. */
struct runtime_ops {
	const char *versions; /* that it can read, for a notice */
	/* Files with this in their name are loaded before a stack needs them. */
	const char *file_name;

	/* NULL unless the file is of this runtime. */
	struct runtime_file *(*load)(const struct elf_contents *file);
	void (*unload)(struct runtime_file *file);
	/*
	 * For code in the file that only the runtime's tables describe. Appends its frames, which
	 * own their symbols, and sets the row. Returns false for other code.
	 */
	bool (*describe)(const struct runtime_file *file, uint64_t address, frame_list *frames,
			 struct cfi_row *row);

	size_t size; /* of its struct runtime */
	/* What the BPF programs are to copy. */
	struct runtime_layout (*layout)(const struct runtime *runtime);
	/* Packs the present frame and moves to its caller, or returns STEP_DECLINED. */
	enum step (*step)(struct runtime *runtime, struct unwind_state *state,
			  const struct code_location *location, struct buffer *packed);
	/* May change the unwound frames, whose names it borrows. Returns whether they are whole. */
	bool (*splice)(struct runtime *runtime, const struct user_context *context,
		       frame_list *frames, bool is_whole);
	/* Returns whether it found a wait, and so is to go on even if the process is quiet. */
	bool (*inspect)(struct runtime *runtime);
	uint64_t inspection_period_ns;
	void (*detach)(struct runtime *runtime);
};

extern const struct runtime_ops go_ops, python_ops, hotspot_ops, v8_ops;

/* The rest is for the runtimes' own use. */

/* Takes over the report's buffers, and fills in its process and time. */
void runtime_report(struct runtime *runtime, struct runtime_report report);
/* Writes its layout again, which has changed. */
void runtime_publish(struct runtime *runtime);
/* Tells the user that the process gets only native frames, and reads no more of it. */
void runtime_give_up(struct runtime *runtime, const char *version);
/* Has the timer's samples of a thread say which turn of its event loop they are in. */
void runtime_watch_loop(struct runtime *runtime, uint32_t tid, struct loop_layout loop);
/* Whether that has not been done lately. */
bool runtime_should_watch_loop(const struct runtime *runtime, uint32_t tid);
/* The part that BPF added to the sample. If there is none, later samples are made to have it. */
const struct runtime_sample *runtime_sample_of(struct runtime *runtime,
					       const struct user_context *context);
/* Whether it is a native frame in the runtime's own file. */
bool runtime_has_frame(const struct runtime *runtime, const struct frame *frame);
