/*
 * The BPF helpers and libbpf's macros. Unit tests compile the programs for the host, and define
 * these themselves in tests/unit/bpf/bpf_host.h.
 */
#pragma once

#include <linux/bpf.h>

#define READ_ONCE(field) (*(const volatile __typeof__(field) *)&(field))

#ifdef __bpf__
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

/*
 * A variable in .rodata. User space sets it before loading, and the verifier knows its value. Read
 * a struct member by member: for a copy of the whole, clang takes the initialiser, volatile or not.
 */
#define FIXED_AT_LOAD const volatile
#endif
