/*
 * Gives a futex an identity that is the same in all the processes that share it. Like the kernel's
 * futex_key, it stands for a process and an address, or for an inode and an offset if the memory is
 * shared.
 */
#pragma once

#include "collector.bpf.h"
#include "futex.h"
#include "tasks.bpf.h"

#define MAPPING_LIFE_NS 1000000000
/* Enough for the frames of a futex call, and the random offset above them. */
#define FUTEX_FRAME_WORDS 320

/* Where a futex lies in shared memory, in the terms of the kernel's futex_key. */
struct shared_futex_key {
	uint64_t inode; /* 0 if the memory is private */
	uint64_t offset;
};

static long note_mapping(struct task_struct *task, struct vm_area_struct *area,
			 struct futex_mapping *mapping)
{
	mapping->start = area->vm_start;
	mapping->end = area->vm_end;
	mapping->offset = area->vm_pgoff << settings.page_shift;
	if (area->vm_flags & VM_MAYSHARE)
		mapping->inode =
			(uint64_t)BPF_CORE_READ(area, vm_file, f_inode, i_sequence.counter);
	return 0;
}

struct queue_search {
	uint64_t task, top; /* of its kernel stack */
	uint32_t in_page;
	struct shared_futex_key place;
};

static long look_for_queue_entry(uint32_t index, struct queue_search *search)
{
	const struct futex_q *queued = (const void *)(search->top - (index + 1) * sizeof(uint64_t));

	if ((uint64_t)BPF_CORE_READ(queued, task) != search->task ||
	    BPF_CORE_READ(queued, key.shared.offset) != (search->in_page | FUT_OFF_INODE))
		return 0;
	search->place.inode = BPF_CORE_READ(queued, key.shared.i_seq);
	search->place.offset =
		(BPF_CORE_READ(queued, key.shared.pgoff) << settings.page_shift) + search->in_page;
	return 1;
}

/*
 * A blocked task has a futex_q among its kernel frames, with the key. It is recognised by its
 * pointer to the task and by the futex's offset in its page. These reads take no lock and cannot
 * fault, but there are many of them.
 */
static __always_inline struct shared_futex_key place_by_key(struct task_struct *task,
							    uint64_t address)
{
	uint64_t registers = (uint64_t)bpf_task_pt_regs(task);
	struct queue_search search = { .task = (uint64_t)task,
				       .in_page = (uint32_t)address &
						  ((1U << settings.page_shift) - 1) };

	/* The copy is a plain number to the verifier, which allows no sums with the pointer. */
	bpf_probe_read_kernel(&search.top, sizeof(search.top), &registers);
	bpf_loop(FUTEX_FRAME_WORDS, look_for_queue_entry, &search, 0);
	return search.place;
}

/*
 * Finds the place with bpf_find_vma(). That costs an interrupt, so the mapping is cached. It fails
 * while the address space is being changed, and always on PREEMPT_RT. It is only for the current
 * task: on another, it uses an mm_struct that may have been freed (CVE-2026-93137).
 */
static __always_inline struct shared_futex_key place_by_mapping(struct futex_mapping *kept,
								uint64_t address, uint64_t now)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct futex_mapping found = { .until_ns = now + MAPPING_LIFE_NS };
	bool covers = address - kept->start < kept->end - kept->start;

	if ((!covers || now >= kept->until_ns) &&
	    !bpf_find_vma(current, address, note_mapping, &found, 0)) {
		*kept = found;
		covers = true;
	}
	if (!covers)
		return place_by_key(current, address);
	return (struct shared_futex_key){ .inode = kept->inode,
					  .offset = address - kept->start + kept->offset };
}

/* The hash is never 0, and never a kernel address, which would pass for a kernel lock. */
static __always_inline uint64_t identity_of(uint64_t space, uint64_t place)
{
	uint64_t hash = (space * 0x9e3779b97f4a7c15 + place) * 0xbf58476d1ce4e5b9;

	return ((hash ^ hash >> 29) >> 1 | 1) & ~(uint64_t)FUTEX_IS_SHARED;
}

/* The lock begins at futex->address, which may be a little before the word that is waited on. */
static __always_inline void identify_futex(struct futex_wait *futex, const struct futex_call *call,
					   struct task_struct *task, bool is_current,
					   struct futex_mapping *kept, uint64_t now)
{
	struct shared_futex_key place = { 0 };

	if (!(call->operation & OP_PRIVATE) && is_current)
		place = place_by_mapping(kept, call->address, now);
	else if (!(call->operation & OP_PRIVATE))
		place = place_by_key(task, call->address);
	if (place.inode)
		futex->identity =
			identity_of(place.inode, place.offset - (call->address - futex->address)) |
			FUTEX_IS_SHARED;
	else
		futex->identity = identity_of((uint64_t)task->tgid, futex->address);
}
