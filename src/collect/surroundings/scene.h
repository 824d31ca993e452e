/* What every part of this directory works with. */
#pragma once

#include "base/names.h"
#include "base/units.h"
#include "collect/surroundings/object_names.h"
#include "collect/surroundings/probes.h"
#include "entries/facts.h"
#include "table/event_log.h"

/* A reading that is older says too little of the present tick. */
#define STALE_NS (4 * NS_PER_SECOND)

struct scene {
	struct probes *probes;
	struct name_pool *names;
	struct object_names *object_names;
	struct tick *tick; /* the one that is being built */
	struct event_log *log;
	uint64_t now_ns;
};

/* The time since an earlier reading, or 0 if there was none that is of use. */
static inline uint64_t scene_time_since(const struct scene *scene, uint64_t read_ns)
{
	return read_ns && scene->now_ns - read_ns <= STALE_NS ? scene->now_ns - read_ns : 0;
}

/* How much a counter has grown. One that was reset has not. */
static inline uint64_t growth(uint64_t before, uint64_t now)
{
	return now - MIN(before, now);
}
