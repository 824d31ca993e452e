/* The cache of executable files. */
#include "symbols/objects.h"

#include <pthread.h>
#include <string.h>
#include <sys/resource.h>

#include "base/map.h"
#include "base/units.h"
#include "symbols/mapped_file.h"

#define LOADED_BYTES_LIMIT ((size_t)256 << 20)
/* Images that no process maps now stay for the next process that does. */
#define UNUSED_BYTES_LIMIT ((size_t)16 << 20)
#define UNUSED_IMAGE_BYTES ((size_t)64 << 10)
#define SPARE_DESCRIPTORS 128

struct file_identity {
	uint64_t device, inode, size, modified_ns;
};

struct object {
	struct objects *cache;
	uint32_t references;
	int path_fd; /* held while a process maps the file, which pins it just as much */

	/* The unwinding thread's. */
	struct image *image;
	bool tried;
};

struct objects {
	pthread_mutex_t lock;
	struct map by_identity; /* least recently used first */
	size_t descriptors, descriptor_limit;
	struct image *vdso;
};

struct objects *objects_create(void)
{
	struct objects *objects = xzalloc(sizeof(*objects));
	struct rlimit files;

	pthread_mutex_init(&objects->lock, NULL);
	getrlimit(RLIMIT_NOFILE, &files);
	objects->descriptor_limit =
		(MAX(files.rlim_cur, SPARE_DESCRIPTORS) - SPARE_DESCRIPTORS) / 2;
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
				       .modified_ns =
					       (uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND +
					       (uint64_t)status->st_mtim.tv_nsec };
}

struct object *objects_open(struct objects *objects, const struct process_event *mapping)
{
	struct stat status;
	scoped_fd int fd = mapping->inode ? mapped_file_locate(mapping, &status) : -1;

	if (fd < 0)
		return NULL;

	struct file_identity identity = identity_of(&status);
	struct object *object = NULL;

	pthread_mutex_lock(&objects->lock);
	object = map_find(&objects->by_identity, &identity, sizeof(identity));
	if (object && object->references) {
		object->references++;
	} else if (objects->descriptors < objects->descriptor_limit) {
		object = map_obtain(&objects->by_identity, &identity, sizeof(identity),
				    sizeof(*object), NULL);
		object->cache = objects;
		object->references = 1;
		object->path_fd = take_fd(&fd);
		objects->descriptors++;
	} else {
		object = NULL;
	}
	pthread_mutex_unlock(&objects->lock);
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

	return !memcmp(&now, map_key(object), sizeof(now));
}

static struct image *load(const struct object *object)
{
	scoped_fd int fd = reopen_for_reading(object->path_fd);
	struct image *image = fd >= 0 && is_unchanged(object) ? image_load(fd) : NULL;

	if (is_unchanged(object))
		return image;
	image_destroy(image);
	return NULL;
}

struct image *object_image(struct object *object)
{
	if (!object)
		return NULL;
	if (!object->tried)
		object->image = load(object);
	object->tried = true;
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
			image_destroy(object->image);
			object->image = NULL;
			object->tried = false;
		}
		if (!object->references && !object->image)
			map_remove(&objects->by_identity, object);
	}
	pthread_mutex_unlock(&objects->lock);
}
