/* Everything that a user asks of one run. */
#pragma once

#include "base/error.h"
#include "collect/scope.h"
#include "export/export.h"
#include "recording/recorder.h"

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

struct request {
	VECTOR(const struct view *) views; /* to start with, in the order named */
	bool names_views;
	struct view_settings settings[VIEW_COUNT];
	struct stack_filter stack_filter;
	enum idle_choice idle;

	struct scope scope;
	const char *cgroup;
	char *const *command; /* NULL if there is none */

	const char *input;  /* NULL for a live run */
	struct window time; /* either end may be 0 */
	bool is_demo, is_recording;
	struct record_options record;

	struct screen_options screen;
	uint64_t history_bytes;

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

void request_init(struct request *request);
void request_free(struct request *request);

bool request_has_view(const struct request *request, const struct view *view);
/* Whether its batch output has them. */
bool request_wants_findings(const struct request *request);

/* Checks that what the request names exists, and looks up its cgroup. */
bool request_resolve_target(struct request *request, struct error *error);
/* "machine", "pid 812" or "sleep 3" */
void request_describe_target(const struct request *request, struct buffer *out);
