/* What the options of the screen do with their values. */
#include <string.h>

#include "base/units.h"
#include "cli/handlers.h"

#define HISTORY_LIMIT_MIB 65536

SETTER(set_configuration, configuration, value)

HANDLER(set_demo)
{
	arguments->line.is_demo = true;
	arguments->line.input = "demo";
	return true;
}

HANDLER(set_no_mouse)
{
	arguments->screen_option = "--no-mouse";
	arguments->line.screen.ignores_mouse = true;
	return true;
}

HANDLER(set_theme)
{
	static const char *const names[] = { [THEME_AUTO] = "auto",
					     [THEME_DARK] = "dark",
					     [THEME_LIGHT] = "light",
					     [THEME_MONO] = "mono" };

	arguments->screen_option = "--theme";
	for (enum theme theme = 0; theme < ARRAY_SIZE(names); theme++) {
		arguments->line.screen.theme = theme;
		if (!strcmp(value, names[theme]))
			return true;
	}
	return fail(error, "the themes are auto, dark, light and mono");
}

static bool parse_minutes(const char *text, uint64_t *ns)
{
	scoped_free char *number = must_asprintf("%.*s", (int)strspn(text, "0123456789."), text);
	const char *unit = text + strlen(number);

	unit += strspn(unit, " ");
	return (!strcmp(unit, "m") || !strcmp(unit, "min")) &&
	       parse_time(number, 60 * NS_PER_SECOND, ns);
}

HANDLER(set_window)
{
	uint64_t *window_ns = &arguments->line.screen.window_ns;

	arguments->screen_option = "--window";
	if (!strcmp(value, "tick")) {
		*window_ns = ONE_TICK;
		return true;
	}
	if (!strcmp(value, "all")) {
		*window_ns = WHOLE_RUN;
		return true;
	}

	bool is_length = parse_time(value, NS_PER_SECOND, window_ns) ||
			 parse_duration(value, window_ns) || parse_minutes(value, window_ns);

	if (is_length && *window_ns)
		return true;
	return fail(error, "give tick, all, or a length such as 10s or 1min");
}

HANDLER(set_history)
{
	uint64_t mebibytes;

	arguments->screen_option = "--history";
	if (!parse_integer(value, &mebibytes) || !mebibytes || mebibytes > HISTORY_LIMIT_MIB)
		return fail(error, "give MiB from 1 to %d", HISTORY_LIMIT_MIB);
	arguments->line.history_bytes = mebibytes << 20;
	return true;
}
