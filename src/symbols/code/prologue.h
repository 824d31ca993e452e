/* Works out a frame's layout by following the code from its function's start to an address. */
#pragma once

#include "symbols/code/frame_layout.h"

/*
 * The layout just before the instruction that covers the address, or LAYOUT_UNKNOWN. If no symbol
 * covers it, the function's start is searched for.
 */
struct frame_layout follow_prologue(struct disassembler *code, uint64_t address);
