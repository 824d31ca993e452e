/*
 * mover MILLISECONDS: moves its code onto anonymous memory, as programs do to have it on huge
 * pages, and then sleeps. Built as a library, it moves the library's code.
 */
#include <link.h>
#include <string.h>
#include <sys/mman.h>

#include "workload.h"

struct move {
	void *(*map)(void *, size_t, int, int, int, off_t);
	void *(*copy)(void *, const void *, size_t);
	int (*protect)(void *, size_t, int);
	char *start, *saved;
	size_t size;
};

/* It runs from the saved copy, so it refers to nothing by its address. */
FRAME static void replace(const struct move *move)
{
	move->map(move->start, move->size, PROT_READ | PROT_WRITE,
		  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	move->copy(move->start, move->saved, move->size);
	move->protect(move->start, move->size, PROT_READ | PROT_EXEC);
	KEEP_FRAME();
}

static int find_code(struct dl_phdr_info *object, size_t size, void *result)
{
	struct move *move = result;

	(void)size;
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;
		uintptr_t into_page = start % (uintptr_t)getpagesize();

		if (segment->p_type == PT_LOAD && (uintptr_t)replace - start < segment->p_memsz) {
			move->start = (char *)(start - into_page);
			move->size = into_page + segment->p_memsz;
			return 1;
		}
	}
	return 0;
}

FRAME static void nap_in_moved_code(long us)
{
	sleep_us(us);
}

int main(int count, char **words)
{
	struct move move = { .map = mmap, .copy = memcpy, .protect = mprotect };

	CHECK(dl_iterate_phdr(find_code, &move));
	move.saved = mmap(NULL, move.size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(move.saved != MAP_FAILED);
	memcpy(move.saved, move.start, move.size);
	((void (*)(const struct move *))(move.saved + ((char *)replace - move.start)))(&move);
	munmap(move.saved, move.size);
	say_ready();
	nap_in_moved_code(argument(count, words, 1) * 1000);
	return 0;
}
