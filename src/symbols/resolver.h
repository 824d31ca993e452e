/*
 * Turns raw stacks into named ones, off the main thread.
 *
 * Jobs pass in order through two threads. The first only opens the files that processes map, so
 * that it reaches them before a short-lived process is gone. The second reads those files, unwinds
 * and names, and may be busy for a long time. Both leave to the watchdog's workers whatever can
 * block on a traced process or its files.
 */
#pragma once

#include "base/error.h"
#include "symbols/kernel/kernel_symbols.h"
#include "symbols/process/process_event.h"
#include "symbols/stack.h"
#include "symbols/unwind/unwind.h"

struct resolver;

struct raw_stack {
	struct kernel_chain kernel;
	uint64_t data_address; /* if not 0, the stack begins with the name of its variable */
	bool truncated;
	struct user_context user;
};

/* No wait for the threads outlasts this long without a finished stack. */
#define RESOLVER_STALL_MS 10000

/* The arguments must outlive the resolver. */
struct resolver *resolver_create(struct kernel_symbols *kernel, struct stack_table *stacks,
				 const struct debug_sources *sources, struct error *error);
/* Returns false if a thread is stuck in a file system, and so still uses those arguments. */
bool resolver_destroy(struct resolver *resolver);

/* Copies the stack and returns a handle, of which the caller owns one reference. */
struct stack *resolver_add_stack(struct resolver *resolver, const struct raw_stack *raw);
void resolver_add_event(struct resolver *resolver, const struct process_event *event);
/* Sends off what was added: the events first, since the stacks may depend on them. */
void resolver_submit(struct resolver *resolver);

/* Readable when resolver_collect() has something to do. */
int resolver_fd(const struct resolver *resolver);
/* Points finished handles at their stacks. */
void resolver_collect(struct resolver *resolver);

/* Stacks are numbered as they are added, and finish in that order. */
uint64_t resolver_added(const struct resolver *resolver);
uint64_t resolver_finished(const struct resolver *resolver);
/* Whether a mapped file has been passed over for want of a descriptor. */
bool resolver_lacks_descriptors(const struct resolver *resolver);
/* The memory held by stacks that are not finished. */
size_t resolver_backlog(const struct resolver *resolver);
/* Submits, and waits for the backlog to shrink to this. Gives up if the threads are stuck. */
bool resolver_wait(struct resolver *resolver, size_t backlog);
/* The same for all stacks and all events. */
bool resolver_finish(struct resolver *resolver);
