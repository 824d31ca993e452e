/* Reads the value of -p. */
#pragma once

#include "collect/tasks/target.h"

/*
 * Adds the pids and names of a list to the target. Commas and newlines part its items. So do blanks
 * between numbers, as pidof prints them, but a name may have blanks in it. A backslash makes the
 * next character a part of a name.
 */
bool process_list_parse(struct target *target, const char *list, struct error *error);
