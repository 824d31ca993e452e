/* The lines at which samples have fallen, and what watching them has found. */
#pragma once

#include "collect/memory/callers.h"
#include "collect/memory/data_maps.h"
#include "collect/memory/watch.h"
#include "table/key.h"

enum finding {
	FINDING_NONE,
	FINDING_CONFIRMED,
	FINDING_CLEARED,
	FINDING_DOUBTED,
};

struct site_key {
	uint64_t code;
	uint64_t address; /* in its own process */
	uint32_t pid, tid, cpu;
	uint32_t shape;
};

/* One instruction's accesses to one place. */
struct site {
	uint64_t samples; /* since the last tick */
	uint64_t hits;	  /* in the trial that confirmed the line */
	uint64_t first_ns, seen_ns;
	struct callers callers;
	bool is_gone; /* its thread has exited */
	char comm[COMM_SIZE], process[COMM_SIZE];
};

struct suspect {
	uint64_t address;
	char *mapping;
	struct map sites;
	uint64_t samples; /* since the last tick */
	double weight;	  /* its samples, which fade */
	uint64_t seen_ns;
	bool is_nominated;
	enum finding finding;
	bool was_confirmed;	   /* at some time since the last tick */
	uint64_t due_ns, pause_ns; /* of its next trial, and before it */
};

/* All zeroes is empty. */
struct suspects {
	struct map by_line;
	double weight;
	uint64_t faded_ns;
};

struct suspect *suspects_obtain(struct suspects *suspects, const struct line_place *place);
/* NULL if the line has too many already. */
struct site *suspect_site(struct suspect *suspect, const struct site_key *key,
			  const struct key *who, uint64_t time_ns);
void suspects_bury(struct suspects *suspects, uint32_t tid);
/* Nominates the lines that have this share, and forgets those that have long been idle. */
void suspects_review(struct suspects *suspects, uint64_t share, uint64_t now);
/* The nominated line that most needs a trial now, or NULL. */
struct suspect *suspects_next(const struct suspects *suspects, uint64_t now);
/* Takes the outcome of a trial, and sets the time of the next. */
void suspect_judge(struct suspect *suspect, enum watch_result result, uint64_t now);
void suspects_clear(struct suspects *suspects);
