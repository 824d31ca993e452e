/*
 * What the user has asked of one run: the parsed command line, on top of the configuration file. It
 * does not change once the run begins. What the screen's keys can change is in a struct display.
 */
#pragma once

#include "base/typed_time.h"
#include "export/export.h"
#include "recording/recorder.h"
#include "recording/store/keeper.h"

#define DEFAULT_RECORDING "perf.data"

enum idle_choice {
	IDLE_AUTO, /* hidden on the screen, when the whole machine is watched */
	IDLE_SHOW,
	IDLE_HIDE,
};

enum theme {
	THEME_AUTO, /* colours that read on any background */
	THEME_DARK,
	THEME_LIGHT,
	THEME_MONO,
};

#define WHOLE_RUN UINT64_MAX
#define ONE_TICK 1

struct screen_options {
	const struct view *opening_view; /* NULL for pxtop's choice */
	uint64_t window_ns;		 /* 0 for the default; or ONE_TICK or WHOLE_RUN */
	enum theme theme;
	bool ignores_mouse;
};

struct watch_options {
	const char *directory;
	struct store_limits limits;
};

/* What a change for the worse must exceed for diff to fail. */
struct regression_limit {
	bool is_given;
	bool is_share; /* in SHARE_UNIT, of the time that was not idle before */
	uint64_t size; /* or else in nanoseconds, for each second or run */
};

struct diff_options {
	struct diff_side {
		const char *input;
		struct time_range times;
	} sides[2];
	struct regression_limit limit;
};

struct command_line {
	struct dataset_options dataset;
	const char *cgroup;   /* as it was typed */
	char *const *command; /* NULL if there is none */
	bool follows_culprits;

	const char *input;	 /* NULL for a live run */
	struct window time;	 /* either end may be 0 */
	struct time_range times; /* the same by the wall clock */
	bool is_demo, is_recording, is_watching;
	struct record_options record;
	struct watch_options watch;
	struct diff_options diff;

	struct screen_options screen;
	uint64_t history_bytes;
	enum idle_choice idle;

	bool batch;
	bool awaits_interrupt; /* with no command, as perf does */
	uint64_t duration_ns;  /* 0 if it was not given, like the next two */
	uint64_t interval_ns;
	uint64_t count;
	const char *output;
	struct export_options export;
	uint32_t verbosity;
	bool quiet;
	word_list texts; /* that other members point into */
};

void command_line_init(struct command_line *line);
void command_line_free(struct command_line *line);
/* Checks that the files and tasks that it names exist, and looks up its processes and cgroup. */
bool command_line_resolve(struct command_line *line, struct error *error);

bool command_line_hides_idle(const struct command_line *line);
/* Whether its batch output has them. */
bool command_line_wants_findings(const struct command_line *line, const struct display *display);
/* The fields of a view's keys that its batch output tells apart. The rest can be merged. */
uint32_t command_line_fields_in_use(const struct command_line *line, const struct display *display,
				    const struct view *view);
/* "machine", "pid 812", "nginx (9 processes)" or "sleep 3". The target is the data set's, which may
 * have a file's CPUs. */
void command_line_describe_target(const struct command_line *line, const struct target *target,
				  struct buffer *out);
