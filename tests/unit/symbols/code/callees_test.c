/* Whom code calls, as read from this very program. */
#include "unit.h"

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include "symbols/code/call_opcodes.h"
#include "symbols/code/callees.h"
#include "symbols/elf/elf_file.h"

#if __has_attribute(noipa)
#define FRAME __attribute__((noipa))
#else
#define FRAME __attribute__((noinline))
#endif

static int program_fd;
static Elf *program;
static struct symbol_table symbols;
static uint64_t load_bias, return_address;
static size_t reads;
static bool reads_fail;

static bool read_program(const void *fd, uint64_t offset, void *bytes, size_t size)
{
	reads++;
	return !reads_fail && pread(*(const int *)fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

static const struct image_file file = { .read = read_program, .file = &program_fd };

static int take_bias(struct dl_phdr_info *first, size_t size, void *unused)
{
	(void)size, (void)unused;
	load_bias = first->dlpi_addr;
	return 1;
}

FRAME static void note_return_address(void)
{
	return_address = (uintptr_t)__builtin_return_address(0) - load_bias;
}

void (*function_pointer)(void) = note_return_address;

/* These are only decoded. In C their shape would depend on the compiler and its flags. */
#ifdef __aarch64__
#define CALL "bl "
#define CALL_LENGTH 4
#define JUMP "b "
#define BRANCH "b.eq "
#define COMPUTED_JUMP "br x1"
#else
#define CALL "call "
#define CALL_LENGTH 5
#define JUMP "jmp "
#define BRANCH "je "
#define COMPUTED_JUMP "jmp *%rsi"
#endif
#define FUNCTION(name, body)                                                                       \
	__asm__(".pushsection .text\n.balign 16\n.type " name ", %function\n" name ":\n" body      \
		"\n.size " name ", . - " name "\n.popsection")

FUNCTION("calls_import", CALL "getppid\nret");
FUNCTION("never_returns", CALL "getppid\n.type next_function, %function\n"
			       "next_function: ret\n.size next_function, . - next_function");
FUNCTION("leaf", "ret");
FUNCTION("jumps_to_import", CALL "leaf\n" JUMP "getppid");
FUNCTION("jumps_two_ways", BRANCH "leaf\n" JUMP "getppid");
FUNCTION("jumps_anywhere", BRANCH "leaf\n" COMPUTED_JUMP);
FUNCTION("split", BRANCH "split.cold\nret");
FUNCTION("split.cold", JUMP "leaf");
FUNCTION("split.other", "ret");

static uint64_t address_of(const char *name)
{
	vector_for_each(symbol, &symbols.symbols) {
		if (!strcmp(symbols.names.bytes + symbol->name, name))
			return symbol->address;
	}
	fail_msg("no symbol %s", name);
	return 0;
}

static bool is_unknown(struct callee callee)
{
	return !callee.address && !callee.import;
}

static void a_direct_call_names_its_function_and_an_indirect_one_nothing(void **state)
{
	note_return_address();

	struct callee callee = callee_of_call(*state, file, return_address);

	assert_string_equal(callees_name(*state, callee.address), "note_return_address");
	function_pointer();
	assert_true(is_unknown(callee_of_call(*state, file, return_address)));
}

static void a_call_to_a_stub_names_the_import_and_its_library(void **state)
{
	struct callee callee =
		callee_of_call(*state, file, address_of("calls_import") + CALL_LENGTH);

	assert_string_equal(callee.import, "getppid");
	assert_string_equal(callee.library, "libc.so.6");
}

static void the_start_of_a_function_is_no_return_address(void **state)
{
	assert_true(is_unknown(callee_of_call(*state, file, address_of("next_function"))));
}

static void a_call_is_read_once_unless_the_reading_fails(void **state)
{
	uint64_t address = address_of("calls_import") + CALL_LENGTH;

	reads_fail = true;
	assert_true(is_unknown(callee_of_call(*state, file, address)));
	reads_fail = false;
	assert_non_null(callee_of_call(*state, file, address).import);
	reads = 0;
	assert_non_null(callee_of_call(*state, file, address).import);
	assert_int_equal(reads, 0);
}

static void a_tail_call_is_known_only_if_there_is_no_other(void **state)
{
	assert_string_equal(callee_of_tail_call(*state, file, address_of("jumps_to_import")).import,
			    "getppid");
	assert_true(is_unknown(callee_of_tail_call(*state, file, address_of("leaf"))));
	assert_true(is_unknown(callee_of_tail_call(*state, file, address_of("jumps_two_ways"))));
	assert_true(is_unknown(callee_of_tail_call(*state, file, address_of("jumps_anywhere"))));
}

static void a_cold_part_belongs_to_its_function(void **state)
{
	uint64_t split = address_of("split");

	assert_true(callees_is_part_of(*state, address_of("split.cold"), split));
	assert_false(callees_is_part_of(*state, address_of("split.other"), split));
	assert_int_equal(callee_of_tail_call(*state, file, split).address, address_of("leaf"));
}

#ifndef __aarch64__
TEST(the_end_of_an_indirect_call_is_not_taken_for_a_direct_one)
{
	/* call *0x100(%rax,%rbp,8), and then a true call with the same last five bytes */
	const uint8_t *indirect = (const uint8_t *)"\x90\xff\x94\xe8\x00\x01\x00\x00";
	const uint8_t *direct = (const uint8_t *)"\x90\x90\x90\xe8\x00\x01\x00\x00";

	assert_int_equal(decode_call_before(indirect, 0x1000).target, 0);
	assert_int_equal(decode_call_before(direct, 0x1000).target, 0x1100);
}
#endif

static int begin(void **state)
{
	*state = callees_create(program, &symbols);
	return 0;
}

static int end(void **state)
{
	callees_destroy(*state);
	return 0;
}

#define WITH_CALLEES(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_CALLEES(a_direct_call_names_its_function_and_an_indirect_one_nothing),
		WITH_CALLEES(a_call_to_a_stub_names_the_import_and_its_library),
		WITH_CALLEES(the_start_of_a_function_is_no_return_address),
		WITH_CALLEES(a_call_is_read_once_unless_the_reading_fails),
		WITH_CALLEES(a_tail_call_is_known_only_if_there_is_no_other),
		WITH_CALLEES(a_cold_part_belongs_to_its_function),
#ifndef __aarch64__
		cmocka_unit_test(the_end_of_an_indirect_call_is_not_taken_for_a_direct_one),
#endif
	};

	program_fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	program = elf_file_open(program_fd);
	symbol_table_add_elf(&symbols, program);
	dl_iterate_phdr(take_bias, NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
