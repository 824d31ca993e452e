/* Finds the latest names of some threads. */
#include "table/current_names.h"

#include <string.h>

struct known_names {
	struct present_names names;
	uint64_t sequence; /* 0 until they have been found */
};

void roster_want(struct roster *roster, uint32_t tid)
{
	if (tid)
		map_obtain(&roster->by_tid, &tid, sizeof(tid), sizeof(struct known_names), NULL);
}

static void see(struct roster *roster, const struct subject *subject, uint64_t sequence)
{
	struct known_names *known = map_find(&roster->by_tid, &subject->tid, sizeof(subject->tid));

	if (!known || sequence <= known->sequence)
		return;
	known->sequence = sequence;
	memcpy(known->names.comm, subject->comm, sizeof(subject->comm));
	memcpy(known->names.process, subject->process, sizeof(subject->process));
}

void roster_fill(struct roster *roster, const struct history *waits, uint64_t tick_end_ns)
{
	if (!roster->by_tid.count)
		return;
	vector_for_each(tick, &waits->ticks) {
		if (tick->end_ns != tick_end_ns)
			continue;
		map_for_each(const struct tally, cell, &tick->cells)
			see(roster, map_key(cell), cell->sequence);
	}
	map_for_each(const struct span, span, &waits->spans) {
		if (span_is_open_at(span, tick_end_ns))
			see(roster, &span->subject, span->sequence);
	}
}

const struct present_names *roster_find(const struct roster *roster, uint32_t tid)
{
	const struct known_names *known = map_find(&roster->by_tid, &tid, sizeof(tid));

	return known && known->sequence ? &known->names : NULL;
}

void roster_clear(struct roster *roster)
{
	map_clear(&roster->by_tid);
}
