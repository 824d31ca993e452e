/*
 * frameless KIND: sleeps below generated code that leaves the frame pointer at its caller's frame.
 * The code is "readable", or "hidden", overwritten before the sleep.
 */
#include <string.h>
#include <sys/mman.h>

#include "workload.h"

/* sub $24,%rsp; call *%rdi; add $24,%rsp; ret */
static const unsigned char bare[] = {
	0x48, 0x83, 0xec, 24, 0xff, 0xd7, 0x48, 0x83, 0xc4, 24, 0xc3
};
static void *code;
static int hides;

FRAME static void nap(void)
{
	if (hides)
		memset(code, 0xcc, sizeof(bare));
	say_ready();
	sleep_us(60000000);
	exit(0);
}

FRAME static void enter_generated_code(void)
{
	((void (*)(void (*)(void)))code)(nap);
	KEEP_FRAME();
}

int main(int count, char **words)
{
	CHECK(count == 2);
	hides = !strcmp(words[1], "hidden");
	code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
	CHECK(code != MAP_FAILED);
	memcpy(code, bare, sizeof(bare));
	enter_generated_code();
	return 0;
}
