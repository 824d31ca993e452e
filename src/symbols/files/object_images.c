/* Loads the images of objects, tries again when a missing file may have come, and evicts them. */
#include <unistd.h>

#include "base/isolate.h"
#include "base/watchdog.h"
#include "symbols/files/objects_private.h"

/* Images that no process maps now stay, up to this size, for the next process that does. */
#define UNUSED_BYTES_LIMIT ((size_t)16 << 20)
/* What each image is charged beyond its tables, which also bounds the number of small ones. */
#define IMAGE_OVERHEAD_BYTES ((size_t)64 << 10)

/* One attempt to read an image. It has copies of all that a stuck worker would go on using. */
struct load {
	struct object *object; /* held */
	struct file_access *access;
	char *path;
	struct debug_search search;
	struct image *image; /* the result */
};

static void load_destroy(struct load *load)
{
	if (!load)
		return;
	image_destroy(load->image);
	file_access_destroy(load->access);
	free(load->path);
	free(load);
}

void object_free_images(struct object *object)
{
	image_destroy(object->image);
	load_destroy(object->late_load);
}

static bool is_unchanged(const struct object *object)
{
	struct stat status;

	if (fstat(object->path_fd, &status))
		return false;

	struct file_identity now = file_identity_of(&status);
	const struct file_identity *then = map_key(object);

	/* The ctime is not compared, since merely deleting or renaming a file changes it. */
	return now.size == then->size && now.modified_ns == then->modified_ns;
}

/* Drops the image, so that its next use loads it afresh. With the lock held. */
static void unload(struct object *object)
{
	image_destroy(object->image);
	object->image = NULL;
	object->is_complete = object->awaits_download = object->awaits_recovery = false;
	mount_namespaces_retry_all(&object->namespaces);
}

/* For watchdog_call(), to which -1 means that there is no descriptor to hand back. */
static int read_image(void *context)
{
	struct load *load = context;
	const struct object *object = load->object;
	const struct file_identity *file = map_key(object);
	scoped_fd int fd = file_access_reopen(load->access, object->path_fd);

	load->search = (struct debug_search){ .sources = object->cache->sources,
					      .access = load->access,
					      .path = load->path };
	if (fd < 0 || !is_unchanged(object))
		return -1;

	struct image *image = image_load(fd, &load->search);

	/* The search may have left the watchdog blaming a debug file, so enter this one again. */
	if (watchdog_enter_file(file->device, file->inode, load->path) && is_unchanged(object))
		load->image = image;
	else
		image_destroy(image);
	return -1;
}

static void run_load(void *context)
{
	struct load *load = context;
	const struct file_identity *file = map_key(load->object);

	if (!watchdog_enter_file(file->device, file->inode, load->path))
		return;
	watchdog_call(device_has_server(file->device), read_image, load);
	/* If a debug file is on FUSE or NFS, the whole load is repeated under isolate(). */
	if (!load->search.needs_isolation)
		return;
	image_destroy(load->image);
	load->image = NULL;
	watchdog_call(true, read_image, load);
}

/*
 * Ends a load that was abandoned. Its image is kept, or a file server that is always slow would
 * never give any names.
 */
static void finish_load_late(void *context)
{
	struct load *load = context;
	struct object *object = load->object;

	pthread_mutex_lock(&object->cache->lock);
	if (load->image && !object->late_load) {
		object->late_load = load;
		load = NULL;
	}
	pthread_mutex_unlock(&object->cache->lock);
	load_destroy(load);
	object_release(object);
}

/* Takes over the load, and keeps its image unless the object's own is as good. */
static void adopt_image(struct object *object, struct load *load, bool is_preferred)
{
	if (load->image && (is_preferred || !object->image || !load->search.missed)) {
		image_destroy(object->image);
		object->image = load->image;
		object->is_complete = !load->search.missed;
		object->awaits_download = load->search.pending;
		load->image = NULL;
	}
	load_destroy(load);
}

/*
 * Loads the image as seen from one mount namespace. After a stall it starts again, and gets what
 * can be had without the stalled file.
 */
