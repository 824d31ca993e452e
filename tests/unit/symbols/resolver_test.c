/* The resolver's threads and its cache, with a made-up kernel and the test's own process. */
#include "unit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "symbols/resolver.h"

#define KERNEL_START UINT64_C(0xffffffff81000000)
#define IN_READ (KERNEL_START + 0x110)
#define IN_WRITE (KERNEL_START + 0x210)
#define JIT_BYTES 4096

static const char kallsyms[] = "ffffffff81000000 T _stext\n"
			       "ffffffff81000100 T vfs_read\n"
			       "ffffffff81000200 T vfs_write\n"
			       "ffffffff81000300 T _etext\n";

static const struct debug_sources sources;
static struct stack_table stacks;
static struct kernel_symbols *kernel;
static struct resolver *resolver;
static VECTOR(struct stack *) held;

/* kallsyms is read from a pipe, so the resolver can name nothing until let_naming_begin(). */
static int kallsyms_pipe[2];
static char *kallsyms_path, *perf_map_path;

static int set_up(void **state)
{
	struct error error;

	(void)state;
	if (pipe(kallsyms_pipe))
		return -1;
	kallsyms_path = must_asprintf("/proc/self/fd/%d", kallsyms_pipe[0]);
	perf_map_path = must_asprintf("/tmp/perf-%d.map", getpid());
	kernel = kernel_symbols_create(&(struct kernel_sources){ .kallsyms = kallsyms_path });
	resolver = resolver_create(kernel, &stacks, &sources, &error);
	return !resolver;
}

static void let_naming_begin(void)
{
	assert_true(write_whole(kallsyms_pipe[1], kallsyms, strlen(kallsyms)));
	close_fd(&kallsyms_pipe[1]);
}

static int tear_down(void **state)
{
	(void)state;
	close_fd(&kallsyms_pipe[1]);
	assert_true(resolver_destroy(resolver));
	vector_for_each(stack, &held)
		stack_release(*stack);
	vector_free(&held);
	/* The resolver has kept no reference. */
	assert_int_equal(stacks.stacks.count, 0);
	assert_int_equal(stacks.frames.count, 0);
	stack_table_clear(&stacks);
	kernel_symbols_destroy(kernel);
	close_fd(&kallsyms_pipe[0]);
	unlink(perf_map_path);
	free(perf_map_path);
	free(kallsyms_path);
	return 0;
}

static struct stack *add(const struct raw_stack *raw)
{
	struct stack *stack = resolver_add_stack(resolver, raw);

	vector_push(&held, stack);
	return stack;
}

static struct stack *add_kernel_stack(uint64_t address)
{
	return add(&(struct raw_stack){ .kernel = { .addresses = &address, .count = 1 } });
}

static struct stack *add_user_stack(uint64_t address, uint64_t time_ns)
{
	return add(&(struct raw_stack){ .user = { .pid = (uint32_t)getpid(),
						  .tid = (uint32_t)getpid(),
						  .chain = &address,
						  .chain_length = 1,
						  .time_ns = time_ns } });
}

static void add_event(struct process_event event)
{
	event.pid = event.tid = (uint32_t)getpid();
	event.time_ns = now_ns();
	resolver_add_event(resolver, &event);
}

static const struct frame *innermost(struct stack *handle)
{
	const struct stack *stack = stack_resolved(handle);

	assert_non_null(stack);
	assert_int_not_equal(stack->count, 0);
	return stack->frames[0];
}

/* As an event loop does it, with no submission of its own. */
static void collect_until_finished(uint64_t count)
{
	struct pollfd finished = { .fd = resolver_fd(resolver), .events = POLLIN };

	while (resolver_finished(resolver) < count) {
		assert_int_equal(poll(&finished, 1, RESOLVER_STALL_MS), 1);
		resolver_collect(resolver);
	}
}

TEST(a_stack_added_while_a_batch_is_being_named_is_left_for_a_second_round)
{
	struct stack *first = add_kernel_stack(IN_READ);
	uint64_t first_round = resolver_added(resolver);

	resolver_submit(resolver);

	struct stack *second = add_kernel_stack(IN_WRITE);

	resolver_collect(resolver);
	assert_null(stack_resolved(first));
	let_naming_begin();
	collect_until_finished(first_round);
	assert_string_equal(innermost(first)->symbol, "vfs_read");
	assert_null(stack_resolved(second));
	assert_int_equal(resolver_added(resolver), resolver_finished(resolver) + 1);
	assert_int_not_equal(resolver_backlog(resolver), 0);

	assert_true(resolver_wait(resolver, 0));
	assert_string_equal(innermost(second)->symbol, "vfs_write");
	assert_int_equal(resolver_backlog(resolver), 0);
}

