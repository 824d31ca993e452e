/* Reads the limits of one cgroup, in v1 or v2, with the counters that show how hard they press. */
#pragma once

#include "collect/surroundings/scene.h"

enum controller {
	CONTROLLER_CPU,
	CONTROLLER_MEMORY,
	CONTROLLER_IO,
	CONTROLLERS,
};

struct limit_place {
	enum controller controller;
	bool is_v1;
	const char *cgroup; /* NULL for the machine's own memory, whose directory is /proc */
	const char *directory;
};

struct limit {
	struct fact fact; /* with no subject */
	uint64_t counters[FACT_VALUES];
	struct fact_sums change; /* for the caller to fill in */
};

typedef VECTOR(struct limit) limit_list;

/* Appends those that are set. */
void limit_files_read(const struct scene *scene, const struct limit_place *place,
		      limit_list *limits);
