/* Reads the command line. */
#pragma once

#include "cli/options.h"

/*
 * `words` is main's argv, and must outlive the result. Call arguments_free() whatever this returns.
 * Long options must be spelt in full, so that a new one never breaks an old script.
 */
bool parse_arguments(char *const *words, struct arguments *arguments, struct error *error);
