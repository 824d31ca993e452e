/*
 * A cache of the executable files that traced processes map, each of which is an *object* (perf's
 * DSO). An object is opened while a process still has it mapped. Its contents, the image of
 * elf/image.h, are loaded once for all processes when a stack first needs them, and are dropped
 * when memory is short.
 *
 * Traced processes choose the paths, and pxtop may be root. So a file is first located with O_PATH,
 * which does not open its contents, and is loaded with the credentials of a process that maps it.
 *
 *   objects.c           opens objects and counts their references
 *   object_images.c     loads their images, and evicts them
 *   mapped_file.h       locates the file that a live process has mapped
 *   recorded_file.h     locates the file that a recording names
 *   debug_file.h        finds separate debug files, which debuginfod.h can download
 *   mount_namespaces.h  the namespaces in which to look for those
 *   file_access.h       takes on the root and the credentials of a process
 *   lookup.h            resolves paths across mounts that may not answer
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
 * Opens the file behind a PROCESS_MAP event, and returns a reference to it. Returns NULL if it is
 * not found, and never another file that now has its name. Call it under watchdog_run().
 */
struct object *objects_open(struct objects *objects, const struct process_event *mapping);
/* Any thread may call these three. The first two accept NULL. */
struct object *object_hold(struct object *object);
void object_release(struct object *object);
bool objects_lack_descriptors(const struct objects *objects);

/*
 * The rest belong to the unwinding thread. Loading one image can evict another, so an image lasts
 * only until the next call of object_image() or objects_end_tick(). NULL if there is no object, or
 * it cannot be read.
 */
struct image *object_image(struct object *object);
/* Reads bytes of a file whose image has been loaded. */
bool object_read(const struct object *object, uint64_t file_offset, void *bytes, size_t size);
/* NULL if the traced processes' vdso is not this kernel's. */
struct image *objects_vdso(struct objects *objects);
/* Evicts images until the cache is within its limits. */
void objects_end_tick(struct objects *objects);
