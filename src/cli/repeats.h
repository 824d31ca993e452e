/*
 * Refuses a command line that names two files or cgroups for one option, of which one would be
 * dropped unread. Of two values for any other setting the later holds, as scripts expect.
 */
#pragma once

#include "cli/options.h"

struct given_value {
	option_handler *setting; /* the handler that stands for it */
	const char *value;
	char words[140]; /* as it was typed, for the message */
};

typedef VECTOR(struct given_value) given_values;

/* Notes an option, or fails if it contradicts an earlier one. A flag's value is NULL. */
bool repeats_check(given_values *given, const struct option *option, const char *spelling,
		   const char *value, struct error *error);
