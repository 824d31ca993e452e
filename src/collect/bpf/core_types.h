/*
 * The kernel types that libbpf relocates one object's programs against (CO-RE). It scans them all
 * once for each type that the programs read, which over the whole BTF is a quarter of the time to
 * start. So it is given only the few that can match. Those are numbered anew, so a program must not
 * use bpf_core_type_id_kernel() or bpf_core_cast().
 */
#pragma once

#include <bpf/libbpf.h>

/* All zeroes is ready for use. */
struct core_types {
	struct bpf_object_open_opts options;
	char *path; /* NULL while there is no file */
	int fd;
};

/*
 * The options to open the object with. They name a file in memory that will hold the subset. If
 * none can be made, libbpf uses the whole BTF; the result may then be NULL.
 */
const struct bpf_object_open_opts *core_types_options(struct core_types *types);
/* Writes the subset. Call it between opening and loading the object. On failure errno is set. */
bool core_types_fill(struct core_types *types, const struct btf *kernel, const struct btf *object);
void core_types_free(struct core_types *types);
