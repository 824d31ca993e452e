/*
 * Names the locks that lie inside other objects, and reads who holds a lock.
 *
 * Only the lock's address is known. An object is recognised by a pointer to itself at a fixed
 * distance from there, so that no pointer of unknown meaning is ever followed.
 */
#pragma once

#include "collector.bpf.h"
#include "tasks.bpf.h"

#define OWNER_FLAGS 0x7
#define MUTEX_HANDED_OVER 0x4 /* to a waiter that has yet to run */
#define RWSEM_READER_OWNED 0x1

#define OBJECT_AT(address, type, lock) ((const type *)((address)-bpf_core_field_offset(type, lock)))

static __always_inline void name_spinlock(struct lock_label *label, uint64_t address,
					  const struct task_struct *task)
{
	const struct rq *queue = OBJECT_AT(address, struct rq, __lock);

	if (OBJECT_AT(address, struct sighand_struct, siglock) == BPF_CORE_READ(task, sighand)) {
		label->name = NAME_SIGLOCK;
		label->address_or_id = pid_in_own_namespace(task->group_leader);
	} else if (bpf_core_field_exists(queue->cfs.rq) && BPF_CORE_READ(queue, cfs.rq) == queue) {
		label->name = NAME_RQ_LOCK;
		label->address_or_id = (uint64_t)BPF_CORE_READ(queue, cpu);
	}
}

static __always_inline void name_rwsem(struct lock_label *label, uint64_t address,
				       const struct task_struct *task)
{
	const struct mm_struct *memory = OBJECT_AT(address, struct mm_struct, mmap_lock),
			       *own = BPF_CORE_READ(task, mm);
	const struct inode *inode = OBJECT_AT(address, struct inode, i_rwsem);

	if (memory == own) {
		label->name = NAME_MMAP_LOCK;
		label->address_or_id = pid_in_own_namespace(task->group_leader);
	} else if (BPF_CORE_READ(inode, i_data.host) == inode) {
		label->name = NAME_I_RWSEM;
		label->address_or_id = BPF_CORE_READ(inode, i_ino);
	} else if (own && bpf_core_field_exists(memory->owner) &&
		   BPF_CORE_READ(memory, task_size) == BPF_CORE_READ(own, task_size) &&
		   BPF_CORE_READ(memory, owner, mm) == memory) {
		/* Another process's, as when ps reads it. */
		label->name = NAME_MMAP_LOCK;
		label->address_or_id =
			pid_in_own_namespace(BPF_CORE_READ(memory, owner, group_leader));
	}
}

static __always_inline bool is_rwsem(uint8_t type)
{
	return (type & ~LOCK_RT) == LOCK_READ || (type & ~LOCK_RT) == LOCK_WRITE;
}

static __always_inline void name_lock(struct lock_label *label, uint64_t address, uint8_t type,
				      const struct task_struct *task)
{
	label->name = NAME_NONE;
	label->address_or_id = 0;
	if (type == LOCK_SPIN)
		name_spinlock(label, address, task);
	else if (is_rwsem(type))
		name_rwsem(label, address, task);
}

/* The task that holds a mutex, or an rwsem for writing; or else 0. Readers are not tracked. */
static __always_inline uint64_t holder_of(uint64_t address, uint8_t type)
{
	const struct mutex *mutex = (const void *)address;
	const struct rw_semaphore *rwsem = (const void *)address;

	if (type == LOCK_MUTEX && bpf_core_field_exists(mutex->owner)) {
		uint64_t word = (uint64_t)BPF_CORE_READ(mutex, owner.counter);

		return word & MUTEX_HANDED_OVER ? 0 : word & ~(uint64_t)OWNER_FLAGS;
	}
	if (!is_rwsem(type) || !bpf_core_field_exists(rwsem->owner))
		return 0;

	uint64_t owner = (uint64_t)BPF_CORE_READ(rwsem, owner.counter);

	return owner & RWSEM_READER_OWNED ? 0 : owner & ~(uint64_t)OWNER_FLAGS;
}

static __always_inline void name_holder(struct culprit_record *owner, uint64_t holder)
{
	const struct task_struct *task = (const void *)holder;

	if (!holder)
		return;
	*owner = (struct culprit_record){ .context = CONTEXT_TASK,
					  .pid = pid_in_own_namespace(
						  BPF_CORE_READ(task, group_leader)),
					  .tid = pid_in_own_namespace(task) };
	bpf_probe_read_kernel(owner->name, COMM_SIZE, task->comm);
}
