/* Kernel frames, from a made-up kallsyms. */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "symbols/callers.h"
#include "symbols/kernel/kernel_symbols.h"
#include "symbols/stack.h"
#include "unit.h"

static const char kallsyms[] = "0000000000001000 A fixed_percpu_data\n"
			       "ffffffff81000000 T _stext\n"
			       "ffffffff81000100 T bpf_trace_run2\n"
			       "ffffffff81000200 t __traceiter_contention_end\n"
			       "ffffffff81000300 T __pv_queued_spin_lock_slowpath\n"
			       "ffffffff81000400 t unix_stream_sendmsg\n"
			       "ffffffff810004f0 t __cfi___sock_sendmsg\n"
			       "ffffffff81000500 t __sock_sendmsg\n"
			       "ffffffff81000600 t sock_write_iter\n"
			       "not a line\n"
			       "ffffffff81000700 T vfs_write\n"
			       "ffffffff81000780 t queued_write_lock.constprop.0\n"
			       "ffffffff81000800 T __lock_text_start\n"
			       "ffffffff81000800 T some_new_lock_function\n"
			       "ffffffff81000900 T __lock_text_end\n"
			       "ffffffff81000a00 T _etext\n";

static char path[] = "/tmp/pxtop-kallsyms-XXXXXX";
static struct kernel_symbols *symbols;
static struct stack_table stacks;

static int set_up(void **state)
{
	scoped_fd int fd = mkstemp(path);

	(void)state;
	symbols = kernel_symbols_create(&(struct kernel_sources){ .kallsyms = path });
	return write(fd, kallsyms, strlen(kallsyms)) < 0;
}

static int tear_down(void **state)
{
	(void)state;
	kernel_symbols_destroy(symbols);
	stack_table_clear(&stacks);
	return unlink(path);
}

/* The offsets are from the start of the kernel, and end with 0. */
static const struct stack *name(const uint64_t *offsets)
{
	scoped_buffer struct buffer packed = { 0 };
	uint64_t addresses[16];
	uint32_t count = 0;

	for (; offsets[count]; count++)
		addresses[count] = 0xffffffff81000000 + offsets[count];
	kernel_symbols_pack(symbols,
			    &(struct kernel_callchain){ .addresses = addresses, .count = count },
			    &packed);
	return stack_intern(&stacks, &packed, false);
}

TEST(the_caller_is_found_by_what_frames_are_and_not_by_counting)
{
	const struct stack *traced = name(
		(uint64_t[]){ 0x3f000010, 0x110, 0x210, 0x310, 0x410, 0x510, 0x610, 0x710, 0 });
	const struct stack *deeper = name((uint64_t[]){ 0x110, 0x310, 0x810, 0x410, 0x810, 0 });
	const struct stack *outlined = name((uint64_t[]){ 0x110, 0x790, 0x410, 0 });

	assert_int_equal(traced->count, 5);
	assert_string_equal(traced->frames[0]->symbol, "__pv_queued_spin_lock_slowpath");
	assert_string_equal(stack_lock_caller(traced)->symbol, "unix_stream_sendmsg");
	assert_int_equal(stack_lock_caller(traced)->offset, 0x10);
	assert_ptr_equal(stack_lock_caller(deeper), stack_lock_caller(traced));
	assert_ptr_equal(stack_lock_caller(outlined), stack_lock_caller(traced));
}

TEST(padding_and_what_lies_outside_the_kernel_have_no_name)
{
	const struct stack *stack = name((uint64_t[]){ 0x4f0, 0x4f8, 0x500, 0xb00, 0 });

	assert_string_equal(stack->frames[0]->symbol, "unix_stream_sendmsg");
	assert_null(stack->frames[1]->symbol);
	assert_string_equal(stack->frames[2]->symbol, "__sock_sendmsg");
	assert_null(stack->frames[3]->symbol);
}

