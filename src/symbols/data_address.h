/* Names the variable that holds an address. */
#pragma once

#include "symbols/kernel/kernel_symbols.h"
#include "symbols/process/address_space.h"

/* Whether there is an address, and it is a process's. */
static inline bool is_user_data_address(uint64_t address)
{
	return address && !is_kernel_address(address);
}

/* Packs one frame that is marked as data, or nothing if the address is in no variable. */
void data_address_pack(struct kernel_symbols *kernel, const struct address_space *address_space,
		       uint64_t address, uint64_t time_ns, struct buffer *packed);
