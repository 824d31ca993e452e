/* C++ and Rust names, through libiberty. */
#include "symbols/elf/demangle.h"

#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif
#undef ARRAY_SIZE

#include "base/text.h"

#define MANGLED_LIMIT 4096
#define DEMANGLED_LIMIT 4096

struct output {
	struct buffer text;
	jmp_buf too_long;
};

/*
 * Back references let a short name expand without bound. The demanglers cannot be told to stop, so
 * this jumps out of them.
 */
static void append(const char *bytes, size_t size, void *context)
{
	struct output *output = context;

	buffer_append(&output->text, bytes, size);
	if (output->text.size > DEMANGLED_LIMIT)
		longjmp(output->too_long, 1);
}

static bool expand(const char *name, struct output *output)
{
	if (setjmp(output->too_long))
		return true;
	/* Rust first: its older names are valid C++ ones too. */
	if (rust_demangle_callback(name, DMGL_NO_OPTS, append, output))
		return true;
	buffer_truncate(&output->text, 0);
	/* Its own limit refuses names over 1,024 bytes. Ours bounds the depth well enough. */
	return cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, append, output);
}

char *demangle(const char *name)
{
	struct output output = { 0 };

	if ((starts_with(name, "_Z") || starts_with(name, "_R")) && strlen(name) <= MANGLED_LIMIT &&
	    expand(name, &output) && output.text.size)
		return output.text.bytes;
	buffer_free(&output.text);
	return must_strdup(name);
}
