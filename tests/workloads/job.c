/*
 * Usage: job PARSE RENDER
 *
 * A hundred times, it does so many million steps of parsing, and then so many of rendering.
 */
#include "workload.h"

static volatile uint64_t sum;

static FRAME void parse(long millions)
{
	for (long i = 0; i < millions * 1000000; i++)
		sum += 1;
}

static FRAME void render(long millions)
{
	for (long i = 0; i < millions * 1000000; i++)
		sum += 2;
}

int main(int count, char **words)
{
	/* So that two runs can differ with the same arguments, as two builds do. */
	const char *given = getenv("FACTOR");
	long factor = given ? atol(given) : 1;

	for (int round = 0; round < 100 && count == 3; round++) {
		parse(factor * atol(words[1]));
		render(factor * atol(words[2]));
	}
	return count != 3;
}
