/* What only glibc's malloc() needs or offers. */
#include "base/heap.h"

#include <malloc.h>

#ifdef __GLIBC__

void heap_share_arena(void)
{
	mallopt(M_ARENA_MAX, 1);
}

void heap_trim(void)
{
	malloc_trim(0);
}

uint64_t heap_used_bytes(uint64_t resident_bytes)
{
	struct mallinfo2 heap = mallinfo2();

	(void)resident_bytes;
	return heap.uordblks + heap.hblkhd;
}

#else

void heap_share_arena(void)
{
}

void heap_trim(void)
{
}

uint64_t heap_used_bytes(uint64_t resident_bytes)
{
	return resident_bytes;
}

#endif
