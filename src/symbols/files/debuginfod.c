/* Downloads debug files on a thread of its own. */
#include "symbols/files/debuginfod.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/map.h"
#include "base/shared_library.h"
#include "base/thread.h"
#include "base/units.h"

#define DOWNLOAD_WAIT_NS (3 * NS_PER_SECOND)
#define DOWNLOAD_LIMIT 65536

struct download {
	bool ended;
	char *path; /* in the library's cache; NULL if no server has the file */
};

/* This much of <elfutils/debuginfod.h> is declared here, since not every distribution has it. */
typedef struct debuginfod_client debuginfod_client;
typedef int debuginfod_progress_callback(debuginfod_client *client, long done, long total);

struct library {
	debuginfod_client *(*begin)(void);
	void (*end)(debuginfod_client *client);
	int (*find)(debuginfod_client *client, const unsigned char *id, int id_size, char **path);
	void (*set_progress)(debuginfod_client *client, debuginfod_progress_callback *callback);
	void (*set_user_data)(debuginfod_client *client, void *data);
	void *(*get_user_data)(debuginfod_client *client);
};

/*
 * This is global because the progress callback gets only the client, and needs get_user_data() to
 * reach anything else.
 */
static struct library library;

struct debuginfod {
	debuginfod_client *client;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct map downloads;  /* by struct build_id, in the order asked for */
	struct download *next; /* the first that has not ended */
	uint64_t ended_count;
	bool is_slow; /* a wait has run out, and the thread has not caught up since */
	bool stopping;
};

static int should_abandon(debuginfod_client *client, long done, long total)
{
	struct debuginfod *debuginfod = library.get_user_data(client);

	(void)done, (void)total;
	return __atomic_load_n(&debuginfod->stopping, __ATOMIC_RELAXED);
}

static void *run(void *argument)
{
	struct debuginfod *debuginfod = argument;

	pthread_mutex_lock(&debuginfod->lock);
	while (!debuginfod->stopping) {
		struct download *download = debuginfod->next;
		char *path = NULL;

		if (!download) {
			debuginfod->is_slow = false;
			pthread_cond_wait(&debuginfod->changed, &debuginfod->lock);
			continue;
		}
		pthread_mutex_unlock(&debuginfod->lock);

		const struct build_id *id = map_key(download);
		scoped_fd int fd =
			library.find(debuginfod->client, id->bytes, (int)id->size, &path);

		pthread_mutex_lock(&debuginfod->lock);
		*download = (struct download){ .ended = true, .path = fd < 0 ? NULL : path };
		debuginfod->next = map_next(download);
		debuginfod->ended_count++;
		pthread_cond_broadcast(&debuginfod->changed);
	}
	pthread_mutex_unlock(&debuginfod->lock);
	return NULL;
}

/* Linking it would load curl and its TLS libraries into every run. */
static bool load_library(struct error *error)
{
	static const struct shared_library wanted = {
		.file = "libdebuginfod.so.1",
		.package = "libdebuginfod1",
		.newest_function = "debuginfod_get_user_data",
		.needed_by = "--debuginfod",
	};
	void *handle = shared_library_load(&wanted, error);

	if (!handle)
		return false;
	library = (struct library){ .begin = dlsym(handle, "debuginfod_begin"),
				    .end = dlsym(handle, "debuginfod_end"),
				    .find = dlsym(handle, "debuginfod_find_debuginfo"),
				    .set_progress = dlsym(handle, "debuginfod_set_progressfn"),
				    .set_user_data = dlsym(handle, "debuginfod_set_user_data"),
				    .get_user_data = dlsym(handle, "debuginfod_get_user_data") };
	return true;
}

struct debuginfod *debuginfod_create(struct error *error)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	if (!servers || !servers[strspn(servers, " ")]) {
		error_set(error,
			  "--debuginfod needs a server. Set DEBUGINFOD_URLS, which sudo drops "
			  "unless it is given --preserve-env=DEBUGINFOD_URLS");
		return NULL;
	}
	if (!load_library(error))
		return NULL;

	struct debuginfod *debuginfod = must_zalloc(sizeof(*debuginfod));

	/* With these, the library would write over the screen. */
	unsetenv("DEBUGINFOD_PROGRESS");
	unsetenv("DEBUGINFOD_VERBOSE");
	pthread_mutex_init(&debuginfod->lock, NULL);
	monotonic_cond_init(&debuginfod->changed);
	debuginfod->client = library.begin();
	if (debuginfod->client) {
		library.set_user_data(debuginfod->client, debuginfod);
		library.set_progress(debuginfod->client, should_abandon);
		if (!thread_start(&debuginfod->thread, run, debuginfod))
			return debuginfod;
		library.end(debuginfod->client);
	}
	error_set(error, "cannot start the debuginfod client. Free some memory");
	free(debuginfod);
	return NULL;
}

void debuginfod_stop(struct debuginfod *debuginfod)
{
	if (!debuginfod)
		return;
	pthread_mutex_lock(&debuginfod->lock);
	__atomic_store_n(&debuginfod->stopping, true, __ATOMIC_RELAXED);
	pthread_cond_broadcast(&debuginfod->changed);
	pthread_mutex_unlock(&debuginfod->lock);
}

void debuginfod_destroy(struct debuginfod *debuginfod)
{
	debuginfod_stop(debuginfod);
	if (!debuginfod || !thread_join(debuginfod->thread))
		return;
	library.end(debuginfod->client);
	map_for_each(struct download, download, &debuginfod->downloads)
		free(download->path);
	map_clear(&debuginfod->downloads);
	free(debuginfod);
}

/* With the lock held. Once one wait has timed out, none waits until the queue is empty again. */
static void await(struct debuginfod *debuginfod, const struct download *download)
{
	struct timespec deadline = ns_timespec(now_ns() + DOWNLOAD_WAIT_NS);

	while (!download->ended && !debuginfod->is_slow && !debuginfod->stopping) {
		if (pthread_cond_timedwait(&debuginfod->changed, &debuginfod->lock, &deadline))
			debuginfod->is_slow = true;
	}
}

int debuginfod_open(struct debuginfod *debuginfod, const struct build_id *id, bool *pending)
{
	const char *path = NULL;
	bool is_new;

	pthread_mutex_lock(&debuginfod->lock);
	if (debuginfod->downloads.count < DOWNLOAD_LIMIT) {
		struct download *download = map_obtain(&debuginfod->downloads, id, sizeof(*id),
						       sizeof(*download), &is_new);

		if (is_new && !debuginfod->next)
			debuginfod->next = download;
		pthread_cond_broadcast(&debuginfod->changed);
		await(debuginfod, download);
		*pending |= !download->ended;
		path = download->path;
	}
	pthread_mutex_unlock(&debuginfod->lock);
	return path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

uint64_t debuginfod_progress(struct debuginfod *debuginfod)
{
	pthread_mutex_lock(&debuginfod->lock);

	uint64_t count = debuginfod->ended_count;

	pthread_mutex_unlock(&debuginfod->lock);
	return count;
}
