/*
 * Sleeps in functions whose symbols are not those that were called, with no tail call between them.
 * It is a library with -DLIBRARY, and else the program. Usage: PROGRAM KIND
 */
#include <string.h>

#include "../workload.h"

#define NAP_US 50000

void nap_by_ifunc(void);
void nap_rarely(int is_rare);
void nap_by_long_alias(void);
void nap_in_version(void);

#ifdef LIBRARY

void nap_a(void);
void nap_old(void);
void nap_new(void);

FRAME static void nap_chosen(void)
{
	sleep_us(NAP_US);
}

static void (*choose(void))(void)
{
	return nap_chosen;
}

void nap_by_ifunc(void) __attribute__((ifunc("choose")));

FRAME __attribute__((cold)) static void mark_as_rare(void)
{
	KEEP_FRAME();
}

void nap_rarely(int is_rare)
{
	if (is_rare) {
		mark_as_rare();
		sleep_us(NAP_US);
	}
}

FRAME void nap_a(void)
{
	sleep_us(NAP_US);
}

void nap_by_long_alias(void) __attribute__((alias("nap_a")));

__attribute__((symver("nap_in_version@OLD"))) FRAME void nap_old(void)
{
	sleep_us(NAP_US);
}

__attribute__((symver("nap_in_version@@NEW"))) FRAME void nap_new(void)
{
	sleep_us(NAP_US);
}

#else

void nap_in_old_version(void);
__asm__(".symver nap_in_old_version, nap_in_version@OLD");

FRAME static void wait_here(const char *kind)
{
	if (!strcmp(kind, "ifunc"))
		nap_by_ifunc();
	else if (!strcmp(kind, "cold"))
		nap_rarely(1);
	else if (!strcmp(kind, "alias"))
		nap_by_long_alias();
	else if (!strcmp(kind, "old version"))
		nap_in_old_version();
	else
		nap_in_version();
	KEEP_FRAME();
}

int main(int count, char **words)
{
	wait_here(words[count - 1]);
	return 0;
}

#endif
