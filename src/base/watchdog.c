/* Keeps a file, mount or process that does not answer from stalling anything else. */
#include "base/watchdog.h"

#include <inttypes.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/isolate.h"
#include "base/thread.h"
#include "base/units.h"
#include "base/vector.h"

#define CHECK_PERIOD_NS (25 * NS_PER_MS)
/* How long one sleep may last. A busy disk is often slow, and seldom dead. */
#define TIMEOUT_NS (500 * NS_PER_MS)
#define DISK_TIMEOUT_NS (1500 * NS_PER_MS)
#define REPEAT_TIMEOUT_NS (100 * NS_PER_MS) /* where another has stalled already */
/* With so many files stalled, the rest of their file system is not tried. */
#define STALLS_PER_DEVICE 4
/* Each stall holds a thread. */
#define STALL_LIMIT 1024
#define WARNING_LIMIT 16
#define NESTING_LIMIT 8

enum resource_kind {
	RESOURCE_NONE,
	RESOURCE_FILE,
	RESOURCE_PROCESS,
	RESOURCE_MEMORY,
};

struct resource {
	enum resource_kind kind;
	uint64_t device, id;
	char path[512];
};

struct worker {
	sem_t has_work;
	pthread_cond_t finished;
	void (*work)(void *context);
	void (*finish_late)(void *context);
	void *context;
	_Atomic pid_t tid, isolated_pid;
	bool was_refused;
	bool wants_priority; /* once a caller has, which would otherwise gain nothing by its own */

	/* Under the lock. */
	bool has_finished;
	struct resource entered[NESTING_LIMIT];
	size_t depth;
	struct resource stalled_on; /* none, unless it has been abandoned */
};

static struct {
	pthread_mutex_t lock;
	VECTOR(struct worker *) idle, abandoned;
	char *warnings[WARNING_LIMIT];
	size_t warning_count, warnings_taken;
	_Atomic uint64_t recoveries;
} watchdog = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* NULL in any other thread. */
static _Thread_local struct worker *this_worker;

/* Unlike much of /proc/TID, status takes none of the process's locks. */
static uint64_t process_of(uint64_t tid)
{
	scoped_buffer struct buffer status = { 0 };

	if (!read_file(&status, "/proc/%" PRIu64 "/status", tid))
		return tid;
	return strtoull(status_field(&status, "Tgid"), NULL, 10);
}

/* The functions from here to run_worker() need the lock. */
static size_t count_similar_stalls(const struct resource *resource)
{
	size_t count = 0;

	vector_for_each(worker, &watchdog.abandoned) {
		const struct resource *stalled = &(*worker)->stalled_on;

		if (stalled->kind == resource->kind && stalled->device == resource->device)
			count++;
	}
	return count;
}

static bool is_stalled(const struct resource *resource)
{
	if (watchdog.abandoned.count >= STALL_LIMIT)
		return true;
	vector_for_each(worker, &watchdog.abandoned) {
		const struct resource *stalled = &(*worker)->stalled_on;

		if (stalled->kind == resource->kind && stalled->device == resource->device &&
		    stalled->id == resource->id)
			return true;
	}
	return resource->device && count_similar_stalls(resource) >= STALLS_PER_DEVICE;
}

static uint64_t timeout_ns_for(const struct resource *resource)
{
	if (count_similar_stalls(resource))
		return REPEAT_TIMEOUT_NS;
	if (resource->device && !device_has_server(resource->device))
		return DISK_TIMEOUT_NS;
	return TIMEOUT_NS;
}

/* One warning serves a whole file system. */
static void warn_of(const struct resource *resource)
{
	char *warning;

	if (watchdog.warning_count == WARNING_LIMIT ||
	    (resource->device && count_similar_stalls(resource)))
		return;
	if (resource->kind == RESOURCE_PROCESS)
		warning = must_asprintf("some frames of process %" PRIu64 " have no names: its "
					"memory map is locked, and cannot be read until that ends",
					resource->id);
	else if (resource->kind == RESOURCE_MEMORY)
		warning =
			must_asprintf("some code of process %" PRIu64 " cannot be decoded: a read "
				      "of its memory does not end",
				      resource->id);
	else
		warning = must_asprintf("some frames have no names: the file system of %s does not "
					"answer. Its files are read when it does",
					resource->path);
	for (size_t i = 0; i < watchdog.warning_count; i++) {
		if (!strcmp(watchdog.warnings[i], warning)) {
			free(warning);
			return;
		}
	}
	watchdog.warnings[watchdog.warning_count++] = warning;
}

