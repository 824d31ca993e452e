/* Picks the source line to show for an access. */
#include "views/c2c/own_source.h"

#include <fnmatch.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

/* Where toolchains and package managers keep the source that they inline into programs. */
static const char *const library_files[] = {
	"/usr/include/*",
	"/usr/local/include/*",
	"*/include/c++/*",
	"*/lib/gcc/*",
	"*/lib/clang/*",
	"*/boost/atomic/*",
	"/rustc/*",
	"*/library/core/src/*",
	"*/library/alloc/src/*",
	"*/library/std/src/*",
	"*/.cargo/registry/*",
	"*sync/atomic/*.go",
	"*internal/atomic/*.go",
	"*internal/runtime/atomic/*.go",
	/* A program's own headers of atomics, as those of Linux, PostgreSQL and QEMU. */
	"*/atomic.h",
	"*/atomics.h",
	"*/atomic[-_]*.h",
	"*/atomic/*.h",
	"*/atomics/*.h",
	"*/cmpxchg*.h",
	"*/bitops.h",
	"*/bitops/*.h",
};

static const char *const library_objects[] = {
	"libc.so*",   "libc-*.so", "libpthread*", "ld-*",
	"libstdc++*", "libc++*",   "libatomic*",  "libstd-*",
};

/* What helpers are called, in whichever file a program has them. See also is_atomic_operation(). */
static const char *const helper_functions[] = {
	"*cmpxchg*", "xchg",	       "*refcount_inc*",   "*refcount_dec*",
	"kref_get",  "kref_put",       "*test_and_*_bit*", "set_bit",
	"clear_bit", "test_bit",       "*read_once*",	   "*write_once*",
	"ck_pr_*",   "*load_acquire*", "*store_release*",
};

static bool matches_any(const char *text, const char *const *patterns, size_t count)
{
	for (size_t i = 0; text && i < count; i++) {
		if (!fnmatch(patterns[i], text, 0))
			return true;
	}
	return false;
}

/* Such as arch_atomic64_inc_return or pg_atomic_fetch_add_u32, but not atomic_worker. */
static bool is_atomic_operation(const char *symbol)
{
	static const char *const operations[] = {
		"add",	"and",	"cas",	 "compare", "dec", "exchange", "fetch",
		"inc",	"load", "or",	 "read",    "set", "store",    "sub",
		"swap", "test", "write", "xchg",    "xor",
	};
	const char *word = symbol ? strstr(symbol, "atomic") : NULL;

	while (word && (word = strchr(word, '_'))) {
		size_t length = strcspn(++word, "_.<");

		for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
			if (length == strlen(operations[i]) && starts_with(word, operations[i]))
				return true;
		}
	}
	return false;
}

static bool is_helper(const struct frame *frame)
{
	const char *object = frame->object ? base_name(frame->object) : NULL;

	return matches_any(object, library_objects, ARRAY_SIZE(library_objects)) ||
	       matches_any(frame->file, library_files, ARRAY_SIZE(library_files)) ||
	       matches_any(frame->symbol, helper_functions, ARRAY_SIZE(helper_functions)) ||
	       is_atomic_operation(frame->symbol);
}

const struct frame *stack_own_source(const struct stack *stack)
{
	const struct frame *innermost = NULL;

	for (uint32_t i = 0; stack && i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (frame->data)
			continue;
		if (!innermost)
			innermost = frame;
		if (!is_helper(frame))
			return frame->file ? frame : innermost;
	}
	return innermost;
}
