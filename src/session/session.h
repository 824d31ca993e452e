/* One run: wires the sources or a recording, the resolver and the command to the event loop. */
#pragma once

#include "insight/findings.h"
#include "session/command.h"
#include "session/loop.h"
#include "session/request.h"
#include "session/timeline.h"

struct session;

/* Loads the request's views. It fails only if none can run. The request must outlive it. */
struct session *session_create(struct request *request, struct error *error);
/* Ends the command, and returns the status that it calls for. All tables must have been freed. */
int session_destroy(struct session *session);

/* Starts counting, and then the command. A recording needs this only for session_wait(). */
bool session_begin(struct session *session, struct error *error);
bool session_watch_keys(struct session *session, int fd);
/*
 * Keeps the rings drained until the deadline or something for the caller, and returns the bits of
 * enum loop_event. EVENT_CHILD means that the command has ended, or with no command, the target.
 */
uint32_t session_wait(struct session *session, uint64_t deadline_ns);

/* The time at which the latest tick ended, or counting began. */
uint64_t session_time_ns(const struct session *session);

/* The latest that the next tick should be, if snapshots are due at `due_ns`. */
uint64_t session_next_tick_ns(const struct session *session, uint64_t due_ns);

enum tick_purpose {
	TICK_ROUTINE,  /* never waits for the resolver */
	TICK_SNAPSHOT, /* returns with every stack named */
	TICK_LAST,
};

void session_tick(struct session *session, enum tick_purpose purpose);
/* Takes a last tick and stops capturing. The history can still be queried. */
void session_end(struct session *session);
/* Whether the stacks of the latest tick have all been named. */
bool session_is_resolved(const struct session *session);

/* The part of a recording that is to be played. */
struct window session_extent(const struct session *session);
/* Plays a recording on, as one tick, to about that time. Every stack is then named. */
bool session_play(struct session *session, uint64_t until_ns, struct error *error);
/* Plays all of it, onto the timeline. */
bool session_play_in_slices(struct session *session, struct error *error);
/* The length from which a recording has every direct event; 0 for a live view. */
uint64_t session_direct_floor_ns(const struct session *session, const struct view *view);

/* Starts a view that the request did not name. If it fails, it has a problem. */
void session_start_view(struct session *session, const struct view *view);
bool session_view_runs(const struct session *session, const struct view *view);
/* "bpf", "perf" or "file"; NULL if it does not run. */
const char *session_view_source(const struct session *session, const struct view *view);
/* Why a view cannot run, or NULL. */
const char *session_view_problem(const struct session *session, const struct view *view);

enum threshold_unit {
	THRESHOLD_NS,
	THRESHOLD_CYCLES, /* the hardware engine's load latency */
	THRESHOLD_SHARE,  /* the smallest that the software engine shows */
};

struct threshold {
	enum threshold_unit unit;
	uint64_t value;
};

struct threshold session_threshold(const struct session *session, const struct view *view);
/* Changes the view's setting, and its value in the kernel. It leaves the history alone. */
void session_set_threshold(struct session *session, const struct view *view, uint64_t value);

/* What to ask of a view, beside the request's present settings. */
struct question {
	const struct view *view;
	struct window window;
	uint32_t fields; /* to group by */
	bool lists_open;
	finding_list *findings; /* for the threads view to fill in as it goes; or NULL */
};

/* Builds a table from the whole ticks in the window. */
void session_query(const struct session *session, const struct question *question,
		   struct table *table);
/* Fills in what one row of such a table has in each point's window: its time, delay or samples. */
void session_trend(const struct session *session, const struct question *question,
		   const struct row_key *key, trend *points);
/* From all the views that run. The caller frees them before the session. */
void session_find(const struct session *session, struct window window, finding_list *findings);
/* What a format needs of a view. The caller frees its table. */
struct view_snapshot session_snapshot(const struct session *session, const struct view *view,
				      const struct format *format, struct window window,
				      bool is_last);
/* One more than the highest CPU that a key can have; 0 if that is not known. */
uint32_t session_cpu_count(const struct session *session);
bool session_hides_idle(const struct session *session);
/* Drops what lies wholly in the window, in every view. */
void session_forget(struct session *session, struct window window);
/* Merges all ticks into one, for a caller that will only ask for the whole, as now grouped. */
void session_merge(struct session *session);

const timeline *session_timeline(const struct session *session);
/* Gives the newest slices their loads. */
void session_measure_slices(struct session *session);

/* Makes old slices smaller, but for those in the held window. */
void session_age(struct session *session, struct window held);
/* Takes a tick, and forgets all up to there. */
void session_reset(struct session *session);

/* The run ends because --duration or --count says so, which the command's status will tell. */
void session_note_time_is_up(struct session *session);
/* How the target ended, in words; NULL while it lives. */
const char *session_target_end(const struct session *session);
const struct command *session_command(const struct session *session);
const word_list *session_warnings(const struct session *session);
/* Prints those that it has not printed before. */
void session_print_warnings(struct session *session);
