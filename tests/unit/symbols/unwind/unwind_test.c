/* Unwinds copies of the test's own stack, which are taken in known chains of calls. */
#include "unit.h"

#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

#include "symbols/process/proc_stat.h"
#include "symbols/process/processes.h"
#include "symbols/stack.h"
#include "symbols/unwind/unwind.h"

#define FRAME_LIMIT 1024			       /* the unwinder's */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory") /* after a call, so it is no tail call */

/*
 * Each calls its argument with the frame pointer cleared, so no chain of frame pointers leads past
 * it, whatever flags the test is built with. The second has no CFI either.
 */
void call_with_cfi(void (*function)(void));
void call_without_cfi(void (*function)(void));

#ifdef __aarch64__
#define PUSH "stp x29, x30, [sp, #-16]!\n"
#define PUSH_CFI ".cfi_def_cfa_offset 16\n.cfi_offset 29, -16\n.cfi_offset 30, -8\n"
#define CALL_AND_RETURN "mov x29, #0\nblr x0\nldp x29, x30, [sp], #16\nret\n"
#else
#define PUSH "push %rbp\n"
#define PUSH_CFI ".cfi_def_cfa_offset 16\n.cfi_offset 6, -16\n"
#define CALL_AND_RETURN "xor %ebp, %ebp\ncall *%rdi\npop %rbp\nret\n"
#endif

#define FUNCTION(name, body)                                                                       \
	__asm__(".pushsection .text\n.balign 16\n.globl " #name "\n.type " #name                   \
		", %function\n" #name ":\n" body ".size " #name ", . - " #name "\n.popsection\n")

FUNCTION(call_with_cfi, ".cfi_startproc\n" PUSH PUSH_CFI CALL_AND_RETURN ".cfi_endproc\n");
FUNCTION(call_without_cfi, PUSH CALL_AND_RETURN);

static const struct debug_sources sources;
static struct processes processes;
static struct stack_table stacks;
static uint64_t start_stack;

/* The latest capture, and the latest stack that was made from one. */
static struct registers registers;
static uint64_t words[1 << 17];
static size_t word_count;
static struct stack *unwound;

static int set_up(void **state)
{
	(void)state;
	processes.objects = objects_create(&sources);
	start_stack = proc_stat_read((uint32_t)getpid(), STAT_START_STACK);
	return !start_stack;
}

static int tear_down(void **state)
{
	(void)state;
	stack_release(unwound);
	stack_table_clear(&stacks);
	processes_clear(&processes);
	objects_destroy(processes.objects);
	return 0;
}

static void read_registers(const mcontext_t *context)
{
#ifdef __aarch64__
	memcpy(registers.values, context->regs, sizeof(context->regs));
	registers.values[REGISTER_STACK] = context->sp;
	registers.pc = context->pc;
#else
	static const int by_dwarf_number[REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};

	for (size_t i = 0; i < REGISTER_COUNT; i++)
		registers.values[i] = (uint64_t)context->gregs[by_dwarf_number[i]];
	registers.pc = (uint64_t)context->gregs[REG_RIP];
#endif
}

/* It copies word by word, since ASan's memcpy() would object to the red zones of other frames. */
__attribute__((noinline, no_sanitize_address)) static void capture(void)
{
	static ucontext_t context;

	getcontext(&context);
	read_registers(&context.uc_mcontext);

	const volatile uint64_t *top = (const uint64_t *)registers.values[REGISTER_STACK];

	word_count = MIN((start_stack - (uint64_t)top) / sizeof(*top), ARRAY_SIZE(words));
	for (size_t i = 0; i < word_count; i++)
		words[i] = top[i];
}

__attribute__((noinline)) static void inner(void)
{
	capture();
	KEEP_FRAME();
}

__attribute__((noinline)) static void outer(void (*call)(void (*function)(void)))
{
	call(inner);
	KEEP_FRAME();
}

static const struct stack *unwind_context(struct user_context context)
{
	scoped_buffer struct buffer packed = { 0 };

	context.pid = context.tid = (uint32_t)getpid();
	context.start_stack = start_stack;
	context.time_ns = now_ns();

	struct address_space *address_space =
		processes_find(&processes, context.pid, context.tid, context.time_ns, start_stack);
	bool is_complete = unwind(processes.objects, NULL, address_space, &context, &packed);

	stack_release(unwound);
	unwound = stack_intern(&stacks, &packed, !is_complete);
	return unwound;
}

/* The copy is on the heap and of the exact size, so that ASan sees any read past its end. */
static const struct stack *unwind_first_bytes(size_t size)
{
	scoped_free uint8_t *copy = must_memdup(words, size);

	return unwind_context(
		(struct user_context){ .registers = &registers,
				       .is_native = true,
				       .stack = { .address = registers.values[REGISTER_STACK],
						  .bytes = copy,
						  .size = size } });
}

static const struct stack *unwind_capture(void)
{
	return unwind_first_bytes(word_count * sizeof(*words));
}

/* The functions, innermost first, each followed by a blank. A clone has its function's name. */
static char *names_of(const struct stack *stack)
{
	struct buffer names = { 0 };

	for (uint32_t i = 0; i < stack->count; i++) {
		const char *symbol = stack->frames[i]->symbol ? stack->frames[i]->symbol : "?";

		if (!stack->frames[i]->inlined)
			buffer_printf(&names, "%.*s ", (int)strcspn(symbol, "."), symbol);
	}
	return names.bytes;
}

static void assert_has_frames(const struct stack *stack, const char *expected)
{
	scoped_free char *names = names_of(stack);

	if (!strstr(names, expected))
		assert_string_equal(names, expected);
}

TEST(cfi_leads_to_the_entry_point_with_no_frame_pointer)
{
	outer(call_with_cfi);

	const struct stack *stack = unwind_capture();

	assert_has_frames(stack, "capture inner call_with_cfi outer cfi_leads_to_the_entry_point");
	assert_has_frames(stack, " main ");
	assert_string_equal(stack->frames[stack->count - 1]->symbol, "_start");
	assert_false(stack->truncated);
}

TEST(code_with_no_cfi_is_unwound_by_its_instructions)
{
	outer(call_without_cfi);

	const struct stack *stack = unwind_capture();

	assert_has_frames(stack, "capture inner call_without_cfi outer code_with_no_cfi");
	assert_false(stack->truncated);
}

static void handle_signal(int number)
{
	(void)number;
	capture();
	KEEP_FRAME();
}

TEST(a_signal_handler_leads_to_the_code_that_it_interrupted)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handle_signal }, NULL);
	raise(SIGUSR1);

	const struct stack *stack = unwind_capture();

	assert_has_frames(stack, "capture handle_signal ");
	assert_has_frames(stack, " a_signal_handler_leads_to");
	assert_false(stack->truncated);
}

