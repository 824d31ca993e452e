/* Names what the BPF programs have found a task to wait on. */
#pragma once

#include "table/wait_object.h"

/* Set `objects`, and zero the rest. */
struct object_names {
	struct wait_object_table *objects;
	struct map disks; /* from a kernel dev_t to the name of its disk */
};

/* The caller owns one reference. */
struct wait_object *object_names_intern(struct object_names *names,
					const struct object_record *record);
/* "sda" for sda or a partition of it, and "" for a file system that has no block device. */
const char *object_names_disk(struct object_names *names, uint32_t device);
void object_names_clear(struct object_names *names);

/* Between the kernel's own dev_t and its two numbers. */
#define MINOR_BITS 20

static inline uint32_t kernel_device(uint32_t major, uint32_t minor)
{
	return major << MINOR_BITS | minor;
}

static inline uint32_t minor_of(uint32_t device)
{
	return device & ((1U << MINOR_BITS) - 1);
}
