/*
 * Decodes code that a process has generated. It is in no file, so it is read from the process's
 * memory, which takes the right to trace it and works only while it lives.
 */
#pragma once

#include "symbols/process/address_space.h"

/* The frame at an address in one of the space's mappings, or LAYOUT_UNKNOWN. */
struct frame_layout generated_layout(struct space *space, uint32_t tid,
				     const struct mapping *mapping, uint64_t address,
				     bool is_return);
