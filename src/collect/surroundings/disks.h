/* Finds what each disk did, and who asked it to: FACT_DISK and FACT_DISK_USER. */
#pragma once

#include "collect/surroundings/task_usage.h"

/* All zeroes is ready for use. */
struct disks {
	struct map devices;  /* from a kernel dev_t to its counters */
	struct map users;    /* from a device_user_id() to when it was last seen to hold */
	uint64_t most_bytes; /* of any device, since the reading before */
	uint64_t read_ns, next_search_ns;
};

void disks_measure(struct disks *disks, const struct scene *scene, const struct task_usage *usage);
void disks_clear(struct disks *disks);
