/* What matters most in a window, from all views, in plain words. */
#pragma once

#include "insight/chains.h"
#include "views/view.h"

struct finding {
	const struct view *view;
	const char *grouping;	/* under which its subject has the row with the evidence */
	struct subject subject; /* held */
	uint64_t total_ns;
	bool is_deadlock;
	bool is_estimated; /* its time, its threads or its culprit rest on samples */
	char *text;	   /* untrusted */
};

/* A vector. */
typedef struct {
	struct finding *items;
	size_t count, capacity;
	size_t deadlocks; /* also those for which it had no room */
} finding_list;

struct evidence {
	struct window window;
	const struct history *kwork, *locks, *waits;
	const struct selection *interrupts, *chosen_locks; /* those of kwork and of lock */
	const struct stack_filter *stack_filter;
	const struct chains *chains;
	struct pacer *pacer;		    /* may be NULL */
	const struct table *lines;	    /* NULL unless c2c runs */
	bool has_kernel_locks, has_futexes; /* so the lock view accounts for the waits on them */
};

/* Deadlocks come first, and then the largest. */
void findings_build(finding_list *findings, const struct evidence *evidence);
void findings_free(finding_list *findings);
