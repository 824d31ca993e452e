/* The cache of executable files. */
#include "symbols/objects.h"

#include <pthread.h>

#include <sys/resource.h>

#include "base/map.h"
#include "base/units.h"
#include "symbols/mapped_file.h"

#define LOADED_BYTES_LIMIT ((size_t)512 << 20)
/* Images that no process maps now stay for the next process that does. */
#define UNUSED_BYTES_LIMIT ((size_t)16 << 20)
#define UNUSED_IMAGE_BYTES ((size_t)64 << 10)
#define SPARE_DESCRIPTORS 128

struct file_identity {
	uint64_t device, inode, size, modified_ns;
	uint64_t changed_ns; /* unlike the others, it cannot be set back */
};

struct object {
	struct objects *cache;
	uint32_t references;
	int path_fd;	       /* held while a process maps the file, which pins it just as much */
	struct access *access; /* of the first of those processes, for its debug files */

	/* The unwinding thread's. */
	struct image *image;
	bool tried;
	bool awaits_download;
	uint64_t downloads_seen;
};

struct objects {
	pthread_mutex_t lock;
	struct map by_identity; /* least recently used first */
	size_t descriptors, descriptor_limit;
	const struct debug_sources *sources;
	struct image *vdso;
};

struct objects *objects_create(const struct debug_sources *sources)
{
	struct objects *objects = must_zalloc(sizeof(*objects));
	struct rlimit files;

	pthread_mutex_init(&objects->lock, NULL);
	getrlimit(RLIMIT_NOFILE, &files);
	objects->descriptor_limit =
		(MAX(files.rlim_cur, SPARE_DESCRIPTORS) - SPARE_DESCRIPTORS) / 3;
	objects->sources = sources;
	objects->vdso = image_load_vdso();
	return objects;
}

void objects_destroy(struct objects *objects)
{
	map_for_each(struct object, object, &objects->by_identity)
		image_destroy(object->image);
	map_clear(&objects->by_identity);
	image_destroy(objects->vdso);
	free(objects);
}

static struct file_identity identity_of(const struct stat *status)
{
	return (struct file_identity){ .device = status->st_dev,
				       .inode = status->st_ino,
				       .size = (uint64_t)status->st_size,
				       .modified_ns = timespec_ns(status->st_mtim),
				       .changed_ns = timespec_ns(status->st_ctim) };
}

static struct object *hold_if_open(struct objects *objects, const struct file_identity *identity)
{
	pthread_mutex_lock(&objects->lock);

	struct object *object = map_find(&objects->by_identity, identity, sizeof(*identity));

	if (object && object->references)
		object->references++;
	else
		object = NULL;
	pthread_mutex_unlock(&objects->lock);
	return object;
}

struct object *objects_open(struct objects *objects, const struct process_event *mapping)
{
	struct stat status;
	scoped_fd int fd = mapping->inode ? mapped_file_locate(mapping, &status) : -1;

	if (fd < 0)
		return NULL;

	struct file_identity identity = identity_of(&status);
	struct object *object = hold_if_open(objects, &identity);

	if (object)
		return object;

	struct access *access = access_capture(mapping->tid);

	pthread_mutex_lock(&objects->lock);
	if (objects->descriptors < objects->descriptor_limit)
		object = map_obtain(&objects->by_identity, &identity, sizeof(identity),
				    sizeof(*object), NULL);
	if (object && !object->references++) {
		object->cache = objects;
		object->path_fd = take_fd(&fd);
		object->access = access ? access : access_of_nobody();
		access = NULL;
		objects->descriptors++;
	}
	pthread_mutex_unlock(&objects->lock);
	access_destroy(access);
	return object;
}

struct object *object_hold(struct object *object)
{
	if (object) {
		pthread_mutex_lock(&object->cache->lock);
		object->references++;
		pthread_mutex_unlock(&object->cache->lock);
	}
	return object;
}

void object_release(struct object *object)
{
	if (!object)
		return;
	pthread_mutex_lock(&object->cache->lock);
	if (!--object->references) {
		close_fd(&object->path_fd);
		access_destroy(object->access);
		object->cache->descriptors--;
	}
	pthread_mutex_unlock(&object->cache->lock);
}

static bool is_unchanged(const struct object *object)
{
	struct stat status;

	if (fstat(object->path_fd, &status))
		return false;

	struct file_identity now = identity_of(&status);

	const struct file_identity *then = map_key(object);

	/* Deleting or renaming a file changes its ctime too. */
	return now.size == then->size && now.modified_ns == then->modified_ns;
}

static void unload(struct object *object)
{
	image_destroy(object->image);
	object->image = NULL;
	object->tried = object->awaits_download = false;
}

static void load(struct object *object, const char *path)
{
	struct debug_search search = { .sources = object->cache->sources,
				       .access = object->access,
				       .path = path };
	scoped_fd int fd = reopen_for_reading(object->path_fd);

	if (search.sources->debuginfod)
		object->downloads_seen = debuginfod_progress(search.sources->debuginfod);
	if (fd >= 0 && is_unchanged(object))
		object->image = image_load(fd, &search);
	object->awaits_download = search.pending;
	if (!is_unchanged(object))
		unload(object);
	object->tried = true;
}

struct image *object_image(struct object *object, const char *path)
{
	if (!object)
		return NULL;
	if (object->awaits_download &&
	    object->downloads_seen != debuginfod_progress(object->cache->sources->debuginfod))
		unload(object);
	if (!object->tried) {
		/* Room is made first, and not only at ticks: one tick can touch any number of
		 * files. */
		objects_trim(object->cache);
		load(object, path);
	}
	pthread_mutex_lock(&object->cache->lock);
	map_touch(&object->cache->by_identity, object);
	pthread_mutex_unlock(&object->cache->lock);
	return object->image;
}

struct image *objects_vdso(struct objects *objects)
{
	return objects->vdso;
}

static size_t bytes_of(const struct object *object)
{
	return object->image ? UNUSED_IMAGE_BYTES + image_bytes(object->image) : 0;
}

void objects_trim(struct objects *objects)
{
	size_t loaded = 0, unused = 0;

	pthread_mutex_lock(&objects->lock);
	map_for_each(struct object, object, &objects->by_identity) {
		loaded += bytes_of(object);
		unused += object->references ? 0 : bytes_of(object);
	}
	map_for_each(struct object, object, &objects->by_identity) {
		size_t bytes = bytes_of(object);

		if (bytes && ((loaded > LOADED_BYTES_LIMIT && loaded > bytes) ||
			      (!object->references && unused > UNUSED_BYTES_LIMIT))) {
			loaded -= bytes;
			unused -= object->references ? 0 : bytes;
			unload(object);
		}
		if (!object->references && !object->image)
			map_remove(&objects->by_identity, object);
	}
	pthread_mutex_unlock(&objects->lock);
}
