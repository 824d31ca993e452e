/* What the options of watch, of diff and of a store's time do with their values. */
#include <ctype.h>
#include <strings.h>

#include "cli/handlers.h"

#define LEAST_KEEP_NS (5 * NS_PER_SECOND)
#define LEAST_STORE_BYTES ((uint64_t)256 << 10)

HANDLER(set_since)
{
	return parse_typed_time(value, &arguments->line.times.since, error);
}

HANDLER(set_until)
{
	return parse_typed_time(value, &arguments->line.times.until, error);
}

HANDLER(set_directory)
{
	arguments->line.watch.directory = value;
	return *value || fail(error, "give the name of a directory");
}

HANDLER(set_keep)
{
	uint64_t *keep_ns = &arguments->line.watch.limits.keep_ns;

	if (parse_period(value, keep_ns) && *keep_ns >= LEAST_KEEP_NS)
		return true;
	return fail(error, "give a length with its unit, such as 7d, 12h or 30min, of at least 5s");
}

/* "1G", "1.5 GiB" or "500mb". All are in powers of 1024, as for du and journald. */
static bool parse_size(const char *text, uint64_t *bytes)
{
	static const char prefixes[] = "KMGT";

	text += strspn(text, " ");

	scoped_free char *number = must_asprintf("%.*s", (int)strspn(text, "0123456789."), text);
	const char *unit = text + strlen(number) + strspn(text + strlen(number), " ");
	const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
	const char *rest = prefix ? unit + 1 : unit;
	uint64_t thousandths;

	if (*rest && strcasecmp(rest, "B") != 0 && (!prefix || strcasecmp(rest, "iB") != 0))
		return false;
	if (!parse_time(number, 1000, &thousandths) ||
	    __builtin_mul_overflow(
		    thousandths, UINT64_C(1) << (prefix ? 10 * (prefix - prefixes + 1) : 0), bytes))
		return false;
	*bytes /= 1000;
	return true;
}

HANDLER(set_max_size)
{
	uint64_t *bytes = &arguments->line.watch.limits.max_bytes;

	if (parse_size(value, bytes) && *bytes >= LEAST_STORE_BYTES)
		return true;
	return fail(error, "give a size with its unit, such as 1G or 500M, of at least 256K");
}

HANDLER(set_fail_above)
{
	struct regression_limit *limit = &arguments->line.diff.limit;
	size_t digits = strspn(value, "0123456789.");
	scoped_free char *number = must_asprintf("%.*s", (int)digits, value);
	scoped_free char *length = must_strdup(value);
	const char *unit = value + digits + strspn(value + digits, " ");

	if (ends_with(length, "/s"))
		length[strlen(length) - strlen("/s")] = '\0';
	arguments->line.batch = true;
	limit->is_given = true;
	limit->is_share = !strcmp(unit, "%");
	if (limit->is_share ? parse_time(number, SHARE_UNIT / 100, &limit->size)
			    : parse_duration(length, &limit->size))
		return true;
	return fail(error, "give a share of the time, such as 10%%, or a time in each second, "
			   "such as 50ms");
}
