/* Opens objects, and counts their references. */
#include "symbols/files/objects.h"

#include <sys/resource.h>

#include "symbols/files/mapped_file.h"
#include "symbols/files/objects_private.h"
#include "symbols/files/recorded_file.h"

/* Objects may hold a third of the descriptors that are left after these. */
#define SPARE_DESCRIPTORS 128

struct objects *objects_create(const struct debug_sources *sources)
{
	struct objects *objects = must_zalloc(sizeof(*objects));
	struct rlimit files;

	pthread_mutex_init(&objects->lock, NULL);
	objects->loaded_limit = sources->loaded_limit ? sources->loaded_limit : LOADED_BYTES_LIMIT;
	getrlimit(RLIMIT_NOFILE, &files);
	objects->descriptor_limit =
		(MAX(files.rlim_cur, SPARE_DESCRIPTORS) - SPARE_DESCRIPTORS) / 3;
	objects->sources = sources;
	objects->vdso = sources->has_other_vdso ? NULL : image_load_vdso();
	return objects;
}

void objects_destroy(struct objects *objects)
{
	map_for_each(struct object, object, &objects->by_identity)
		object_free_images(object);
	code_cache_clear(&objects->code);
	map_clear(&objects->by_identity);
	image_destroy(objects->vdso);
	free(objects);
}

/* With the lock held. Takes the descriptor if the object has none. NULL if too many are open. */
static struct object *obtain(struct objects *objects, const struct file_identity *identity, int *fd)
{
	struct object *object = map_find(&objects->by_identity, identity, sizeof(*identity));

	if (!object || !object->references) {
		if (objects->descriptors >= objects->descriptor_limit) {
			objects->lacks_descriptors = true;
			return NULL;
		}
		object = map_obtain(&objects->by_identity, identity, sizeof(*identity),
				    sizeof(*object), NULL);
		object->cache = objects;
		object->path_fd = take_fd(fd);
		objects->descriptors++;
	}
	object->references++;
	return object;
}

static int locate(const struct objects *objects, const struct process_event *mapping,
		  struct stat *status)
{
	if (!maps_a_file(mapping))
		return -1;
	if (mapping->is_recorded)
		return recorded_file_open(mapping, objects->sources, status);
	return mapped_file_locate(mapping, status);
}

static struct mount_namespace_key key_of_mapper(const struct process_event *mapping)
{
	/* All files of a recording are seen as pxtop sees them, so any one key will do. */
	if (mapping->is_recorded)
		return (struct mount_namespace_key){ .namespace_inode = 1 };
	return mount_namespace_key_of(mapping->tid);
}

struct object *objects_open(struct objects *objects, const struct process_event *mapping)
{
	struct stat status;
	scoped_fd int fd = locate(objects, mapping, &status);

	if (fd < 0)
		return NULL;

	struct file_identity identity = file_identity_of(&status);
	struct mount_namespace_key key = key_of_mapper(mapping);

	pthread_mutex_lock(&objects->lock);

	struct object *object = obtain(objects, &identity, &fd);
	bool is_new_namespace = object && mount_namespaces_want(&object->namespaces, &key);

	pthread_mutex_unlock(&objects->lock);
	if (!is_new_namespace)
		return object;

	/* This can block on the process, so the lock is not held. */
	struct file_access *access = mapping->is_recorded ? file_access_of_directory("/")
							  : file_access_capture(mapping->tid);

	if (!access) {
		access = file_access_of_nobody();
		key = (struct mount_namespace_key){ 0 };
	}
	pthread_mutex_lock(&objects->lock);
	mount_namespaces_add(&object->namespaces, &key, access, mapping->path);
	pthread_mutex_unlock(&objects->lock);
	return object;
}

bool objects_lack_descriptors(const struct objects *objects)
{
	return objects->lacks_descriptors;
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
		mount_namespaces_release(&object->namespaces);
		object->cache->descriptors--;
	}
	pthread_mutex_unlock(&object->cache->lock);
}

bool object_read(const struct object *object, uint64_t file_offset, void *bytes, size_t size)
{
	if (!object)
		return false;

	const struct file_identity *identity = map_key(object);
	struct code_file file = { .path_fd = object->path_fd,
				  .device = identity->device,
				  .inode = identity->inode,
				  .version = hash_bytes(identity, sizeof(*identity), 0) };

	return code_cache_read(&object->cache->code, &file, file_offset, bytes, size);
}

struct image *objects_vdso(struct objects *objects)
{
	return objects->vdso;
}