static void load_from(struct object *object, const struct mount_namespace *mount_ns)
{
	struct debuginfod *debuginfod = object->cache->sources->debuginfod;
	enum work_outcome outcome;
	struct load *load;

	if (debuginfod)
		object->downloads_seen = debuginfod_progress(debuginfod);
	object->recoveries_seen = watchdog_recoveries();
	do {
		struct file_access *access = file_access_copy(mount_ns->access);

		if (!access) {
			object->cache->lacks_descriptors = true;
			return;
		}
		load = must_malloc(sizeof(*load));
		*load = (struct load){ .object = object_hold(object),
				       .access = access,
				       .path = must_strdup(mount_ns->path) };
		outcome = watchdog_run(run_load, finish_load_late, load);
		object->awaits_recovery |= outcome != WORK_DONE;
	} while (outcome == WORK_ABANDONED);
	adopt_image(object, load, false);
	object_release(object);
}

/*
 * After a stall has ended, takes the late load's image, or else lets every namespace be tried
 * again. With the lock held.
 */
static void retry_after_stall(struct object *object)
{
	object->awaits_recovery = false;
	if (object->late_load)
		adopt_image(object, object->late_load, true);
	else
		mount_namespaces_retry_all(&object->namespaces);
	object->late_load = NULL;
}

/* The next namespace from which to load the image, or NULL if no load could improve it. */
static const struct mount_namespace *next_mount_namespace(struct object *object)
{
	struct objects *objects = object->cache;
	bool has_download =
		object->awaits_download &&
		object->downloads_seen != debuginfod_progress(objects->sources->debuginfod);

	pthread_mutex_lock(&objects->lock);
	if (has_download)
		unload(object);
	if (object->late_load ||
	    (object->awaits_recovery && object->recoveries_seen != watchdog_recoveries()))
		retry_after_stall(object);

	const struct mount_namespace *mount_ns =
		object->is_complete ? NULL : mount_namespaces_take_untried(&object->namespaces);

	map_touch(&objects->by_identity, object);
	pthread_mutex_unlock(&objects->lock);
	return mount_ns;
}

static size_t bytes_of(const struct object *object)
{
	return object->image ? IMAGE_OVERHEAD_BYTES + image_bytes(object->image) : 0;
}

/* Evicts images, least recently used first, and forgets objects that have no image and no user. */
static void evict(struct objects *objects)
{
	size_t loaded = 0, unused = 0;

	pthread_mutex_lock(&objects->lock);
	map_for_each(struct object, object, &objects->by_identity) {
		loaded += bytes_of(object);
		unused += object->references ? 0 : bytes_of(object);
	}
	map_for_each(struct object, object, &objects->by_identity) {
		size_t bytes = bytes_of(object), limit = objects->loaded_limit;

		/*
		 * An image that this tick has used gets at least the default limit. Otherwise a low
		 * limit would have every stack read its files again.
		 */
		if (object->used_tick == objects->tick)
			limit = MAX(limit, LOADED_BYTES_LIMIT);

		/* The one that was used last stays, however large it is. */
		bool is_over_limit = loaded > limit && object != objects->in_use;
		bool is_over_unused_limit = !object->references && unused > UNUSED_BYTES_LIMIT;

		if (bytes && (is_over_limit || is_over_unused_limit)) {
			loaded -= bytes;
			unused -= object->references ? 0 : bytes;
			unload(object);
		}
		if (!object->references && !object->image) {
			load_destroy(object->late_load);
			map_remove(&objects->by_identity, object);
		}
	}
	pthread_mutex_unlock(&objects->lock);
}

struct image *object_image(struct object *object)
{
	if (!object)
		return NULL;
	object->cache->in_use = object;
	object->used_tick = object->cache->tick;
	for (const struct mount_namespace *mount_ns; (mount_ns = next_mount_namespace(object));) {
		load_from(object, mount_ns);
		/* Not only at ticks: one tick can touch any number of files. */
		evict(object->cache);
	}
	image_trim(object->image);
	return object->image;
}

void objects_end_tick(struct objects *objects)
{
	evict(objects);
	objects->tick++;
}
