/* The waits of Abseil. See stage.h. */
#include <absl/base/call_once.h>
#include <absl/synchronization/barrier.h>
#include <absl/synchronization/blocking_counter.h>
#include <absl/synchronization/mutex.h>
#include <absl/synchronization/notification.h>
#include <cstdlib>
#include <optional>

#include "stage.h"

#define FRAME __attribute__((noipa))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static long waiters;

static absl::Mutex mutex;

static FRAME void mutex_wait(long)
{
	absl::MutexLock guard(&mutex);

	KEEP_FRAME();
}

static FRAME void mutex_lead()
{
	absl::MutexLock guard(&mutex);

	stage_hold();
	KEEP_FRAME();
}

static absl::Mutex read_lock;

static FRAME void reader_wait(long)
{
	absl::ReaderMutexLock guard(&read_lock);

	KEEP_FRAME();
}

static FRAME void reader_lead()
{
	absl::WriterMutexLock guard(&read_lock);

	stage_hold();
	KEEP_FRAME();
}

static std::optional<absl::once_flag> once;

static FRAME void once_wait(long)
{
	absl::call_once(*once, abort);
	KEEP_FRAME();
}

static FRAME void once_lead()
{
	absl::call_once(once.emplace(), stage_hold);
	KEEP_FRAME();
}

struct monitor {
	absl::Mutex mutex;
	absl::CondVar changed;
	long value;
};

static monitor news;

static FRAME void condvar_wait(long)
{
	absl::MutexLock guard(&news.mutex);

	while (news.value < stage_round())
		news.changed.Wait(&news.mutex);
	KEEP_FRAME();
}

static FRAME void condvar_lead()
{
	stage_hold();
	news.mutex.Lock();
	news.value++;
	news.mutex.Unlock();
	news.changed.SignalAll();
	KEEP_FRAME();
}

static bool is_positive(long *value)
{
	return *value > 0;
}

static monitor permits;

static FRAME void await_wait(long)
{
	absl::MutexLock guard(&permits.mutex);

	permits.mutex.Await(absl::Condition(is_positive, &permits.value));
	permits.value--;
	KEEP_FRAME();
}

static FRAME void await_lead()
{
	stage_hold();
	permits.mutex.Lock();
	permits.value = waiters;
	permits.mutex.Unlock();
	KEEP_FRAME();
}

static monitor jobs;

static FRAME void pool_wait(long)
{
	jobs.mutex.LockWhen(absl::Condition(is_positive, &jobs.value));
	jobs.value--;
	jobs.mutex.Unlock();
	KEEP_FRAME();
}

static FRAME void pool_lead()
{
	stage_hold();
	jobs.mutex.Lock();
	jobs.value = waiters;
	jobs.mutex.Unlock();
	KEEP_FRAME();
}

static std::optional<absl::Notification> notification;

static FRAME void notification_wait(long)
{
	notification->WaitForNotification();
	KEEP_FRAME();
}

static FRAME void notification_lead()
{
	notification.emplace();
	stage_hold();
	notification->Notify();
	KEEP_FRAME();
}

static std::optional<absl::Barrier> barrier;

static FRAME void barrier_wait(long)
{
	barrier->Block();
	KEEP_FRAME();
}

static FRAME void barrier_lead()
{
	barrier.emplace(waiters + 1);
	stage_hold();
	barrier->Block();
	KEEP_FRAME();
}

/* A counter allows only one waiter. */
static std::optional<absl::BlockingCounter> counters[STAGE_MAX_WAITERS];

static FRAME void counter_wait(long waiter)
{
	counters[waiter]->Wait();
	KEEP_FRAME();
}

static FRAME void counter_lead()
{
	for (long i = 0; i < waiters; i++)
		counters[i].emplace(1);
	stage_hold();
	for (long i = 0; i < waiters; i++)
		counters[i]->DecrementCount();
	KEEP_FRAME();
}

int main(int count, char **words)
{
	static const kind kinds[] = {
		KIND(mutex, "lock"),
		KIND(reader, "lock"),
		KIND(once, "lock"),
		KIND(condvar, "parked"),
		KIND(await, "parked"),
		KIND(pool, "parked"),
		KIND(notification, "parked"),
		KIND(barrier, "parked"),
		KIND(counter, "parked"),
	};

	waiters = stage_set_up(count, words);
	stage_play(kinds, std::size(kinds));
	return 0;
}
