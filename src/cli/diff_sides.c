/* Reads the operands of diff. */
#include "cli/diff_sides.h"

#include <unistd.h>

#define DEFAULT_LENGTH_NS (5 * NS_PER_MINUTE)

static bool parse_end(const char *text, struct typed_time *time, struct error *error)
{
	return !text[strspn(text, " ")] || parse_typed_time(text, time, error);
}

static bool parse_times(const char *text, struct time_range *times, struct error *error)
{
	const char *dots = strstr(text, "..");

	if (dots) {
		scoped_free char *since = must_asprintf("%.*s", (int)(dots - text), text);

		return parse_end(since, &times->since, error) &&
		       parse_end(dots + strlen(".."), &times->until, error);
	}
	if (!parse_typed_time(text, &times->since, error))
		return false;
	times->until = times->since;
	times->until.ns += DEFAULT_LENGTH_NS;
	if (times->until.kind == TIME_OF_DAY)
		times->until.ns %= NS_PER_DAY;
	return true;
}

/* The name of a file may have an @ in it too. */
static bool parse_side(struct command_line *line, const char *operand, struct diff_side *side,
		       struct error *error)
{
	const char *at = access(operand, F_OK) ? strrchr(operand, '@') : NULL;
	const char *times = at ? at + 1 : NULL;
	struct error reason;

	if (line->input) {
		side->input = line->input;
		times = operand;
	} else {
		char *path = must_asprintf(
			"%.*s", (int)(at ? (size_t)(at - operand) : strlen(operand)), operand);

		vector_push(&line->texts, path);
		side->input = path;
	}
	if (times && !parse_times(times, &side->times, &reason))
		return fail(error, "invalid time '%.100s': %.200s, or two with .. between them",
			    times, reason.message);
	return true;
}

bool diff_sides_parse(struct command_line *line, const word_list *operands, struct error *error)
{
	struct diff_side *sides = line->diff.sides;

	if (operands->count < ARRAY_SIZE(line->diff.sides))
		return fail(error,
			    "diff needs two things to compare, as in before.data after.data, "
			    "or DIR@14:00..14:05 DIR@14:10..14:15");
	if (!parse_side(line, operands->items[0], &sides[0], error) ||
	    !parse_side(line, operands->items[1], &sides[1], error))
		return false;
	if (!strcmp(sides[0].input, "-") && !strcmp(sides[1].input, "-"))
		return fail(error, "only one of the two can be standard input");
	return true;
}
