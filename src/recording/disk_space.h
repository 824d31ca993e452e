/*
 * Keeps a recording from filling its file system, or passing ulimit -f. Other programs must still
 * be able to write, and the file needs room for its last records and its sections, without which
 * perf cannot read it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct disk_space {
	int fd;
	uint64_t spared_bytes; /* of the file system, for other programs */
	uint64_t limit_bytes;  /* the size that the file can have */
	bool is_ulimit;	       /* that, and not the file system, sets the limit */
};

/* The descriptor stays the caller's. */
void disk_space_init(struct disk_space *space, int fd);
/* Reads the limit anew, since other programs write too. */
void disk_space_update(struct disk_space *space);
