/* The rules that tell from a stack why its thread waits. data/reasons has pxtop's own. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "symbols/language.h"

struct frame;

enum reason {
	REASON_UNKNOWN, /* there is no stack to tell by */
	REASON_PREEMPTED,
	REASON_STOPPED,
	REASON_LOCK,
	REASON_DISK,
	REASON_PAGE_FAULT,
	REASON_MEMORY,
	REASON_NETWORK,
	REASON_PIPE,
	REASON_TERMINAL,
	REASON_CHILD,
	REASON_TIMER,
	REASON_POLL,
	REASON_SIGNAL,
	REASON_PARKED,
	REASON_FUTEX, /* of unknown kind */
	REASON_PAUSE, /* a runtime has stopped its threads, as for its collector */
	REASON_WORKER,
	REASON_OTHER,
	REASONS,
};

const char *reason_name(enum reason reason);

/* Which frames a rule applies to, as the prefix of its name says. */
enum rule_scope {
	SCOPE_KERNEL,
	SCOPE_USER,
	SCOPE_EITHER,
	SCOPE_FUTEX,  /* a program's, in a wait on a futex */
	SCOPE_PARKED, /* a program's, in a wait on a condition variable or the like */
	SCOPE_WAKER,  /* any of the waker's, in a wait on a futex or an io_uring */
};

/*
 * One name from a line of a rules file. Rules are kept in one array in order of priority, so of
 * two, the one at the lower address wins.
 */
struct reason_rule {
	char *pattern;
	char *file_pattern; /* that a frame's source file must match too; or NULL */
	char *description;  /* of what is waited for, such as "a row lock"; or NULL */
	char *lock_kind;    /* such as "rwlock"; or NULL */
	enum rule_scope scope;
	bool names_library; /* the pattern is of a file, and not of a function */
	/* It gives no reason, but marks a frame as not the program's own. */
	bool only_marks_library;
	bool marks_dependency;	/* and that, as a package's rather than the standard library's */
	enum language language; /* of the frames that it marks; native stands for any */
	enum reason reason;
	bool is_idle;
	bool is_queued; /* each waiter for the lock sleeps on a futex of its own */
};

/* The first rules that a frame, or any frame of a stack, matches. Each may be NULL. */
struct matched_rules {
	const struct reason_rule *any_wait;    /* of SCOPE_KERNEL, SCOPE_USER or SCOPE_EITHER */
	const struct reason_rule *futex_wait;  /* of SCOPE_FUTEX */
	const struct reason_rule *parked_wait; /* of SCOPE_PARKED */
	const struct reason_rule *wake_up;     /* of SCOPE_WAKER */
};

/* The one of higher priority. Either may be NULL. */
static inline const struct reason_rule *earlier_rule(const struct reason_rule *a,
						     const struct reason_rule *b)
{
	return a && (!b || a < b) ? a : b;
}

typedef VECTOR(struct reason_rule) reason_rules;

/*
 * Reads the user's file, unless the path is NULL, and then the built-in rules. Free the list even
 * if this fails.
 */
bool reason_rules_load(reason_rules *rules, const char *path, struct error *error);
void reason_rules_free(reason_rules *rules);
/* Sets the frame's `rules`, `is_library` and `is_dependency`. */
void reason_rules_match(const reason_rules *rules, struct frame *frame);