TEST(a_copy_that_is_cut_short_gives_the_inner_frames_and_is_truncated)
{
	outer(call_with_cfi);

	struct stack *whole = stack_hold((struct stack *)unwind_capture());
	uint32_t previous_count = 1;

	/* Odd sizes too, which end inside a word. */
	for (size_t size = 1; size < word_count * sizeof(*words); size += 3) {
		const struct stack *cut = unwind_first_bytes(size);

		assert_in_range(cut->count, previous_count, whole->count);
		assert_memory_equal(cut->frames, whole->frames, cut->count * sizeof(*cut->frames));
		assert_int_equal(cut->truncated, cut->count < whole->count);
		previous_count = cut->count;
	}
	assert_true(unwind_first_bytes(1)->truncated);
	stack_release(whole);
}

static uint64_t next_random(uint64_t *seed)
{
	*seed ^= *seed << 13;
	*seed ^= *seed >> 7;
	*seed ^= *seed << 17;
	return *seed;
}

TEST(a_stack_of_random_words_gives_only_the_innermost_frame)
{
	uint64_t seed = 1;

	outer(call_with_cfi);
	for (int round = 0; round < 100; round++) {
		for (size_t i = 0; i < word_count; i++)
			words[i] = next_random(&seed);

		const struct stack *stack = unwind_capture();
		scoped_free char *names = names_of(stack);

		assert_string_equal(names, "capture ");
		assert_true(stack->truncated);
	}
}

/* Where call_with_cfi() is returned to. */
static uint64_t return_address;

static void note_return_address(void)
{
	return_address = (uint64_t)__builtin_return_address(0);
}

TEST(a_stack_that_never_ends_is_cut_at_the_limit)
{
	call_with_cfi(note_return_address);
	registers = (struct registers){ .pc = return_address };
	registers.values[REGISTER_STACK] = 0x10000;
	word_count = ARRAY_SIZE(words);
	for (size_t i = 0; i < word_count; i++)
		words[i] = return_address;

	const struct stack *stack = unwind_capture();

	assert_int_equal(stack->count, FRAME_LIMIT);
	assert_true(stack->truncated);
}

TEST(a_callchain_marks_where_a_function_with_no_frame_pointer_hid_its_caller)
{
	call_with_cfi(note_return_address);

	uint64_t chain[] = { return_address, return_address, 1 };
	const struct stack *stack = unwind_context(
		(struct user_context){ .chain = chain, .chain_length = ARRAY_SIZE(chain) });
	scoped_free char *names = names_of(stack);

	assert_string_equal(names, "call_with_cfi [missing callers] call_with_cfi ");
	assert_true(stack->truncated);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cfi_leads_to_the_entry_point_with_no_frame_pointer),
		cmocka_unit_test(code_with_no_cfi_is_unwound_by_its_instructions),
		cmocka_unit_test(a_signal_handler_leads_to_the_code_that_it_interrupted),
		cmocka_unit_test(a_copy_that_is_cut_short_gives_the_inner_frames_and_is_truncated),
		cmocka_unit_test(a_stack_of_random_words_gives_only_the_innermost_frame),
		cmocka_unit_test(a_stack_that_never_ends_is_cut_at_the_limit),
		cmocka_unit_test(
			a_callchain_marks_where_a_function_with_no_frame_pointer_hid_its_caller),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
