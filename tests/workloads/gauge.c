/*
 * Measures the time that interrupts take from it. For each number of milliseconds on standard
 * input, it reads the clock for that long from deep in a stack, and sums the gaps. With an
 * argument, it takes another call path every 100 us, so that hardly any two samples are alike.
 */
#include "workload.h"

#define DEPTH 20
#define FRAME_BYTES 200
#define STRETCH_NS 100000
#define SHORTEST_GAP_NS 500
/* A longer one is another task's turn, or the hypervisor's. */
#define LONGEST_GAP_NS 100000

static FRAME long sum_gaps(long ns)
{
	long gaps_ns = 0;

	for (long last = now_ns(), end = last + ns, now; last < end; last = now) {
		now = now_ns();
		if (now - last >= SHORTEST_GAP_NS && now - last <= LONGEST_GAP_NS)
			gaps_ns += now - last;
	}
	return gaps_ns;
}

/* NOLINTBEGIN(misc-no-recursion) */
static long left(int depth, long path, long ns), right(int depth, long path, long ns);

#define STEP(name)                                                                                 \
	static FRAME long name(int depth, long path, long ns)                                      \
	{                                                                                          \
		volatile char room[FRAME_BYTES] = { 0 };                                           \
                                                                                                   \
		if (!depth)                                                                        \
			return sum_gaps(ns) + room[0];                                             \
		return (path & 1 ? left : right)(depth - 1, path >> 1, ns) + room[depth];          \
	}

STEP(left)
STEP(right)
/* NOLINTEND(misc-no-recursion) */

int main(int count, char **words)
{
	(void)words;
	pin_to(0);
	say_ready();
	for (char line[32]; fgets(line, sizeof(line), stdin); fflush(stdout)) {
		long gaps_ns = 0;

		for (long end = now_ns() + strtol(line, NULL, 10) * 1000000; now_ns() < end;)
			gaps_ns += left(DEPTH, count > 1 ? random() : 0, STRETCH_NS);
		printf("%ld\n", gaps_ns);
	}
	return 0;
}
