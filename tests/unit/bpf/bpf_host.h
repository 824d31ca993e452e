/* Stands in for the kernel, so that a test can call a BPF program with events of its own making. */
#pragma once

#include <linux/bpf.h>
#include <linux/version.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/vector.h"
#include "bpf/kernel.h"
#include "unit.h"

#pragma GCC diagnostic ignored "-Wattributes"
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wshadow"
#pragma GCC diagnostic ignored "-Wstrict-aliasing"
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define SEC(name)
#define FIXED_AT_LOAD
#define __kconfig
#define __uint(name, value) int(*name)[value]
#define __type(name, type) __typeof__(type) *name
#define BPF_PROG(name, ...) name(void *ctx, __VA_ARGS__)
#define barrier_var(value) (void)(value)

#define HOST_TASKS 8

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
	void *storage[HOST_TASKS]; /* by tid, like the next */
	uint64_t registers[HOST_TASKS][36];
	VECTOR(void *) created_storage;
	VECTOR(struct host_array) arrays;
	VECTOR(void *) sent; /* to the ring or an iterator's output */
	bool ring_is_full;
	bool is_out_of_memory;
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
	vector_for_each(storage, &kernel.created_storage)
		free(*storage);
	vector_free(&kernel.created_storage);
	vector_free(&kernel.arrays);
	vector_free(&kernel.sent);
	kernel = (struct host_kernel){ 0 };
}

static inline void *bpf_map_lookup_elem(const void *map, const void *key)
{
	uint32_t index;

	memcpy(&index, key, sizeof(index));
	vector_for_each(array, &kernel.arrays) {
		if (array->map == map && index < array->count)
			return array->values + index * array->size;
	}
	return NULL;
}

static inline uint64_t bpf_ktime_get_ns(void)
{
	return kernel.now;
}

static inline uint32_t bpf_get_smp_processor_id(void)
{
	return kernel.cpu;
}

static inline struct task_struct *bpf_get_current_task_btf(void)
{
	if (!kernel.task)
		abort();
	return kernel.task;
}

static inline void *host_storage(int tid, const void *initial, size_t size, uint64_t flags)
{
	if (!kernel.storage[tid] && (flags & BPF_LOCAL_STORAGE_GET_F_CREATE) &&
	    !kernel.is_out_of_memory) {
		kernel.storage[tid] = must_memdup(initial, size);
		vector_push(&kernel.created_storage, kernel.storage[tid]);
	}
	return kernel.storage[tid];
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
static inline long host_read(void *to, size_t size, uintptr_t from)
{
	struct iovec here = { .iov_base = to, .iov_len = size },
		     there = { .iov_base = (void *)from, .iov_len = size };

	if (process_vm_readv(getpid(), &here, 1, &there, 1, 0) == (ssize_t)size)
		return 0;
	memset(to, 0, size);
	return -1;
}

#define READ_1(object, field)                                                                      \
	({                                                                                         \
		__typeof__((void)0, (object)->field) value;                                        \
		host_read(&value, sizeof(value),                                                   \
			  (uintptr_t)(object) + offsetof(__typeof__(*(object)), field));           \
		value;                                                                             \
	})
#define READ_2(object, first, second) READ_1(READ_1(object, first), second)
#define READ_3(object, first, second, third) READ_1(READ_2(object, first, second), third)
#define FOURTH(first, second, third, fourth, ...) fourth
#define BPF_CORE_READ(object, ...)                                                                 \
	FOURTH(__VA_ARGS__, READ_3, READ_2, READ_1, none)(object, __VA_ARGS__)
#define BPF_CORE_READ_BITFIELD(object, field) ((object)->field)
#define bpf_core_field_offset(type, field) offsetof(type, field)
#define bpf_core_field_exists(field) ((void)sizeof(field), true)
#define bpf_core_type_size(type) sizeof(type)
#define bpf_get_current_pid_tgid() (kernel.task ? (uint64_t)kernel.task->pid : 0)
#define bpf_get_current_task() ((uint64_t)kernel.task)
#define bpf_task_pt_regs(task) kernel.registers[(task)->pid]
#define bpf_task_storage_get(map, task, initial, flags)                                            \
	host_storage((task)->pid, initial, sizeof(*(map)->value), flags)
#define bpf_probe_read_user(to, size, from) host_read(to, size, (uintptr_t)(from))
#define bpf_copy_from_user_task(to, size, from, task, flags) host_read(to, size, (uintptr_t)(from))
/* These two find nothing, so every futex is private. */
#define bpf_find_vma(task, address, callback, context, flags) ((void)(callback), (void)(task), -1)
#define bpf_loop(count, callback, context, flags) (void)(callback)
#define bpf_probe_read_kernel(to, size, from) host_read(to, size, (uintptr_t)(from))
#define bpf_probe_read_kernel_str(to, size, from) snprintf(to, size, "%s", from)
#define bpf_get_prandom_u32() ((uint32_t)random())
#define bpf_get_stack(context, frames, size, flags) host_stack(frames)
#define bpf_get_task_stack(task, frames, size, flags) host_stack(frames)
#define bpf_ringbuf_query(map, what) UINT64_C(0)
#define bpf_ringbuf_output(map, record, size, flags)                                               \
	((void)(flags), kernel.ring_is_full ? -1 : host_send(record, size))
#define bpf_seq_write(output, record, size) host_send(record, size)

/* The objects of waits are tested against the real kernel only. */
#define send_object(wait, task, storage, slot) (void)(storage)
#define note_sender(woken, task) (void)0
