/*
 * The candidate lines: those at which samples have fallen, and what their trials have shown.
 * software.h defines the words.
 */
#pragma once

#include "collect/memory/callers.h"
#include "collect/memory/data_maps.h"
#include "collect/memory/watch.h"
#include "table/key.h"

enum candidate_state {
	CANDIDATE_UNTRIED,   /* no trial has had a result */
	CANDIDATE_CONFIRMED, /* it is contended */
	CANDIDATE_CLEARED,   /* it is private, or hardly written */
	CANDIDATE_DOUBTED,   /* several threads use it, but were not seen to at one time */
};

struct site_key {
	uint64_t code;
	uint64_t address; /* in its own process */
	uint32_t pid, tid, cpu;
	uint32_t shape; /* from access_pack() */
};

/* One instruction's accesses to one place. */
struct site {
	uint64_t samples; /* since the last tick */
	uint64_t hits;	  /* in the trial that confirmed the line */
	uint64_t first_ns, seen_ns;
	struct callers callers;
	enum access_check check; /* see site_check.h */
	uint64_t checked_ns;
	bool has_exited; /* its thread has exited */
	char comm[COMM_SIZE], process[COMM_SIZE];
};

struct candidate {
	uint64_t address;
	char *mapping;
	struct map sites; /* from a struct site_key */
	uint64_t samples; /* since the last tick */
	double weight;	  /* its samples, halved every second */
	uint64_t seen_ns;
	bool is_nominated;
	enum candidate_state state;
	bool was_confirmed; /* at some time since the last tick */
	uint64_t due_ns;    /* when its next trial may be; 0 before the first */
	uint64_t pause_ns;  /* between trials, which back off */
};

/* All zeroes is empty. */
struct candidates {
	struct map by_line; /* from a struct line_key */
	double weight;	    /* of all samples, with or without a line */
	uint64_t decayed_ns;
};

/* Finds or adds it. It lasts until candidates_nominate() forgets it. */
struct candidate *candidates_obtain(struct candidates *candidates, const struct line_place *place);
/* NULL if the line has too many already. */
struct site *candidate_obtain_site(struct candidate *candidate, const struct site_key *key,
				   const struct key *names, uint64_t time_ns);
/* Marks the sites of a thread that has exited, and brings the trials of their lines forward. */
void candidates_mark_exited(struct candidates *candidates, uint32_t tid);
/* Nominates the lines that have this share, and forgets those that have long been idle. */
void candidates_nominate(struct candidates *candidates, uint64_t share, uint64_t now);
/* The nominated line that most needs a trial now, or NULL. */
struct candidate *candidates_next(const struct candidates *candidates, uint64_t now);
/* Takes the outcome of a trial, and sets the time of the next. */
void candidate_end_trial(struct candidate *candidate, enum watch_result result, uint64_t now);
void candidates_clear(struct candidates *candidates);
