/*
 * Reads the memory of a running process for its runtime's reader. That memory is untrusted, changes
 * meanwhile, and may have gone. A read that fails gives zeroes, so a chain of reads needs a check
 * only at its end.
 *
 * Each system call goes through the watchdog and costs two context switches, so whole pages are
 * read and cached. Each also reads the word at start_stack, which fails after an exec.
 */
#pragma once

#include "base/buffer.h"
#include "base/map.h"

/* Set the first three members, and zero the rest. */
struct remote {
	uint32_t pid;
	uint64_t start_stack;
	struct map *pages; /* a cache that all processes share */

	uint32_t tid;	   /* through which to read, if the leader has exited */
	uint64_t since_ns; /* what was read before this is out of date */
	uint32_t pages_left,
		reads_left; /* of the present task; the latter may be of cached pages */
	uint64_t cost_ns;   /* an estimate of the CPU time of its reads so far */
	uint64_t gone_ns;   /* when it was found to be gone; or 0 */
};

/* Begins one task, such as naming a stack. It may read only so much. A process that has been
 * sampled since it seemed to have gone is tried again. */
void remote_begin(struct remote *remote, uint64_t since_ns);

bool remote_read(struct remote *remote, uint64_t address, void *bytes, size_t size);
uint64_t remote_u64(struct remote *remote, uint64_t address);
uint32_t remote_u32(struct remote *remote, uint64_t address);
uint16_t remote_u16(struct remote *remote, uint64_t address);
uint8_t remote_u8(struct remote *remote, uint64_t address);
/* Appends `size` bytes, or nothing. It refuses more than `limit`. */
bool remote_append(struct remote *remote, uint64_t address, uint64_t size, uint64_t limit,
		   struct buffer *out);
/* Appends a text that ends with a NUL, if it is no longer than `limit`. */
bool remote_append_text(struct remote *remote, uint64_t address, size_t limit, struct buffer *out);
/* Appends characters of 1, 2 or 4 bytes as UTF-8. A long text is cut. */
bool remote_append_characters(struct remote *remote, uint64_t address, uint64_t count,
			      uint32_t width, struct buffer *out);
/* Reads `size` bytes from each address, in few system calls and past the cache. */
void remote_gather(struct remote *remote, const uint64_t *addresses, size_t count, size_t size,
		   void *items);
