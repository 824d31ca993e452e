/* Reads and writes the time of day. */
#include "base/wall_clock.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

/* NTP slews both clocks alike, so a smaller difference is only the time between two readings. */
#define LEAST_STEP_NS (100 * (int64_t)NS_PER_MS)
#define LAST_YEAR 2261 /* whose nanoseconds fit in 63 bits */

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

static struct tm local_time(uint64_t wall_ns)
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

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t");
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

/* The day may lie outside its month. Returns 0 for a time that no wall time can hold. */
static uint64_t wall_time_on(struct tm day, uint64_t of_day_ns, const int32_t *zone_seconds)
{
	day.tm_hour = (int)(of_day_ns / NS_PER_HOUR);
	day.tm_min = (int)(of_day_ns / NS_PER_MINUTE % 60);
	day.tm_sec = (int)(of_day_ns / NS_PER_SECOND % 60);
	day.tm_isdst = -1;

	time_t seconds = zone_seconds ? timegm(&day) - *zone_seconds : mktime(&day);

	if (seconds <= 0 || day.tm_year + 1900 > LAST_YEAR)
		return 0;
	return (uint64_t)seconds * NS_PER_SECOND + of_day_ns % NS_PER_SECOND;
}

/* Reads "14:05", "14:05:30" or "14:05:30.25". Returns what follows, or NULL. */
static const char *scan_time_of_day(const char *text, uint64_t *ns)
{
	struct tm clock = { 0 };
	const char *end = isdigit((unsigned char)*text) ? strptime(text, "%H:%M", &clock) : NULL;
	uint64_t seconds_ns = 0;

	if (end && *end == ':') {
		size_t digits = strspn(end + 1, "0123456789.");
		scoped_free char *seconds = must_asprintf("%.*s", (int)digits, end + 1);

		if (!parse_time(seconds, NS_PER_SECOND, &seconds_ns) || seconds_ns >= NS_PER_MINUTE)
			return NULL;
		end += 1 + digits;
	}
	*ns = (uint64_t)clock.tm_hour * NS_PER_HOUR + (uint64_t)clock.tm_min * NS_PER_MINUTE +
	      seconds_ns;
	return end ? skip_blanks(end) : NULL;
}

/* Reads "2026-12-29", "today" or "yesterday". Returns what follows, or NULL. */
static const char *scan_day(const char *text, struct tm *day)
{
	*day = local_time(read_clock_ns(CLOCK_REALTIME));
	if (!strncasecmp(text, "today", strlen("today")))
		return text + strlen("today");
	if (!strncasecmp(text, "yesterday", strlen("yesterday"))) {
		day->tm_mday--;
		return text + strlen("yesterday");
	}

	const char *end = strptime(text, "%Y-%m-%d", day);
	struct tm normal = *day;

	/* timegm() turns the 30th of February into March. */
	timegm(&normal);
	return normal.tm_mday == day->tm_mday ? end : NULL;
}

static bool parse_zone(const char *text, int32_t *seconds)
{
	struct tm zone = { 0 };
	bool is_utc = !strcasecmp(text, "Z") || !strcasecmp(text, "UTC");
	const char *end = is_utc ? "" : strptime(text, "%z", &zone);

	*seconds = (int32_t)zone.tm_gmtoff;
	return end && !*end;
}

static uint64_t parse_date_and_time(const char *text)
{
	struct tm day;
	uint64_t of_day_ns = 0;
	int32_t zone_seconds;
	const char *rest = scan_day(text, &day);

	if (rest && *rest)
		rest = scan_time_of_day(skip_blanks(rest + (*rest == 'T' || *rest == 't')),
					&of_day_ns);
	if (!rest || (*rest && !parse_zone(rest, &zone_seconds)))
		return 0;
	return wall_time_on(day, of_day_ns, *rest ? &zone_seconds : NULL);
}

