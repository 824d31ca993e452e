/*
 * Measures the time that interrupts take from it. For each number of milliseconds on standard
 * input, it reads the clock for that long from deep in a stack, and sums the gaps.
 */
#include "workload.h"

#define DEPTH 20
#define FRAME_BYTES 200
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

static FRAME long descend(int depth, long ns) /* NOLINT(misc-no-recursion) */
{
	volatile char room[FRAME_BYTES] = { 0 };

	return (depth ? descend(depth - 1, ns) : sum_gaps(ns)) + room[depth];
}

int main(void)
{
	pin_to(0);
	say_ready();
	for (char line[32]; fgets(line, sizeof(line), stdin); fflush(stdout))
		printf("%ld\n", descend(DEPTH, strtol(line, NULL, 10) * 1000000));
	return 0;
}
