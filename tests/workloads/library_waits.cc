/*
 * Waits in C++ libraries and OpenMP's, whose entry points tail-call others. Usage: PROGRAM KIND
 * The main thread waits in wait_here(), and a second thread ends the wait once it has begun.
 */
#include <absl/synchronization/mutex.h>
#include <absl/synchronization/notification.h>
#include <omp.h>
#include <sys/syscall.h>

#include <atomic>
#include <condition_variable>
#include <fstream>
#include <string>
#include <thread>

static std::string kind;
static std::atomic<bool> is_held;
static omp_lock_t omp_lock;
static absl::Mutex held_mutex, free_mutex;
static absl::Notification notification;
static std::mutex plain_mutex;
static std::condition_variable condition;
static bool is_done;

static void hold()
{
	is_held = true;
	for (long call = 0; call != SYS_futex; std::ifstream("/proc/self/syscall") >> call)
		std::this_thread::sleep_for(std::chrono::milliseconds(1));
	std::this_thread::sleep_for(std::chrono::milliseconds(30));
}

static void release_here()
{
	omp_set_lock(&omp_lock);
	held_mutex.Lock();
#pragma omp critical
#pragma omp critical(named)
	hold();
	held_mutex.Unlock();
	omp_unset_lock(&omp_lock);
	notification.Notify();

	absl::MutexLock one(&free_mutex);
	std::lock_guard<std::mutex> other(plain_mutex);

	is_done = true;
	condition.notify_one();
}

__attribute__((noipa)) static void wait_here()
{
	if (kind == "GOMP_critical_start") {
#pragma omp critical
		is_held = false;
	} else if (kind == "GOMP_critical_name_start") {
#pragma omp critical(named)
		is_held = false;
	} else if (kind == "omp_set_lock") {
		omp_set_lock(&omp_lock);
	} else if (kind == "Mutex::Lock") {
		held_mutex.Lock();
		held_mutex.Unlock();
	} else if (kind == "Mutex::LockWhen") {
		free_mutex.LockWhen(absl::Condition(&is_done));
		free_mutex.Unlock();
	} else if (kind == "Mutex::Await") {
		absl::MutexLock lock(&free_mutex);

		free_mutex.Await(absl::Condition(&is_done));
	} else if (kind == "Notification::WaitForNotification") {
		notification.WaitForNotification();
	} else {
		std::unique_lock<std::mutex> lock(plain_mutex);

		while (!is_done)
			condition.wait(lock);
	}
	__asm__ volatile("" ::: "memory");
}

int main(int count, char **words)
{
	kind = words[count - 1];
	omp_init_lock(&omp_lock);

	std::thread releaser(release_here);

	while (!is_held)
		std::this_thread::yield();
	wait_here();
	releaser.join();
}
