/*
 * Remembers recent waits by their place, to lend to the sightings that lack something. A sighting
 * has no stack if the budget had none for it, or if the wait ended during the copy. It has no waker
 * or owner unless it ended in a burst. This is hot-deck imputation, as in table/estimator.h.
 */
#pragma once

#include "collect/samples/sighting.h"

#define ENDINGS_PER_PLACE 4

/* A futex's hint is left out, since it changes as its call site is classified. */
struct example_key {
	const struct wait_object *object;
	uint64_t futex_address;
	uint32_t pid, tid; /* a tid of 0 is any thread of that name */
	uint32_t state, site;
	char name_prefix[COMM_SIZE];
};

struct unnamed_stack {
	struct example_key place;
	struct stack *stack;
	uint64_t object; /* its identity */
};

/* All zeroes is empty. */
struct wait_examples {
	struct map stacks, endings;
	VECTOR(struct unnamed_stack) unnamed; /* from sweeps, until they can be compared */
	uint64_t varied_ns[SITE_SLOTS]; /* when a thread's stacks at such a site last differed */
};

/* From a sweep, which picks waits as sightings are picked. So the latest is a fair one to lend. */
void examples_add_stack(struct wait_examples *examples, const struct task_identity *thread,
			const struct sighting *wait, uint64_t time_ns);
/* From a burst. Its `blocked_ns` is the time that it stands for. */
void examples_add_ended(struct wait_examples *examples, const struct task_identity *thread,
			const struct sighting *wait, uint64_t time_ns);

/* Gives a stack and an object to a sighting that has none, if there is one to lend. */
void examples_lend_stack(const struct wait_examples *examples, const struct task_identity *thread,
			 struct sighting *wait);
/* Whether threads have lately had more than one stack or object at that call site. */
bool examples_site_is_varied(const struct wait_examples *examples, uint32_t site, uint64_t time_ns);
/*
 * One of ENDINGS_PER_PLACE endings of such waits, drawn in proportion to their time; or NULL. It
 * never blames the thread itself, belies the lock's own words, or is of a far shorter wait.
 */
const struct wait_ending *examples_find_ending(const struct wait_examples *examples,
					       const struct task_identity *thread,
					       const struct sighting *wait, uint32_t index);

/*
 * Forgets those that have grown old, and says at which sites stacks have differed of late. A lent
 * stack is often wrong there, so they need more of their own.
 */
void examples_end_tick(struct wait_examples *examples, uint64_t time_ns,
		       bool is_varied[SITE_SLOTS]);
void examples_clear(struct wait_examples *examples);
