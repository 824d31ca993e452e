/* perf's own command lines: its subcommands, and the table of options that each one has. */
#pragma once

#include "cli/options.h"

struct perf_option {
	char letter;
	const char *name;
	const char *means; /* the name of the pxtop option that does the same */
};

/* Every list ends with an entry of zeroes. */
struct perf_options {
	const struct perf_option *supported;
	const char *lacking; /* perf's others, between blanks: "M,map-nr-entries stack-skip" */
};

struct perf_command {
	const struct view *view;
	const char *word;
	const struct format *format; /* NULL for record */
	struct perf_options options;
	const char *default_sort;
	const struct alias *sort_keys; /* NULL if they are the view's own */
};

extern const struct perf_command perf_commands[];
/* Those of `perf record`, which `pxtop record` also refuses by name. */
extern const char perf_record_lacking[];

/* Whether this is one of the other subcommands of `perf lock`. */
bool perf_lock_lacks(const char *word);
/* The command that a line's first words name, after any options of `perf VIEW`; or NULL. */
const struct perf_command *perf_command_of(char *const *words);

/*
 * `spelling` is "-x" or "--name", or the start of just one name. Until the subcommand has been
 * passed, only the options of `perf VIEW` count.
 */
const struct option *perf_find_option(const struct perf_command *command, bool is_past_subcommand,
				      const char *spelling, struct error *error);
/* What an option of `perf record` means to pxtop, or NULL. */
const struct option *perf_record_option(const char *spelling);
/* Sets the error and returns true if the spelling is among these. */
bool perf_refuses(const char *command_name, const char *lacking, const char *spelling,
		  struct error *error);

/* Makes the arguments do what the command does, once they have all been read. */
bool perf_command_apply(const struct perf_command *command, struct arguments *arguments,
			struct buffer *sort, struct error *error);
