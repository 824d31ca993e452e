/* The scheduler collector's use of wait_object.bpf.h, and what only a hook can add to an object. */
#pragma once

#include "retry_hooks.bpf.h"
#include "user_stack.bpf.h"
#include "wait.bpf.h"
#include "wait_object.bpf.h"

/* Scratch space: one for each CPU, and then the iterator's. User space sets the number. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, uint32_t);
	__type(value, struct object_search);
} searches SEC(".maps");

static __always_inline void send_record(struct object_record *record,
					const struct wait_record *wait,
					const struct task_storage *storage)
{
	if (record->type == OBJECT_NONE)
		return;
	record->tid = wait->task.tid;
	record->start_ns = wait->start_ns;
	if (wait->kind != RECORD_STACK && wait->waker.context == CONTEXT_SOFTIRQ)
		record->sender = storage->sender;
	ring_send(record, sizeof(*record));
}

/*
 * Sends the object of a wait, if it has one, ahead of the wait's own record. `slot` is in
 * `searches`.
 */
static __always_inline void send_object(const struct wait_record *wait, struct task_struct *task,
					const struct task_storage *storage, uint32_t slot)
{
	if (wait->type > STATE_UNINTERRUPTIBLE || !has_user_stack(task) ||
	    (storage->futex.hint && !follows_failure_to_connect(storage, wait->start_ns)))
		return;

	struct object_search *search = bpf_map_lookup_elem(&searches, &slot);
	bool is_open = wait->kind == RECORD_STACK;

	if (!search)
		return;
	/* A wait that is still open may turn out to be long. */
	find_object(search, task, wait->end_ns - wait->start_ns + (is_open ? LONG_WAIT_NS : 0),
		    is_open ? ITEMS_IN_ITERATOR : ITEMS_IN_HOOK);
	find_what_is_retried(search, storage, wait);
	send_record(&search->record, wait, storage);
	if (search->record.call != IN_TRANSFER)
		return;
	find_source_of_transfer(search, task);
	send_record(&search->record, wait, storage);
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
