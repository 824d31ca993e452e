/* Reads a time as people type it, and chooses its day. */
#include "base/typed_time.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define LAST_YEAR 2261 /* whose nanoseconds fit in 63 bits */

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

/* Reads any "am" or "pm". Returns what follows, or NULL. */
static const char *scan_half_of_day(const char *text, int *hour)
{
	bool is_pm = !strncasecmp(text, "pm", strlen("pm"));

	if (!is_pm && strncasecmp(text, "am", strlen("am")) != 0)
		return text;
	if (*hour < 1 || *hour > 12)
		return NULL;
	*hour = *hour % 12 + (is_pm ? 12 : 0);
	return text + strlen("pm");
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
	end = end ? scan_half_of_day(skip_blanks(end), &clock.tm_hour) : NULL;
	*ns = (uint64_t)clock.tm_hour * NS_PER_HOUR + (uint64_t)clock.tm_min * NS_PER_MINUTE +
	      seconds_ns;
	return end ? skip_blanks(end) : NULL;
}

/* Reads "2026-12-29", the journal's "Dec 29", "today" or "yesterday". Returns what follows, or
 * NULL. */
static const char *scan_day(const char *text, struct tm *day)
{
	*day = local_time(read_clock_ns(CLOCK_REALTIME));
	if (!strncasecmp(text, "today", strlen("today")))
		return text + strlen("today");
	if (!strncasecmp(text, "yesterday", strlen("yesterday"))) {
		day->tm_mday--;
		return text + strlen("yesterday");
	}

	struct tm today = *day;
	bool has_year = isdigit((unsigned char)*text);
	const char *end = strptime(text, has_year ? "%Y-%m-%d" : "%b %d", day);

	struct tm normal = *day;

	/* This finds the day of the year, which only glibc's strptime() does. */
	timegm(&normal);
	if (!has_year && normal.tm_yday > today.tm_yday + 1)
		day->tm_year--;

	/* It also turns the 30th of February into March. */
	normal = *day;
	timegm(&normal);
	return normal.tm_mday == day->tm_mday ? end : NULL;
}

/* Moves past them, if they are there. */
static bool scan_two_digits(const char **text, int32_t *number)
{
	const char *digits = *text;

	if (!isdigit((unsigned char)digits[0]) || !isdigit((unsigned char)digits[1]))
		return false;
	*number = (digits[0] - '0') * 10 + (digits[1] - '0');
	*text += 2;
	return true;
}

/* Reads "Z", "UTC", "+02", "+0200" or "+02:00". musl's strptime() has no %z. */
static bool parse_zone(const char *text, int32_t *seconds)
{
	const char *rest = text + 1;
	int32_t hours, minutes = 0;

	*seconds = 0;
	if (!strcasecmp(text, "Z") || !strcasecmp(text, "UTC"))
		return true;
	if ((*text != '+' && *text != '-') || !scan_two_digits(&rest, &hours))
		return false;
	if (*rest == ':')
		rest++;
	if (*rest && !scan_two_digits(&rest, &minutes))
		return false;
	*seconds = (hours * 60 + minutes) * 60 * (*text == '-' ? -1 : 1);
	return !*rest && minutes < 60;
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

static uint64_t parse_epoch(const char *seconds)
{
	uint64_t ns;

	return parse_time(seconds, NS_PER_SECOND, &ns) && ns <= INT64_MAX ? ns : 0;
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
	time->ns = *text == '@' ? parse_epoch(text + 1) : parse_date_and_time(text);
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
