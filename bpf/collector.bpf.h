/*
 * What every collector's programs use: the settings, the ring buffer and the counter tables that
 * collector.h describes.
 */
#pragma once

#include "budget.h"
#include "collector.h"
#include "helpers.bpf.h"
#include "hook_meter.bpf.h"
#include "kernel.h"

#define WRITE_ONCE(field, value) (*(volatile __typeof__(field) *)&(field) = (value))
/* Keeps a seldom-run function out of the hot path, whose cache lines are most often cold. */
#define OUT_OF_LINE __attribute__((noinline, unused))
#define exchange(pointer, value) __sync_lock_test_and_set(pointer, value)
#define compare_and_swap(pointer, old, new)                                                        \
	(__sync_val_compare_and_swap(pointer, old, new) == (old))

/* An array that user space sizes, and maps into its own memory. */
#define MAPPED_ARRAY(name, value_type)                                                             \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY);                                                  \
		__uint(map_flags, BPF_F_MMAPABLE);                                                 \
		__type(key, uint32_t);                                                             \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

char LICENSE[] SEC("license") = "GPL";

FIXED_AT_LOAD struct settings settings = { 0 };
#define OWN_NAMESPACE settings.namespace
struct control control;
struct budget budget;

/* Each collector has its own. See lock.bpf.c for why they must not share one. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/*
 * 1 + the tid of the thread that is writing one of pxtop's rings on this CPU, or 0. It lets
 * lock.bpf.c ignore the contention that pxtop itself causes on a ring's lock.
 */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint32_t);
} shared_writer SEC(".maps");

static __always_inline void *array_at(void *map, uint32_t index)
{
	return bpf_map_lookup_elem(map, &index);
}

static __always_inline void *this_cpu(void *map)
{
	return array_at(map, bpf_get_smp_processor_id());
}

static __always_inline bool is_in_bursts(void)
{
	return READ_ONCE(control.bursts.is_in_bursts);
}

/* Whether the group has been attached ever since that time, and so has missed nothing. */
static __always_inline bool has_traced_since(enum hook_group group, uint64_t time_ns)
{
	return time_ns >= READ_ONCE(control.bursts.attached_ns[group]);
}

static __always_inline uint32_t writer_id(void)
{
	return (uint32_t)bpf_get_current_pid_tgid() + 1;
}

/*
 * Waking the reader costs an interrupt and a context switch, so records wait for the next tick
 * unless the ring is an eighth full.
 */
static __always_inline bool ring_needs_wakeup(uint64_t size)
{
	uint64_t used = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA),
		 step = settings.ring_bytes / 64;

	/*
	 * Even then, wake it only when the fill passes a multiple of the step, which is a power of
	 * two. A wake-up takes a lock, so one for each record would cause more records.
	 */
	return used + size >= 8 * step && ((used + size) ^ used) >= step;
}

/* Returns false if the ring has no room for the record. */
static __always_inline bool ring_write(void *record, uint64_t size, bool wakes)
{
	uint32_t *writer = array_at(&shared_writer, 0);

	if (!writer)
		return false;

	/*
	 * Restore the previous writer only if it is this thread. Then this is an interrupt, which
	 * is sure to end before the write that it interrupted.
	 */
	uint32_t own = writer_id(), interrupted = *writer == own ? own : 0;

	*writer = own;

	long error = bpf_ringbuf_output(&ring, record, size,
					wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);

	*writer = interrupted;
	return !error;
}

static __always_inline bool ring_send(void *record, uint64_t size)
{
	return ring_write(record, size, ring_needs_wakeup(size));
}

/*
 * The last quarter of the ring is kept for records whose loss would cost time: the ends of open
 * waits, and the counters of dying tasks.
 */
static __always_inline bool ring_has_room(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < settings.ring_bytes / 4 * 3;
}

/* Whether the budget and the ring allow one more direct event. If not, it counts as dropped. */
static __always_inline bool may_send_direct(struct cpu_common *cpu, uint64_t now)
{
	if (take_token(&budget.direct_ns, DIRECT_RATE, now) && ring_has_room())
		return true;
	cpu->direct_dropped++;
	return false;
}

/*
 * Begins an update of a counter table. User space flips control.active_table, and then waits until
 * no `writing` flag is set. The exchange orders our flag before our read of control.active_table.
 * Returns false if this writer has interrupted itself.
 */
static __always_inline bool counters_enter(struct cpu_common *cpu, uint32_t writer)
{
	return !exchange(&cpu->writing[writer % COUNTER_WRITERS], 1);
}

static __always_inline void counters_leave(struct cpu_common *cpu, uint32_t writer)
{
#ifdef __TARGET_ARCH_x86
	/* x86 does not reorder stores, so a plain one is a release. */
	__asm__ volatile("" ::: "memory");
	WRITE_ONCE(cpu->writing[writer % COUNTER_WRITERS], 0);
#else
	exchange(&cpu->writing[writer % COUNTER_WRITERS], 0);
#endif
}

