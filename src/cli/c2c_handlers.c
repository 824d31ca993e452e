/* What the options of the c2c view do with their values. */
#include <string.h>

#include "base/units.h"
#include "cli/handlers.h"

#define LATENCY_LIMIT 65535

static struct memory_options *memory_of(struct arguments *arguments)
{
	arguments->has_memory_options = true;
	return &arguments->line.dataset.capture.memory;
}

SETTER(set_omits_source, line.export.omits_source, true)
SETTER(set_only_statistics, line.export.only_statistics, true)

HANDLER(set_only_user)
{
	memory_of(arguments)->only_user = true;
	return true;
}

HANDLER(set_only_kernel)
{
	memory_of(arguments)->only_kernel = true;
	return true;
}

HANDLER(set_never_watches)
{
	memory_of(arguments)->never_watches = true;
	return true;
}

HANDLER(set_engine)
{
	for (enum engine engine = ENGINE_AUTO; engine <= ENGINE_SOFTWARE; engine++) {
		memory_of(arguments)->engine = engine;
		if (!strcmp(value, engine_name(engine)))
			return true;
	}
	return fail(error, "the engines are auto, hardware and software");
}

HANDLER(set_latency)
{
	struct memory_options *memory = memory_of(arguments);

	memory->has_own_latency = true;
	if (parse_integer(value, &memory->latency) && memory->latency <= LATENCY_LIMIT)
		return true;
	return fail(error, "give cycles from 0 to %d", LATENCY_LIMIT);
}

HANDLER(set_least_share)
{
	uint64_t *share = &memory_of(arguments)->least_share;

	if (parse_time(value, SHARE_UNIT / 100, share) && *share <= SHARE_UNIT)
		return true;
	return fail(error, "give a percentage from 0 to 100, such as 0.5");
}

HANDLER(add_events)
{
	if (!strcmp(value, "list"))
		arguments->action = ACTION_LIST_EVENTS;
	else
		words_split(&memory_of(arguments)->events, value, ",");
	return *value || fail(error, "give an event, or list");
}
