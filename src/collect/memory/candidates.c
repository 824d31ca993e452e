/* Nominates candidate lines, schedules their trials, and forgets idle ones. */
#include "collect/memory/candidates.h"

#include "base/units.h"

#define LEAST_SAMPLES 10
#define SITE_LIMIT 4096
#define HALF_LIFE_NS NS_PER_SECOND
/* How long a site or a line is kept with no sample, and how long a nominated line is. */
#define COLD_NS (2 * NS_PER_SECOND)
#define IDLE_NS (30 * NS_PER_SECOND)
/* A line in doubt is tried again sooner than one that is confirmed or cleared. */
#define FIRST_PAUSE_NS (100 * NS_PER_MS)
#define FIRST_CLEARED_PAUSE_NS (500 * NS_PER_MS)
#define CONFIRMED_PAUSE_NS (4 * NS_PER_SECOND)
#define LONGEST_PAUSE_NS (16 * NS_PER_SECOND)

struct candidate *candidates_obtain(struct candidates *candidates, const struct line_place *place)
{
	struct candidate *candidate = map_obtain(&candidates->by_line, &place->key,
						 sizeof(place->key), sizeof(*candidate), NULL);

	if (!candidate->mapping) {
		candidate->address = place->address;
		candidate->mapping = must_strdup(place->mapping);
	}
	return candidate;
}

/* A line that was found quiet may be contended once it has a new thread or its first write. */
static bool adds_thread_or_write(const struct candidate *candidate, const struct site_key *key)
{
	bool has_thread = false, has_write = false;

	map_for_each(const struct site, site, &candidate->sites) {
		const struct site_key *known = map_key(site);

		has_thread |= known->tid == key->tid;
		has_write |= access_unpack(known->shape).write;
	}
	return !has_thread || (!has_write && access_unpack(key->shape).write);
}

static void try_again_soon(struct candidate *candidate, uint64_t now)
{
	candidate->pause_ns = 0;
	candidate->due_ns = MIN(candidate->due_ns, now + FIRST_PAUSE_NS);
}

struct site *candidate_obtain_site(struct candidate *candidate, const struct site_key *key,
				   const struct key *names, uint64_t time_ns)
{
	bool is_new = !map_find(&candidate->sites, key, sizeof(*key));

	if (is_new && candidate->sites.count == SITE_LIMIT)
		return NULL;
	if (is_new && candidate->due_ns && candidate->state != CANDIDATE_CONFIRMED &&
	    adds_thread_or_write(candidate, key))
		try_again_soon(candidate, time_ns);

	struct site *site = map_obtain(&candidate->sites, key, sizeof(*key), sizeof(*site), NULL);

	memcpy(site->comm, names->comm, sizeof(site->comm));
	memcpy(site->process, names->process, sizeof(site->process));
	site->first_ns = earlier_ns(site->first_ns, time_ns);
	site->seen_ns = MAX(site->seen_ns, time_ns);
	site->has_exited = false;
	return site;
}

void candidates_mark_exited(struct candidates *candidates, uint32_t tid)
{
	map_for_each(struct candidate, candidate, &candidates->by_line) {
		if (!candidate->is_nominated)
			continue;
		map_for_each(struct site, site, &candidate->sites) {
			if (((const struct site_key *)map_key(site))->tid != tid)
				continue;
			site->has_exited = true;
			try_again_soon(candidate, now_ns());
		}
	}
}

static void forget_site(struct candidate *candidate, struct site *site)
{
	callers_free(&site->callers);
	map_remove(&candidate->sites, site);
}

static void forget(struct candidates *candidates, struct candidate *candidate)
{
	map_for_each(struct site, site, &candidate->sites)
		forget_site(candidate, site);
	map_clear(&candidate->sites);
	free(candidate->mapping);
	map_remove(&candidates->by_line, candidate);
}

static void decay(struct candidates *candidates, uint64_t now)
{
	candidates->decayed_ns = now;
	candidates->weight /= 2;
	map_for_each(struct candidate, candidate, &candidates->by_line) {
		candidate->weight /= 2;
		map_for_each(struct site, site, &candidate->sites) {
			if (!site->samples && !site->hits && site->seen_ns + COLD_NS < now)
				forget_site(candidate, site);
		}
		if (!candidate->samples &&
		    candidate->seen_ns + (candidate->is_nominated ? IDLE_NS : COLD_NS) < now)
			forget(candidates, candidate);
	}
}

void candidates_nominate(struct candidates *candidates, uint64_t share, uint64_t now)
{
	double least = MAX(LEAST_SAMPLES, candidates->weight * (double)share / SHARE_UNIT);

	map_for_each(struct candidate, candidate, &candidates->by_line)
		candidate->is_nominated |= candidate->weight >= least;
	if (now - candidates->decayed_ns >= HALF_LIFE_NS)
		decay(candidates, now);
}

/* Whether the samples alone show it written, and used by more than one thread. */
static bool looks_shared(const struct candidate *candidate)
{
	const struct site_key *first = NULL;
	bool has_several = false, is_written = false;

	map_for_each(const struct site, site, &candidate->sites) {
		const struct site_key *key = map_key(site);

		if (site->has_exited)
			continue;
		if (!first)
			first = key;
		has_several |= key->tid != first->tid;
		is_written |= access_unpack(key->shape).write;
	}
	return has_several && is_written;
}

/* Lines that have never been tried come first, and among equals the hottest. */
static bool is_more_urgent(const struct candidate *a, const struct candidate *b)
{
	bool a_is_new = !a->due_ns, b_is_new = !b->due_ns;

	if (a_is_new != b_is_new)
		return a_is_new;
	return a->weight > b->weight;
}

/* The kernel's lines cannot be watched. */
struct candidate *candidates_next(const struct candidates *candidates, uint64_t now)
{
	struct candidate *next = NULL;

	map_for_each(struct candidate, candidate, &candidates->by_line) {
		if (!candidate->is_nominated || candidate->due_ns > now ||
		    candidate->address >> 63 || candidate->weight < LEAST_SAMPLES / 2.0)
			continue;
		if (!next || is_more_urgent(candidate, next))
			next = candidate;
	}
	return next;
}

/* Other load can keep threads apart for a whole trial, so that alone clears nothing. */
void candidate_end_trial(struct candidate *candidate, enum watch_result result, uint64_t now)
{
	bool is_in_doubt =
		result == WATCH_APART || (result == WATCH_QUIET && looks_shared(candidate));

	if (result == WATCH_CONTENDED) {
		candidate->state = CANDIDATE_CONFIRMED;
		candidate->was_confirmed = true;
		candidate->pause_ns = 0;
		candidate->due_ns = now + CONFIRMED_PAUSE_NS;
		return;
	}
	if (is_in_doubt)
		candidate->state = CANDIDATE_DOUBTED;
	else if (result == WATCH_QUIET)
		candidate->state = CANDIDATE_CLEARED;

	uint64_t least_ns = is_in_doubt ? FIRST_PAUSE_NS : FIRST_CLEARED_PAUSE_NS;

	if (result == WATCH_GONE)
		candidate->pause_ns = FIRST_PAUSE_NS;
	else
		candidate->pause_ns = CLAMP(2 * candidate->pause_ns, least_ns, LONGEST_PAUSE_NS);
	candidate->due_ns = now + candidate->pause_ns;
}

void candidates_clear(struct candidates *candidates)
{
	map_for_each(struct candidate, candidate, &candidates->by_line)
		forget(candidates, candidate);
	map_clear(&candidates->by_line);
}
