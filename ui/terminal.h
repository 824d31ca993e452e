/* Takes the terminal for ncurses, and gives it back however pxtop ends. */
#pragma once

#include "base/error.h"

/* Returns the descriptor that keys arrive on, or -1. */
int terminal_open(struct error *error);
void terminal_close(void);
/* Safe in a signal handler and on any thread. It does nothing unless the terminal is taken. */
void terminal_restore(void);
/* Stops the process as Ctrl-Z does, with the terminal as the shell expects it. */
void terminal_suspend(void);
/* Learns the terminal's size, and has the next refresh repaint all of it. */
void terminal_refit(void);
