/*
 * Names kernel addresses and callchains, of the running kernel or of the one that a recording came
 * from.
 *
 *   recorded_kernel.h  chooses where the symbols come from, and corrects them for KASLR
 *   kallsyms.h         holds them, as a table sorted by address
 *   loaded_code.h      lists modules and BPF programs, which can be newer than that table
 *   kernel_frames.h    recognises the functions of tracing, interrupts and locks
 *
 * Any thread may call these. The first call loads the symbols, and others wait for it. For the
 * running kernel, an address in a new module has kallsyms read again, and only the callers that
 * need a new table wait for that.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "symbols/kernel/recorded_kernel.h"

struct kernel_symbols;

/* What the sources point to must outlive the result. Nothing is read yet, so this cannot fail. */
struct kernel_symbols *kernel_symbols_create(const struct kernel_sources *sources);
void kernel_symbols_destroy(struct kernel_symbols *symbols);

/* NULL if kernel addresses can be named; otherwise the reason and the remedy. */
const char *kernel_symbols_problem(struct kernel_symbols *symbols);
bool kernel_symbols_has(struct kernel_symbols *symbols, const char *name);
/* Appends the full name of the first symbol that is `name` or a compiler's "name.suffix". */
bool kernel_symbols_find_clone(struct kernel_symbols *symbols, const char *name,
			       struct buffer *out);
/* Appends "name", or "name+0x10" inside a symbol. Returns false if the address is in none. */
bool kernel_symbols_describe(struct kernel_symbols *symbols, uint64_t address, struct buffer *out);

/*
 * Gives the range of the symbol that holds the address. Appends its name, a NUL, and its module's
 * name, which is empty for the kernel itself. Returns false if the address is in no symbol.
 */
bool kernel_symbols_extent(struct kernel_symbols *symbols, uint64_t address,
			   struct address_range *range, struct buffer *names);
/* The ranges of .sched.text and .spinlock.text. */
void kernel_symbols_sections(struct kernel_symbols *symbols, struct address_range *scheduler_text,
			     struct address_range *lock_text);

/* A kernel callchain, innermost first. */
struct kernel_callchain {
	const uint64_t *addresses;
	uint32_t count;
	bool is_exact;	       /* they are sampled instructions, not return addresses */
	bool starts_at_sample; /* only the first is, and no tracing code comes before it */
	/* Leave out the frames of the task that an interrupt landed on. */
	bool ends_at_interrupt;
	/* Leave out the scheduler and spinlocks, as the kernel does for a blocked task. */
	bool drops_scheduler;
};

/* Packs the frames of the callchain, without those of the tracing code that captured it. */
void kernel_symbols_pack(struct kernel_symbols *symbols, const struct kernel_callchain *chain,
			 struct buffer *packed);
