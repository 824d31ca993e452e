/*
 * Keeps a file, mount or process that does not answer from stalling anything else.
 *
 * No system call on such a resource has a time-out. So the work runs on a worker thread, which says
 * what it is about to touch, while the caller watches. If the worker sleeps there for too long, the
 * caller abandons it, and the resource is *stalled* until that work ends. A stalled resource is
 * refused at once, so the caller can run the same work again and get all but that part.
 *
 * What is stalled is a fact about the machine, so there is one list for all threads.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum work_outcome {
	WORK_DONE,
	WORK_PARTIAL,	/* it ended, but was refused a resource */
	WORK_ABANDONED, /* the context now belongs to the worker */
};

/*
 * If the work is abandoned and ever ends, the worker calls `finish_late` to free the context. A
 * call from a worker runs the work directly, as does one for which no thread can be started.
 */
enum work_outcome watchdog_run(void (*work)(void *context), void (*finish_late)(void *context),
			       void *context);

/*
 * For the work. Each returns false if the resource is stalled, and otherwise holds it responsible
 * for any sleep until watchdog_leave() or the end of the work. They nest. A file's device may be 0
 * for unknown, and its `id` is any number that tells it from the others on that device.
 */
bool watchdog_enter_file(uint64_t device, uint64_t id, const char *path);
/* For what takes a process's mmap_lock or exec_update_lock, as much of /proc/PID does. */
bool watchdog_enter_process(uint32_t tid);
/* For a read of a process's memory. Its page fault can hang while the process itself is well. */
bool watchdog_enter_memory(uint32_t tid);
/* For a wait that has a time-out of its own. */
void watchdog_enter_timed_wait(void);
void watchdog_leave(void);
/* Calls a function that returns a descriptor or -1: under isolate(), if `isolates`. */
int watchdog_call(bool isolates, int (*function)(void *context), void *context);

/* How many stalls have ended. When this changes, partial work is worth another try. */
uint64_t watchdog_recoveries(void);
/* Whether abandoned work may still come back to what it uses. */
bool watchdog_has_stalls(void);
/* The next warning about a stall, or NULL. The caller frees it. */
char *watchdog_take_warning(void);
