/* Takes the terminal for ncurses, and gives it back however pxtop ends. */
#pragma once

#include "session/command_line.h"

/* Returns the descriptor that keys arrive on, or -1. */
int terminal_open(const struct screen_options *options, struct error *error);
/* Sends what has been drawn, unless the terminal is behind. It never waits. */
void terminal_show(void);
void terminal_close(void);
/* Safe in a signal handler and on any thread. It does nothing unless the terminal is taken. */
void terminal_restore(void);
/* Stops the process as Ctrl-Z does, with the terminal as the shell expects it. */
void terminal_suspend(void);
/* Learns the terminal's size, and has the next refresh repaint all of it. */
void terminal_refit(void);

enum mouse_action {
	MOUSE_OTHER,
	MOUSE_PRESS, /* of the left button, like the next */
	MOUSE_DRAG,
	MOUSE_WHEEL_UP,
	MOUSE_WHEEL_DOWN,
};

struct mouse_event {
	enum mouse_action action;
	int y, x;
};

/* As getch(), which never waits. For KEY_MOUSE it fills in the event. */
int terminal_read_key(struct mouse_event *event);
