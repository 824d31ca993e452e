/* Names kernel addresses. Any thread may call these; the first call waits for kallsyms to load. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

struct kernel_symbols;

/* `path` is a saved copy of kallsyms, or NULL for the running kernel's. It must stay valid. */
struct kernel_symbols *kernel_symbols_create(const char *path);
void kernel_symbols_destroy(struct kernel_symbols *symbols);

/* NULL if kernel addresses can be named; otherwise the reason and the remedy. */
const char *kernel_symbols_problem(struct kernel_symbols *symbols);
bool kernel_symbols_has(struct kernel_symbols *symbols, const char *name);
/* Appends the full name of the first symbol that is `name` or a compiler's "name.suffix". */
bool kernel_symbols_find_clone(struct kernel_symbols *symbols, const char *name,
			       struct buffer *out);
/* Appends "name", or "name+0x10" inside a symbol. Returns false if the address is in none. */
bool kernel_symbols_describe(struct kernel_symbols *symbols, uint64_t address, struct buffer *out);

/* Packs the frames of these return addresses, without those of the tracing that took them. */
void kernel_symbols_pack(struct kernel_symbols *symbols, const uint64_t *addresses, uint32_t count,
			 struct buffer *packed);
