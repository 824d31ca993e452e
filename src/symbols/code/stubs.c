/* Recognises thread entries and signal trampolines by their bytes. */
#include "symbols/code/stubs.h"

/* An address is in the stub if it is from `first` to `last` bytes after the start of the code. */
struct pattern {
	enum stub stub;
	const char *code;
	size_t size;
	size_t first, last;
};

#define CODE(bytes) bytes, sizeof(bytes) - 1

#ifdef __aarch64__

static const struct pattern patterns[] = {
	/* mov x8, #SYS_rt_sigreturn; svc 0 */
	{ STUB_SIGNAL_RETURN, CODE("\x68\x11\x80\xd2\x01\x00\x00\xd4"), 0, 4 },
	/* musl's clone: ldp x1, x0, [sp], #16; blr x1; mov x8, #SYS_exit; svc 0 */
	{ STUB_ENTRY, CODE("\xe1\x03\xc1\xa8\x20\x00\x3f\xd6\xa8\x0b\x80\xd2\x01\x00\x00\xd4"), 0,
	  12 },
	/* svc 0; cbz x0, 1f; ret; 1: */
	{ STUB_AFTER_CLONE, CODE("\x01\x00\x00\xd4\x40\x00\x00\xb4\xc0\x03\x5f\xd6"), 4, 4 },
};

int signal_frame_offset(int reg)
{
	/* A siginfo, then a ucontext as far as its sigcontext, then the address of the fault. */
	return 128 + 176 + 8 + 8 * reg;
}

#else

/* syscall; test %eax,%eax; jnz 1f; xor %ebp,%ebp; pop %rdi; call *%r9; mov %eax,%edi */
#define MUSL_CLONE "\x0f\x05\x85\xc0\x75\x0f\x31\xed\x5f\x41\xff\xd1\x89\xc7"

static const struct pattern patterns[] = {
	/* mov $SYS_rt_sigreturn,%rax; syscall, and the same with %eax */
	{ STUB_SIGNAL_RETURN, CODE("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"), 0, 7 },
	{ STUB_SIGNAL_RETURN, CODE("\xb8\x0f\x00\x00\x00\x0f\x05"), 0, 5 },
	{ STUB_AFTER_CLONE, CODE(MUSL_CLONE), 2, 4 },
	{ STUB_ENTRY, CODE(MUSL_CLONE), 6, 20 },
	/* musl's _start: xor %rbp,%rbp; mov %rsp,%rdi; lea _DYNAMIC(%rip),%rsi; and; call */
	{ STUB_ENTRY, CODE("\x48\x31\xed\x48\x89\xe7\x48\x8d\x35"), 0, 21 },
};

int signal_frame_offset(int reg)
{
	/* A sigcontext has r8 to r15, di, si, bp, bx, dx, ax, cx, sp and ip. */
	static const int by_dwarf_number[REGISTER_COUNT] = { 13, 12, 14, 11, 9, 8, 10, 15, 0,
							     1,	 2,  3,	 4,  5, 6, 7,  16 };

	/* The ucontext's flags, link and stack come first. */
	return 40 + 8 * by_dwarf_number[reg];
}

#endif

enum stub stub_at(struct disassembler *code, uint64_t address, bool is_return_address)
{
	for (const struct pattern *pattern = patterns; pattern < patterns + ARRAY_SIZE(patterns);
	     pattern++) {
		/* A signal handler returns to the very start of its trampoline, after no call. */
		bool follows_call = is_return_address && pattern->stub != STUB_SIGNAL_RETURN;
		uint64_t inside = instruction_address(address, follows_call);

		for (size_t offset = pattern->first; offset <= pattern->last; offset++) {
			if (code_matches(code, inside - offset, pattern->code, pattern->size))
				return pattern->stub;
		}
	}
	return STUB_NONE;
}
