/*
 * Reads pages of the current task that NUMA balancing has made inaccessible, to see which node
 * touches them next. They are resident, but bpf_probe_read_user() cannot take the fault that would
 * restore them, and a thread may never touch its outer frames again. So the page is looked up in
 * the page tables, and read through the kernel's direct map.
 */
#pragma once

#include "collector.bpf.h"
#include "numa_pages.h"

FIXED_AT_LOAD struct paging_symbols paging;

#ifdef __TARGET_ARCH_x86

#define ENTRY_PRESENT (UINT64_C(1) << 0)
#define ENTRY_HUGE (UINT64_C(1) << 7)
#define ENTRY_PROTNONE (UINT64_C(1) << 8) /* means that only if the entry is not present */
#define ENTRY_ADDRESS UINT64_C(0x000ffffffffff000)
#define LEVEL_BITS 9
#define LEVEL_LIMIT 5
#define PTE_SHIFT 12
#define PMD_SHIFT (PTE_SHIFT + LEVEL_BITS)

struct mm_struct___paging {
	void *pgd;
} __attribute__((preserve_access_index));

/* 0 if it cannot be read. */
static __always_inline uint64_t kernel_word(uint64_t address, uint32_t size)
{
	uint64_t word = 0;

	bpf_probe_read_kernel(&word, size, (const void *)address);
	return word;
}

/*
 * The place of a user address in the direct map, or 0 unless its page is resident and inaccessible.
 * The function is global so that it is verified once, and not for each page of a stack.
 */
__attribute__((noinline)) uint64_t find_numa_page(uint64_t address)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mm_struct___paging *mm = (void *)BPF_CORE_READ(task, mm);
	uint64_t table = (uint64_t)BPF_CORE_READ(mm, pgd);
	uint64_t direct_map = kernel_word(paging.page_offset_base, sizeof(uint64_t));
	uint64_t shift = kernel_word(paging.pgdir_shift, sizeof(uint32_t));
	uint64_t mask = ENTRY_ADDRESS;

	if (!direct_map || !shift || address >= BPF_CORE_READ(task, mm, task_size))
		return 0;
	if (paging.physical_mask)
		mask &= kernel_word(paging.physical_mask, sizeof(uint64_t));
	for (int level = 0; level < LEVEL_LIMIT; level++, shift -= LEVEL_BITS) {
		uint64_t index = (address >> shift) & ((1 << LEVEL_BITS) - 1);
		uint64_t entry = kernel_word(table + index * sizeof(entry), sizeof(entry));
		uint64_t within = (UINT64_C(1) << shift) - 1;

		if (shift == PTE_SHIFT || (entry & ENTRY_HUGE)) {
			if (shift > PMD_SHIFT || (entry & ENTRY_PRESENT) ||
			    !(entry & ENTRY_PROTNONE))
				return 0;
			/* Against L1TF, an entry that is not present has its address inverted. */
			return direct_map + (~entry & mask & ~within) + (address & within);
		}
		if (!(entry & ENTRY_PRESENT))
			return 0;
		table = direct_map + (entry & mask);
	}
	return 0;
}

/*
 * Copies from within one page only, since the next physical page could be anybody's. So could this
 * one if it was migrated during the copy, so it is looked up again afterwards.
 */
static __always_inline bool copy_from_numa_page(void *to, uint32_t size, uint64_t from)
{
	if (!paging.page_offset_base || from >> PTE_SHIFT != (from + size - 1) >> PTE_SHIFT)
		return false;

	uint64_t address = find_numa_page(from);

	if (!address || bpf_probe_read_kernel(to, size, (const void *)address))
		return false;
	if (find_numa_page(from) == address)
		return true;
	/* Wipe the copy: a read that fails fills its destination with zeroes. */
	bpf_probe_read_kernel(to, size, NULL);
	return false;
}

#else

#define copy_from_numa_page(to, size, from) false

#endif
