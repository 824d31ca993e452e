/*
 * A finding is one cause of what held threads up in a window: who waited, for what, and who is to
 * blame. It is data first, and a sentence last. Each view makes its own, in what its `rows.find`
 * names, and causes/ explains those that are waits. query.h gathers them.
 */
#pragma once

#include "dataset/view.h"

#define FINDING_LIMIT 10

enum finding_kind {
	FINDING_LOCK,
	FINDING_DEADLOCK,
	FINDING_PEER,
	FINDING_LOOP,
	FINDING_BUSY,
	FINDING_SATURATION,
	FINDING_NEIGHBOUR,
	FINDING_QUOTA,
	FINDING_STEAL,
	FINDING_INTERRUPT,
	FINDING_DISK,
	FINDING_WRITEBACK,
	FINDING_MEMORY,
	FINDING_FILE_SYSTEM,
	FINDING_KERNEL,
	FINDING_STOPPED,
	FINDING_PAUSE,
	FINDING_CACHE_LINE,
	FINDING_KINDS,
};

/* How far what is known of a cause is out of the ordinary. */
enum evidence {
	EVIDENCE_NONE,
	EVIDENCE_SLOW,	  /* the waits are long */
	EVIDENCE_CULPRIT, /* a limit is reached, a resource is full, or a process is stuck */
};

struct victim {
	struct party thread;
	uint64_t total_ns;
};

typedef VECTOR(struct victim) victim_list;

/* One step on the way from the victims to the cause. */
struct hop {
	char *name; /* of a process, a lock, a device or a cgroup */
	uint32_t pid;
	char *evidence;
};

/* It owns its texts, which are untrusted. All but `text` may be NULL. */
struct finding {
	enum finding_kind kind;
	/* The row with the evidence is that of `key`, in this view and grouping. */
	const struct view *view;
	const char *grouping;
	struct key key; /* it has references to the stacks */

	uint64_t total_ns;
	victim_list victims; /* the worst first */
	double share;	     /* of the victims' time */
	double busy_share;   /* of the part of that which is not idle */
	bool awaits_itself;  /* the other end of its pipe or socket is in the same process */
	bool is_estimated;   /* its time, its threads or its culprit rest on samples */

	char *object, *culprit;
	uint32_t culprit_pid, culprit_tid;
	VECTOR(struct hop) path;
	char *advice;
	char *text;

	/* For the verdict. */
	char *last_victim; /* the process that the cause holds up directly, if that is another */
	char *cause; /* "a frozen file system: /data", if the kind and culprit say too little */

	/* For causes/merge.h. */
	uint64_t root; /* equal in findings that have one cause; 0 if it stands alone */
	enum evidence evidence;
	double least_share; /* from which it is worth telling, if it has no evidence */
};

/* All zeroes is none. */
struct findings {
	VECTOR(struct finding) list;
	char *verdict;		       /* one sentence; NULL until they have been ranked */
	size_t deadlocks;	       /* also those for which the list had no room */
	bool has_searched[VIEW_LIMIT]; /* views that need not be asked again */
};

const char *finding_kind_name(enum finding_kind kind);
/* Replaces one of a finding's texts. */
void finding_set(char **text, const char *format, ...) PRINTF_LIKE(2);
/* The same, with a text that may be NULL. */
void finding_copy(char **text, const char *other);
void finding_add_hop(struct finding *finding, const char *name, uint32_t pid, const char *format,
		     ...) PRINTF_LIKE(4);
/* Only for one that findings_add() has taken. */
void finding_free(struct finding *finding);

/* Takes over the finding, copies the text, and takes references to the key's stacks. */
void findings_add(struct findings *findings, struct finding finding, const struct buffer *text);
/*
 * Puts the most important first, and keeps FINDING_LIMIT. The first gives the verdict. With none, a
 * verdict that a view has given stays.
 */
void findings_rank(struct findings *findings);
void findings_free(struct findings *findings);
