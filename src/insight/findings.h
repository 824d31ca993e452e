/* What matters most in a window, from all views, in plain words. */
#pragma once

#include "insight/chains.h"
#include "table/current_names.h"
#include "views/view.h"

struct finding {
	const struct view *view;
	const char *grouping; /* under which its key has the row with the evidence */
	struct key key;	      /* held */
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
	const struct history *kwork, *waits;
	const struct selection *interrupts, *chosen_locks; /* those of kwork and of lock */
	const struct stack_filter *stack_filter;
	const struct chains *chains;
	bool has_kernel_locks, has_futexes; /* so the lock view accounts for the waits on them */
};

/* What has been seen of the evidence. All zeroes, with the first set, is ready. */
struct survey {
	const struct evidence *evidence;
	struct map groups;
	struct map members; /* a group and a tid */
	struct culprit_poll culprits;
	struct current_names current_names;
};

/* These must see the window's waits for locks and off the CPU, as tables and chains are built. */
struct entry_observer survey_of_locks(struct survey *survey);
struct entry_observer survey_of_waits(struct survey *survey);

/* Deadlocks come first, and then the largest. `lines` is c2c's. It frees the survey. */
void findings_build(finding_list *findings, struct survey *survey, const struct table *lines);
void findings_free(finding_list *findings);
