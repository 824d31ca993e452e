/*
 * Tells when the target of a live run is gone: every task that -p or --tid names has exited, with
 * all that descend from them, or the cgroup has been removed.
 *
 * /proc cannot say, since an orphan leaves no trace of its ancestors there. The kernel can: with
 * BPF, a descendant inherits task storage, and without, it inherits a perf event.
 */
#pragma once

#include "collect/context.h"
#include "perf/evlist.h"

/* All zeroes watches nothing. */
struct target_life {
	struct context *ctx;
	id_list known_tids;    /* threads of the target, any of which shows that it lives */
	struct evlist *evlist; /* NULL unless perf events follow the descendants */
	uint64_t next_look_ns;
};

/* Call it once the views are loaded. The context must outlive it. */
void target_life_watch(struct target_life *life, struct context *ctx);
/* Says in words how the target ended, the first time that it is found gone. Otherwise NULL. */
const char *target_life_look(struct target_life *life);
void target_life_free(struct target_life *life);
