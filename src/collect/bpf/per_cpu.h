/* Finds in the kernel's BTF the per-CPU variables that the programs read. See bpf/per_cpu.h. */
#pragma once

#include "bpf/per_cpu.h"

struct btf;

/* `btf` may be NULL. What is not found has the offset 0. */
struct per_cpu_layout per_cpu_layout_of(const struct btf *btf);