static void end_stall(const struct worker *worker)
{
	vector_for_each(other, &watchdog.abandoned) {
		if (*other == worker) {
			*other = watchdog.abandoned.items[--watchdog.abandoned.count];
			break;
		}
	}
	watchdog.recoveries++;
}

static void *run_worker(void *argument)
{
	struct worker *worker = this_worker = argument;

	worker->tid = gettid();
	for (;;) {
		while (sem_wait(&worker->has_work))
			continue;
		if (worker->wants_priority)
			thread_raise_priority();
		worker->work(worker->context);

		pthread_mutex_lock(&watchdog.lock);
		bool is_abandoned = worker->stalled_on.kind != RESOURCE_NONE;

		worker->depth = 0;
		worker->has_finished = !is_abandoned;
		pthread_mutex_unlock(&watchdog.lock);
		if (is_abandoned)
			break;
		pthread_cond_signal(&worker->finished);
	}
	worker->finish_late(worker->context);
	pthread_mutex_lock(&watchdog.lock);
	end_stall(worker);
	pthread_mutex_unlock(&watchdog.lock);
	free(worker);
	return NULL;
}

/* NULL if no thread can be had. */
static struct worker *obtain_worker(void)
{
	struct worker *worker = NULL;
	pthread_t thread;

	pthread_mutex_lock(&watchdog.lock);
	if (watchdog.idle.count)
		worker = watchdog.idle.items[--watchdog.idle.count];
	pthread_mutex_unlock(&watchdog.lock);
	if (worker)
		return worker;

	worker = must_zalloc(sizeof(*worker));
	sem_init(&worker->has_work, 0, 0);
	monotonic_cond_init(&worker->finished);
	if (thread_start(&thread, run_worker, worker)) {
		free(worker);
		return NULL;
	}
	pthread_detach(thread);
	return worker;
}

/*
 * A number that stays the same for as long as one sleep lasts, or 0 if the worker is awake. Work
 * that computes, waits for a CPU or makes many slow reads is not stuck, however long it takes.
 */
static uint64_t identify_sleep(const struct worker *worker)
{
	scoped_buffer struct buffer status = { 0 };
	pid_t tid = worker->isolated_pid;

	if (!tid)
		tid = worker->tid;
	if (!read_file(&status, "/proc/%d/status", tid))
		return 0;

	char state = *status_field(&status, "State");

	if (state != 'S' && state != 'D')
		return 0;
	return (uint64_t)tid << 32 ^
	       strtoull(status_field(&status, "voluntary_ctxt_switches"), NULL, 10);
}

static bool abandon_if_overdue(struct worker *worker, uint64_t asleep_ns)
{
	pthread_mutex_lock(&watchdog.lock);

	const struct resource *resource =
		worker->depth ? &worker->entered[MIN(worker->depth, NESTING_LIMIT) - 1] : NULL;
	bool is_overdue = resource && resource->kind != RESOURCE_NONE &&
			  asleep_ns >= timeout_ns_for(resource);

	if (is_overdue) {
		worker->stalled_on = *resource;
		if (resource->kind != RESOURCE_FILE)
			worker->stalled_on.id = process_of(resource->id);
		warn_of(&worker->stalled_on);
		vector_push(&watchdog.abandoned, worker);
	}
	pthread_mutex_unlock(&watchdog.lock);
	return is_overdue;
}

/* Returns whether the work has finished. */
static bool wait_one_period(struct worker *worker)
{
	struct timespec deadline = ns_timespec(now_ns() + CHECK_PERIOD_NS);

	pthread_mutex_lock(&watchdog.lock);
	while (!worker->has_finished &&
	       !pthread_cond_timedwait(&worker->finished, &watchdog.lock, &deadline))
		continue;

	bool has_finished = worker->has_finished;

	worker->has_finished = false;
	pthread_mutex_unlock(&watchdog.lock);
	return has_finished;
}

