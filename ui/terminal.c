/* Takes the terminal for ncurses, and gives it back however pxtop ends. */
#include "ui/terminal.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"
#include "base/sink.h"
#include "base/text.h"
#include "ui/styles.h"

#define ESCAPE_DELAY_MS 25

/*
 * xterm's reports of presses and drags, in the form that has no limit of width if the terminal
 * knows it. ncurses asks for no drags, and reads only the one form that terminfo names.
 */
#define MOUSE_ON "\033[?1000h\033[?1002h\033[?1006h"
#define MOUSE_OFF "\033[?1006l\033[?1002l\033[?1000l"
#define KEY_OLD_MOUSE (KEY_MAX + 1001)
#define KEY_NEW_MOUSE (KEY_MAX + 1002)
#define MOUSE_MODIFIERS (4 | 8 | 16)

/* A signal handler can reach nothing else. */
static struct {
	volatile sig_atomic_t taken;
	struct termios modes, own_modes;
	struct buffer leave_sequence;
	SCREEN *screen;
	FILE *keyboard;
	bool has_mouse;

	/*
	 * ncurses waits in write() for as long as the terminal is stopped. So its descriptor is the
	 * terminal's only while it sets modes or asks for the size, and otherwise a file in memory,
	 * whose contents go to the sink.
	 */
	FILE *output;
	int capture_fd;
	struct sink sink;
} terminal;

/*
 * The signals that end a process, apart from SIGABRT, which main handles, and those that the event
 * loop turns into a clean exit.
 */
static const int fatal_signals[] = {
	SIGSEGV, SIGBUS,  SIGFPE,  SIGILL,  SIGTRAP,   SIGSYS,	SIGQUIT, SIGUSR1,
	SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ, SIGVTALRM, SIGPROF, SIGIO,	 SIGPWR,
};

void terminal_restore(void)
{
	if (!terminal.taken)
		return;
	terminal.taken = false;
	tcsetattr(STDOUT_FILENO, TCSANOW, &terminal.modes);
	if (write(terminal.sink.fd, terminal.leave_sequence.bytes, terminal.leave_sequence.size) <
	    0)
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

static void point_curses_at(int fd)
{
	dup3(fd, fileno(terminal.output), O_CLOEXEC);
}

static void send_captured(void)
{
	scoped_buffer struct buffer bytes = { 0 };
	off_t size = lseek(terminal.capture_fd, 0, SEEK_CUR);

	if (size <= 0)
		return;
	if (read_at(terminal.capture_fd, buffer_extend(&bytes, (size_t)size), (size_t)size, 0))
		sink_write(&terminal.sink, bytes.bytes, bytes.size);
	lseek(terminal.capture_fd, 0, SEEK_SET);
}

static bool open_output(void)
{
	if (!sink_open(&terminal.sink, STDOUT_FILENO))
		return false;

	scoped_fd int capture_fd = memfd_create("screen", MFD_CLOEXEC);
	scoped_fd int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);

	if (capture_fd >= 0 && fd >= 0)
		terminal.output = fdopen(fd, "w");
	if (!terminal.output) {
		sink_close(&terminal.sink);
		return false;
	}
	take_fd(&fd);
	terminal.capture_fd = take_fd(&capture_fd);
	return true;
}

void terminal_show(void)
{
	/* ncurses remembers what the terminal was last sent, so a later frame makes up for this. */
	if (sink_backlog(&terminal.sink))
		wnoutrefresh(stdscr);
	else
		refresh();
	send_captured();
}

static void report_mouse(bool is_on)
{
	const char *sequence = is_on ? MOUSE_ON : MOUSE_OFF;

	if (terminal.has_mouse)
		sink_write(&terminal.sink, sequence, strlen(sequence));
}

/* Waits for a stopped terminal, unless a signal asks pxtop to end. */
static void leave_screen(void)
{
	report_mouse(false);
	endwin();
	send_captured();
	tcsetattr(STDOUT_FILENO, TCSANOW, &terminal.modes);
	sink_drain(&terminal.sink);
}

