/* A culprit is whoever a wait is blamed on: the waker that ended it, or the owner of its lock. */
#pragma once

#include "bpf/wait_record.h"
#include "symbols/stack.h"

/* Compared as bytes. All zeroes is unknown. */
struct culprit {
	struct stack *stack; /* may be NULL */
	uint64_t awaited;    /* the lock that an owner itself waited for; or 0 */
	uint32_t pid, tid;   /* 0 for an interrupt, and outside pxtop's pid namespace */
	char name[28];	     /* of the thread or interrupt; may be empty */
	uint8_t context;     /* enum culprit_context */
	/*
	 * Set if the stack is where an owner was itself blocked, and not where it released the
	 * lock: 1 + the enum wait_state of that wait, and its enum wait_hint.
	 */
	uint8_t waited, hint;
	uint8_t doubts; /* enum culprit_doubt bits */
};

/*
 * Who waited for a thread while a sample of its running was taken. Any other value is the address
 * of a lock that it held. Recordings store these by number.
 */
enum awaited {
	AWAITED_BY_NONE,
	AWAITED_AS_WAKER,
};

/* What tells one culprit from another, whatever it was doing. */
struct culprit culprit_identity(const struct culprit *culprit);
/* "task", "irq" or "softirq"; NULL if it is unknown. */
const char *culprit_context_name(const struct culprit *culprit);
/* Appends "writer (tid 812)" or "irq local_timer". Returns false if it is unknown. */
bool culprit_describe(const struct culprit *culprit, struct buffer *out);

/*
 * A poll in the sense of a vote: each wait votes for its culprit, weighted by its time. It counts
 * for many groups at once, such as the rows of a table, and picks one stack to show for each
 * culprit. All zeroes is empty.
 */
struct culprit_poll {
	struct map by_identity, by_stack;
};

/* The stack is borrowed until the poll ends. */
void culprit_poll_add(struct culprit_poll *poll, void *group, const struct culprit *culprit,
		      uint64_t total_ns);
/* Calls back with the total of each culprit of each group, and leaves the poll empty. */
void culprit_poll_end(struct culprit_poll *poll,
		      void (*visit)(void *group, const struct culprit *culprit, uint64_t total_ns));
