/* Converts between the ids and the paths of cgroup v2. */
#pragma once

#include "base/error.h"
#include "base/names.h"

/* All zeroes is ready for use. */
struct cgroups {
	struct map paths;  /* from an id to an interned name */
	struct map walked; /* from an id to its directory, as the last walk found it */
};

/* Where the hierarchy is mounted, or NULL. The caller frees it. */
char *cgroups_mount_point(void);

/* "/system.slice/cron.service", or "[cgroup 1234]" for one that is gone or out of sight. */
const char *cgroups_path(struct cgroups *cgroups, struct name_pool *names, uint64_t id);
void cgroups_clear(struct cgroups *cgroups);
/* The id that cgroups_path() gave this very name for, or 0. */
uint64_t cgroups_id(const struct cgroups *cgroups, const char *path);
