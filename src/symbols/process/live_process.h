/*
 * Reads from a running process what needs its mmap_lock or exec_update_lock. A process holds those
 * for as long as a page fault or an exec waits on a dead mount, so these run under the watchdog,
 * and return false rather than hang. Any thread may call them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

/* Replaces the buffer's contents with /proc/TID/ENTRY. */
bool live_process_read_file(struct buffer *contents, uint32_t tid, const char *entry);
/* Reads through the thread, or through the thread group leader if the thread has gone. */
bool live_process_read_memory(uint32_t pid, uint32_t tid, uint64_t address, void *bytes,
			      size_t size);
