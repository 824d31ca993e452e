/* Reads and writes the time of day. */
#include "base/wall_clock.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"

/* NTP slews both clocks alike, so a smaller difference is only the time between two readings. */
#define LEAST_STEP_NS (100 * (int64_t)NS_PER_MS)

struct clock_anchor clock_anchor_now(void)
{
	struct clock_anchor anchor;

	/* A preemption between the readings would pass for a step. */
	do {
		anchor.time_ns = now_ns();
		anchor.wall_ns = read_clock_ns(CLOCK_REALTIME);
	} while (now_ns() - anchor.time_ns > NS_PER_MS);
	return anchor;
}

int64_t clock_step_ns(struct clock_anchor before, struct clock_anchor after)
{
	int64_t step_ns = (int64_t)(after.wall_ns - clock_anchor_wall_ns(before, after.time_ns));

	return step_ns > LEAST_STEP_NS || step_ns < -LEAST_STEP_NS ? step_ns : 0;
}

struct tm local_time(uint64_t wall_ns)
{
	struct tm local = { 0 };

	localtime_r(&(time_t){ (time_t)(wall_ns / NS_PER_SECOND) }, &local);
	return local;
}

struct short_text format_wall_time(uint64_t wall_ns, const char *format)
{
	struct tm local = local_time(wall_ns);
	struct short_text text = { 0 };

	strftime(text.text, sizeof(text.text), format, &local);
	return text;
}

struct short_text format_time_of_day(uint64_t wall_ns)
{
	struct tm then = local_time(wall_ns), today = local_time(read_clock_ns(CLOCK_REALTIME));
	bool is_today = then.tm_year == today.tm_year && then.tm_yday == today.tm_yday;

	return format_wall_time(wall_ns, is_today ? "%T" : "%F %T");
}

struct short_text format_rfc3339(uint64_t wall_ns)
{
	struct short_text zone = format_wall_time(wall_ns, "%z");

	return short_text_printf("%s.%03" PRIu64 "%.3s:%s", format_wall_time(wall_ns, "%FT%T").text,
				 wall_ns / NS_PER_MS % 1000, zone.text, zone.text + 3);
}

static const struct period_unit {
	uint64_t ns;
	const char *name;
	const char *spellings; /* each between blanks */
} units[] = {
	{ 7 * NS_PER_DAY, NULL, " w week weeks " },
	{ NS_PER_DAY, "d", " d day days " },
	{ NS_PER_HOUR, "h", " h hr hrs hour hours " },
	{ NS_PER_MINUTE, "min", " m min mins minute minutes " },
	{ NS_PER_SECOND, "s", " s sec secs second seconds " },
};

struct short_text format_period(uint64_t ns)
{
	for (size_t i = 0; i + 1 < ARRAY_SIZE(units); i++) {
		const struct period_unit *large = &units[i], *small = &units[i + 1];
		uint64_t count = ns / small->ns + (ns % small->ns >= small->ns / 2);
		uint64_t per_large = large->ns / small->ns;

		if (!large->name || ns < 2 * large->ns)
			continue;
		if (count % per_large == 0)
			return short_text_printf("%" PRIu64 " %s", count / per_large, large->name);
		return short_text_printf("%" PRIu64 " %s %" PRIu64 " %s", count / per_large,
					 large->name, count % per_large, small->name);
	}
	return format_duration(ns);
}

/* Reads one number with its unit. Returns what follows, or NULL. */
static const char *scan_period(const char *text, uint64_t *ns)
{
	size_t digits = strspn(text, "0123456789.");
	const char *name = skip_blanks(text + digits), *end = name;

	while (isalpha((unsigned char)*end))
		end++;

	scoped_free char *number = must_asprintf("%.*s", (int)digits, text);
	scoped_free char *word = must_asprintf(" %.*s ", (int)(end - name), name);

	/* To systemd, that is a month. */
	if (!strcmp(word, " M "))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (strcasestr(units[i].spellings, word))
			return parse_time(number, units[i].ns, ns) ? skip_blanks(end) : NULL;
	}
	return NULL;
}

bool parse_period(const char *text, uint64_t *ns)
{
	*ns = 0;
	text = skip_blanks(text);
	do {
		uint64_t part_ns;

		text = scan_period(text, &part_ns);
		if (!text || part_ns > INT64_MAX - *ns)
			return false;
		*ns += part_ns;
	} while (*text);
	return true;
}
