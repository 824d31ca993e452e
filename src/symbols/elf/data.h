/* Names the variable that holds an address. */
#pragma once

#include "symbols/kernel/kernel_symbols.h"
#include "symbols/process/address_space.h"

/* Packs one frame that is marked as data, or nothing if the address is in no variable. */
void data_pack(struct kernel_symbols *kernel, const struct space *space, uint64_t address,
	       uint64_t time_ns, struct buffer *packed);
