/*
 * The kernel types that libbpf relocates one object's programs against (CO-RE). It scans them all
 * once for each type that the programs read, so it is given only the few that can match.
 * Those are numbered anew, so a program must not use bpf_core_type_id_kernel() or bpf_core_cast().
 */
#pragma once

#include <bpf/libbpf.h>

/* All zeroes is ready for use. */
struct core_types {
	struct bpf_object_open_opts options;
	char *path; /* NULL while there is no file */
	int fd;
};

/* To open the object with. If no file can be made, they leave libbpf to use the whole BTF. */
const struct bpf_object_open_opts *core_types_options(struct core_types *types);
/* Call it between opening and loading the object. On failure errno is set. */
bool core_types_fill(struct core_types *types, const struct btf *kernel, const struct btf *object);
void core_types_free(struct core_types *types);
