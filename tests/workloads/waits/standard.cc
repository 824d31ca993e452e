/* The waits of the C++ library. See stage.h. */
#include <barrier>
#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <future>
#include <latch>
#include <mutex>
#include <optional>
#include <semaphore>
#include <shared_mutex>

#include "stage.h"

#define FRAME __attribute__((noipa))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static long waiters;

static std::mutex mutex;

static FRAME void mutex_wait(long)
{
	std::lock_guard guard(mutex);

	KEEP_FRAME();
}

static FRAME void mutex_lead()
{
	std::lock_guard guard(mutex);

	stage_hold();
	KEEP_FRAME();
}

static std::shared_mutex read_lock;

static FRAME void reader_wait(long)
{
	std::shared_lock guard(read_lock);

	KEEP_FRAME();
}

static FRAME void reader_lead()
{
	std::unique_lock guard(read_lock);

	stage_hold();
	KEEP_FRAME();
}

static std::shared_mutex write_lock;

static FRAME void writer_wait(long)
{
	std::unique_lock guard(write_lock);

	KEEP_FRAME();
}

static FRAME void writer_lead()
{
	std::unique_lock guard(write_lock);

	stage_hold();
	KEEP_FRAME();
}

static std::timed_mutex timed_mutex;

static FRAME void timed_wait(long)
{
	std::unique_lock guard(timed_mutex, std::chrono::hours(1));

	KEEP_FRAME();
}

static FRAME void timed_lead()
{
	std::unique_lock guard(timed_mutex, std::chrono::hours(1));

	stage_hold();
	KEEP_FRAME();
}

static std::optional<std::once_flag> once;

static FRAME void once_wait(long)
{
	std::call_once(*once, abort);
	KEEP_FRAME();
}

static FRAME void once_lead()
{
	std::call_once(once.emplace(), stage_hold);
	KEEP_FRAME();
}

/* It is inline so that its guard variable has a global name, by which each round clears it. */
extern "C" inline FRAME void statics_wait(long)
{
	[[maybe_unused]] static volatile int value = (stage_hold(), 1);

	KEEP_FRAME();
}

extern volatile uint64_t statics_guard __asm__("_ZGVZ12statics_waitE5value");

static FRAME void statics_lead()
{
	statics_guard = 0;
	statics_wait(0);
	KEEP_FRAME();
}

struct monitor {
	std::mutex mutex;
	std::condition_variable changed;
	long value;
};

static monitor news;

static FRAME void condvar_wait(long)
{
	std::unique_lock guard(news.mutex);

	news.changed.wait(guard, [] { return news.value == stage_round(); });
	KEEP_FRAME();
}

static FRAME void condvar_lead()
{
	stage_hold();
	news.mutex.lock();
	news.value++;
	news.mutex.unlock();
	news.changed.notify_all();
	KEEP_FRAME();
}

static monitor jobs;

static FRAME void pool_wait(long)
{
	std::unique_lock guard(jobs.mutex);

	jobs.changed.wait_for(guard, std::chrono::hours(1), [] { return jobs.value > 0; });
	jobs.value--;
	KEEP_FRAME();
}

static FRAME void pool_lead()
{
	stage_hold();
	for (long i = 0; i < waiters; i++) {
		jobs.mutex.lock();
		jobs.value++;
		jobs.mutex.unlock();
		jobs.changed.notify_one();
	}
	KEEP_FRAME();
}

static std::counting_semaphore<> semaphore(0);

static FRAME void semaphore_wait(long)
{
	semaphore.acquire();
	KEEP_FRAME();
}

static FRAME void semaphore_lead()
{
	stage_hold();
	semaphore.release(waiters);
	KEEP_FRAME();
}

static std::optional<std::barrier<>> barrier;

static FRAME void barrier_wait(long)
{
	barrier->arrive_and_wait();
	KEEP_FRAME();
}

static FRAME void barrier_lead()
{
	stage_hold();
	barrier->arrive_and_wait();
	KEEP_FRAME();
}

static std::optional<std::latch> latch;

static FRAME void latch_wait(long)
{
	latch->wait();
	KEEP_FRAME();
}

static FRAME void latch_lead()
{
	latch.emplace(1);
	stage_hold();
	latch->count_down();
	KEEP_FRAME();
}

static std::shared_future<void> future;

static FRAME void future_wait(long)
{
	future.wait();
	KEEP_FRAME();
}

static FRAME void future_lead()
{
	std::promise<void> promise;

	future = promise.get_future();
	stage_hold();
	promise.set_value();
	KEEP_FRAME();
}

int main(int count, char **words)
{
	static const kind kinds[] = {
		KIND(mutex, "lock"),
		KIND(timed, "lock"),
		KIND(reader, "lock"),
		KIND(writer, "lock"),
		KIND(once, "lock"),
		KIND(statics, "lock"),
		KIND(condvar, "parked"),
		KIND(pool, "parked"),
		KIND(semaphore, "parked"),
		KIND(barrier, "parked"),
		KIND(latch, "parked"),
		KIND(future, "parked"),
	};

	waiters = stage_set_up(count, words);
	barrier.emplace(waiters + 1);
	stage_play(kinds, std::size(kinds));
	return 0;
}
