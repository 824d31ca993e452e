/* Who ended a wait, or held the lock that it was for. */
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
	 * If the stack is of an owner's own wait, and not of its release: 1 + its state, and its
	 * hint.
	 */
	uint8_t waited, hint;
	uint8_t doubts; /* enum culprit_doubt bits */
};

/* What tells one culprit from another, whatever it was doing. */
struct culprit culprit_identity(const struct culprit *culprit);
/* "task", "irq" or "softirq"; NULL if it is unknown. */
const char *culprit_context_name(const struct culprit *culprit);
/* Appends "writer (tid 812)" or "irq local_timer". Returns false if it is unknown. */
bool culprit_describe(const struct culprit *culprit, struct buffer *out);

/*
 * Finds the heaviest culprit of each of many groups, with the stack that best stands for it.
 * All zeroes is empty.
 */
struct culprit_poll {
	struct map by_identity, by_stack;
};

/* The stack is borrowed until the poll ends. */
void culprit_poll_add(struct culprit_poll *poll, void *group, const struct culprit *culprit,
		      uint64_t total_ns);
/* Calls back for each culprit of each group, and leaves the poll empty. */
void culprit_poll_end(struct culprit_poll *poll,
		      void (*visit)(void *group, const struct culprit *culprit, uint64_t total_ns));