TEST(stacks_finish_in_the_order_in_which_they_were_added)
{
	const uint32_t count = 1000;

	let_naming_begin();
	for (uint32_t i = 0; i < count; i++) {
		add_kernel_stack(KERNEL_START + 1 + i);
		if (i % 300 == 0)
			resolver_submit(resolver);
	}
	resolver_submit(resolver);
	while (resolver_finished(resolver) < count) {
		collect_until_finished(resolver_finished(resolver) + 1);
		for (uint32_t i = 0; i < count; i++)
			assert_int_equal(stack_resolved(held.items[i]) != NULL,
					 i < resolver_finished(resolver));
	}
	for (uint32_t i = 0; i < count; i++)
		assert_int_equal(innermost(held.items[i])->address, KERNEL_START + 1 + i);
}

TEST(a_callchain_that_repeats_is_named_once)
{
	struct stack *handle = add_kernel_stack(IN_READ);

	assert_ptr_equal(add_kernel_stack(IN_READ), handle);
	let_naming_begin();
	assert_true(resolver_wait(resolver, 0));
	assert_ptr_equal(add_kernel_stack(IN_READ), stack_resolved(handle));
	assert_int_equal(resolver_added(resolver), 1);
}

TEST(one_address_is_named_apart_as_a_return_address_and_as_an_instruction)
{
	const uint64_t start_of_write = KERNEL_START + 0x200;
	struct stack *returned_to = add_kernel_stack(start_of_write);
	struct stack *sampled = add(&(struct raw_stack){
		.kernel = { .addresses = &start_of_write, .count = 1, .is_exact = true } });

	let_naming_begin();
	assert_true(resolver_wait(resolver, 0));
	assert_string_equal(innermost(returned_to)->symbol, "vfs_read");
	assert_string_equal(innermost(sampled)->symbol, "vfs_write");
}

static void map_recorded_file(uint64_t start, const char *path)
{
	add_event((struct process_event){ .kind = PROCESS_MAP,
					  .start = start,
					  .end = start + 0x1000,
					  .path = path,
					  .is_recorded = true });
}

TEST(a_callchain_is_named_again_after_an_mmap_and_each_by_the_mappings_of_its_time)
{
	const uint64_t start = 0x10000;

	map_recorded_file(start, "/nonexistent/old.so");

	struct stack *before = add_user_stack(start + 0x10, now_ns());

	map_recorded_file(start, "/nonexistent/new.so");

	struct stack *after = add_user_stack(start + 0x10, now_ns());

	/* Both events are applied before either stack is named. */
	let_naming_begin();
	assert_true(resolver_finish(resolver));
	assert_string_equal(innermost(before)->object, "/nonexistent/old.so");
	assert_string_equal(innermost(after)->object, "/nonexistent/new.so");
}

TEST(jit_code_that_had_no_name_is_named_again_in_the_next_tick)
{
	void *memory =
		mmap(NULL, JIT_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t address = (uint64_t)memory + 0x10;

	assert_ptr_not_equal(memory, MAP_FAILED);
	let_naming_begin();

	struct stack *early = add_user_stack(address, now_ns());

	assert_true(resolver_finish(resolver));
	assert_null(innermost(early)->symbol);

	scoped_free char *line = must_asprintf("%" PRIx64 " 100 compiled\n", (uint64_t)memory);
	scoped_fd int fd = open(perf_map_path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600);

	assert_true(write_whole(fd, line, strlen(line)));
	resolver_add_event(resolver, &(struct process_event){ .kind = PROCESS_WATERMARK,
							      .time_ns = now_ns() });

	struct stack *late = add_user_stack(address, now_ns());

	assert_true(resolver_finish(resolver));
	assert_non_null(innermost(late)->symbol);
	assert_string_equal(innermost(late)->symbol, "compiled");
	assert_int_equal(innermost(late)->offset, 0x10);
	munmap(memory, JIT_BYTES);
}

TEST(after_lost_events_the_mappings_are_read_from_proc)
{
	uint64_t address = (uint64_t)let_naming_begin;

	/* The exec is reported, but none of the mappings that followed it. */
	add_event((struct process_event){ .kind = PROCESS_EXEC });

	struct stack *before = add_user_stack(address, now_ns());

	add_event((struct process_event){ .kind = PROCESS_EVENTS_LOST, .lost_since_ns = now_ns() });

	struct stack *after = add_user_stack(address, now_ns());

	let_naming_begin();
	assert_true(resolver_finish(resolver));
	assert_null(innermost(before)->object);
	assert_non_null(innermost(after)->symbol);
	assert_string_equal(innermost(after)->symbol, "let_naming_begin");
}

#define RESOLVER_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RESOLVER_TEST(
			a_stack_added_while_a_batch_is_being_named_is_left_for_a_second_round),
		RESOLVER_TEST(stacks_finish_in_the_order_in_which_they_were_added),
		RESOLVER_TEST(a_callchain_that_repeats_is_named_once),
		RESOLVER_TEST(one_address_is_named_apart_as_a_return_address_and_as_an_instruction),
		RESOLVER_TEST(
			a_callchain_is_named_again_after_an_mmap_and_each_by_the_mappings_of_its_time),
		RESOLVER_TEST(jit_code_that_had_no_name_is_named_again_in_the_next_tick),
		RESOLVER_TEST(after_lost_events_the_mappings_are_read_from_proc),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
