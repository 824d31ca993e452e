/*
 * The executable files that traced processes map. Each is opened while a process still has it, is
 * loaded once for all of them when a stack first needs it, and is dropped when memory is short.
 */
#pragma once

#include <stdint.h>

#include "symbols/elf/image.h"
#include "symbols/process/process_event.h"

struct objects;
struct object;

/* The sources must outlive it. */
struct objects *objects_create(const struct debug_sources *sources);
/* Every object must have been released. */
void objects_destroy(struct objects *objects);

/*
 * Opens the file behind a PROCESS_MAP event and returns a reference to it. Returns NULL rather than
 * another file that now has its name. Any thread may call these four; they accept NULL objects.
 * This first one is work for watchdog_run().
 */
struct object *objects_open(struct objects *objects, const struct process_event *mapping);
struct object *object_hold(struct object *object);
void object_release(struct object *object);
bool objects_lack_descriptors(const struct objects *objects);

/* For the unwinding thread alone. An image lasts until the next call of any of these. */
struct image *object_image(struct object *object);
/* Reads bytes of a file whose image has been loaded. */
bool object_read(const struct object *object, uint64_t file_offset, void *bytes, size_t size);
struct image *objects_vdso(struct objects *objects);
void objects_end_tick(struct objects *objects);
