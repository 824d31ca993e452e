/* The command that pxtop launches and watches. */
#pragma once

#include <signal.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

struct command {
	pid_t pid; /* 0 before it starts and after it ends */
	bool ended;
	int status;	  /* as a shell would give it */
	int fatal_signal; /* 0 if it called exit */
	bool was_stopped; /* it still ran when pxtop ended */
	bool detached;
	int output_fd;
	struct buffer output; /* the end of what a detached command has written */
	size_t output_dropped;
};

/* What pxtop has changed for itself, and the command must not inherit. */
struct inheritance {
	const sigset_t *signal_mask;
	struct rlimit open_files;
};

/*
 * A detached command gets no terminal: its input is empty, and what it would have written to the
 * terminal is kept for command_replay(). Redirected streams stay as they are.
 */
bool command_start(struct command *command, char *const *arguments, bool detached,
		   const struct inheritance *inheritance, struct error *error);
void command_read_output(struct command *command);
/* Returns true if the command has just ended. */
bool command_reap(struct command *command);
/*
 * Ends a command that still runs. It has not done its work, so its status is then not 0, whatever
 * it exits with. The exception is `time_is_up`: the user asked for a run of that length, and has
 * had it.
 */
void command_stop(struct command *command, bool time_is_up);
/* Writes the kept output to standard output, and frees it. */
void command_replay(struct command *command);
/* Says on standard error how the command ended, unless it did so by itself. */
void command_report(const struct command *command);
