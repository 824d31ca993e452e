/* A chained hash map whose entries are also linked in order of insertion. */
#include "base/map.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/pacer.h"

/* Followed by the value and then the key. */
struct map_entry {
	struct map_entry *chain;
	struct map_entry *older, *newer;
	uint64_t hash;
	uint32_t key_offset;
	uint32_t key_size;
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ (hash >> 29);
}

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
	const uint8_t *next = bytes;
	uint64_t hash = mix(seed, size);
	uint64_t word;

	for (; size >= sizeof(word); size -= sizeof(word), next += sizeof(word)) {
		memcpy(&word, next, sizeof(word));
		hash = mix(hash, word);
	}
	for (word = 0; size; size--)
		word = word << 8 | *next++;
	return mix(mix(hash, word), 0);
}

static struct map_entry *entry_of(const void *value)
{
	return (struct map_entry *)value - 1;
}

static void *value_of(struct map_entry *entry)
{
	return entry ? entry + 1 : NULL;
}

static struct map_entry **bucket_of(const struct map *map, uint64_t hash)
{
	return &map->buckets[hash & (map->bucket_count - 1)];
}

const void *map_key(const void *value)
{
	return (const char *)value + entry_of(value)->key_offset;
}

static void *find_hashed(const struct map *map, const void *key, size_t key_size, uint64_t hash)
{
	if (!map->count)
		return NULL;
	for (struct map_entry *entry = *bucket_of(map, hash); entry; entry = entry->chain) {
		if (entry->hash == hash && entry->key_size == key_size &&
		    !memcmp(map_key(entry + 1), key, key_size))
			return entry + 1;
	}
	return NULL;
}

void *map_find(const struct map *map, const void *key, size_t key_size)
{
	return find_hashed(map, key, key_size, hash_bytes(key, key_size, 0));
}

static void chain(struct map *map, struct map_entry *entry)
{
	struct map_entry **bucket = bucket_of(map, entry->hash);

	entry->chain = *bucket;
	*bucket = entry;
}

static void resize(struct map *map)
{
	free(map->buckets);
	for (map->bucket_count = 16; map->bucket_count <= map->count;)
		map->bucket_count *= 2;
	map->buckets = must_zalloc(map->bucket_count * sizeof(struct map_entry *));
	for (struct map_entry *entry = map->oldest; entry; entry = entry->newer)
		chain(map, entry);
}

static void link_newest(struct map *map, struct map_entry *entry)
{
	entry->older = map->newest;
	entry->newer = NULL;
	if (map->newest)
		map->newest->newer = entry;
	else
		map->oldest = entry;
	map->newest = entry;
}

static void unlink_order(struct map *map, const struct map_entry *entry)
{
	if (entry->older)
		entry->older->newer = entry->newer;
	else
		map->oldest = entry->newer;
	if (entry->newer)
		entry->newer->older = entry->older;
	else
		map->newest = entry->older;
}

void *map_obtain(struct map *map, const void *key, size_t key_size, size_t value_size,
		 bool *created)
{
	uint64_t hash = hash_bytes(key, key_size, 0);
	void *found = find_hashed(map, key, key_size, hash);

	if (created)
		*created = !found;
	if (found)
		return found;
	if (map->count >= map->bucket_count)
		resize(map);

	size_t key_offset = (value_size + 7) & ~(size_t)7;
	struct map_entry *entry = must_malloc(sizeof(*entry) + key_offset + key_size);

	/* calloc() would clear the key too, and before glibc 2.41 bypasses the thread's cache. */
	memset(entry + 1, 0, key_offset);
	entry->hash = hash;
	entry->key_offset = (uint32_t)key_offset;
	entry->key_size = (uint32_t)key_size;
	memcpy((char *)(entry + 1) + key_offset, key, key_size);
	chain(map, entry);
	link_newest(map, entry);
	map->count++;
	return entry + 1;
}

void map_remove(struct map *map, void *value)
{
	struct map_entry *entry = entry_of(value);
	struct map_entry **link = bucket_of(map, entry->hash);

	while (*link != entry)
		link = &(*link)->chain;
	*link = entry->chain;
	unlink_order(map, entry);
	map->count--;
	free(entry);
}

void map_touch(struct map *map, void *value)
{
	unlink_order(map, entry_of(value));
	link_newest(map, entry_of(value));
}

void map_shrink(struct map *map)
{
	if (map->bucket_count > 4 * MAX(map->count, 4))
		resize(map);
}

void map_clear(struct map *map)
{
	for (struct map_entry *entry = map->oldest, *next; entry; entry = next) {
		next = entry->newer;
		free(entry);
	}
	free(map->buckets);
	*map = (struct map){ 0 };
}

void map_clear_large(struct map *map)
{
	while (map->oldest) {
		struct map_entry *entry = map->oldest;

		map->oldest = entry->newer;
		free(entry);
		pacer_step();
	}
	map_clear(map);
}

void *map_first(const struct map *map)
{
	return value_of(map->oldest);
}

void *map_next(const void *value)
{
	return value ? value_of(entry_of(value)->newer) : NULL;
}

void *map_last(const struct map *map)
{
	return value_of(map->newest);
}

void *map_previous(const void *value)
{
	return value ? value_of(entry_of(value)->older) : NULL;
}
