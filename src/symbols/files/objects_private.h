/* What objects.c and object_images.c share. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "base/units.h"
#include "symbols/code/code_cache.h"
#include "symbols/files/mount_namespaces.h"
#include "symbols/files/objects.h"

/* The default for `loaded_limit`. */
#define LOADED_BYTES_LIMIT ((size_t)512 << 20)

/* The key of an object. A file that is rewritten becomes another object. */
struct file_identity {
	uint64_t device, inode, size, modified_ns;
	uint64_t changed_ns; /* unlike the mtime, it cannot be set back */
};

struct object {
	struct objects *cache;

	/* These change only under the cache's lock. */
	uint32_t references;
	/* An O_PATH descriptor, open only while there are references, as from mappings. */
	int path_fd;
	struct mount_namespaces namespaces;
	struct load *late_load; /* one that was abandoned, and has since ended with an image */

	/* The unwinding thread's. */
	struct image *image;
	bool is_complete;     /* no debug file is missing, so no other namespace need be tried */
	bool awaits_download; /* debuginfod may yet bring a missing one */
	bool awaits_recovery; /* a file that the image needs was stalled */
	/* debuginfod_progress() and watchdog_recoveries() when the last load began. */
	uint64_t downloads_seen, recoveries_seen;
	uint64_t used_tick;
};

struct objects {
	const struct debug_sources *sources;
	size_t descriptor_limit;
	size_t loaded_limit; /* for the bytes of all images */
	atomic_bool lacks_descriptors;

	pthread_mutex_t lock;
	struct map by_identity; /* least recently used first */
	size_t descriptors;

	/* The unwinding thread's. */
	struct image *vdso;
	struct code_cache code;
	const struct object *in_use; /* the last whose image was asked for */
	uint64_t tick;
};

static inline struct file_identity file_identity_of(const struct stat *status)
{
	return (struct file_identity){ .device = status->st_dev,
				       .inode = status->st_ino,
				       .size = (uint64_t)status->st_size,
				       .modified_ns = timespec_ns(status->st_mtim),
				       .changed_ns = timespec_ns(status->st_ctim) };
}

/* Frees the object's image, and that of any late load. */
void object_free_images(struct object *object);
