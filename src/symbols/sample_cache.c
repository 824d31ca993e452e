/* Remembers the stack of each recent sample. */
#include "symbols/sample_cache.h"

#include <string.h>

#define ENTRY_LIMIT 4096
/* Names may improve, as when a debug file arrives, and the stacks of old samples take memory. */
#define TICKS_TO_KEEP 8

/* Followed by the kernel's addresses. It has no padding. */
struct key_header {
	uint64_t pid, changed_ns, start_stack;
	uint64_t pc, stack_pointer;
};

struct cached_sample {
	struct stack *stack;
	struct trail_word *words;
	uint32_t word_count;
	bool has_kernel_frames;
};

static bool make_key(struct sample_cache *cache, const struct raw_stack *raw)
{
	const struct user_context *user = &raw->user;
	struct key_header header = { .pid = user->pid,
				     .changed_ns = cache->changed_ns[user->pid % CHANGE_SLOTS],
				     .start_stack = user->start_stack,
				     .pc = user->registers->pc,
				     .stack_pointer = user->registers->values[REGISTER_STACK] };

	buffer_truncate(&cache->key, 0);
	buffer_append(&cache->key, &header, sizeof(header));
	buffer_append(&cache->key, raw->kernel.addresses, raw->kernel.count * sizeof(uint64_t));
	return user->time_ns > header.changed_ns && user->time_ns < cache->complete_ns;
}

struct stack *sample_cache_find(struct sample_cache *cache, const struct raw_stack *raw)
{
	const struct cached_sample *entry =
		make_key(cache, raw) ? map_find(&cache->entries, cache->key.bytes, cache->key.size)
				     : NULL;

	if (!entry || !trail_words_match(entry->words, entry->word_count, raw->user.registers,
					 &raw->user.stack))
		return NULL;
	return entry->stack;
}

static void remove_entry(struct sample_cache *cache, struct cached_sample *entry)
{
	stack_release(entry->stack);
	free(entry->words);
	map_remove(&cache->entries, entry);
}

void sample_cache_add(struct sample_cache *cache, const struct raw_stack *raw, struct stack *stack)
{
	const struct trail *trail = raw->user.trail;

	if (stack->truncated || trail->is_broken || !trail->count || !make_key(cache, raw))
		return;
	if (cache->entries.count == ENTRY_LIMIT)
		remove_entry(cache, map_first(&cache->entries));

	struct cached_sample *entry = map_obtain(&cache->entries, cache->key.bytes, cache->key.size,
						 sizeof(*entry), NULL);

	stack_hold(stack);
	stack_release(entry->stack);
	free(entry->words);
	*entry = (struct cached_sample){
		.stack = stack,
		.words = must_memdup(trail->words, trail->count * sizeof(*trail->words)),
		.word_count = trail->count,
		.has_kernel_frames = raw->kernel.count,
	};
}

/* No event says that other code has taken the addresses of a module, so kernel frames last a tick.
 */
static void end_tick(struct sample_cache *cache)
{
	bool drops_all = ++cache->ticks % TICKS_TO_KEEP == 0;

	map_for_each(struct cached_sample, entry, &cache->entries) {
		if (drops_all || entry->has_kernel_frames)
			remove_entry(cache, entry);
	}
}

static void note_change(struct sample_cache *cache, uint32_t pid, uint64_t time_ns)
{
	uint64_t *changed_ns = &cache->changed_ns[pid % CHANGE_SLOTS];

	*changed_ns = MAX(*changed_ns + 1, time_ns);
}

void sample_cache_invalidate(struct sample_cache *cache, const struct process_event *event)
{
	if (event->kind == PROCESS_WATERMARK) {
		end_tick(cache);
	} else if (event->kind == PROCESS_EVENTS_LOST) {
		for (uint32_t slot = 0; slot < CHANGE_SLOTS; slot++)
			note_change(cache, slot, event->time_ns);
	} else {
		note_change(cache, event->pid, event->time_ns);
	}
}

void sample_cache_free(struct sample_cache *cache)
{
	map_for_each(struct cached_sample, entry, &cache->entries)
		remove_entry(cache, entry);
	map_clear(&cache->entries);
	buffer_free(&cache->key);
}
