/* Refuses a command line that names two files, or two groupings, for one setting. */
#include "cli/repeats.h"

#include <string.h>

#include "cli/handlers.h"

/* Options that give a value to another option's setting. */
static const struct shorthand {
	option_handler *option, *setting;
	const char *value;
} shorthands[] = {
	{ .option = set_demo, .setting = set_input, .value = "" },
	{ .option = set_by_thread, .setting = set_group_by, .value = "thread" },
	{ .option = set_by_lock, .setting = set_group_by, .value = "lock" },
	{ .option = set_by_owner, .setting = set_group_by, .value = "owner" },
	{ .option = set_by_cgroup, .setting = set_group_by, .value = "cgroup" },
};

static bool note(given_values *given, struct given_value latest, struct error *error)
{
	vector_for_each(earlier, given) {
		if (earlier->setting == latest.setting && strcmp(earlier->value, latest.value) != 0)
			return fail(error, "%s cannot go with %s: give only one of them",
				    earlier->words, latest.words);
	}
	vector_push(given, latest);
	return true;
}

bool repeats_check(given_values *given, const struct option *option, const char *spelling,
		   const char *value, struct error *error)
{
	struct given_value latest = { .setting = option->apply, .value = value };
	scoped_buffer struct buffer words = { 0 };

	buffer_printf(&words, "%.32s", spelling);
	if (value)
		buffer_printf(&words, " '%.100s'", value);
	copy_name(latest.words, buffer_text(&words), sizeof(latest.words));
	if (value && option->takes_path && !note(given, latest, error))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(shorthands); i++) {
		if (shorthands[i].option == option->apply) {
			latest.setting = shorthands[i].setting;
			latest.value = shorthands[i].value;
			return note(given, latest, error);
		}
	}
	return true;
}
