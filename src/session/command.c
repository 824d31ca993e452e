/* The command that pxtop launches and watches. */
#include "session/command.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/sink.h"

#define OUTPUT_LIMIT ((size_t)1 << 20)
#define STOP_POLLS 200
#define STOP_POLL_US 10000

static void detach_from_terminal(int output_fd)
{
	setsid();
	if (isatty(STDIN_FILENO))
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
		if (isatty(fd))
			dup2(output_fd, fd);
	}
}

/* A successful exec closes `report_fd`. Otherwise the parent reads errno from it. */
static _Noreturn void become(char *const *arguments, const struct inheritance *inheritance,
			     int output_fd, int report_fd)
{
	if (output_fd >= 0)
		detach_from_terminal(output_fd);
	setrlimit(RLIMIT_NOFILE, &inheritance->open_files);
	sigprocmask(SIG_SETMASK, inheritance->signal_mask, NULL);
	execvp(arguments[0], arguments);

	int code = errno;

	_exit(write(report_fd, &code, sizeof(code)) == sizeof(code) ? 127 : 126);
}

/* Returns 0 or an errno. */
static int spawn(struct command *command, char *const *arguments,
		 const struct inheritance *inheritance, int output_fd)
{
	int report[2], code = 0;

	if (pipe2(report, O_CLOEXEC))
		return errno;

	pid_t pid = fork();

	if (!pid)
		become(arguments, inheritance, output_fd, report[1]);
	if (pid < 0)
		code = errno;
	close(report[1]);
	if (pid > 0 && read(report[0], &code, sizeof(code)) > 0)
		waitpid(pid, NULL, 0);
	close(report[0]);
	command->pid = code ? 0 : pid;
	return code;
}

bool command_start(struct command *command, char *const *arguments, bool detached,
		   const struct inheritance *inheritance, struct error *error)
{
	int output[2] = { -1, -1 };
	int code = detached && pipe2(output, O_CLOEXEC) ? errno : 0;

	command->detached = detached;
	command->output_fd = output[0];
	if (!code)
		code = spawn(command, arguments, inheritance, output[1]);
	close_fd(&output[1]);
	if (command->output_fd >= 0)
		fcntl(command->output_fd, F_SETFL, O_NONBLOCK);
	if (!code)
		return true;

	const char *remedy = code == EAGAIN ? limit_remedy_for_task() : limit_remedy(code);

	if (remedy)
		return fail(error, "cannot run '%s': %s. %s", arguments[0], strerror(code), remedy);
	return fail(error, "cannot run '%s': %s", arguments[0], strerror(code));
}

void command_read_output(struct command *command)
{
	char chunk[65536];

	if (!command->detached || command->output_fd < 0)
		return;

	ssize_t size = read(command->output_fd, chunk, sizeof(chunk));

	if (!size)
		close_fd(&command->output_fd);
	if (size > 0)
		buffer_append(&command->output, chunk, (size_t)size);
	if (command->output.size > 2 * OUTPUT_LIMIT) {
		command->output_dropped += command->output.size - OUTPUT_LIMIT;
		buffer_consume(&command->output, command->output.size - OUTPUT_LIMIT);
	}
}

bool command_reap(struct command *command)
{
	int status;

	if (!command->pid || waitpid(command->pid, &status, WNOHANG) <= 0)
		return false;
	command->pid = 0;
	command->ended = true;
	command->fatal_signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	command->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	return true;
}

void command_stop(struct command *command, bool time_is_up)
{
	command_reap(command);
	if (!command->pid)
		return;

	/* A detached command leads its own process group, which no Ctrl-C will reach. */
	pid_t whom = command->detached ? -command->pid : command->pid;

	kill(whom, SIGTERM);
	kill(whom, SIGCONT);
	for (int polls = 0; polls < STOP_POLLS && !command_reap(command); polls++) {
		command_read_output(command);
		usleep(STOP_POLL_US);
	}
	command->was_stopped = true;
	/* A failure or a crash of its own stands. */
	if (!command->status || command->status == 128 + SIGTERM)
		command->status = time_is_up ? 0 : 128 + SIGTERM;
}

void command_replay(struct command *command)
{
	if (!command->detached)
		return;
	command_read_output(command);
	close_fd(&command->output_fd);
	if (command->output_dropped)
		complain("the first %zu bytes of the command's output were not kept. To keep "
			 "it all, use --batch or have the command write to a file",
			 command->output_dropped);

	struct sink sink;

	if (sink_open(&sink, STDOUT_FILENO)) {
		sink_write(&sink, command->output.bytes, command->output.size);
		sink_drain(&sink);
		sink_close(&sink);
	}
	buffer_free(&command->output);
}

void command_report(const struct command *command)
{
	bool by_other_signal = command->fatal_signal && command->fatal_signal != SIGTERM;

	if (command->was_stopped && command->pid)
		complain("the command (pid %d) has not ended on SIGTERM, and still runs",
			 command->pid);
	else if (command->was_stopped && !by_other_signal)
		complain("the command had not finished, so pxtop ended it with SIGTERM");
	else if (command->fatal_signal)
		complain("the command was ended by signal %d (%s)", command->fatal_signal,
			 strsignal(command->fatal_signal));
}
