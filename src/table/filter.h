/* Chooses the keys that a query counts. All zeroes keeps everything. */
#pragma once

#include "base/cpus.h"
#include "base/text.h"
#include "table/key.h"

/* Terms are substrings of a frame's symbol. One must match, and none that begins with '!'. */
struct stack_filter {
	word_list terms;
	/* As the screen's box is: it ignores case, and matches threads' names and culprits' stacks.
	 */
	bool is_loose;
};

/* Adds the terms between commas and blanks. */
void stack_filter_add(struct stack_filter *filter, const char *text);
void stack_filter_free(struct stack_filter *filter);
/* A key with no stack is matched by its names. */
bool stack_filter_keeps(const struct stack_filter *filter, const struct key *key);
/* The same for several keys as one. */
bool stack_filter_keeps_together(const struct stack_filter *filter, const struct key *keys,
				 size_t count);

struct selection {
	uint64_t kinds; /* a bit for each one to keep; 0 for all */
	/* If either is given, a key must have one of the names or one of the addresses. */
	word_list names;
	VECTOR(uint64_t) addresses;
	const struct cpu_list *cpus;
	uint32_t pid, tid; /* 0 for any */
};

bool selection_keeps(const struct selection *selection, const struct key *key);
void selection_free(struct selection *selection);
