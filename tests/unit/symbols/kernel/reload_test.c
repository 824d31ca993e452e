/*
 * Threads that find a new module, and so must read kallsyms again. The test stands in for open(),
 * to make up /proc/kallsyms and /proc/modules, and to hold a thread in the middle of its reading.
 */
#include "unit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "symbols/kernel/kernel_symbols.h"
#include "symbols/process/proc_stat.h"

/* Far from the real kernel, whose BPF programs the test sees if it runs as root. */
#define KERNEL_START UINT64_C(0xffff100000000000)
#define MODULE_BYTES 0x1000
#define TIME_LIMIT_NS (20 * SECOND)

#define WAIT_UNTIL(condition)                                                                      \
	for (uint64_t deadline_ns = now_ns() + TIME_LIMIT_NS; !(condition); sched_yield())         \
	assert_true(now_ns() < deadline_ns)

static struct kernel_symbols *symbols;
static _Atomic uint32_t module_count, kallsyms_reads;
/* A thread that has opened kallsyms waits for this before it can read. */
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static uint64_t module_start(uint32_t index)
{
	return KERNEL_START + 0x100000 + (uint64_t)index * MODULE_BYTES;
}

static int open_text(const struct buffer *text)
{
	int fd = memfd_create("text", MFD_CLOEXEC);

	if (pwrite(fd, buffer_text(text), text->size, 0) < 0)
		abort();
	return fd;
}

static int open_modules(void)
{
	scoped_buffer struct buffer text = { 0 };

	for (uint32_t i = 0; i < module_count; i++)
		buffer_printf(&text, "module%" PRIu32 " %d 0 - Live 0x%" PRIx64 "\n", i,
			      MODULE_BYTES, module_start(i));
	return open_text(&text);
}

static int open_kallsyms(void)
{
	scoped_buffer struct buffer text = { 0 };

	buffer_printf(&text, "%" PRIx64 " T vfs_read\n", KERNEL_START);
	buffer_printf(&text, "%" PRIx64 " T _etext\n", KERNEL_START + 0x100);
	for (uint32_t i = 0; i < module_count; i++)
		buffer_printf(&text, "%" PRIx64 " t function%" PRIu32 "\t[module%" PRIu32 "]\n",
			      module_start(i), i, i);
	kallsyms_reads++;
	pthread_mutex_lock(&gate);
	pthread_mutex_unlock(&gate);
	return open_text(&text);
}

/* It has another name in C, since the headers may define open() inline. Nothing creates a file. */
int fake_open(const char *path, int flags, ...) __asm__("open");

int fake_open(const char *path, int flags, ...)
{
	if (!strcmp(path, "/proc/modules"))
		return open_modules();
	if (!strcmp(path, "/proc/kallsyms"))
		return open_kallsyms();
	return openat(AT_FDCWD, path, flags, 0);
}

/* A thread that names one address. */
struct lookup {
	pthread_t thread;
	uint64_t address;
	bool retries; /* until the address has a name */
	_Atomic uint32_t tid;
	atomic_bool has_ended;
	struct buffer name;
};

static struct lookup lookups[2];
static size_t lookup_count;
static bool is_gate_closed;

static void *run_lookup(void *argument)
{
	struct lookup *lookup = argument;
	uint64_t deadline_ns = now_ns() + TIME_LIMIT_NS;

	lookup->tid = (uint32_t)gettid();
	while (!kernel_symbols_describe(symbols, lookup->address, &lookup->name) &&
	       lookup->retries && now_ns() < deadline_ns)
		sched_yield();
	lookup->has_ended = true;
	return NULL;
}

static struct lookup *start_lookup(uint64_t address, bool retries)
{
	struct lookup *lookup = &lookups[lookup_count];

	*lookup = (struct lookup){ .address = address, .retries = retries };
	assert_int_equal(pthread_create(&lookup->thread, NULL, run_lookup, lookup), 0);
	lookup_count++;
	return lookup;
}

static bool is_asleep(const struct lookup *lookup)
{
	scoped_buffer struct buffer stat = { 0 };

	return lookup->tid && proc_stat_load(&stat, (uint32_t)getpid(), lookup->tid) &&
	       *proc_stat_text(&stat, STAT_STATE) == 'S';
}

static void assert_finds(const struct lookup *lookup, const char *name)
{
	WAIT_UNTIL(lookup->has_ended);
	assert_string_equal(buffer_text(&lookup->name), name);
}

static void open_gate(void)
{
	if (is_gate_closed)
		pthread_mutex_unlock(&gate);
	is_gate_closed = false;
}

/* Loads a module, and returns a thread that is held while it rereads kallsyms for it. */
static const struct lookup *hold_a_reload(void)
{
	pthread_mutex_lock(&gate);
	is_gate_closed = true;
	module_count = 1;

	const struct lookup *lookup = start_lookup(module_start(0), false);

	WAIT_UNTIL(kallsyms_reads == 1);
	return lookup;
}

static int set_up(void **state)
{
	(void)state;
	module_count = 0;
	symbols = kernel_symbols_create(&(struct kernel_sources){ 0 });
	if (kernel_symbols_problem(symbols))
		return -1;
	kallsyms_reads = 0;
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	open_gate();
	for (; lookup_count; lookup_count--) {
		pthread_join(lookups[lookup_count - 1].thread, NULL);
		buffer_free(&lookups[lookup_count - 1].name);
	}
	kernel_symbols_destroy(symbols);
	return 0;
}

TEST(two_threads_that_need_the_same_new_module_share_one_reading)
{
	const struct lookup *first = hold_a_reload();
	const struct lookup *second = start_lookup(module_start(0) + 0x10, false);

	WAIT_UNTIL(is_asleep(second) || second->has_ended);
	open_gate();
	assert_finds(first, "function0");
	assert_finds(second, "function0+0x10");
	assert_int_equal(kallsyms_reads, 1);
}

TEST(a_thread_whose_module_is_newer_than_the_reading_under_way_reads_again_after_it)
{
	const struct lookup *first = hold_a_reload();

	module_count = 2;

	/* It retries, because the list of modules is scanned only now and then. */
	const struct lookup *second = start_lookup(module_start(1), true);

	WAIT_UNTIL(is_asleep(second));
	assert_int_equal(kallsyms_reads, 1);
	open_gate();
	assert_finds(first, "function0");
	assert_finds(second, "function1");
	assert_int_equal(kallsyms_reads, 2);
}

TEST(other_addresses_are_named_while_kallsyms_is_being_read_again)
{
	const struct lookup *held = hold_a_reload();

	assert_finds(start_lookup(KERNEL_START + 0x10, false), "vfs_read+0x10");
	assert_false(held->has_ended);
}

#define RELOAD_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RELOAD_TEST(two_threads_that_need_the_same_new_module_share_one_reading),
		RELOAD_TEST(
			a_thread_whose_module_is_newer_than_the_reading_under_way_reads_again_after_it),
		RELOAD_TEST(other_addresses_are_named_while_kallsyms_is_being_read_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