static uint64_t parse_age(char *text)
{
	uint64_t now = read_clock_ns(CLOCK_REALTIME), age_ns;

	if (!strcasecmp(text, "now"))
		return now;
	if (ends_with(text, " ago"))
		text[strlen(text) - strlen(" ago")] = '\0';
	else if (*text++ != '-')
		return 0;
	return parse_period(text, &age_ns) ? now - MIN(age_ns, now - 1) : 0;
}

bool parse_typed_time(const char *typed, struct typed_time *time, struct error *error)
{
	scoped_free char *text = must_strdup(skip_blanks(typed));

	for (size_t size = strlen(text); size && isspace((unsigned char)text[size - 1]); size--)
		text[size - 1] = '\0';

	const char *rest = scan_time_of_day(text, &time->ns);

	time->kind = rest && !*rest ? TIME_OF_DAY : TIME_ABSOLUTE;
	if (time->kind == TIME_OF_DAY)
		return true;
	time->ns = parse_date_and_time(text);
	if (!time->ns)
		time->ns = parse_age(text);
	return time->ns || fail(error, "give a time such as 14:05, '2026-12-29 14:05:30' or -10m");
}

/* The last time before `before_ns` at which the clock showed that, or else the first after. */
static uint64_t occurrence_of(uint64_t of_day_ns, uint64_t before_ns, bool is_after)
{
	struct tm day = local_time(before_ns);
	uint64_t wall_ns = wall_time_on(day, of_day_ns, NULL);

	if (is_after ? wall_ns > before_ns : wall_ns < before_ns)
		return wall_ns;
	day.tm_mday += is_after ? 1 : -1;
	return wall_time_on(day, of_day_ns, NULL);
}

/* If no day has that time within the extent, it is the one that is nearest. */
static uint64_t choose_day(uint64_t of_day_ns, struct wall_range extent)
{
	uint64_t last_ns = occurrence_of(of_day_ns, extent.until_ns, false);
	uint64_t next_ns = occurrence_of(of_day_ns, extent.until_ns - 1, true);

	if (last_ns >= extent.since_ns || extent.since_ns - last_ns < next_ns - extent.until_ns)
		return last_ns;
	return next_ns;
}

static struct wall_range choose_days(struct time_range range, struct wall_range extent)
{
	struct wall_range chosen = { .since_ns = range.since.ns,
				     .until_ns = range.until.kind ? range.until.ns : UINT64_MAX };

	if (range.since.kind == TIME_OF_DAY && range.until.kind == TIME_ABSOLUTE)
		chosen.since_ns = occurrence_of(range.since.ns, range.until.ns, false);
	else if (range.since.kind == TIME_OF_DAY)
		chosen.since_ns = choose_day(range.since.ns, extent);
	if (range.until.kind == TIME_OF_DAY && range.since.kind != TIME_NOT_GIVEN)
		chosen.until_ns = occurrence_of(range.until.ns, chosen.since_ns, true);
	else if (range.until.kind == TIME_OF_DAY)
		chosen.until_ns = choose_day(range.until.ns, extent);
	return chosen;
}

bool time_range_resolve(struct time_range range, struct wall_range extent, const char *path,
			struct wall_range *resolved, struct error *error)
{
	/* "23:50" to "00:10" crosses midnight, but "14:10" to "14:05" is a slip. */
	bool is_reversed = range.since.kind == TIME_OF_DAY && range.until.kind == TIME_OF_DAY &&
			   range.since.ns >= range.until.ns &&
			   range.since.ns - range.until.ns < NS_PER_DAY / 2;

	*resolved = choose_days(range, extent);
	if (is_reversed || resolved->since_ns >= resolved->until_ns)
		return fail(error, "the end of the time must come after its start");
	if (resolved->since_ns < extent.until_ns && resolved->until_ns > extent.since_ns)
		return true;
	return fail(error, "%.200s has nothing from that time: it runs from %s to %s", path,
		    format_wall_time(extent.since_ns, "%F %T").text,
		    format_wall_time(extent.until_ns, "%F %T").text);
}
