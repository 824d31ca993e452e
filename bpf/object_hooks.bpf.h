/* The scheduler collector's use of wait_object.bpf.h, and what only a hook can add to an object. */
#pragma once

#include "user_stack.bpf.h"
#include "wait.bpf.h"
#include "wait_object.bpf.h"

#define EAGAIN 11

/* Scratch space: one for each CPU, and then the iterator's. User space sets the number. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, uint32_t);
	__type(value, struct object_search);
} searches SEC(".maps");

/*
 * Sends the object of a wait, if it has one, ahead of the wait's own record. `slot` is in
 * `searches`.
 */
static __always_inline void send_object(const struct wait_record *wait, struct task_struct *task,
					const struct task_storage *storage, uint32_t slot)
{
	if (wait->type > STATE_UNINTERRUPTIBLE || storage->futex.hint || !has_user_stack(task))
		return;

	struct object_search *search = bpf_map_lookup_elem(&searches, &slot);
	bool is_open = wait->kind == RECORD_STACK;

	if (!search)
		return;
	/* A wait that is still open may turn out to be long. */
	find_object(search, task, wait->end_ns - wait->start_ns + (is_open ? LONG_WAIT_NS : 0),
		    is_open ? ITEMS_IN_ITERATOR : ITEMS_IN_HOOK);
	find_retried_lock(search, &storage->refused_lock, wait->start_ns);
	if (search->record.type == OBJECT_NONE)
		return;
	search->record.tid = wait->task.tid;
	search->record.start_ns = wait->start_ns;
	if (!is_open && wait->waker.context == CONTEXT_SOFTIRQ)
		search->record.sender = storage->sender;
	ring_send(&search->record, sizeof(search->record));
}

/*
 * A packet from this machine is most often delivered by a softirq on its sender's own stack. But a
 * softirq can land on any task, so user space compares the two sockets' positions.
 */
static OUT_OF_LINE void note_sender(struct task_storage *woken, struct task_struct *task)
{
	const struct file *file = (const void *)file_at(
		task, (uint32_t)READ_ONCE(saved_registers(task)[REGISTER_ADDRESS]));
	struct sender *sender = &woken->sender;

	sender->pid = 0;
	if (file_format(file) != S_IFSOCK || type_of_socket(socket_of(file)) != OBJECT_TCP)
		return;
	sender->position = tcp_origin((const void *)socket_of(file));
	sender->pid = pid_in_own_namespace(task->group_leader);
	sender->tid = pid_in_own_namespace(task);
	bpf_probe_read_kernel(sender->process, COMM_SIZE, task->group_leader->comm);
}

static __always_inline int note_lock_result(const void *lock, int result)
{
	struct task_storage *storage = storage_of(bpf_get_current_task_btf());

	if (!storage || !lock)
		return 0;
	if (result != -EAGAIN) {
		/* Between attempts, a program may give back the locks that it did get. */
		if (LOCK_FIELD(lock, type) != F_UNLCK)
			storage->refused_lock.time_ns = 0;
		return 0;
	}

	const struct file *file = LOCK_FIELD(lock, file);

	storage->refused_lock.time_ns = bpf_ktime_get_ns();
	storage->refused_lock.file = (uint64_t)file;
	storage->refused_lock.mount = (uint64_t)BPF_CORE_READ(file, f_path.mnt);
	storage->refused_lock.dentry = (uint64_t)BPF_CORE_READ(file, f_path.dentry);
	return 0;
}

SEC("tp_btf/posix_lock_inode")
int BPF_PROG(on_posix_lock, struct inode *inode, struct file_lock *lock, int result)
{
	return note_lock_result(lock, result);
}

SEC("tp_btf/flock_lock_inode")
int BPF_PROG(on_flock, struct inode *inode, struct file_lock *lock, int result)
{
	return note_lock_result(lock, result);
}
