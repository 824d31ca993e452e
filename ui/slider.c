/* The threshold slider. */
#include "ui/slider.h"

#include <inttypes.h>

struct scale {
	uint64_t first; /* step above zero */
	int steps;
	const char *noun, *hint;
};

static const struct scale scales[] = {
	[THRESHOLD_NS] = { .first = NS_PER_US,
			   .steps = 23,
			   .noun = "a duration. Type one such as 250us or 2ms",
			   .hint = "250us, 2ms, 1s; a bare number is in ms" },
	[THRESHOLD_CYCLES] = { .first = 10,
			       .steps = 9,
			       .noun = "a number of cycles up to 65535",
			       .hint = "the least latency of a load, in cycles" },
	[THRESHOLD_SHARE] = { .first = SHARE_UNIT / 1000,
			      .steps = 10,
			      .noun = "a percentage",
			      .hint = "the smallest share to show, in %" },
};

static uint64_t step_value(enum threshold_unit unit, int step)
{
	static const uint64_t digits[] = { 1, 2, 5 };

	if (!step)
		return 0;

	uint64_t value = digits[(step - 1) % 3] * scales[unit].first;

	for (int decade = (step - 1) / 3; decade; decade--)
		value *= 10;
	return value;
}

/* The highest step that does not exceed the value. */
static int step_of(enum threshold_unit unit, uint64_t value)
{
	int step = scales[unit].steps - 1;

	while (step_value(unit, step) > value)
		step--;
	return step;
}

uint64_t slider_step(struct threshold threshold, bool up)
{
	enum threshold_unit unit = threshold.unit;
	int step = step_of(unit, threshold.value);

	if (up)
		return step < scales[unit].steps - 1 ? step_value(unit, step + 1) : threshold.value;
	return threshold.value ? step_value(unit, step_of(unit, threshold.value - 1)) : 0;
}

struct short_text slider_format(struct threshold threshold)
{
	struct short_text text = format_round_duration(threshold.value);

	if (threshold.unit == THRESHOLD_CYCLES)
		text = short_text_printf("%" PRIu64 " cyc", threshold.value);
	else if (threshold.unit == THRESHOLD_SHARE)
		text = short_text_printf("%g%%", share_percent(threshold.value));
	return text;
}

bool slider_parse(struct threshold *threshold, const char *text, struct error *error)
{
	scoped_free char *number =
		must_asprintf("%.*s", (int)strlen(text) - ends_with(text, "%"), text);
	uint64_t *value = &threshold->value;
	bool is_valid;

	if (threshold->unit == THRESHOLD_CYCLES)
		is_valid = parse_integer(text, value) && *value <= UINT16_MAX;
	else if (threshold->unit == THRESHOLD_SHARE)
		is_valid = parse_time(number, SHARE_UNIT / 100, value) && *value <= SHARE_UNIT;
	else
		is_valid = parse_duration(text, value) || parse_time(text, NS_PER_MS, value);
	return is_valid || fail(error, "'%.40s' is not %s", text, scales[threshold->unit].noun);
}

const char *slider_hint(enum threshold_unit unit)
{
	return scales[unit].hint;
}

void slider_draw(struct pen *pen, struct threshold threshold, int width)
{
	int knob = step_of(threshold.unit, threshold.value) * (width - 1) /
		   MAX(scales[threshold.unit].steps - 1, 1);

	pen_repeat(pen, STYLE_ACCENT, draw_symbol("━", "="), knob);
	pen_write(pen, STYLE_STRONG, draw_symbol("●", "O"));
	pen_repeat(pen, STYLE_FAINT, draw_symbol("─", "-"), width - knob - 1);
}

uint64_t slider_value_at(enum threshold_unit unit, int place, int width)
{
	int last = MAX(width - 1, 1);

	return step_value(unit,
			  (CLAMP(place, 0, last) * (scales[unit].steps - 1) + last / 2) / last);
}
