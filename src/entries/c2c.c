/* The entries of the c2c view. */
#include "entries/c2c.h"

#include <string.h>

_Static_assert(sizeof(struct c2c_key) <= sizeof(((struct key *)NULL)->own), "it must fit");

struct c2c_key c2c_key_of(const struct key *key)
{
	struct c2c_key own;

	memcpy(&own, &key->own, sizeof(own));
	return own;
}

void c2c_key_set(struct key *key, struct c2c_key own)
{
	memcpy(&key->own, &own, sizeof(own));
}

void memory_counters_merge(uint64_t *counters, const uint64_t *other)
{
	for (int i = 0; i < MEMORY_COUNTERS; i++) {
		bool takes_maximum = (i >= MEMORY_WATCH_HITS && i <= MEMORY_DOUBTED) ||
				     i == MEMORY_FIRST_SEEN || i == MEMORY_LAST_SEEN ||
				     i == MEMORY_CHECK || i == CYCLES_LONGEST;

		if (!takes_maximum)
			counters[i] += other[i];
		else if (other[i] > counters[i])
			counters[i] = other[i];
	}
}

static void merge(void *counters, const void *other)
{
	memory_counters_merge(counters, other);
}

static const struct own_stats_type stats_type = { .size = MEMORY_COUNTERS * sizeof(uint64_t),
						  .merge = merge };

const uint64_t *memory_counters_of(const struct stats *stats)
{
	static const uint64_t none[MEMORY_COUNTERS];

	return stats->own ? stats->own : none;
}

struct stats c2c_stats(uint64_t samples, uint64_t total_ns, uint64_t *counters)
{
	return (struct stats){
		.count = samples, .total_ns = total_ns, .own_type = &stats_type, .own = counters
	};
}

const char *engine_name(enum engine engine)
{
	static const char *const names[] = { [ENGINE_AUTO] = "auto",
					     [ENGINE_HARDWARE] = "hardware",
					     [ENGINE_SOFTWARE] = "software" };

	return names[engine];
}

static uint64_t object_id(const struct key *key)
{
	return c2c_key_of(key).line_id;
}

/* A part of a line's accesses could get another verdict than the whole. */
const struct entry_type c2c_entries = { .object_id = object_id, .keeps_addresses_whole = true };
