/* tallies MILLISECONDS: two threads count on neighbouring std::atomics. */
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

#include <sched.h>

struct alignas(64) {
	std::atomic<long> hits, misses;
} tallies;

static void stay_on(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void count_hits()
{
	for (stay_on(0);;)
		tallies.hits++; // hits
}

int main(int, char **words)
{
	std::thread(count_hits).detach();
	std::thread([] {
		for (stay_on(1);;)
			tallies.misses.fetch_add(1, std::memory_order_relaxed); // misses
	}).detach();
	std::this_thread::sleep_for(std::chrono::milliseconds(atol(words[1])));
	_Exit(0);
}
