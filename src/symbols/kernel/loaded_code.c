/* Lists the modules and BPF programs that are loaded, and names the functions of those programs. */
#include "symbols/kernel/loaded_code.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <string.h>

#include "base/file.h"
#include "base/map.h"

#define FUNCTION_LIMIT 256 /* the kernel's, for one program */
#define NAMED_FUNCTION_LIMIT 1024

/* "ext4 983040 1 - Live 0xffffffffc0400000" */
static void add_modules(code_extents *extents)
{
	scoped_buffer struct buffer text = { 0 };

	if (!read_file(&text, "/proc/modules"))
		return;
	for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n"));) {
		const char *size = strchr(line, ' '), *address = strstr(line, " 0x");
		uint64_t start = address ? strtoull(address, NULL, 16) : 0;

		if (size && start)
			vector_push(extents,
				    (struct code_extent){
					    .range = { .start = start,
						       .end = start + strtoull(size, NULL, 10) },
					    .identity = hash_bytes(line, (size_t)(size - line),
								   start) });
	}
}

static bool read_program(uint32_t id, struct bpf_prog_info *info)
{
	uint32_t size = sizeof(*info);
	scoped_fd int fd = bpf_prog_get_fd_by_id(id);

	return fd >= 0 && !bpf_obj_get_info_by_fd(fd, info, &size);
}

static void add_program(code_extents *extents, uint32_t id)
{
	uint64_t starts[FUNCTION_LIMIT] = { 0 };
	uint32_t sizes[FUNCTION_LIMIT] = { 0 };
	struct bpf_prog_info info = { .nr_jited_ksyms = FUNCTION_LIMIT,
				      .jited_ksyms = (uintptr_t)starts,
				      .nr_jited_func_lens = FUNCTION_LIMIT,
				      .jited_func_lens = (uintptr_t)sizes };

	if (!read_program(id, &info))
		return;
	for (uint32_t i = 0; i < FUNCTION_LIMIT && starts[i]; i++)
		vector_push(extents, (struct code_extent){ .range = { .start = starts[i],
								      .end = starts[i] + sizes[i] },
							   .identity = id,
							   .function = i,
							   .is_program = true });
}

void code_extents_read(code_extents *extents)
{
	extents->count = 0;
	for (uint32_t id = 0; !bpf_prog_get_next_id(id, &id);)
		add_program(extents, id);
	add_modules(extents);
}

const struct code_extent *code_extents_find(const code_extents *extents, uint64_t address)
{
	const struct code_extent *found = NULL;

	vector_for_each(extent, extents) {
		if (range_has(extent->range, address) &&
		    (!found || extent->range.start > found->range.start))
			found = extent;
	}
	return found;
}

/* What kallsyms calls a function of a program, for the caller to free. NULL if it has gone. */
static char *read_function_name(const struct code_extent *extent)
{
	uint8_t tags[FUNCTION_LIMIT][BPF_TAG_SIZE] = { 0 };
	struct bpf_func_info functions[FUNCTION_LIMIT] = { 0 };
	struct bpf_prog_info info = { .nr_prog_tags = FUNCTION_LIMIT,
				      .prog_tags = (uintptr_t)tags,
				      .nr_func_info = FUNCTION_LIMIT,
				      .func_info_rec_size = sizeof(*functions),
				      .func_info = (uintptr_t)functions };
	struct buffer name = { 0 };

	if (!read_program((uint32_t)extent->identity, &info))
		return NULL;

	uint32_t type_id = functions[extent->function].type_id;
	struct btf *types = type_id ? btf__load_from_kernel_by_id(info.btf_id) : NULL;
	const struct btf_type *type = types ? btf__type_by_id(types, type_id) : NULL;
	/* The first function stands for the whole program. Without types, the others are "F". */
	const uint8_t *tag = extent->function ? tags[extent->function] : info.tag;
	const char *untyped = extent->function ? "F" : info.name;
	const char *own = type ? btf__name_by_offset(types, type->name_off) : untyped;

	buffer_puts(&name, "bpf_prog_");
	for (size_t i = 0; i < BPF_TAG_SIZE; i++)
		buffer_printf(&name, "%02x", tag[i]);
	if (own && *own)
		buffer_printf(&name, "_%s", own);
	btf__free(types);
	return name.bytes;
}

const struct bpf_function *bpf_functions_find(const bpf_functions *functions, uint64_t address)
{
	for (size_t i = functions->count; i--;) {
		if (range_has(functions->items[i].extent.range, address))
			return &functions->items[i];
	}
	return NULL;
}

void bpf_functions_add(bpf_functions *functions, const struct code_extent *extent, uint64_t address)
{
	const struct bpf_function *known = bpf_functions_find(functions, address);

	if (known && known->extent.identity == extent->identity)
		return;
	if (functions->count >= NAMED_FUNCTION_LIMIT)
		bpf_functions_free(functions);
	vector_push(functions,
		    (struct bpf_function){ .extent = *extent, .name = read_function_name(extent) });
}

void bpf_functions_free(bpf_functions *functions)
{
	vector_for_each(function, functions)
		free(function->name);
	vector_free(functions);
}
