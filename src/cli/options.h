/* The one table of options, from which both parsing and --help work. */
#pragma once

#include "base/error.h"
#include "session/request.h"

enum action {
	ACTION_RUN,
	ACTION_DOCTOR,
	ACTION_HELP,
	ACTION_VERSION,
};

/* Options whose meaning depends on the views are kept as text until all of those are known. */
struct arguments {
	enum action action;
	struct request request;
	bool whole_machine;
	const char *sort, *group_by;
	bool has_threshold, has_off_cpu_threshold;
	uint64_t threshold_ns, off_cpu_threshold_ns;
};

struct option {
	const char *name;
	char letter;
	const char *value; /* what --help calls it; NULL for a flag */
	const char *help;
	const struct view *view; /* if it is valid only after that one view */
	/* The message need not name the option or repeat the value. */
	bool (*apply)(struct arguments *arguments, const char *value, struct error *error);
};

/* Ends with an entry of zeroes. */
extern const struct option options[];

void print_help(FILE *out);
