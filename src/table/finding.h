/*
 * A finding is one cause of what held threads up: who waited, for what, and who is to blame. It is
 * data first, and a sentence last. report/findings.h says who makes them.
 */
#pragma once

#include "table/history.h"

struct view;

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

typedef VECTOR(struct hop) hop_list;

/* One time that a finding held. */
struct occurrence {
	uint64_t time_ns, wall_ns; /* at which it began */
	uint64_t length_ns;	   /* of a stall */
	uint64_t total_ns;	   /* of all its victims */
};

typedef VECTOR(struct occurrence) occurrence_list;

static inline struct window occurrence_window(const struct occurrence *occurrence)
{
	return (struct window){ occurrence->time_ns, occurrence->time_ns + occurrence->length_ns };
}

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
	hop_list path;
	char *advice;
	char *text;

	/* For the verdict. */
	char *last_victim; /* the process that the cause holds up directly, if that is another */
	char *cause; /* "a frozen file system: /data", if the kind and culprit say too little */

	/* Only of one that is dated: see finding_log.h. The rest of it tells of the last of these.
	 */
	occurrence_list occurrences;
	bool is_stall;
	uint64_t usual_ns; /* for a wait or turn at a stall's place; 0 if there are usually none */

	/* For causes/merge.h. */
	uint64_t root; /* equal in findings that have one cause; 0 if it stands alone */
	enum evidence evidence;
	double least_share; /* from which it is worth telling, if it has no evidence */
};

/* As in JSON and in files. */
const char *finding_kind_name(enum finding_kind kind);
/* What it has in common with a finding of the same cause at another time. It is made of names. */
uint64_t finding_cause_identity(const struct finding *finding);

/* Replaces one of a finding's texts. */
void finding_set(char **text, const char *format, ...) PRINTF_LIKE(2);
/* The same, with a text that may be NULL. */
void finding_copy(char **text, const char *other);
void finding_add_hop(struct finding *finding, const char *name, uint32_t pid, const char *format,
		     ...) PRINTF_LIKE(4);
/* The copy has texts and references of its own. */
struct finding finding_clone(const struct finding *finding);
/* Only for one that holds its key, as it does once it is in a list. */
void finding_free(struct finding *finding);

/* It must be dated. */
static inline const struct occurrence *finding_last_occurrence(const struct finding *finding)
{
	return &finding->occurrences.items[finding->occurrences.count - 1];
}

static inline bool occurrence_is_nearly_longest(const struct occurrence *occurrence,
						uint64_t longest_ns)
{
	return occurrence->length_ns >= longest_ns / 3 * 2;
}

/* The one that its text tells of: the last that is nearly as long as the longest. */
const struct occurrence *finding_told_occurrence(const struct finding *finding);