static void take_mouse(void)
{
	terminal.has_mouse = true;
	define_key(NULL, KEY_MOUSE);
	define_key("\033[M", KEY_OLD_MOUSE);
	define_key("\033[<", KEY_NEW_MOUSE);
	buffer_puts(&terminal.leave_sequence, MOUSE_OFF);
	report_mouse(true);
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

/*
 * ssh passes on the name of the user's terminal, but not its description. This finds one that every
 * machine has, and that the terminal emulates; or NULL.
 */
static const char *stand_in_for(const char *type)
{
	static const char *const like_screen[] = { "screen", "tmux" };
	static const char *const like_xterm[] = {
		"alacritty", "contour", "foot",	   "ghostty", "gnome",	"iTerm",
		"kitty",     "konsole", "mintty",  "ms-term", "nsterm", "putty",
		"rio",	     "st-",	"wezterm", "vte",     "xterm",
	};

	for (size_t i = 0; i < ARRAY_SIZE(like_screen); i++) {
		if (starts_with(type, like_screen[i]))
			return "screen-256color";
	}
	for (size_t i = 0; i < ARRAY_SIZE(like_xterm); i++) {
		if (starts_with(type, like_xterm[i]))
			return "xterm-256color";
	}
	return NULL;
}

static bool start_curses(struct error *error)
{
	const char *type = getenv("TERM");

	terminal.keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!terminal.keyboard)
		return fail(error, "cannot read keys from /dev/tty: %s. Use --batch",
			    strerror(errno));
	if (!open_output())
		return fail(error, "cannot write to the terminal: %s", strerror(errno));
	tcgetattr(STDOUT_FILENO, &terminal.modes);
	/* Unless it finds a handler, ncurses ignores SIGTSTP while it draws, and so loses some. */
	signal(SIGTSTP, do_nothing);
	terminal.screen = newterm(NULL, terminal.output, terminal.keyboard);
	if (!terminal.screen && type && stand_in_for(type))
		terminal.screen = newterm(stand_in_for(type), terminal.output, terminal.keyboard);
	if (terminal.screen && tigetstr("cup"))
		return true;
	terminal_close();
	return fail(error, "cannot draw on a terminal of type '%s'. Set TERM=xterm, or use --batch",
		    type ? type : "");
}

int terminal_open(const struct screen_options *options, struct error *error)
{
	if (!start_curses(error))
		return -1;
	prepare_for_crashes();
	terminal.taken = true;
	cbreak();
	noecho();
	nonl();
	tcgetattr(STDOUT_FILENO, &terminal.own_modes);
	point_curses_at(terminal.capture_fd);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	styles_choose(options->theme);
	if (!options->ignores_mouse && tigetstr("kmous"))
		take_mouse();
	return fileno(terminal.keyboard);
}

void terminal_close(void)
{
	if (terminal.screen) {
		leave_screen();
		delscreen(terminal.screen);
	}
	fclose(terminal.output);
	terminal.output = NULL;
	close_fd(&terminal.capture_fd);
	sink_close(&terminal.sink);
	terminal.taken = false;
	terminal.screen = NULL;
	if (terminal.keyboard != stdin)
		fclose(terminal.keyboard);
	buffer_free(&terminal.leave_sequence);
}

void terminal_suspend(void)
{
	sigset_t stop;

	leave_screen();
	terminal.taken = false;
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	signal(SIGTSTP, SIG_DFL);
	raise(SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	terminal.taken = true;
	/* The first update after endwin() asks for the size. */
	point_curses_at(STDOUT_FILENO);
	doupdate();
	point_curses_at(terminal.capture_fd);
	terminal_refit();
}

void terminal_refit(void)
{
	struct winsize size;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	/* After SIGSTOP, the shell has put its own modes in place. */
	tcsetattr(STDOUT_FILENO, TCSANOW, &terminal.own_modes);
	report_mouse(true);
	clearok(curscr, true);
}

/* "BUTTON;X;Y", and then M for a press or m for a release. */
static bool read_new_report(int numbers[3])
{
	int byte;

	for (int i = 0; (byte = getch()) == ';' || (byte >= '0' && byte <= '9');) {
		if (byte == ';') {
			if (++i == 3)
				return false;
			continue;
		}
		if (numbers[i] > INT16_MAX)
			return false;
		numbers[i] = numbers[i] * 10 + byte - '0';
	}
	return byte == 'M';
}

static bool read_old_report(int numbers[3])
{
	for (int i = 0; i < 3; i++)
		numbers[i] = getch() - ' ';
	return numbers[2] > 0;
}

/* The numbers are xterm's. */
static enum mouse_action mouse_action_of(int button)
{
	switch (button) {
	case 0:
		return MOUSE_PRESS;
	case 32:
		return MOUSE_DRAG;
	case 64:
		return MOUSE_WHEEL_UP;
	case 65:
		return MOUSE_WHEEL_DOWN;
	default:
		return MOUSE_OTHER;
	}
}

int terminal_read_key(struct mouse_event *event)
{
	int key = getch(), numbers[3] = { 0 };

	if (key != KEY_OLD_MOUSE && key != KEY_NEW_MOUSE)
		return key;
	timeout(ESCAPE_DELAY_MS);

	bool is_valid = key == KEY_NEW_MOUSE ? read_new_report(numbers) : read_old_report(numbers);
	int button = is_valid ? numbers[0] & ~MOUSE_MODIFIERS : -1;

	nodelay(stdscr, true);
	*event = (struct mouse_event){ .action = mouse_action_of(button),
				       .x = numbers[1] - 1,
				       .y = numbers[2] - 1 };
	return KEY_MOUSE;
}