/* Returns false if it has abandoned the worker. */
static bool watch(struct worker *worker)
{
	uint64_t last_sleep = 0, asleep_ns = 0;

	for (;;) {
		if (wait_one_period(worker))
			return true;

		uint64_t sleep = identify_sleep(worker);

		/* By periods and not by the clock, which also runs while pxtop is stopped. */
		asleep_ns = sleep && sleep == last_sleep ? asleep_ns + CHECK_PERIOD_NS : 0;
		last_sleep = sleep;
		if (asleep_ns && abandon_if_overdue(worker, asleep_ns))
			return false;
	}
}

enum work_outcome watchdog_run(void (*work)(void *context), void (*finish_late)(void *context),
			       void *context)
{
	struct worker *worker = this_worker ? NULL : obtain_worker();

	if (!worker) {
		work(context);
		return WORK_DONE;
	}
	worker->work = work;
	worker->finish_late = finish_late;
	worker->context = context;
	worker->was_refused = false;
	worker->wants_priority = thread_wants_priority();
	sem_post(&worker->has_work);
	if (!watch(worker))
		return WORK_ABANDONED;

	enum work_outcome outcome = worker->was_refused ? WORK_PARTIAL : WORK_DONE;

	pthread_mutex_lock(&watchdog.lock);
	vector_push(&watchdog.idle, worker);
	pthread_mutex_unlock(&watchdog.lock);
	return outcome;
}

static bool enter(enum resource_kind kind, uint64_t device, uint64_t id, const char *path)
{
	struct worker *worker = this_worker;
	struct resource resource = { .kind = kind, .device = device, .id = id };

	if (!worker)
		return true;
	memcpy(resource.path, path, strnlen(path, sizeof(resource.path) - 1));
	pthread_mutex_lock(&watchdog.lock);

	/* Abandoned work has nobody to hold up, and its result may still be of use. */
	bool is_refused = worker->stalled_on.kind == RESOURCE_NONE && is_stalled(&resource);

	if (!is_refused && worker->depth++ < NESTING_LIMIT)
		worker->entered[worker->depth - 1] = resource;
	pthread_mutex_unlock(&watchdog.lock);
	worker->was_refused |= is_refused;
	return !is_refused;
}

bool watchdog_enter_file(uint64_t device, uint64_t id, const char *path)
{
	return enter(RESOURCE_FILE, device, id, path);
}

/*
 * A stall is recorded for a whole process. To find a thread's process costs a read of /proc, so
 * that is done only while something is stalled.
 */
static bool enter_through_thread(enum resource_kind kind, uint32_t tid)
{
	return enter(kind, 0, watchdog_has_stalls() ? process_of(tid) : tid, "");
}

bool watchdog_enter_process(uint32_t tid)
{
	return enter_through_thread(RESOURCE_PROCESS, tid);
}

bool watchdog_enter_memory(uint32_t tid)
{
	return enter_through_thread(RESOURCE_MEMORY, tid);
}

void watchdog_enter_timed_wait(void)
{
	enter(RESOURCE_NONE, 0, 0, "");
}

void watchdog_leave(void)
{
	if (!this_worker)
		return;
	pthread_mutex_lock(&watchdog.lock);
	this_worker->depth--;
	pthread_mutex_unlock(&watchdog.lock);
}

int watchdog_call(bool isolates, int (*function)(void *context), void *context)
{
	if (!isolates || !this_worker || is_isolated())
		return function(context);
	return isolate(function, context, &this_worker->isolated_pid);
}

uint64_t watchdog_recoveries(void)
{
	return watchdog.recoveries;
}

bool watchdog_has_stalls(void)
{
	pthread_mutex_lock(&watchdog.lock);

	bool has_stalls = watchdog.abandoned.count;

	pthread_mutex_unlock(&watchdog.lock);
	return has_stalls;
}

char *watchdog_take_warning(void)
{
	char *warning = NULL;

	pthread_mutex_lock(&watchdog.lock);
	if (watchdog.warnings_taken < watchdog.warning_count)
		warning = must_strdup(watchdog.warnings[watchdog.warnings_taken++]);
	pthread_mutex_unlock(&watchdog.lock);
	return warning;
}
