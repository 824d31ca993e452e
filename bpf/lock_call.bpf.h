/* Tells from its saved registers whether a task is in a call that blocks for a file's lock. */
#pragma once

#include <asm/unistd.h>

#include "registers.bpf.h"

#define COMMAND_SETLKW 7
#define COMMAND_OFD_SETLKW 38

static __always_inline bool is_in_lock_call(const uint64_t *registers)
{
	uint32_t number = call_number(registers);
	uint32_t command = (uint32_t)READ_ONCE(registers[REGISTER_OPERATION]);

	return number == __NR_flock || (number == __NR_fcntl && (command == COMMAND_SETLKW ||
								 command == COMMAND_OFD_SETLKW));
}
