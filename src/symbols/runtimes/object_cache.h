/*
 * Keeps what has been read of a runtime's objects, such as its compiled methods.
 *
 * The runtime may free an object and put another at its address. So an entry has *witnesses*: words
 * of the process that would change if it did. An entry serves a sample only if its witnesses still
 * held after that sample was taken. Those of all entries in use are checked in one system call.
 */
#pragma once

#include "symbols/runtimes/remote.h"

#define WITNESS_LIMIT 5

/* An entry begins with this. */
struct cached_object {
	uint64_t checked_ns, used_ns;
	uint64_t witness_addresses[WITNESS_LIMIT], witness_values[WITNESS_LIMIT];
	uint32_t witness_count;
	size_t bytes;
};

struct object_type {
	size_t size;
	/* Fills in an entry of zeroes. Returns how much memory it has allocated, or -1 on failure.
	 */
	int64_t (*read)(void *context, const uint64_t *key, void *entry);
	void (*free)(void *entry); /* also after a failure */
};

/* All zeroes is empty. */
struct object_cache {
	struct map entries; /* least recently used first */
	size_t bytes;
};

/*
 * The entry for a key of two words, or NULL if it cannot be read. It lasts until the next call for
 * the same cache, or if it has no witness, until the next remote_begin().
 */
void *object_cache_get(struct object_cache *cache, const struct object_type *type,
		       struct remote *remote, void *context, const uint64_t key[2]);
/* Whether it has such an entry that still holds. It reads no new one. */
bool object_cache_has(struct object_cache *cache, const struct object_type *type,
		      struct remote *remote, const uint64_t key[2]);
/* For memory that an entry takes after it was read. */
void object_cache_charge(struct object_cache *cache, struct cached_object *entry, size_t bytes);
/* Whether it has reached its limit of memory. */
bool object_cache_is_full(const struct object_cache *cache);
void object_cache_clear(struct object_cache *cache, const struct object_type *type);

/* For `read`: makes the word at the address a witness, and returns it. */
uint64_t read_witness(struct cached_object *entry, struct remote *remote, uint64_t address);
