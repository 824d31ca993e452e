/*
 * The symbols module turns raw stacks, which are addresses or a copy of a thread's registers and
 * stack, into stacks of named frames. The resolver is its entry point, and does that work off the
 * main thread.
 *
 * The main thread adds a raw stack and at once gets a handle for it. It also adds the forks, execs
 * and mmaps of traced processes. Each is a job, and jobs pass in order through two threads. The
 * opening thread only opens the files that processes map, so that it reaches them before a
 * short-lived process is gone. The unwinding thread reads those files, unwinds and names, and may
 * be busy for a long time. Back on the main thread, resolver_collect() interns the frames and
 * points each handle at its stack. Both threads leave to the workers of base/watchdog.h whatever
 * can block on a traced process or its files.
 *
 *   stack.h            named frames and stacks, which are the result
 *   callchain_cache.h  spares a callchain that repeats from being named again
 *   sample_cache.h     does the same for the copied stacks of a hot loop
 *   data_address.h     names the variable at a sampled data address
 *   reason_rules.h     tells from a stack why its thread waits, by the patterns of name_pattern.h
 *   callers.h          picks the frames of a stack that are worth showing
 *   kernel/            names kernel addresses
 *   process/           knows what each process had mapped, and when
 *   files/             finds, opens and caches the mapped files and their debug files
 *   elf/               reads symbols, lines and call frame information (CFI) from such a file
 *   unwind/            unwinds a user stack
 *   runtimes/          adds the frames of Go, Python, Java and JavaScript
 *   code/              decodes machine code, where CFI is missing or a tail call hid a frame
 *
 * All functions here belong to the main thread.
 */
#pragma once

#include "base/error.h"
#include "symbols/kernel/kernel_symbols.h"
#include "symbols/process/process_event.h"
#include "symbols/runtimes/report.h"
#include "symbols/stack.h"
#include "symbols/unwind/unwind.h"

struct resolver;

/* A stack as it was captured. Either the kernel part or the user part may be empty. */
struct raw_stack {
	struct kernel_callchain kernel;
	uint64_t data_address; /* if not 0, the stack begins with the name of its variable */
	bool truncated;	       /* the capture is already known to lack its outer frames */
	struct user_context user;
};

/* A wait for the threads gives up when no stack has finished for this long. */
#define RESOLVER_STALL_MS 10000

/* The arguments must outlive the resolver. Returns NULL if its threads cannot start. */
struct resolver *resolver_create(struct kernel_symbols *kernel, struct stack_table *stacks,
				 const struct debug_sources *sources, struct error *error);
/* Returns false if a thread is stuck in a file system, and so still uses those arguments. */
bool resolver_destroy(struct resolver *resolver);

/*
 * Copies the raw stack, and returns a reference for the caller to release. It is a handle, or the
 * named stack itself if the same callchain has been named before.
 */
struct stack *resolver_add_stack(struct resolver *resolver, const struct raw_stack *raw);
/*
 * Copies the event. If too many are queued it is dropped, and address spaces are then read from
 * /proc again.
 */
void resolver_add_event(struct resolver *resolver, const struct process_event *event);
/* Says that every event before this time has been added, so that a sample may reuse a stack. */
void resolver_complete_events(struct resolver *resolver, uint64_t until_ns);
/* Hands what was added to the threads. Events go first, since stacks may depend on them. */
void resolver_submit(struct resolver *resolver);

/* Gives the runtimes the BPF map that bpf/runtime.h describes, and has them inspected. */
void resolver_share_layouts(struct resolver *resolver, int map_fd);
/* The struct runtime_report that have come since the last call, for the caller to destroy. */
struct batch resolver_take_reports(struct resolver *resolver);

/* Of the unwinding thread: see thread_raise_priority(). */
void resolver_raise_priority(struct resolver *resolver);

/* Readable when resolver_collect() has something to do. */
int resolver_fd(const struct resolver *resolver);
/* Points finished handles at their stacks. */
void resolver_collect(struct resolver *resolver);

/*
 * How many stacks have been queued, and how many of those have been collected. They finish in
 * order, so all that were added by some moment are named once resolver_finished() reaches what
 * resolver_added() was then.
 */
uint64_t resolver_added(const struct resolver *resolver);
uint64_t resolver_finished(const struct resolver *resolver);
/* Whether a mapped file was left unopened because of the limit on open files. */
bool resolver_lacks_descriptors(const struct resolver *resolver);
/* The bytes held by stacks that are not finished. */
size_t resolver_backlog(const struct resolver *resolver);
/* Submits, and collects until the backlog is at most this. False if the threads are stuck. */
bool resolver_wait(struct resolver *resolver, size_t backlog_bytes);
/* The same, until every stack is named and every event applied. */
bool resolver_finish(struct resolver *resolver);
