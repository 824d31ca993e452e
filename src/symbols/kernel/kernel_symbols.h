/* Names kernel addresses. Any thread may call these; the first call waits for kallsyms to load. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "symbols/kernel/recorded_kernel.h"

struct kernel_symbols;

/* What the sources point to must stay valid. */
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

/* The symbol that holds the address, with its name and module each followed by a NUL. */
bool kernel_symbols_extent(struct kernel_symbols *symbols, uint64_t address,
			   struct address_range *range, struct buffer *names);
void kernel_symbols_sections(struct kernel_symbols *symbols, struct address_range *scheduler_text,
			     struct address_range *lock_text);

struct kernel_chain {
	const uint64_t *addresses;
	uint32_t count;
	bool is_exact;		/* they are instructions, and not the places that calls return to */
	bool ends_at_interrupt; /* and has nothing of the task that it landed on */
	bool drops_scheduler;	/* as the kernel does from the stack of a blocked task */
};

/* Packs the frames of these return addresses, without those of the tracing that took them. */
void kernel_symbols_pack(struct kernel_symbols *symbols, const struct kernel_chain *chain,
			 struct buffer *packed);
