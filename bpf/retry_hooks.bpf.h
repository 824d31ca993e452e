/* Notes what a task has just been refused, so that a sleep which follows has that as its object. */
#pragma once

#include "wait.bpf.h"
#include "wait_object.bpf.h"

#define EAGAIN 11
/* A sleep that begins so soon after a refusal is taken for a pause before the next attempt. */
#define RETRY_WITHIN_NS 5000000

static __always_inline bool follows_failure_to_connect(const struct task_storage *storage,
						       uint64_t start_ns)
{
	return start_ns - storage->connection.failed_ns <= RETRY_WITHIN_NS;
}

/*
 * Follows find_object(). An event loop pauses in its poll, and a runtime on a futex. But a lock is
 * often tried in passing, so only a plain sleep is a pause for that.
 */
static __always_inline void find_what_is_retried(struct object_search *search,
						 const struct task_storage *storage,
						 const struct wait_record *wait)
{
	uint64_t start_ns = wait->start_ns;
	const struct refused_lock *lock = &storage->refused_lock;
	const struct connection_attempt *connection = &storage->connection;
	struct object_record *record = &search->record;
	bool sleeps = record->type == OBJECT_NONE &&
		      (record->call == IN_SLEEP || record->call == IN_POLL);
	bool idles = record->call == IN_FUTEX ||
		     ((record->flags & OBJECT_IN_EVENT_LOOP) &&
		      (record->type == OBJECT_NONE || record->use == USE_REQUEST));
	bool was_given_work = wait->kind != RECORD_STACK &&
			      (record->has_ended_wait || wait->waker.context == CONTEXT_TASK);

	if (sleeps && start_ns - lock->time_ns <= RETRY_WITHIN_NS) {
		record->use = USE_LOCK_RETRY;
		search->wanted_bytes = lock->bytes;
		describe_path(record, lock->mount, lock->dentry);
		find_lock_holder(search, lock->dentry, lock->file);
	} else if ((sleeps || (idles && !was_given_work)) &&
		   follows_failure_to_connect(storage, start_ns)) {
		begin_record(search, IN_SLEEP);
		record->flags = sleeps ? 0 : OBJECT_IN_EVENT_LOOP;
		record->type = OBJECT_TCP;
		record->use = USE_CONNECT_RETRY;
		record->remote = connection->server;
		record->is_ipv6 = connection->is_ipv6;
	}
}

static __always_inline int note_lock_result(const struct file_lock *lock, int result)
{
	METER_HOOK(HOOKS_OF_FILE_LOCKS);
	struct task_storage *storage = storage_of(bpf_get_current_task_btf());

	if (!storage || !lock)
		return 0;

	struct refused_lock *refused = &storage->refused_lock;

	if (result != -EAGAIN) {
		/* Between attempts, a program may give back the locks that it did get. */
		if (LOCK_FIELD(lock, type) != F_UNLCK)
			refused->time_ns = 0;
		return 0;
	}

	const struct file *file = LOCK_FIELD(lock, file);

	refused->time_ns = bpf_ktime_get_ns();
	refused->file = (uint64_t)file;
	refused->mount = (uint64_t)BPF_CORE_READ(file, f_path.mnt);
	refused->dentry = (uint64_t)BPF_CORE_READ(file, f_path.dentry);
	refused->bytes.first = BPF_CORE_READ(lock, fl_start);
	refused->bytes.last = BPF_CORE_READ(lock, fl_end);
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

/* The refusal itself comes in a softirq, on any task. These two run on the one that connects. */
SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_socket_state, const struct sock *socket, int old_state, int new_state)
{
	METER_HOOK(HOOKS_OF_SOCKETS);
	struct task_storage *storage =
		new_state == TCP_SYN_SENT ? storage_of(bpf_get_current_task_btf()) : NULL;

	if (!storage)
		return 0;
	storage->connection.socket = (uint64_t)socket;
	storage->connection.failed_ns = 0;
	storage->connection.is_ipv6 = read_remote_address(&storage->connection.server, socket);
	return 0;
}

SEC("tp_btf/tcp_destroy_sock")
int BPF_PROG(on_socket_destroyed, struct sock *socket)
{
	METER_HOOK(HOOKS_OF_SOCKETS);
	struct task_storage *storage = storage_of(bpf_get_current_task_btf());

	if (!storage || storage->connection.socket != (uint64_t)socket)
		return 0;
	storage->connection.socket = 0;
	/* Its SYN would count as one byte. An accepted socket may have a freed one's address. */
	if (!BPF_CORE_READ((const struct tcp_sock *)socket, bytes_acked) && !serves_tcp(socket))
		storage->connection.failed_ns = bpf_ktime_get_ns();
	return 0;
}
