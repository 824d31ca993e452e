/* The ~ of a path that no shell has seen: one in the configuration, or after an option's =. */
#pragma once

/*
 * Replaces a leading ~ or ~USER with that home directory. Any other path is copied. NULL if there
 * is no such user. The caller frees it.
 */
char *expand_home(const char *path);
