/*
 * Finds the functions that one object's code calls: at a call site, and by a tail call. Each answer
 * is decoded once. The names in a struct callee last as long as the image.
 */
#pragma once

#include "symbols/elf/linkage.h"
#include "symbols/elf/symbol_table.h"

struct callees;

/* Both must outlive it. Nothing is read yet. */
struct callees *callees_create(Elf *elf, struct symbol_table *symbols);
void callees_destroy(struct callees *callees);
size_t callees_bytes(const struct callees *callees);

/* The function that the call before a return address went to, past any PLT stub. */
struct callee callee_of_call(struct callees *callees, struct image_file file,
			     uint64_t return_address);
/* The function that the one at the address tail-calls, if there is only one. */
struct callee callee_of_tail_call(struct callees *callees, struct image_file file,
				  uint64_t address);
struct export callees_export(struct callees *callees, const char *name);
/*
 * The demangled name of the function that starts at the address, or NULL. It lasts until the next
 * call of any of these.
 */
const char *callees_name(struct callees *callees, uint64_t address);
/* Whether the symbol at `part` is that function, or a part or clone of it such as NAME.cold. */
bool callees_is_part_of(struct callees *callees, uint64_t part, uint64_t function);
