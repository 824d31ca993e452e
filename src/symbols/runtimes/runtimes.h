/* The runtimes that are attached to processes. runtime.h explains them. */
#pragma once

#include <stdatomic.h>

#include "symbols/runtimes/runtime.h"

#define RUNTIME_KINDS 4

/* A process may embed one runtime in another. */
struct process_runtimes {
	struct runtime *by_kind[RUNTIME_KINDS];
};

struct runtimes {
	/* The main thread uses these two as well. */
	_Atomic int
		layouts_fd; /* the map of bpf/runtime.h; until it is set, nothing is inspected */
	struct queue reports;

	struct map processes; /* from a pid and a start_stack to a struct process_runtimes */
	struct map pages;
	uint64_t due_ns; /* of the next inspection; 0 for none */
	uint32_t programs_tried;
};

/* Any thread may call this. NULL if the file is of no runtime. */
struct runtime_file *runtime_file_load(const struct elf_contents *file);
/* It accepts NULL. Once the file has been attached, only the unwinding thread may. */
void runtime_file_release(struct runtime_file *file);

void runtimes_init(struct runtimes *runtimes);
void runtimes_clear(struct runtimes *runtimes);

/* Those of a sample's process, made ready to read for it; or NULL. */
struct process_runtimes *runtimes_begin_sample(struct runtimes *runtimes,
					       const struct user_context *context);
/* Attaches the runtime of the location's image, if it has one. Returns whether that is new. */
bool runtimes_attach(struct runtimes *runtimes, const struct user_context *context,
		     const struct code_location *location, uint64_t pc);
/*
 * Attaches ahead of the first stack, if the event has added a mapping that is likely to be of a
 * runtime. Earlier stacks lack what the BPF programs would have copied. The address space may be
 * NULL.
 */
void runtimes_see_event(struct runtimes *runtimes, const struct process_event *event,
			const struct address_space *address_space);

enum step runtimes_step(struct process_runtimes *process, struct unwind_state *state,
			const struct code_location *location, struct buffer *packed);
/* Splices the frames that were packed after the first `from` bytes. */
bool runtimes_splice(struct process_runtimes *process, const struct user_context *context,
		     struct buffer *packed, size_t from, bool is_whole);

/* Makes the inspections that are due, and sets `due_ns`. */
void runtimes_inspect(struct runtimes *runtimes);
/* Forgets the processes that have gone, or have long had no stack. */
void runtimes_end_tick(struct runtimes *runtimes);

#define for_each_runtime(runtime, process)                                                         \
	for (struct runtime **runtime = (process)->by_kind;                                        \
	     runtime < (process)->by_kind + RUNTIME_KINDS; runtime++)                              \
		if (*runtime && !(*runtime)->is_disabled)
