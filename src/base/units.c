/* Clocks, and numbers as people type and read them. */
#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"

struct unit {
	const char *name;
	uint64_t ns;
};

static const struct unit units[] = {
	{ .name = "ns", .ns = 1 },
	{ .name = "us", .ns = NS_PER_US },
	{ .name = "ms", .ns = NS_PER_MS },
	{ .name = "s", .ns = NS_PER_SECOND },
	{ .name = "min", .ns = 60 * NS_PER_SECOND },
	{ .name = "h", .ns = 3600 * NS_PER_SECOND },
};

uint64_t read_clock_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return timespec_ns(time);
}

uint64_t now_ns(void)
{
	return read_clock_ns(CLOCK_MONOTONIC);
}

uint64_t own_cpu_ns(void)
{
	return read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

/* Returns the end of the digits, or NULL on overflow. */
static const char *scan_digits(const char *text, uint64_t *value)
{
	for (*value = 0; isdigit((unsigned char)*text); text++) {
		if (__builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, *text - '0', value))
			return NULL;
	}
	return text;
}

bool parse_integer(const char *text, uint64_t *value)
{
	const char *end = scan_digits(text, value);

	return end && end != text && !*end;
}

/* Returns the end of the decimal, or NULL if there is none or it overflows. */
static const char *scan_time(const char *text, uint64_t unit_ns, uint64_t *ns)
{
	const char *end = scan_digits(text, ns);
	bool has_digits = end != text;

	if (!end || __builtin_mul_overflow(*ns, unit_ns, ns) || *ns > INT64_MAX)
		return NULL;
	if (*end == '.') {
		for (end++; isdigit((unsigned char)*end); end++) {
			unit_ns /= 10;
			*ns += unit_ns * (uint64_t)(*end - '0');
			has_digits = true;
		}
	}
	return has_digits && *ns <= INT64_MAX ? end : NULL;
}

bool parse_time(const char *text, uint64_t unit_ns, uint64_t *ns)
{
	const char *end = scan_time(text, unit_ns, ns);

	return end && !*end;
}

bool parse_duration(const char *text, uint64_t *ns)
{
	const char *number_end = text + strspn(text, "0123456789.");
	const char *name = number_end + strspn(number_end, " ");

	if (!*name)
		return parse_time(text, NS_PER_SECOND, ns) && !*ns;
	if (!strcmp(name, "µs"))
		name = "us";
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (!strcasecmp(name, units[i].name))
			return scan_time(text, units[i].ns, ns) == number_end;
	}
	return false;
}

/* The smallest unit in which the value has at most three whole digits. */
static const struct unit *unit_for(uint64_t ns)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(units) && (double)ns / (double)units[i].ns >= 999.5)
		i++;
	return &units[i];
}

struct short_text format_duration(uint64_t ns)
{
	const struct unit *unit = unit_for(ns);
	double value = (double)ns / (double)unit->ns;
	int decimals = 2;

	if (unit->ns == 1 || value >= 99.95)
		decimals = 0;
	else if (value >= 9.995)
		decimals = 1;
	return short_text_printf("%.*f %s", decimals, value, unit->name);
}

struct short_text format_round_duration(uint64_t ns)
{
	const struct unit *unit = unit_for(ns);

	if (!ns)
		return (struct short_text){ .text = "0" };
	return short_text_printf("%g %s", (double)ns / (double)unit->ns, unit->name);
}

struct short_text format_timestamp(uint64_t ns)
{
	return short_text_printf("%" PRIu64 ".%06" PRIu64, ns / NS_PER_SECOND,
				 ns % NS_PER_SECOND / NS_PER_US);
}

/* It uses no struct buffer, so that formatting a number allocates nothing. */
struct short_text short_text_printf(const char *format, ...)
{
	struct short_text result;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(result.text, sizeof(result.text), format, arguments);
	va_end(arguments);
	return result;
}

uint64_t jiffy_ns(void)
{
	struct timespec resolution = { 0 };

	clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
	return timespec_ns(resolution);
}

struct short_text format_bytes(uint64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double amount = (double)bytes;
	size_t unit = 0;

	for (; amount >= 999.5; unit++)
		amount /= 1024;
	return short_text_printf("%.3g %s", amount, names[unit]);
}
