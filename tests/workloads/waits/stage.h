/*
 * Plays several kinds of wait at once, in any language, and prints how long each kind slept.
 * Usage of each program: PROGRAM WAITERS long|often [KIND]
 *
 * A kind has its waiters and one leader, and is played in rounds. In each, the leader calls lead(),
 * which takes the lock if there is one, calls stage_hold(), and then lets the waiters go. Each
 * waiter calls wait() once. Between rounds they meet through pipes, so that every futex wait is
 * the kind's own. The first rounds are brief, so no later one finds a primitive unused.
 */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#define STAGE_MAX_WAITERS 1000

struct kind {
	const char *name;   /* of its threads; its waiters' function is NAME_wait */
	const char *reason; /* that a profiler should give */
	void (*wait)(long waiter);
	void (*lead)(void);
	void (*run)(void); /* for the leader to run instead, if a runtime starts the waiters */
};

#define KIND(name, reason)                                                                         \
	{                                                                                          \
#name, reason, name##_wait, name##_lead, NULL                                      \
	}

/* Returns the number of waiters that each kind has. */
long stage_set_up(int count, char **words);
void stage_play(const struct kind *kinds, long count);

/* Lets the waiters call wait(), and sleeps while they do. */
void stage_hold(void);
/* Counted from 1, in the calling thread's kind. */
long stage_round(void);

/* The rest is for run(). A thread that a runtime started must first join its leader's scene. */
struct scene *stage_scene(void);
void stage_join(struct scene *scene);
void stage_be_leader(void);
void stage_be_waiter(long waiter);
/* Begins a round, and returns how long to hold it. After the last it returns 0. */
long stage_next_hold_ns(void);
void stage_begin_wait(void);
void stage_end_wait(void);

#ifdef __cplusplus
}
#endif
