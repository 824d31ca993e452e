/* Loads and attaches a BPF object, and reads its maps and iterators. */
#include "collect/bpf/programs.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/text.h"
#include "perf/refusal.h"

/* The kernel's buffer for an iterator's output. A read this large never splits a record. */
#define ITERATOR_PAGES 8

static int print_log(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, arguments);
}

void programs_show_log(bool show)
{
	libbpf_set_print(show ? print_log : NULL);
}

bool programs_fail(struct error *error, const char *step)
{
	const char *remedy = "pxtop needs Linux 5.19 or later; -vv shows the kernel's reasons";

	/* When libbpf cannot allocate, it may go on and fail later with another errno. */
	if (errno != EPERM && !limit_remedy(errno) && limits_leave_little_memory())
		errno = ENOMEM;
	if (limit_remedy(errno))
		remedy = limit_remedy(errno);
	else if (kernel_is_confidential())
		remedy = LOCKDOWN_REMEDY;
	else if (errno == EPERM)
		remedy = "Run as root outside a user namespace, and check that neither kernel "
			 "lockdown nor seccomp forbids BPF";
	else if (errno == ENOMEM)
		remedy = "Free some memory, or raise the cgroup's memory limit";
	return fail(error, "cannot %s BPF programs: %s. %s", step, strerror(errno), remedy);
}

void shared_maps_free(shared_maps *maps)
{
	vector_for_each(map, maps) {
		free(map->name);
		close_fd(&map->fd);
	}
	vector_free(maps);
}

int shared_maps_find(const shared_maps *maps, const char *name)
{
	vector_for_each(known, maps) {
		if (!strcmp(known->name, name))
			return known->fd;
	}
	return -1;
}

/* One for each map, and two for each program: its own and its link's. */
static size_t count_descriptors(const struct bpf_object *object)
{
	struct bpf_program *program;
	struct bpf_map *map;
	size_t count = 0;

	bpf_object__for_each_map(map, object)
		count++;
	bpf_object__for_each_program(program, object) {
		if (bpf_program__autoload(program))
			count += 2;
	}
	return count;
}

bool programs_load(struct programs *programs, struct bpf_object_skeleton *skeleton,
		   const struct btf *kernel, shared_maps *shared, struct error *error)
{
	struct bpf_map *map;

	programs->object = *skeleton->obj;
	/* Out of descriptors, libbpf's probes would report features as missing from the kernel. */
	if (!limits_allow_descriptors(count_descriptors(programs->object) + RESERVED_DESCRIPTORS))
		return programs_fail(error, "load");
	bpf_object__for_each_map(map, programs->object) {
		int known = shared_maps_find(shared, bpf_map__name(map));

		if (known >= 0 && bpf_map__reuse_fd(map, known))
			return programs_fail(error, "load");
	}
	if (!core_types_fill(&programs->types, kernel, bpf_object__btf(programs->object)) ||
	    bpf_object__load_skeleton(skeleton))
		return programs_fail(error, "load");
	core_types_free(&programs->types);
	bpf_object__for_each_map(map, programs->object) {
		if (!starts_with(bpf_map__name(map), "shared_") ||
		    shared_maps_find(shared, bpf_map__name(map)) >= 0)
			continue;

		int fd = fcntl(bpf_map__fd(map), F_DUPFD_CLOEXEC, 0);

		if (fd < 0)
			return programs_fail(error, "load");
		vector_push(shared, (struct shared_map){ .name = must_strdup(bpf_map__name(map)),
							 .fd = fd });
	}
	return true;
}

struct bpf_link *programs_keep(struct programs *programs, struct bpf_link *link)
{
	if (link)
		vector_push(&programs->links, link);
	return link;
}

bool programs_attach_tracepoints(struct programs *programs, struct error *error)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, programs->object) {
		if (bpf_program__autoload(program) && bpf_program__autoattach(program) &&
		    (starts_with(bpf_program__section_name(program), "tp_btf/") ||
		     starts_with(bpf_program__section_name(program), "fentry/")) &&
		    !programs_keep(programs, bpf_program__attach(program)))
			return programs_fail(error, "attach");
	}
	return true;
}

void *programs_map(struct programs *programs, const struct bpf_map *map)
{
	size_t size = (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	if (bytes == MAP_FAILED)
		return NULL;
	vector_push(&programs->arrays, (struct mapped_array){ .bytes = bytes, .size = size });
	return bytes;
}

/* All zeroes for a program that is not loaded. */
static struct bpf_prog_info info_of(const struct bpf_program *program)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	if (bpf_program__autoload(program))
		bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
	return info;
}

uint64_t programs_misses(const struct programs *programs)
{
	struct bpf_program *program;
	uint64_t misses = 0;

	bpf_object__for_each_program(program, programs->object)
		misses += info_of(program).recursion_misses;
	return misses;
}

void programs_close(struct programs *programs)
{
	core_types_free(&programs->types);
	vector_for_each(link, &programs->links)
		bpf_link__destroy(*link);
	vector_free(&programs->links);
	vector_for_each(array, &programs->arrays)
		munmap(array->bytes, array->size);
	vector_free(&programs->arrays);
}

bool run_iterator(const struct bpf_link *link, iterator_handler *handler, void *context)
{
	size_t capacity = ITERATOR_PAGES * (size_t)sysconf(_SC_PAGESIZE);
	scoped_free void *records = must_malloc(capacity);
	scoped_fd int fd = bpf_iter_create(bpf_link__fd(link));

	if (fd < 0)
		return false;
	for (ssize_t size; (size = read(fd, records, capacity));) {
		if (size < 0 && errno != EAGAIN && errno != EINTR)
			return false;
		handler(context, records, size < 0 ? 0 : (size_t)size);
	}
	return true;
}
