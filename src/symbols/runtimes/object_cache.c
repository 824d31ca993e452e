/* Reads, checks and evicts the entries. */
#include "symbols/runtimes/object_cache.h"

#include "base/units.h"
#include "base/vector.h"

#define BYTES_LIMIT ((size_t)16 << 20)
#define IN_USE_NS (100 * NS_PER_MS)

static void remove_entry(struct object_cache *cache, const struct object_type *type,
			 struct cached_object *entry)
{
	cache->bytes -= entry->bytes;
	type->free(entry);
	map_remove(&cache->entries, entry);
}

static bool needs_check(const struct cached_object *entry, const struct remote *remote)
{
	return entry->witness_count && entry->checked_ns <= remote->since_ns && !remote->gone_ns;
}

/* Once the process has gone, what was known last is the best that there is. */
static void check_entries_in_use(struct object_cache *cache, const struct object_type *type,
				 struct remote *remote)
{
	VECTOR(struct cached_object *) entries = { 0 };
	VECTOR(uint64_t) addresses = { 0 };
	uint64_t now = now_ns();

	for (struct cached_object *entry = map_last(&cache->entries);
	     entry && entry->used_ns + IN_USE_NS >= remote->since_ns; entry = map_previous(entry)) {
		if (!needs_check(entry, remote))
			continue;
		vector_push(&entries, entry);
		for (uint32_t i = 0; i < entry->witness_count; i++)
			vector_push(&addresses, entry->witness_addresses[i]);
	}

	scoped_free uint64_t *values = must_reallocarray(NULL, addresses.count, sizeof(*values));
	const uint64_t *value = values;

	remote_gather(remote, addresses.items, addresses.count, sizeof(*values), values);
	for (size_t index = 0; index < entries.count && !remote->gone_ns; index++) {
		struct cached_object *entry = entries.items[index];
		bool holds = true;

		for (uint32_t i = 0; i < entry->witness_count; i++)
			holds &= *value++ == entry->witness_values[i];
		entry->checked_ns = now;
		if (!holds)
			remove_entry(cache, type, entry);
	}
	vector_free(&entries);
	vector_free(&addresses);
}

static struct cached_object *find_checked(struct object_cache *cache,
					  const struct object_type *type, struct remote *remote,
					  const uint64_t key[2])
{
	struct cached_object *entry = map_find(&cache->entries, key, 2 * sizeof(*key));

	if (!entry)
		return NULL;
	entry->used_ns = remote->since_ns;
	map_touch(&cache->entries, entry);
	if (!needs_check(entry, remote))
		return entry;
	check_entries_in_use(cache, type, remote);
	return map_find(&cache->entries, key, 2 * sizeof(*key));
}

bool object_cache_has(struct object_cache *cache, const struct object_type *type,
		      struct remote *remote, const uint64_t key[2])
{
	return find_checked(cache, type, remote, key);
}

bool object_cache_is_full(const struct object_cache *cache)
{
	return cache->bytes > BYTES_LIMIT;
}

/* Those that the present task has used stay. */
static void evict(struct object_cache *cache, const struct object_type *type,
		  const struct remote *remote)
{
	map_for_each(struct cached_object, entry, &cache->entries) {
		if (!object_cache_is_full(cache) || entry->used_ns == remote->since_ns)
			return;
		remove_entry(cache, type, entry);
	}
}

void *object_cache_get(struct object_cache *cache, const struct object_type *type,
		       struct remote *remote, void *context, const uint64_t key[2])
{
	struct cached_object *entry = find_checked(cache, type, remote, key);

	if (entry)
		return entry;
	evict(cache, type, remote);
	if (object_cache_is_full(cache))
		return NULL;
	entry = map_obtain(&cache->entries, key, 2 * sizeof(*key), type->size, NULL);
	/* Its pages may come from the cache, and are then only known to be later than this. */
	entry->used_ns = remote->since_ns;
	entry->checked_ns = remote->since_ns + 1;

	int64_t bytes = type->read(context, key, entry);

	if (bytes < 0) {
		remove_entry(cache, type, entry);
		return NULL;
	}
	entry->bytes = type->size + (size_t)bytes;
	cache->bytes += entry->bytes;
	return entry;
}

void object_cache_charge(struct object_cache *cache, struct cached_object *entry, size_t bytes)
{
	entry->bytes += bytes;
	cache->bytes += bytes;
}

void object_cache_clear(struct object_cache *cache, const struct object_type *type)
{
	map_for_each(struct cached_object, entry, &cache->entries)
		remove_entry(cache, type, entry);
	map_clear(&cache->entries);
}

uint64_t read_witness(struct cached_object *entry, struct remote *remote, uint64_t address)
{
	uint64_t value = remote_u64(remote, address);

	if (entry->witness_count < WITNESS_LIMIT) {
		entry->witness_addresses[entry->witness_count] = address;
		entry->witness_values[entry->witness_count++] = value;
	}
	return value;
}
