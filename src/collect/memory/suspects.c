/* The lines at which samples have fallen. */
#include "collect/memory/suspects.h"

#include "base/units.h"

#define LEAST_SAMPLES 10
#define SITE_LIMIT 4096
#define HALF_LIFE_NS NS_PER_SECOND
#define COLD_NS (2 * NS_PER_SECOND)
#define IDLE_NS (30 * NS_PER_SECOND)
/* A line that may be contended is tried again sooner than one that is settled. */
#define FIRST_PAUSE_NS (100 * NS_PER_MS)
#define SETTLED_PAUSE_NS (4 * NS_PER_SECOND)
#define LONGEST_PAUSE_NS (16 * NS_PER_SECOND)

struct suspect *suspects_obtain(struct suspects *suspects, const struct line_place *place)
{
	struct suspect *suspect = map_obtain(&suspects->by_line, &place->key, sizeof(place->key),
					     sizeof(*suspect), NULL);

	if (!suspect->mapping) {
		suspect->address = place->address;
		suspect->mapping = must_strdup(place->mapping);
	}
	return suspect;
}

/* A line that was found quiet may not be, once it has a new thread or its first write. */
static bool is_news(const struct suspect *suspect, const struct site_key *key)
{
	bool has_thread = false, has_write = false;

	map_for_each(const struct site, site, &suspect->sites) {
		const struct site_key *known = map_key(site);

		has_thread |= known->tid == key->tid;
		has_write |= access_unpack(known->shape).write;
	}
	return !has_thread || (!has_write && access_unpack(key->shape).write);
}

static void try_again_soon(struct suspect *suspect, uint64_t now)
{
	suspect->pause_ns = 0;
	suspect->due_ns = MIN(suspect->due_ns, now + FIRST_PAUSE_NS);
}

struct site *suspect_site(struct suspect *suspect, const struct site_key *key,
			  const struct key *who, uint64_t time_ns)
{
	bool is_new = !map_find(&suspect->sites, key, sizeof(*key));

	if (is_new && suspect->sites.count == SITE_LIMIT)
		return NULL;
	if (is_new && suspect->due_ns && suspect->finding != FINDING_CONFIRMED &&
	    is_news(suspect, key))
		try_again_soon(suspect, time_ns);

	struct site *site = map_obtain(&suspect->sites, key, sizeof(*key), sizeof(*site), NULL);

	memcpy(site->comm, who->comm, sizeof(site->comm));
	memcpy(site->process, who->process, sizeof(site->process));
	site->first_ns = earlier_ns(site->first_ns, time_ns);
	site->seen_ns = MAX(site->seen_ns, time_ns);
	site->is_gone = false;
	return site;
}

void suspects_bury(struct suspects *suspects, uint32_t tid)
{
	map_for_each(struct suspect, suspect, &suspects->by_line) {
		for (struct site *site = suspect->is_nominated ? map_first(&suspect->sites) : NULL;
		     site; site = map_next(site)) {
			if (((const struct site_key *)map_key(site))->tid != tid)
				continue;
			site->is_gone = true;
			try_again_soon(suspect, now_ns());
		}
	}
}

static void forget_site(struct suspect *suspect, struct site *site)
{
	callers_free(&site->callers);
	map_remove(&suspect->sites, site);
}

static void forget(struct suspects *suspects, struct suspect *suspect)
{
	map_for_each(struct site, site, &suspect->sites)
		forget_site(suspect, site);
	map_clear(&suspect->sites);
	free(suspect->mapping);
	map_remove(&suspects->by_line, suspect);
}

static void fade(struct suspects *suspects, uint64_t now)
{
	suspects->faded_ns = now;
	suspects->weight /= 2;
	map_for_each(struct suspect, suspect, &suspects->by_line) {
		suspect->weight /= 2;
		map_for_each(struct site, site, &suspect->sites) {
			if (!site->samples && !site->hits && site->seen_ns + COLD_NS < now)
				forget_site(suspect, site);
		}
		if (!suspect->samples &&
		    suspect->seen_ns + (suspect->is_nominated ? IDLE_NS : COLD_NS) < now)
			forget(suspects, suspect);
	}
}

void suspects_review(struct suspects *suspects, uint64_t share, uint64_t now)
{
	double least = MAX(LEAST_SAMPLES, suspects->weight * (double)share / SHARE_UNIT);

	map_for_each(struct suspect, suspect, &suspects->by_line)
		suspect->is_nominated |= suspect->weight >= least;
	if (now - suspects->faded_ns >= HALF_LIFE_NS)
		fade(suspects, now);
}

/* Whether the samples alone show it written, and used by more than one thread. */
static bool looks_shared(const struct suspect *suspect)
{
	const struct site_key *first = NULL;
	bool has_several = false, is_written = false;

	map_for_each(const struct site, site, &suspect->sites) {
		const struct site_key *key = map_key(site);

		if (site->is_gone)
			continue;
		first = first ? first : key;
		has_several |= key->tid != first->tid;
		is_written |= access_unpack(key->shape).write;
	}
	return has_several && is_written;
}

/* Lines that have never been tried come first, and among equals the hottest. */
struct suspect *suspects_next(const struct suspects *suspects, uint64_t now)
{
	struct suspect *next = NULL;

	map_for_each(struct suspect, suspect, &suspects->by_line) {
		if (!suspect->is_nominated || suspect->due_ns > now || suspect->address >> 63 ||
		    suspect->weight < LEAST_SAMPLES / 2.0)
			continue;
		if (!next || (!suspect->due_ns == !next->due_ns ? suspect->weight > next->weight
								: !suspect->due_ns))
			next = suspect;
	}
	return next;
}

/* Other load can keep threads apart for a whole trial, so that alone clears nothing. */
void suspect_judge(struct suspect *suspect, enum watch_result result, uint64_t now)
{
	bool is_in_doubt =
		result == WATCH_APART || (result == WATCH_QUIET && looks_shared(suspect));

	suspect->was_confirmed |= result == WATCH_CONTENDED;
	if (result == WATCH_CONTENDED)
		suspect->finding = FINDING_CONFIRMED;
	else if (is_in_doubt)
		suspect->finding = FINDING_DOUBTED;
	else if (result == WATCH_QUIET)
		suspect->finding = FINDING_CLEARED;
	suspect->pause_ns =
		CLAMP(2 * suspect->pause_ns, is_in_doubt ? FIRST_PAUSE_NS : 5 * FIRST_PAUSE_NS,
		      LONGEST_PAUSE_NS);
	if (result == WATCH_CONTENDED)
		suspect->pause_ns = 0;
	if (result == WATCH_GONE)
		suspect->pause_ns = FIRST_PAUSE_NS;
	suspect->due_ns = now + (result == WATCH_CONTENDED ? SETTLED_PAUSE_NS : suspect->pause_ns);
}

void suspects_clear(struct suspects *suspects)
{
	map_for_each(struct suspect, suspect, &suspects->by_line)
		forget(suspects, suspect);
	map_clear(&suspects->by_line);
}
