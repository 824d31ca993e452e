/*
 * The cgroup that --cgroup names. It may be in the v2 hierarchy or in any of v1, where a task is in
 * one cgroup of each hierarchy and ids are unique only within one.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* All zeroes is no cgroup. */
struct cgroup_target {
	uint64_t id;
	uint32_t hierarchy;	  /* its number in /proc/PID/cgroup: 0 for v2 */
	bool has_perf_controller; /* of a v1 hierarchy */
	char *directory;
	char *name; /* as /proc/PID/cgroup gives it */
};

/*
 * `path` is a directory, or is relative to /sys/fs/cgroup or to the root of a hierarchy. Free the
 * result even after a failure.
 */
bool cgroup_target_find(struct cgroup_target *cgroup, const char *path, struct error *error);
void cgroup_target_free(struct cgroup_target *cgroup);

/* Whether the thread is in it, or below it. True for no cgroup. */
bool cgroup_has_thread(const struct cgroup_target *cgroup, uint32_t pid, uint32_t tid);
/* One that is made anew under the same name is another cgroup. */
bool cgroup_is_removed(const struct cgroup_target *cgroup);
