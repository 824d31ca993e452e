/* The inside of a session, for the files of this directory. */
#pragma once

#include "collect/source.h"
#include "recording/replay.h"
#include "session/progress_bar.h"
#include "session/session.h"
#include "session/target_life.h"

struct running_view {
	struct source *source;	       /* NULL unless it is capturing */
	const struct decoder *decoder; /* NULL unless it comes from a file */
	const char *source_name;
	bool began;
	bool must_reopen; /* its settings have changed */
	bool is_partial;  /* offcpu's collector runs only for the lock view */
	struct aggregator aggregator;
	struct error problem;
};

struct session {
	struct request *request;
	struct loop loop;
	struct context *ctx;
	struct running_view views[VIEW_COUNT];
	struct command command;
	struct target_life target;
	const char *target_end; /* how the target ended; NULL while it lives */
	bool has_stop_signal;
	bool time_is_up;
	struct rlimit open_files;
	uint64_t time_ns, previous_time_ns;
	uint64_t stacks_at_tick;
	uint32_t deferred_events; /* they came during a tick, and the next wait returns them */
	size_t warnings_printed;
	timeline slices; /* empty in batch */

	/* Of a file. */
	struct recording *recording;
	struct replay *replay;
	struct window extent;
	struct progress_bar progress;
};

#define for_each_running(running, session)                                                         \
	for (struct running_view *running = (session)->views;                                      \
	     running < (session)->views + VIEW_COUNT; running++)                                   \
		if (running->source)

/* Opens the request's file, and sets up the views that it can show. */
bool playback_set_up(struct session *session, struct error *error);

/* Puts the latest tick on the timeline. */
void session_add_slice(struct session *session);

/* Joins slices of a recording while they hold too much. */
void session_join_played_slices(struct session *session);
/* Downsamples every tick, if that is what --max-memory takes. */
void session_keep_to_cap(struct session *session);

/* The fields that a query under the view's present settings tells apart. */
uint32_t session_fields_in_use(const struct session *session, const struct view *view);
/* Whether a recording takes the view from its own history, and not as its decoder's events. */
bool session_records_ticks(const struct session *session, const struct view *view);

static inline bool source_is_bpf(const struct source *source)
{
	return !strcmp(source->type->name, "bpf");
}

static inline struct running_view *running_of(struct session *session, const struct view *view)
{
	return &session->views[view_index(view)];
}

static inline const struct history *history_of(const struct session *session,
					       const struct view *view)
{
	return &session->views[view_index(view_source(view))].aggregator.history;
}

static inline struct view_settings *settings_of(const struct session *session,
						const struct view *view)
{
	return &session->request->settings[view_index(view)];
}

void sources_choose_engine(struct session *session);
/* Opens a view's source, unless it is open. If that fails, the view has a problem. */
bool sources_open(struct session *session, const struct view *view);
/* Opens a view's BPF collector for the sake of another view. A failure is no problem. */
void sources_open_helper(struct session *session, const struct view *view);
/* Opens what the open sources need, and tells them of each other. */
void sources_connect(struct session *session);
/* Opens all that a view draws on. Returns whether it runs. */
bool sources_open_view(struct session *session, const struct view *view);
void sources_finish_loading(struct session *session);
/* Starts those that have not begun. */
void sources_begin(struct session *session, uint64_t start_ns);
/* Opens anew those whose settings have changed. */
void sources_reopen(struct session *session);
