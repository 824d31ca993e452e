/* Finds the latest names of some threads. */
#include "table/current_names.h"

#include <string.h>

struct latest_names {
	struct task_names names;
	uint64_t sequence; /* 0 until they have been found */
};

void current_names_want(struct current_names *current_names, uint32_t tid)
{
	if (tid)
		map_obtain(&current_names->by_tid, &tid, sizeof(tid), sizeof(struct latest_names),
			   NULL);
}

static void see(struct current_names *current_names, const struct key *key, uint64_t sequence)
{
	struct latest_names *known = map_find(&current_names->by_tid, &key->tid, sizeof(key->tid));

	if (!known || sequence <= known->sequence)
		return;
	known->sequence = sequence;
	memcpy(known->names.comm, key->comm, sizeof(key->comm));
	memcpy(known->names.process, key->process, sizeof(key->process));
}

void current_names_fill(struct current_names *current_names, const struct history *waits,
			uint64_t tick_end_ns)
{
	if (!current_names->by_tid.count)
		return;
	vector_for_each(tick, &waits->ticks) {
		if (tick->end_ns != tick_end_ns)
			continue;
		map_for_each(const struct stats, entry, &tick->entries)
			see(current_names, map_key(entry), entry->sequence);
	}
	map_for_each(const struct open_wait, open_wait, &waits->open_waits) {
		if (open_wait_lasts_at(open_wait, tick_end_ns))
			see(current_names, &open_wait->key, open_wait->sequence);
	}
}

const struct task_names *current_names_find(const struct current_names *current_names, uint32_t tid)
{
	const struct latest_names *known = map_find(&current_names->by_tid, &tid, sizeof(tid));

	return known && known->sequence ? &known->names : NULL;
}

void current_names_clear(struct current_names *current_names)
{
	map_clear(&current_names->by_tid);
}
