/*
 * Works out the frames of JIT-compiled code from its instructions. That code is in no file, so it
 * is read from the process's memory, which needs ptrace access and works only while the process
 * lives.
 */
#pragma once

#include "symbols/process/address_space.h"

/* The layout of the frame at an address in the mapping, or LAYOUT_UNKNOWN. Answers are cached. */
struct frame_layout jit_code_layout(struct address_space *address_space, uint32_t tid,
				    const struct mapping *mapping, uint64_t address,
				    bool is_return_address);
