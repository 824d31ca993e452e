/* Cuts the kernel's BTF down to the types that one BPF object names. */
#include "collect/bpf/core_types.h"

#include <bpf/btf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"
#include "base/memory.h"

struct subset {
	const struct btf *whole;
	struct btf *btf;
	uint32_t *copies; /* by the id in the whole; 0 if it has none yet */
	bool has_failed;
};

static uint32_t copy_type(struct subset *subset, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(subset->whole, id);

	/* A function's type has no layout, and becomes void. */
	if (id && !subset->copies[id] && !btf_is_func_proto(type)) {
		int copy = btf__add_type(subset->btf, subset->whole, type);

		if (copy < 0)
			subset->has_failed = true;
		subset->copies[id] = (uint32_t)MAX(copy, 0);
	}
	return subset->copies[id];
}

/* Where a type holds the id of another, or NULL past the last. Adding a type may move it. */
static uint32_t *reference(const struct btf *btf, uint32_t id, uint32_t index)
{
	struct btf_type *type = (struct btf_type *)btf__type_by_id(btf, id);

	if (btf_is_composite(type))
		return index < btf_vlen(type) ? &btf_members(type)[index].type : NULL;
	if (btf_is_array(type) && index < 2)
		return index ? &btf_array(type)->index_type : &btf_array(type)->type;
	if (index == 0 && (btf_is_ptr(type) || btf_is_mod(type) || btf_is_typedef(type)))
		return &type->type;
	return NULL;
}

/*
 * Copies the types that the copies refer to, and renumbers those references. No relocation reaches
 * through a pointer, so all pointers become pointers to void.
 */
static void copy_referenced(struct subset *subset)
{
	for (uint32_t id = 1; id < btf__type_cnt(subset->btf); id++) {
		bool is_pointer = btf_is_ptr(btf__type_by_id(subset->btf, id));

		for (uint32_t i = 0; reference(subset->btf, id, i); i++) {
			uint32_t copy =
				is_pointer ? 0 : copy_type(subset, *reference(subset->btf, id, i));

			*reference(subset->btf, id, i) = copy;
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

static void copy_named(struct subset *subset, const struct btf *object)
{
	struct map names = { 0 };
	const char *name;

	for (uint32_t id = 1; id < btf__type_cnt(object); id++) {
		size_t length = name_of(object, id, &name);

		if (length)
			map_obtain(&names, name, length, 0, NULL);
	}
	for (uint32_t id = 1; id < btf__type_cnt(subset->whole); id++) {
		size_t length = name_of(subset->whole, id, &name);

		if (length && map_find(&names, name, length))
			copy_type(subset, id);
	}
	map_clear(&names);
}

static bool write_subset(int fd, const struct btf *kernel, const struct btf *object)
{
	scoped_free uint32_t *copies = must_zalloc(btf__type_cnt(kernel) * sizeof(*copies));
	struct subset subset = { .whole = kernel, .btf = btf__new_empty(), .copies = copies };
	uint32_t size = 0;

	if (!subset.btf)
		return false;
	copy_named(&subset, object);
	copy_referenced(&subset);

	const void *bytes = subset.has_failed ? NULL : btf__raw_data(subset.btf, &size);
	bool written = bytes && write_whole(fd, bytes, size);

	btf__free(subset.btf);
	return written;
}

const struct bpf_object_open_opts *core_types_options(struct core_types *types)
{
	struct rlimit file_size;

	/* RLIMIT_FSIZE applies even to a file in memory. */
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
	return !types->path || write_subset(types->fd, kernel, object);
}

void core_types_free(struct core_types *types)
{
	if (types->path)
		close_fd(&types->fd);
	free(types->path);
	types->path = NULL;
}
