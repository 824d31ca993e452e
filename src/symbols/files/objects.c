/* The cache of executable files. */
#include "symbols/files/objects.h"

#include <pthread.h>

#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/isolate.h"
#include "base/map.h"
#include "base/units.h"
#include "base/watchdog.h"
#include "symbols/code/code_cache.h"
#include "symbols/files/mapped_file.h"
#include "symbols/files/mount_namespaces.h"
#include "symbols/files/recorded_file.h"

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
	int path_fd; /* held while a process maps the file, which pins it just as much */
	struct viewpoints viewpoints;
	struct load *late_load; /* one that was abandoned, and has since ended with an image */

	/* The unwinding thread's. */
	struct image *image;
	bool is_complete; /* no other viewpoint could add to the image */
	bool awaits_download;
	bool awaits_recovery; /* a file that the image needs was stalled */
	uint64_t downloads_seen, recoveries_seen;
	uint64_t used_tick;
};

/* One reading of an object. It has its own copies of all that a stuck worker would go on using. */
struct load {
	struct object *object; /* held */
	struct access *access;
	char *path;
	struct debug_search search;
	struct image *image;
};

struct objects {
	pthread_mutex_t lock;
	struct map by_identity; /* least recently used first */
	size_t descriptors, descriptor_limit, loaded_limit;
	atomic_bool lacks_descriptors;
	const struct debug_sources *sources;
	struct image *vdso;
	struct code_cache code;
	const struct object *in_use; /* by the unwinding thread */
	uint64_t tick;
};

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

static void load_destroy(struct load *load)
{
	if (!load)
		return;
	image_destroy(load->image);
	access_destroy(load->access);
	free(load->path);
	free(load);
}

void objects_destroy(struct objects *objects)
{
	map_for_each(struct object, object, &objects->by_identity) {
		image_destroy(object->image);
		load_destroy(object->late_load);
	}
	code_cache_clear(&objects->code);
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

/* Takes over the descriptor if the object has none. */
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
	return mapping->is_recorded ? recorded_file_open(mapping, objects->sources, status)
				    : mapped_file_locate(mapping, status);
}

struct object *objects_open(struct objects *objects, const struct process_event *mapping)
{
	struct stat status;
	scoped_fd int fd = locate(objects, mapping, &status);

	if (fd < 0)
		return NULL;

	struct file_identity identity = identity_of(&status);
	/* The files of a recording are all seen one way: as pxtop sees them. */
	struct viewpoint_key key = mapping->is_recorded
					   ? (struct viewpoint_key){ .mount_namespace = 1 }
					   : viewpoint_key_of(mapping->tid);

	pthread_mutex_lock(&objects->lock);

	struct object *object = obtain(objects, &identity, &fd);
	bool is_new_viewpoint = object && viewpoints_want(&object->viewpoints, &key);

	pthread_mutex_unlock(&objects->lock);
	if (!is_new_viewpoint)
		return object;

	struct access *access =
		mapping->is_recorded ? access_of_directory("/") : access_capture(mapping->tid);

	pthread_mutex_lock(&objects->lock);
	viewpoints_add(&object->viewpoints, access ? &key : &(struct viewpoint_key){ 0 },
		       access ? access : access_of_nobody(), mapping->path);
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
		viewpoints_release(&object->viewpoints);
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

/* With the lock held. */
static void unload(struct object *object)
{
	image_destroy(object->image);
	object->image = NULL;
	object->is_complete = object->awaits_download = object->awaits_recovery = false;
	viewpoints_retry_all(&object->viewpoints);
}

static int read_image(void *context)
{
	struct load *load = context;
	const struct object *object = load->object;
	const struct file_identity *file = map_key(object);
	scoped_fd int fd = access_reopen(load->access, object->path_fd);

	load->search = (struct debug_search){ .sources = object->cache->sources,
					      .access = load->access,
					      .path = load->path };
	if (fd < 0 || !is_unchanged(object))
		return -1;

	struct image *image = image_load(fd, &load->search);

	/* Again, since a debug file may have been entered. */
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
	if (!load->search.needs_isolation)
		return;
	image_destroy(load->image);
	load->image = NULL;
	watchdog_call(true, read_image, load);
}

/* The image is kept, or a server that is always slow would never give any names. */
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
static void adopt(struct object *object, struct load *load, bool is_preferred)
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

/* After a stall it reads the object again, and gets what can be had without that file. */
static void load_as(struct object *object, const struct viewpoint *viewpoint)
{
	struct debuginfod *debuginfod = object->cache->sources->debuginfod;
	enum work_outcome outcome;
	struct load *load;

	if (debuginfod)
		object->downloads_seen = debuginfod_progress(debuginfod);
	object->recoveries_seen = watchdog_recoveries();
	do {
		struct access *access = access_copy(viewpoint->access);

		if (!access) {
			object->cache->lacks_descriptors = true;
			return;
		}
		load = must_malloc(sizeof(*load));
		*load = (struct load){ .object = object_hold(object),
				       .access = access,
				       .path = must_strdup(viewpoint->path) };
		outcome = watchdog_run(run_load, finish_load_late, load);
		object->awaits_recovery |= outcome != WORK_DONE;
	} while (outcome == WORK_ABANDONED);
	adopt(object, load, false);
	object_release(object);
}

/* With the lock held. */
static void recover(struct object *object)
{
	object->awaits_recovery = false;
	if (object->late_load)
		adopt(object, object->late_load, true);
	else
		viewpoints_retry_all(&object->viewpoints);
	object->late_load = NULL;
}

static const struct viewpoint *next_viewpoint(struct object *object)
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
		recover(object);

	const struct viewpoint *viewpoint =
		object->is_complete ? NULL : viewpoints_take_untried(&object->viewpoints);

	map_touch(&objects->by_identity, object);
	pthread_mutex_unlock(&objects->lock);
	return viewpoint;
}

static size_t bytes_of(const struct object *object)
{
	return object->image ? UNUSED_IMAGE_BYTES + image_bytes(object->image) : 0;
}

static void trim(struct objects *objects)
{
	size_t loaded = 0, unused = 0;

	pthread_mutex_lock(&objects->lock);
	map_for_each(struct object, object, &objects->by_identity) {
		loaded += bytes_of(object);
		unused += object->references ? 0 : bytes_of(object);
	}
	map_for_each(struct object, object, &objects->by_identity) {
		size_t bytes = bytes_of(object), limit = objects->loaded_limit;

		/* Or a low limit would have every stack read its files again. */
		if (object->used_tick == objects->tick)
			limit = MAX(limit, LOADED_BYTES_LIMIT);
		/* The one that was used last stays, however large it is. */
		if (bytes && ((loaded > limit && object != objects->in_use) ||
			      (!object->references && unused > UNUSED_BYTES_LIMIT))) {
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
	for (const struct viewpoint *viewpoint; (viewpoint = next_viewpoint(object));) {
		load_as(object, viewpoint);
		/* Not only at ticks: one tick can touch any number of files. */
		trim(object->cache);
	}
	image_trim(object->image);
	return object->image;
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

void objects_end_tick(struct objects *objects)
{
	trim(objects);
	objects->tick++;
}
