/* What only glibc's malloc() needs or offers. musl's has one arena, and gives memory back itself.
 */
#pragma once

#include <stdint.h>

/* All threads allocate from one arena. */
void heap_share_arena(void);
/* Returns free pages to the kernel. */
void heap_trim(void);
/* What is allocated. If the C library does not count that, it is taken to be all that is resident.
 */
uint64_t heap_used_bytes(uint64_t resident_bytes);
