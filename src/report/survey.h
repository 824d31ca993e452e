/*
 * Helps a view to make findings. The view walks its history, and adds each entry to the group that
 * shares its cause, such as one lock. The survey then hands back the groups that are large enough
 * to matter, each with its heaviest thread and culprit, for the view to put into words.
 */
#pragma once

#include "report/query.h"

/* A finding's time, summed over its threads, is at least the window's length divided by this. */
#define WINDOW_DIVISOR 20

/* What the entries of a group have in common. The view chooses; unused fields are zero. */
struct group_key {
	uint64_t identity;
	char process[COMM_SIZE]; /* so the processes of a server that forks are one */
	uint32_t category, kind;
};

struct group {
	struct key heaviest;	      /* borrowed */
	const void *source;	      /* for the view to set, when `heaviest_ns` is of its entry */
	struct long_waits long_waits; /* for the view to add to */

	/* The `name` and `own` of a key that had them. Only some of an object's waiters may. */
	const char *name;
	uint64_t own;

	uint64_t total_ns, heaviest_ns;
	victim_list victims; /* while the survey finishes */
	struct culprit culprit;
	uint64_t culprit_ns;
	bool has_culprit_inside; /* it is one of the threads that wait */
	bool is_estimated;
	bool is_reported; /* by another finding, so it makes none */
};

/* To begin one, set `asked` and zero the rest. */
struct survey {
	const struct view_query *asked;
	struct map groups;
	struct map members; /* from a group and a tid to a struct victim */
	struct culprit_poll culprits;
};

/* Whether the filter box keeps it, by a frame or the thread's name; or in a stall, a victim's. */
bool survey_keeps(const struct survey *survey, const struct key *key);
struct group *survey_add(struct survey *survey, struct group_key group_key, const struct key *key,
			 uint64_t total_ns);

/* Appends the sentence, and fills in the finding. That comes with its time and its victims. */
typedef void group_describer(const void *context, const struct group *group,
			     struct finding *finding, struct buffer *text);

/* Adds a finding for each group that matters, and frees the survey. */
void survey_finish(struct survey *survey, group_describer *describe, const void *context);

/* Appends "worker (tid 812)", or "3 threads of nginx". */
void finding_say_who(const struct finding *finding, struct buffer *text);
