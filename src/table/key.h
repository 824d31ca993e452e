/*
 * The key of an entry: whose time it is, in the finest detail that any grouping can ask for.
 *
 * Most fields mean the same in every view. What only one view knows is in `own`, which that view
 * gives a type in entries/, much as a network layer does with skb->cb.
 */
#pragma once

#include <stdint.h>

#include "table/culprit.h"
#include "table/facts.h"

/* Compared as bytes: it has no padding, and unused fields are zero. Whoever stores it holds it. */
struct key {
	struct stack *stack; /* NULL for time with no sample */

	struct wait_object *object; /* the file, pipe or socket that was waited on; or NULL */

	/* What else was waited for, ran or was accessed: a lock, a handler or a mapping. */
	struct stack *variable; /* its name as the resolver finds it: one frame, or none */
	const char *name;	/* interned, like the cgroup's path */
	uint64_t address;	/* for a futex, a hash of the kernel's futex key */
	uint64_t own;		/* the view's private part, such as a futex's real address */

	const char *cgroup;
	uint32_t pid, tid;
	uint32_t cpu;
	union {
		uint32_t hint;	      /* enum wait_hint: what the kernel knew of a wait's cause */
		uint32_t parallelism; /* of a timer's sample: how many threads ran; 0 if unknown */
	};
	uint32_t kind;	   /* one of the view's `kinds`, and below KIND_LIMIT */
	uint32_t overflow; /* 1 if it merges keys that a full table could not keep apart */
	char comm[COMM_SIZE];
	char process[COMM_SIZE];
	struct culprit culprit; /* who is to blame: a waker, or a lock's owner */
};

#define KIND_LIMIT 64

/* These take and drop references to its object and all of its stacks. */
void key_hold(const struct key *key);
void key_release(const struct key *key);
void key_assign(struct key *key, const struct key *other);
/* A copy that borrows the interned stacks, and has NULL for those that are pending. */
struct key key_resolved(const struct key *key);
/* Whether the resolver has yet to name any of its stacks. */
bool key_is_pending(const struct key *key);
/* Replaces resolved handles by their stacks. Returns false while any is pending. */
bool key_resolve(struct key *key);
/* Its name, or else its variable's; NULL if it has neither. */
const char *key_object_name(const struct key *key, struct buffer *scratch);

/* Its thread. */
struct party key_party(const struct key *key);
/* A key that has only a thread. */
struct key key_of_party(const struct party *thread);

struct task_names {
	char comm[COMM_SIZE];
	char process[COMM_SIZE];
};

/* Cuts a thread's name at its first digit, so that worker-1 and worker-2 match. */
void name_keep_prefix(char name[COMM_SIZE]);

/* The parts of a key, as a grouping or a column names them. */
enum key_field {
	BY_STACK = 1 << 0,
	BY_CALLER = 1 << 1, /* the frame that asked for a lock */
	BY_NAME = 1 << 2,
	BY_CGROUP = 1 << 3,
	BY_ADDRESS = 1 << 4,
	BY_PID = 1 << 5,
	BY_TID = 1 << 6,
	BY_CPU = 1 << 7,
	BY_KIND = 1 << 8,
	BY_COMM = 1 << 9,
	BY_OBJECT_ID = 1 << 10, /* see struct entry_type */
	BY_CULPRIT = 1 << 11,
	BY_REASON = 1 << 12,
	BY_OBJECT = 1 << 13, /* its name alone */
	BY_EVERYTHING = (1 << 14) - 1,
	/* The innermost function. It is no part of a key, but a way to read its stack. */
	BY_FUNCTION = 1 << 14,
	BY_UNNAMED_ADDRESS = 1 << 15, /* with it: code with no symbol has a row for each address */
};
