/*
 * A session is one run of pxtop. It drives a data set from the event loop (loop.h), starts and ends
 * the user's command (command.h), and notices when the target is gone (target_life.h). For the
 * screen it also keeps a timeline (report/timeline.h) and bounds the history (ageing.h).
 *
 * Four callers run one: batch.h prints snapshots, record.h writes a recording, watch.h a store, and
 * ui/screen.h draws. Each waits, ticks, and then queries the data set through report/.
 */
#pragma once

#include "report/timeline.h"
#include "session/command.h"
#include "session/command_line.h"
#include "session/loop.h"

struct session;

/*
 * Loads the display's views, and fails only if none can run. It completes the command line and the
 * display with what it finds out. Both must outlive it.
 */
struct session *session_create(struct command_line *line, struct display *display,
			       struct error *error);
/* Ends the command, and returns the status that it calls for. All tables must have been freed. */
int session_destroy(struct session *session);

struct dataset *session_dataset(const struct session *session);

/* Starts counting, and then the command. A recording needs this only for session_wait(). */
bool session_begin(struct session *session, struct error *error);
/* Makes session_wait() return that event whenever the descriptor is readable. */
bool session_watch(struct session *session, int fd, enum loop_event event);
/*
 * Keeps the rings drained until the deadline or something for the caller, and returns the bits of
 * enum loop_event. EVENT_CHILD means that the command has ended, or with no command, the target.
 */
uint32_t session_wait(struct session *session, uint64_t deadline_ns);
/* Starts a view that the display did not begin with. If that fails, the view has a problem. */
void session_start_view(struct session *session, const struct view *view);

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

/* Plays a recording on, as one tick, to about that time. Every stack is then named. */
bool session_play(struct session *session, uint64_t until_ns, struct error *error);
/* Plays all of it, onto the timeline. */
bool session_play_in_slices(struct session *session, struct error *error);
/* Likewise, with another time of a store in place of the one that has been played. */
bool session_play_time(struct session *session, struct wall_range wanted, struct error *error);

/* It is empty in batch. */
const timeline *session_timeline(const struct session *session);
/* Gives the newest slices their loads. */
void session_measure_slices(struct session *session);
/* Makes old slices smaller, but for those in the paused window. */
void session_age(struct session *session, struct window paused);
/* Takes a tick, and forgets all up to there. */
void session_reset(struct session *session);

/* The run ends because --duration or --count says so, which the command's status will tell. */
void session_note_time_is_up(struct session *session);
/* How the target ended, in words; NULL while it lives. */
const char *session_target_end(const struct session *session);
const struct command *session_command(const struct session *session);

const word_list *session_warnings(const struct session *session);
bool session_has_new_warnings(const struct session *session);
/* Prints those that it has not printed before. */
void session_print_warnings(struct session *session);
