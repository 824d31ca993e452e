/*
 * Runs a function in a child process that shares pxtop's memory.
 *
 * Once a FUSE server has read a request, not even SIGKILL ends the wait for its answer, and the
 * flush of close() cannot be interrupted at all. A thread in such a wait would keep pxtop from
 * being reaped, its output open and its BPF programs attached. A child keeps none of that.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Whether the file system with this st_dev waits for a server, as FUSE and NFS do. */
bool device_has_server(uint64_t device);

/*
 * The function may allocate and lock as the calling thread could, which is suspended meanwhile. Of
 * pxtop's descriptors it has only copies of those that are O_PATH. It returns a descriptor to hand
 * to the caller, or -1. `child` holds its pid while it runs, and then 0.
 */
int isolate(int (*function)(void *context), void *context, _Atomic pid_t *child);
/* Whether the caller runs under isolate(). */
bool is_isolated(void);
