/* Takes the terminal for ncurses, and gives it back however pxtop ends. */
#include "ui/terminal.h"

#include <curses.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/buffer.h"
#include "ui/draw.h"

#define ESCAPE_DELAY_MS 25

/* A signal handler can reach nothing else. */
static struct {
	volatile sig_atomic_t taken;
	struct termios modes;
	struct buffer leave_sequence;
	SCREEN *screen;
	FILE *keyboard;
} terminal;

/* Those that end a process, apart from the ones that the event loop turns into a clean exit. */
static const int fatal_signals[] = {
	SIGSEGV, SIGBUS,  SIGFPE,  SIGILL,  SIGABRT,   SIGTRAP, SIGSYS, SIGQUIT, SIGUSR1,
	SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ, SIGVTALRM, SIGPROF, SIGIO,	SIGPWR,
};

void terminal_restore(void)
{
	if (!terminal.taken)
		return;
	terminal.taken = false;
	tcsetattr(STDOUT_FILENO, TCSANOW, &terminal.modes);
	if (write(STDOUT_FILENO, terminal.leave_sequence.bytes, terminal.leave_sequence.size) < 0)
		return;
}

static void restore_and_die(int signal)
{
	terminal_restore();
	raise(signal);
}

static void do_nothing(int signal)
{
	(void)signal;
}

static void prepare_for_crashes(void)
{
	static const char *const capabilities[] = { "sgr0", "cnorm", "rmkx", "rmcup" };
	static char own_stack[65536];
	struct sigaction action = { .sa_handler = restore_and_die,
				    .sa_flags = (int)(SA_RESETHAND | SA_NODEFER | SA_ONSTACK) };

	for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++) {
		const char *sequence = tigetstr(capabilities[i]);

		/* "$<" starts a delay, which is for tputs() and not for the terminal. */
		if (sequence)
			buffer_append(&terminal.leave_sequence, sequence, strcspn(sequence, "$"));
	}
	sigaltstack(&(stack_t){ .ss_sp = own_stack, .ss_size = sizeof(own_stack) }, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &action, NULL);
}

static bool start_curses(struct error *error)
{
	const char *type = getenv("TERM");

	terminal.keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!terminal.keyboard)
		return fail(error, "cannot read keys from /dev/tty: %s. Use --batch",
			    strerror(errno));
	tcgetattr(STDOUT_FILENO, &terminal.modes);
	/* Unless it finds a handler, ncurses ignores SIGTSTP while it draws, and so loses some. */
	signal(SIGTSTP, do_nothing);
	terminal.screen = newterm(NULL, stdout, terminal.keyboard);
	if (terminal.screen && tigetstr("cup"))
		return true;
	terminal_close();
	return fail(error, "cannot draw on a terminal of type '%s'. Set TERM=xterm, or use --batch",
		    type ? type : "");
}

int terminal_open(struct error *error)
{
	if (!start_curses(error))
		return -1;
	prepare_for_crashes();
	terminal.taken = true;
	cbreak();
	noecho();
	nonl();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	draw_choose_styles();
	return fileno(terminal.keyboard);
}

void terminal_close(void)
{
	if (terminal.screen) {
		endwin();
		delscreen(terminal.screen);
	}
	terminal.taken = false;
	terminal.screen = NULL;
	if (terminal.keyboard != stdin)
		fclose(terminal.keyboard);
	buffer_free(&terminal.leave_sequence);
}

void terminal_suspend(void)
{
	sigset_t stop;

	endwin();
	terminal.taken = false;
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	signal(SIGTSTP, SIG_DFL);
	raise(SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	terminal.taken = true;
	terminal_refit();
}

void terminal_refit(void)
{
	struct winsize size;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	/* After SIGSTOP, the shell has put its own modes in place. */
	reset_prog_mode();
	clearok(curscr, true);
}
