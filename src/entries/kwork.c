/* The entries of the kwork view. */
#include "entries/kwork.h"

#include <string.h>

_Static_assert(sizeof(struct kwork_key) <= sizeof(((struct key *)NULL)->own), "it must fit");

struct kwork_key kwork_key_of(const struct key *key)
{
	struct kwork_key own;

	memcpy(&own, &key->own, sizeof(own));
	return own;
}

void kwork_key_set(struct key *key, struct kwork_key own)
{
	memcpy(&key->own, &own, sizeof(own));
}

static void keep_longest_delay(struct kwork_stats *stats, uint64_t start_ns, uint64_t delay_ns)
{
	if (delay_ns > stats->delay_max_ns) {
		stats->delay_max_ns = delay_ns;
		stats->delay_max_start_ns = start_ns;
	}
}

void kwork_stats_add_delay(struct kwork_stats *stats, uint64_t start_ns, uint64_t delay_ns)
{
	stats->delay_count++;
	stats->delay_total_ns += delay_ns;
	keep_longest_delay(stats, start_ns, delay_ns);
}

static void merge(void *into, const void *from)
{
	struct kwork_stats *stats = into;
	const struct kwork_stats *other = from;

	stats->self_ns += other->self_ns;
	stats->lacks_self |= other->lacks_self;
	stats->handled += other->handled;
	stats->observed += other->observed;
	stats->delay_count += other->delay_count;
	stats->delay_total_ns += other->delay_total_ns;
	keep_longest_delay(stats, other->delay_max_start_ns, other->delay_max_ns);
}

static void scale(void *own, double factor)
{
	struct kwork_stats *stats = own;

	stats->self_ns = scaled(stats->self_ns, factor);
	stats->handled = scaled(stats->handled, factor);
	factor = whole_factor(stats->delay_count, factor);
	stats->delay_count = scaled(stats->delay_count, factor);
	stats->delay_total_ns = scaled(stats->delay_total_ns, factor);
}

static const struct own_stats_type stats_type = { .size = sizeof(struct kwork_stats),
						  .scale = scale,
						  .merge = merge };

const struct kwork_stats *kwork_stats_of(const struct stats *stats)
{
	static const struct kwork_stats none;

	return stats->own ? stats->own : &none;
}

struct kwork_stats *kwork_stats_obtain(struct stats *stats)
{
	return stats_obtain_own(stats, &stats_type);
}

/* Handlers of different irqs often have one name. */
static uint64_t object_id(const struct key *key)
{
	return kwork_key_of(key).number;
}

const struct entry_type kwork_entries = { .object_id = object_id };
