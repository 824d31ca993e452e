/*
 * Finds the limits on a process's cgroups and their ancestors, and how hard they press:
 * FACT_QUOTA, FACT_MEMORY_LIMIT and FACT_IO_LIMIT.
 */
#pragma once

#include "collect/surroundings/limit_files.h"

/* All zeroes is ready for use. */
struct cgroup_limits {
	struct map readings; /* by controller and directory */
	bool has_mounts;
	char *v1_mounts[CONTROLLERS], *v2_mount; /* each may be NULL */
};

void cgroup_limits_measure(struct cgroup_limits *limits, const struct scene *scene,
			   const struct party *process);
/* Frees the readings that have gone stale. */
void cgroup_limits_sweep(struct cgroup_limits *limits, uint64_t time_ns);
void cgroup_limits_clear(struct cgroup_limits *limits);
