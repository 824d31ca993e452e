/*
 * jit MILLISECONDS [NAME]...: sleeps below code that it generates, once for each name, which it
 * adds to its perf map. With no name it sleeps once and writes nothing. The code keeps a frame
 * pointer, unless the name is that of a Python trampoline. A child runs that of py::forked.
 */
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "workload.h"

#define ADDRESS 0x70000000

/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
static const unsigned char framed[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
/* sub $8,%rsp; call *%rdi; add $8,%rsp; ret */
static const unsigned char bare[] = { 0x48, 0x83, 0xec, 8, 0xff, 0xd7, 0x48, 0x83, 0xc4, 8, 0xc3 };
static long nap_us;

FRAME static void nap(void)
{
	sleep_us(nap_us);
}

static void announce(const void *code, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "a");

	CHECK(map && fprintf(map, "%lx 10 %s\n", (unsigned long)code, name) > 0 && !fclose(map));
}

int main(int count, char **words)
{
	char *code = mmap((void *)ADDRESS, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

	CHECK(code != MAP_FAILED);
	nap_us = argument(count, words, 1) * 1000;
	for (int i = 2; i < count || i == 2; i++, code += 16) {
		if (i < count && !strncmp(words[i], "py::", 4))
			memcpy(code, bare, sizeof(bare));
		else
			memcpy(code, framed, sizeof(framed));
		if (i < count)
			announce(code, words[i]);
		if (i < count && !strcmp(words[i], "py::forked") && fork())
			wait(NULL);
		else
			((void (*)(void (*)(void)))code)(nap);
	}
	return 0;
}
