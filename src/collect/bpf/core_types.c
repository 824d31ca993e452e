/* Cuts the kernel's BTF down to the types that one BPF object names. */
#include "collect/bpf/core_types.h"

#include <bpf/btf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"
#include "base/memory.h"

struct cutting {
	const struct btf *whole;
	struct btf *cut;
	uint32_t *copies; /* by the id in the whole; 0 if it has none yet */
	bool has_failed;
};

static uint32_t copy_type(struct cutting *cutting, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(cutting->whole, id);

	/* A function's type has no layout, and becomes void. */
	if (id && !cutting->copies[id] && !btf_is_func_proto(type)) {
		int copy = btf__add_type(cutting->cut, cutting->whole, type);

		cutting->has_failed |= copy < 0;
		cutting->copies[id] = (uint32_t)MAX(copy, 0);
	}
	return cutting->copies[id];
}

/* Where a type holds the id of another, or NULL past the last. Adding a type may move it. */
static uint32_t *reference(const struct btf *btf, uint32_t id, uint32_t index)
{
	struct btf_type *type = (struct btf_type *)btf__type_by_id(btf, id);

	if (btf_is_composite(type))
		return index < btf_vlen(type) ? &btf_members(type)[index].type : NULL;
	if (btf_is_array(type) && index < 2)
		return index ? &btf_array(type)->index_type : &btf_array(type)->type;
	return !index && (btf_is_ptr(type) || btf_is_mod(type) || btf_is_typedef(type))
		       ? &type->type
		       : NULL;
}

/* No relocation reaches through a pointer, so all become pointers to void. */
static void copy_parts(struct cutting *cutting)
{
	for (uint32_t id = 1; id < btf__type_cnt(cutting->cut); id++) {
		bool is_pointer = btf_is_ptr(btf__type_by_id(cutting->cut, id));

		for (uint32_t i = 0; reference(cutting->cut, id, i); i++) {
			uint32_t copy =
				is_pointer ? 0
					   : copy_type(cutting, *reference(cutting->cut, id, i));

			*reference(cutting->cut, id, i) = copy;
		}
	}
}

/* The length of the name that a relocation goes by, so without "___flavour"; 0 for none. */
static size_t name_of(const struct btf *btf, uint32_t id, const char **name)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	if (!btf_is_composite(type) && !btf_is_typedef(type) && !btf_is_any_enum(type))
		return 0;
	*name = btf__name_by_offset(btf, type->name_off);

	const char *flavour = strstr(*name, "___");

	return flavour ? (size_t)(flavour - *name) : strlen(*name);
}

static void copy_named(struct cutting *cutting, const struct btf *object)
{
	struct map names = { 0 };
	const char *name;

	for (uint32_t id = 1; id < btf__type_cnt(object); id++) {
		size_t length = name_of(object, id, &name);

		if (length)
			map_obtain(&names, name, length, 0, NULL);
	}
	for (uint32_t id = 1; id < btf__type_cnt(cutting->whole); id++) {
		size_t length = name_of(cutting->whole, id, &name);

		if (length && map_find(&names, name, length))
			copy_type(cutting, id);
	}
	map_clear(&names);
}

static bool write_cut(int fd, const struct btf *kernel, const struct btf *object)
{
	scoped_free uint32_t *copies = must_zalloc(btf__type_cnt(kernel) * sizeof(*copies));
	struct cutting cutting = { .whole = kernel, .cut = btf__new_empty(), .copies = copies };
	uint32_t size = 0;

	if (!cutting.cut)
		return false;
	copy_named(&cutting, object);
	copy_parts(&cutting);

	const void *bytes = cutting.has_failed ? NULL : btf__raw_data(cutting.cut, &size);
	bool written = bytes && write_whole(fd, bytes, size);

	btf__free(cutting.cut);
	return written;
}

const struct bpf_object_open_opts *core_types_options(struct core_types *types)
{
	struct rlimit file_size;

	/* The limit applies even to a file in memory. */
	if (getrlimit(RLIMIT_FSIZE, &file_size) || file_size.rlim_cur != RLIM_INFINITY)
		return NULL;
	types->fd = memfd_create("pxtop-types", MFD_CLOEXEC);
	types->path = must_asprintf("/proc/self/fd/%d", types->fd);
	if (access(types->path, R_OK))
		core_types_free(types);
	types->options.sz = sizeof(types->options);
	types->options.btf_custom_path = types->path;
	return &types->options;
}

bool core_types_fill(struct core_types *types, const struct btf *kernel, const struct btf *object)
{
	return !types->path || write_cut(types->fd, kernel, object);
}

void core_types_free(struct core_types *types)
{
	if (types->path)
		close_fd(&types->fd);
	free(types->path);
	types->path = NULL;
}
