/*
 * Reads from a running process what takes its mmap_lock or exec_update_lock. It holds those for as
 * long as a fault or an exec waits on a dead mount, so these fail rather than wait. Any thread may
 * call them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

/* Replaces the buffer's contents with /proc/TID/ENTRY. */
bool live_process_read_file(struct buffer *contents, uint32_t tid, const char *entry);
/* Through the thread, or through the process's first if that one has gone. */
bool live_process_read_memory(uint32_t pid, uint32_t tid, uint64_t address, void *bytes,
			      size_t size);