static uint64_t bytes_read_so_far(void)
{
	scoped_buffer struct buffer text = { 0 };

	assert_true(read_file(&text, "/proc/self/io"));
	return strtoull(text.bytes + strlen("rchar:"), NULL, 10);
}

static int load_program(uint32_t function_count, bool has_types)
{
	const struct bpf_insn code[] = {
		{ .code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL, .imm = 1 },
		{ .code = BPF_JMP | BPF_EXIT },
		{ .code = BPF_ALU64 | BPF_MOV },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	struct btf *types = btf__new_empty();
	int prototype = btf__add_func_proto(types, btf__add_int(types, "int", 4, BTF_INT_SIGNED));
	struct bpf_func_info functions[] = {
		{ 0,
		  btf__add_func(types, "a_name_of_over_16_letters", BTF_FUNC_STATIC, prototype) },
		{ 2, btf__add_func(types, "callee", BTF_FUNC_STATIC, prototype) },
	};

	assert_int_equal(btf__load_into_kernel(types), 0);

	LIBBPF_OPTS(bpf_prog_load_opts, typed, .prog_btf_fd = btf__fd(types),
		    .func_info = functions, .func_info_cnt = function_count,
		    .func_info_rec_size = sizeof(*functions));
	int fd = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "latecomer", "GPL",
			       code + 4 - 2 * function_count, 2 * function_count,
			       has_types ? &typed : NULL);

	btf__free(types);
	return fd;
}

static void check_late_program(uint32_t function_count, bool has_types)
{
	uint64_t starts[2] = { 0 };
	uint32_t sizes[2] = { 0 }, info_size = sizeof(struct bpf_prog_info);
	struct bpf_prog_info info = { .nr_jited_ksyms = 2,
				      .jited_ksyms = (uintptr_t)starts,
				      .nr_jited_func_lens = 2,
				      .jited_func_lens = (uintptr_t)sizes };
	struct kernel_symbols *live = kernel_symbols_create(&(struct kernel_sources){ 0 });

	assert_null(kernel_symbols_problem(live));

	scoped_fd int fd = load_program(function_count, has_types);
	scoped_buffer struct buffer truth = { 0 };

	assert_int_equal(bpf_obj_get_info_by_fd(fd, &info, &info_size), 0);
	assert_true(read_file(&truth, "/proc/kallsyms"));

	uint64_t before = bytes_read_so_far();

	for (uint32_t i = 0; i < function_count; i++) {
		scoped_buffer struct buffer names = { 0 };
		struct address_range range;

		assert_true(kernel_symbols_extent(live, starts[i] + 4, &range, &names));
		assert_int_equal(range.end, starts[i] + sizes[i]);

		scoped_free char *line = must_asprintf("%" PRIx64 " t %s\t[%s]\n", range.start,
						       names.bytes, strchr(names.bytes, 0) + 1);

		assert_non_null(strstr(truth.bytes, line));
		assert_false(kernel_symbols_describe(live, range.end, &names));
	}
	assert_in_range(bytes_read_so_far() - before, 0, truth.size / 10);

	scoped_buffer struct buffer name = { 0 };

	close_fd(&fd);
	usleep(110000); /* or the last look at what is loaded would still stand */
	assert_true(kernel_symbols_describe(live, starts[0], &name));
	kernel_symbols_destroy(live);
}

TEST(a_later_bpf_program_has_the_names_of_kallsyms_with_no_second_reading_of_it)
{
	if (geteuid()) {
		print_message("loading a BPF program needs root\n");
		skip();
	}
	for (uint32_t function_count = 1; function_count <= 2; function_count++) {
		check_late_program(function_count, false);
		check_late_program(function_count, true);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_caller_is_found_by_what_frames_are_and_not_by_counting),
		cmocka_unit_test(
			a_later_bpf_program_has_the_names_of_kallsyms_with_no_second_reading_of_it),
		cmocka_unit_test(padding_and_what_lies_outside_the_kernel_have_no_name),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
