/* Remembers the stack of each recent callchain. */
#include "symbols/callchain_cache.h"

#include "symbols/data_address.h"

#define ENTRY_LIMIT 4096

enum key_flag {
	KEY_DROPS_SCHEDULER = 1 << 0,
	KEY_TRUNCATED = 1 << 1,
	KEY_ENDS_AT_INTERRUPT = 1 << 2,
	KEY_EXACT = 1 << 3,
	KEY_KEEPS_ADDRESSES = 1 << 4,
	KEY_STARTS_AT_SAMPLE = 1 << 5,
};

/* Followed by the kernel's addresses, and then the process's. It has no padding. */
struct key_header {
	uint64_t data_address;
	uint32_t pid, generation; /* 0 if no address is a process's, so that all share the entry */
	uint32_t kernel_frames;
	uint32_t flags;
};

static void release_stacks(struct callchain_cache *cache)
{
	map_for_each(struct stack *, stack, &cache->stacks)
		stack_release(*stack);
	map_clear(&cache->stacks);
}

static struct key_header header_of(const struct callchain_cache *cache, const struct raw_stack *raw)
{
	struct key_header header = { .data_address = raw->data_address,
				     .kernel_frames = raw->kernel.count };

	if (raw->kernel.drops_scheduler)
		header.flags |= KEY_DROPS_SCHEDULER;
	if (raw->truncated)
		header.flags |= KEY_TRUNCATED;
	if (raw->kernel.ends_at_interrupt)
		header.flags |= KEY_ENDS_AT_INTERRUPT;
	if (raw->kernel.is_exact)
		header.flags |= KEY_EXACT;
	if (raw->kernel.starts_at_sample)
		header.flags |= KEY_STARTS_AT_SAMPLE;
	if (raw->user.keeps_addresses)
		header.flags |= KEY_KEEPS_ADDRESSES;
	if (raw->user.chain_length || is_user_data_address(raw->data_address)) {
		header.pid = raw->user.pid;
		header.generation = cache->generations[header.pid % GENERATION_SLOTS];
	}
	return header;
}

struct stack **callchain_cache_obtain(struct callchain_cache *cache, const struct raw_stack *raw)
{
	struct key_header header = header_of(cache, raw);
	struct buffer *key = &cache->key;

	buffer_truncate(key, 0);
	buffer_append(key, &header, sizeof(header));
	buffer_append(key, raw->kernel.addresses, raw->kernel.count * sizeof(uint64_t));
	buffer_append(key, raw->user.chain, raw->user.chain_length * sizeof(uint64_t));
	if (cache->stacks.count >= ENTRY_LIMIT)
		release_stacks(cache);
	return map_obtain(&cache->stacks, key->bytes, key->size, sizeof(struct stack *), NULL);
}

void callchain_cache_invalidate(struct callchain_cache *cache, const struct process_event *event)
{
	cache->generations[event->pid % GENERATION_SLOTS]++;
	/*
	 * No event says that other code has taken the addresses of a module or a BPF program, so
	 * nothing is kept from one tick to the next.
	 */
	if (event->kind == PROCESS_WATERMARK)
		release_stacks(cache);
}

void callchain_cache_free(struct callchain_cache *cache)
{
	release_stacks(cache);
	buffer_free(&cache->key);
}
