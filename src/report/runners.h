/*
 * Where culprits ran. A culprit's own stack is that of the moment at which it let the waiter go,
 * and says little of what took it so long. The timer's samples do, and each is marked if another
 * thread was waiting for its own: see enum awaited. Only those samples count here, so work that an
 * owner does outside the lock is not blamed, and no thread is given the samples of another.
 */
#pragma once

#include "dataset/dataset.h"

/* It must be cleared before the data set's histories change. */
struct runners {
	struct map polls; /* from a thread and what it was awaited for to its functions */
};

void runners_find(struct runners *runners, const struct dataset *dataset, struct window window);
/* Appends the functions in which the wait's culprit ran. Returns false if none is known. */
bool runners_describe(const struct runners *runners, const struct entry_type *type,
		      const struct key *wait, struct buffer *out);
void runners_clear(struct runners *runners);

/* Sets `culprit_ran_in` in each row. */
void runners_explain_rows(const struct dataset *dataset, const struct entry_type *type,
			  struct table *table);
