/* pxtop: shows live where time goes that top cannot see. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/charset.h"
#include "base/file.h"
#include "base/limits.h"
#include "cli/diff.h"
#include "cli/doctor.h"
#include "cli/info.h"
#include "cli/parse.h"
#include "collect/memory/hardware.h"
#include "session/batch.h"
#include "session/record.h"
#include "session/watch.h"
#include "ui/screen.h"
#include "ui/terminal.h"

#define EXIT_USAGE 2

static void exit_out_of_memory(void)
{
	const char *remedy = limit_remedy(ENOMEM);

	terminal_restore();
	fprintf(stderr, "pxtop: out of memory. %s\n",
		remedy ? remedy : "Watch fewer processes, or leave out --exact");
	_exit(EXIT_FAILURE);
}

/*
 * libdw asserts that some of its allocations succeed. abort() may also come from inside malloc(),
 * so nothing here uses the heap.
 */
static void explain_abort(int signal)
{
	if (limits_leave_little_memory())
		exit_out_of_memory();
	terminal_restore();
	raise(signal);
}

static void do_nothing(int signal)
{
	(void)signal;
}

/*
 * A write past ulimit -f should fail with EFBIG, and not kill pxtop. The command would inherit an
 * ignored signal, but exec resets one that is caught.
 */
static void survive_file_size_limit(void)
{
	if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
		signal(SIGXFSZ, SIG_IGN);
}

/* A BPF map or perf event that took a closed stream's number would be written to. */
static void fill_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY);
	}
}

/* The keeper is NULL unless it is watching. */
static bool run_session(struct session *session, struct keeper *keeper,
			const struct command_line *line, struct display *display,
			struct error *error)
{
	if (keeper)
		return watch_run(session, keeper, line, display, error);
	if (line->is_recording)
		return record_run(session, line, display, error);
	if (line->batch)
		return batch_run(session, line, display, error);
	return screen_run(session, line, display, error);
}

static int run(struct command_line *line, struct display *display)
{
	struct error error;
	struct keeper *keeper =
		line->is_watching ? keeper_open(line->watch.directory, line->watch.limits, &error)
				  : NULL;
	struct session *session =
		keeper || !line->is_watching ? session_create(line, display, &error) : NULL;
	bool succeeded = session && run_session(session, keeper, line, display, &error);

	if (keeper && !session)
		keeper_close(keeper);
	if (!succeeded)
		complain("%s", error.message);

	int command_status = session ? session_destroy(session) : 0;

	return succeeded ? command_status : EXIT_FAILURE;
}

/* It has the limits that a run would have. */
static bool run_doctor(const struct command_line *line)
{
	struct error error;

	raise_open_files();
	if (limits_check_descriptors(&error))
		return doctor_run(stdout, line);
	complain("%s", error.message);
	return false;
}

static int act(struct arguments *arguments)
{
	bool succeeded = true;
	struct error error;

	switch (arguments->action) {
	case ACTION_RUN:
		return run(&arguments->line, &arguments->display);
	case ACTION_DIFF:
		return diff_run(arguments);
	case ACTION_INFO:
		succeeded = info_run(stdout, &arguments->line, &error);
		if (!succeeded)
			complain("%s", error.message);
		break;
	case ACTION_LIST_EVENTS:
		succeeded = hardware_list_events(stdout, &arguments->line.dataset.capture.memory,
						 &error);
		if (!succeeded)
			complain("%s", error.message);
		break;
	case ACTION_DOCTOR:
		succeeded = run_doctor(&arguments->line);
		break;
	case ACTION_HELP:
		print_help(stdout);
		break;
	case ACTION_VERSION:
		puts(PACKAGE_STRING);
		break;
	}
	if (fflush(stdout)) {
		complain("cannot write to standard output: %s", strerror(errno));
		succeeded = false;
	}
	return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int count, char **words)
{
	struct arguments arguments;
	struct error error;
	int status = EXIT_USAGE;

	(void)count;
	fill_standard_streams();
	survive_file_size_limit();
	limits_adapt_heap();
	sigaction(SIGABRT,
		  &(struct sigaction){ .sa_handler = explain_abort, .sa_flags = SA_RESETHAND },
		  NULL);
	memory_on_exhaustion(exit_out_of_memory);
	charset_adopt();
	if (parse_arguments(words, &arguments, &error))
		status = act(&arguments);
	else
		complain("%s (see pxtop --help)", error.message);
	arguments_free(&arguments);
	return status;
}
