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

#define HASHED_PROBES 8
#define SPARE_PROBES 2

/* One of the three parts of the counter table that is being written. */
struct table_part {
	uint32_t table, base; /* which table, and its first slot in the array */
	uint32_t first, size; /* in the table; the size is a power of two */
};

/*
 * Probes linearly for the key's slot or a free one. A slot that is claimed joins the table's list
 * of used slots, so that user space need not scan. Returns NULL if all the probed slots have other
 * keys.
 */
static __always_inline void *probe_slots(void *tables, struct table_part part, uint32_t probes,
					 struct cpu_common *cpu, uint64_t tag, uint64_t address,
					 bool *claimed)
{
	uint32_t hash = (uint32_t)((address + tag * 0x2545f491) * 0x9e3779b97f4a7c15 >> 40);

	for (uint32_t probe = 0; probe < probes; probe++) {
		uint32_t index = part.first + ((hash + probe) & (part.size - 1));
		struct counter_slot *slot = array_at(tables, part.base + index);

		if (!slot)
			break;
		if (slot->tag == tag && slot->address == address)
			return slot;
		if (!slot->tag && compare_and_swap(&slot->tag, 0, tag)) {
			slot->address = address;
			slot->next = exchange(&cpu->first_used[part.table], index + 1);
			*claimed = true;
			return slot;
		}
	}
	return NULL;
}

/*
 * Finds or claims the counter slot of a key. Failing that, it tries a spare slot for the key
 * without its thread, and then takes the overflow slot of the key's kind. Sets *claimed if the slot
 * was free.
 *
 * An interrupt may claim a slot in the middle of this, but always for another kind, and so never
 * for the same key.
 */
static __always_inline void *find_counter(void *tables, uint32_t kinds, struct cpu_common *cpu,
					  uint64_t tag, uint64_t address, bool *claimed)
{
	struct table_part part = { .table = READ_ONCE(control.active_table) & 1,
				   .size = settings.hashed_slots };
	uint8_t kind = tag_kind(tag);

	part.base = (bpf_get_smp_processor_id() * 2 + part.table) *
		    (settings.hashed_slots + kinds + settings.spare_slots);

	void *slot = probe_slots(tables, part, HASHED_PROBES, cpu, tag, address, claimed);

	if (!slot && settings.spare_slots) {
		part.first = settings.hashed_slots + kinds;
		part.size = settings.spare_slots;
		slot = probe_slots(tables, part, SPARE_PROBES, cpu,
				   make_tag(kind, tag_detail(tag), 0) | TAG_ANY_THREAD, address,
				   claimed);
	}
	if (slot)
		return slot;
	part.first = settings.hashed_slots + kind;
	part.size = 1;
	return probe_slots(tables, part, 1, cpu, make_tag(kind, 0, 0) | TAG_OVERFLOW, 0, claimed);
}