#define SPARE_PROBES 2

MAPPED_ARRAY(counter_indexes, struct counter_index); /* by table_number() */

/* A search in the counter table that this CPU is writing. */
struct slot_search {
	void *slots; /* the map */
	struct cpu_common *cpu;
	uint32_t table;
	uint64_t tag, address;
	bool *claimed;
};

static __always_inline uint32_t hash_of_key(const struct slot_search *search)
{
	return (uint32_t)((search->address + search->tag * 0x2545f491) * 0x9e3779b97f4a7c15 >> 40);
}

/* The slot joins its table's list of used slots, so that user space need not scan. */
static __always_inline void finish_claim(const struct slot_search *search,
					 struct counter_slot *slot, uint32_t index)
{
	slot->address = search->address;
	slot->next_used = exchange(&search->cpu->first_used[search->table], index + 1);
	*search->claimed = true;
}

/*
 * Returns NULL if the pool is empty, or this CPU has had its share. If an interrupt adds to the
 * same bucket meanwhile, its slot drops out of the bucket. That slot is still read, and its key
 * gets a second one.
 */
static __always_inline void *take_from_pool(const struct slot_search *search,
					    struct counter_index *index, uint32_t *bucket)
{
	uint32_t *taken = &control.pools.taken[search->table];

	/* An empty pool is only read, so the keys that are left out write no shared line. */
	if (index->slot_count >= settings.counters.most_per_cpu ||
	    READ_ONCE(*taken) >= settings.counters.pool_slots)
		return NULL;

	uint32_t in_pool = __sync_fetch_and_add(taken, 1);
	uint32_t in_array = search->table * settings.counters.pool_slots + in_pool;
	struct counter_slot *slot = array_at(search->slots, in_array);

	if (!slot || in_pool >= settings.counters.pool_slots)
		return NULL;
	slot->tag = search->tag;
	slot->next_in_bucket = *bucket;
	finish_claim(search, slot, in_array);
	WRITE_ONCE(*bucket, in_array + 1);
	index->slot_count++;
	return slot;
}

static __always_inline void *find_pooled_slot(const struct slot_search *search, uint32_t number)
{
	struct counter_index *index = array_at(&counter_indexes, number);

	if (!index)
		return NULL;

	uint32_t *bucket = &index->buckets[hash_of_key(search) % COUNTER_BUCKETS];
	uint32_t link = READ_ONCE(*bucket);

	for (uint32_t length = 0; length < LONGEST_BUCKET; length++) {
		if (!link)
			return take_from_pool(search, index, bucket);

		struct counter_slot *slot = array_at(search->slots, link - 1);

		if (!slot || (slot->tag == search->tag && slot->address == search->address))
			return slot;
		link = slot->next_in_bucket;
	}
	return NULL;
}

/* Tries one of the table's own slots. Returns NULL if it has another key. */
static __always_inline void *try_own_slot(const struct slot_search *search, uint32_t index)
{
	struct counter_slot *slot = array_at(search->slots, index);

	if (!slot || (slot->tag == search->tag && slot->address == search->address))
		return slot;
	if (slot->tag || !compare_and_swap(&slot->tag, 0, search->tag))
		return NULL;
	finish_claim(search, slot, index);
	return slot;
}

static __always_inline void *find_spare_slot(const struct slot_search *search, uint32_t first)
{
	uint32_t hash = hash_of_key(search), mask = settings.counters.spare_slots - 1;
	void *slot = NULL;

	for (uint32_t probe = 0; !slot && probe < SPARE_PROBES; probe++)
		slot = try_own_slot(search, first + ((hash + probe) & mask));
	return slot;
}

/*
 * Finds or claims the pooled slot of a key. Failing that, it tries a spare slot for the key without
 * its thread, and then takes the overflow slot of the key's kind. Sets *claimed if the slot was
 * free.
 *
 * An interrupt may claim a slot in the middle of this, but always for another kind, and so never
 * for the same key.
 */
static __always_inline void *find_counter(void *slots, uint32_t kinds, struct cpu_common *cpu,
					  uint64_t tag, uint64_t address, bool *claimed)
{
	struct slot_search search = { .slots = slots,
				      .cpu = cpu,
				      .table = READ_ONCE(control.active_table) & 1,
				      .tag = tag,
				      .address = address,
				      .claimed = claimed };
	uint32_t number = table_number(bpf_get_smp_processor_id(), search.table);
	void *slot = find_pooled_slot(&search, number);

	if (slot)
		return slot;

	uint32_t first = first_own_slot(&settings.counters, number);
	uint8_t kind = tag_kind(tag);

	search.tag = make_tag(kind, tag_detail(tag), 0) | TAG_ANY_THREAD;
	if (settings.counters.spare_slots)
		slot = find_spare_slot(&search, first + kinds);
	if (slot)
		return slot;
	search.tag = make_tag(kind, 0, 0) | TAG_OVERFLOW;
	search.address = 0;
	return try_own_slot(&search, first + kind);
}
