/* Stands in for the kernel, so that a test can call a BPF program with events of its own making. */
#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include "base/vector.h"
#include "bpf/kernel.h"
#include "unit.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wshadow"
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define SEC(name)
#define FIXED_AT_LOAD
#define __uint(name, value) int(*name)[value]
#define __type(name, type) __typeof__(type) *name
#define BPF_PROG(name, ...) name(void *ctx, __VA_ARGS__)
#define barrier_var(value) (void)(value)

struct seq_file;

struct host_array {
	const void *map;
	uint8_t *values;
	size_t count, size;
};

static struct host_kernel {
	uint64_t now;
	uint32_t cpu;
	struct task_struct *task;
	void *storage[8]; /* by tid */
	VECTOR(struct host_array) arrays;
	VECTOR(void *) sent; /* to the ring or an iterator's output */
	bool ring_is_full;
} kernel;

static inline void *host_array(const void *map, size_t count, size_t size)
{
	size_t bytes = (count * size + 63) / 64 * 64;
	struct host_array array = { .map = map,
				    .values = memset(aligned_alloc(64, bytes), 0, bytes),
				    .count = count,
				    .size = size };

	vector_push(&kernel.arrays, array);
	return array.values;
}

static inline void host_reset(void)
{
	vector_for_each(array, &kernel.arrays)
		free(array->values);
	vector_for_each(record, &kernel.sent)
		free(*record);
	vector_free(&kernel.arrays);
	vector_free(&kernel.sent);
	kernel = (struct host_kernel){ 0 };
}

static inline void *bpf_map_lookup_elem(const void *map, const uint32_t *index)
{
	vector_for_each(array, &kernel.arrays) {
		if (array->map == map && *index < array->count)
			return array->values + *index * array->size;
	}
	return NULL;
}

static inline long host_send(const void *record, size_t size)
{
	vector_push(&kernel.sent, must_memdup(record, size));
	return 0;
}

static inline long host_stack(uint64_t *frames)
{
	frames[0] = 1;
	return sizeof(*frames);
}

/* Like the kernel's, it gives zeroes for an address that is not mapped. */
static inline void host_read(void *to, size_t size, uintptr_t from)
{
	struct iovec here = { .iov_base = to, .iov_len = size },
		     there = { .iov_base = (void *)from, .iov_len = size };

	if (process_vm_readv(getpid(), &here, 1, &there, 1, 0) != (ssize_t)size)
		memset(to, 0, size);
}

#define READ_1(object, field)                                                                      \
	({                                                                                         \
		__typeof__((void)0, (object)->field) value;                                        \
		host_read(&value, sizeof(value),                                                   \
			  (uintptr_t)(object) + offsetof(__typeof__(*(object)), field));           \
		value;                                                                             \
	})
#define READ_2(object, first, second) READ_1(READ_1(object, first), second)
#define THIRD(first, second, third, ...) third
#define BPF_CORE_READ(object, ...) THIRD(__VA_ARGS__, READ_2, READ_1, none)(object, __VA_ARGS__)
#define bpf_core_field_offset(type, field) offsetof(type, field)
#define bpf_core_field_exists(field) true
#define bpf_core_type_size(type) sizeof(type)
#define bpf_ktime_get_ns() kernel.now
#define bpf_get_smp_processor_id() kernel.cpu
#define bpf_get_current_task_btf() kernel.task
#define bpf_get_current_pid_tgid() (kernel.task ? (uint64_t)kernel.task->pid : 0)
#define bpf_task_storage_get(map, task, value, flags) kernel.storage[(task)->pid]
#define bpf_probe_read_kernel(to, size, from) host_read(to, size, (uintptr_t)(from))
#define bpf_probe_read_kernel_str(to, size, from) snprintf(to, size, "%s", from)
#define bpf_get_stack(context, frames, size, flags) host_stack(frames)
#define bpf_get_task_stack(task, frames, size, flags) host_stack(frames)
#define bpf_ringbuf_query(map, what) UINT64_C(0)
#define bpf_ringbuf_output(map, record, size, flags)                                               \
	((void)(flags), kernel.ring_is_full ? -1 : host_send(record, size))
#define bpf_seq_write(output, record, size) host_send(record, size)
