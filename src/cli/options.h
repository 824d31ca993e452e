/*
 * This directory reads the command line and the configuration file, and has the commands that run
 * no session: --help, info and doctor.
 *
 * This is the one table of options, from which parsing (parse.h) and --help both work. Each option
 * has a handler (handlers.h) that fills in a struct arguments, and finish.h checks the whole.
 * configuration.h sets defaults through the same handlers. perf_commands.h maps perf's own command
 * lines onto the same options.
 */
#pragma once

#include "base/error.h"
#include "session/command_line.h"

enum action {
	ACTION_RUN,
	ACTION_DIFF,
	ACTION_INFO,
	ACTION_LIST_EVENTS,
	ACTION_DOCTOR,
	ACTION_HELP,
	ACTION_VERSION,
};

/* Options whose meaning depends on the views are kept as text until all of those are known. */
struct arguments {
	enum action action;
	struct command_line line;
	struct display display;
	bool whole_machine;
	bool is_live; /* perf's -b */
	bool adds_offcpu;
	bool has_memory_options;
	bool has_overhead;
	bool has_format;
	bool outputs_to_stdout; /* by -o - */
	const char *sort, *group_by, *configuration;
	const char *screen_option; /* one that was given, and does nothing in batch */
	bool has_threshold, has_off_cpu_threshold;
	uint64_t threshold_ns, off_cpu_threshold_ns;
};

void arguments_init(struct arguments *arguments);
void arguments_free(struct arguments *arguments);

/* What pxtop has been asked to do. An option is refused where it would have no effect. */
enum mode {
	MODE_LIVE = 1 << 0,
	MODE_FILE = 1 << 1,
	MODE_RECORD = 1 << 2,
	MODE_INFO = 1 << 3,
	MODE_WATCH = 1 << 4,
	MODE_DIFF = 1 << 5,
	MODE_SHOW = MODE_LIVE | MODE_FILE,
	MODE_CAPTURE = MODE_LIVE | MODE_RECORD,
	MODE_RUN = MODE_SHOW | MODE_RECORD,
	MODE_ANY = MODE_RUN | MODE_INFO | MODE_WATCH | MODE_DIFF,
};

#define MODE_COUNT 6

/* The message need not name the option or repeat the value. */
typedef bool option_handler(struct arguments *arguments, const char *value, struct error *error);

struct option {
	const char *name;
	const char *value; /* what --help calls it; NULL for a flag */
	const char *help;  /* NULL if only perf's command lines can name it */
	uint32_t modes;
	char letter;
	bool takes_path;	 /* which may begin with ~ */
	const struct view *view; /* if it is valid only after that one view */
	option_handler *apply;
};

/* Ends with an entry of zeroes. */
extern const struct option options[];

/* The view's own option of that name, or else the general one. */
const struct option *option_named(const char *name, const struct view *view);
void print_help(FILE *out);
