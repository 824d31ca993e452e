/*
 * Describes a file: its path, its file system, and who holds its lock. Nothing here takes a lock or
 * a reference, so a file that is renamed or closed meanwhile may get a wrong name.
 */
#pragma once

#include <linux/magic.h>

#include "system_call.bpf.h"

#define PATH_STEPS 32
#define LOCKS_PER_LIST 16

#define CONTAINER_OF(pointer, type, member)                                                        \
	((const type *)((const char *)(pointer)-bpf_core_field_offset(type, member)))

/* Global functions are verified once, and not again for each path that leads to a call. */
#define VERIFIED_ONCE __attribute__((noinline))

VERIFIED_ONCE int add_path_component(struct object_record *record, uint64_t dentry)
{
	if (!record)
		return false;

	uint64_t used = READ_ONCE(record->path_size);

	if (used >= PATH_BYTES)
		return false;

	long size = bpf_probe_read_kernel_str(
		&record->path[used], PATH_COMPONENT_BYTES,
		BPF_CORE_READ((const struct dentry *)dentry, d_name.name));

	if (size <= 0)
		return false;
	record->path_size = (uint16_t)(used + (uint64_t)size);
	return true;
}

static __always_inline uint8_t flags_of_file_system(const struct super_block *system)
{
	uint8_t flags = BPF_CORE_READ(system, s_writers.frozen) ? OBJECT_IS_FROZEN : 0;

	switch ((uint32_t)BPF_CORE_READ(system, s_magic)) {
	case FUSE_SUPER_MAGIC:
		return flags | OBJECT_ON_FUSE;
	case NFS_SUPER_MAGIC:
	case CIFS_SUPER_MAGIC:
	case SMB2_SUPER_MAGIC:
	case CEPH_SUPER_MAGIC:
	case V9FS_MAGIC:
		return flags | OBJECT_ON_NETWORK;
	default:
		return flags;
	}
}

/* The path is from the root of the file's own mount namespace, as its process would name it. */
VERIFIED_ONCE int describe_path(struct object_record *record, uint64_t vfsmount, uint64_t last)
{
	const struct mount *mount = CONTAINER_OF(vfsmount, struct mount, mnt);
	const struct dentry *dentry = (const void *)last;
	const struct super_block *system = BPF_CORE_READ(dentry, d_sb);

	if (!record)
		return 0;
	record->type = OBJECT_FILE;
	record->flags |= flags_of_file_system(system);
	record->device = BPF_CORE_READ(system, s_dev);
	record->below_mount = UINT16_MAX;
	for (int step = 0; step < PATH_STEPS; step++) {
		if (dentry != BPF_CORE_READ(mount, mnt.mnt_root)) {
			if (!add_path_component(record, (uint64_t)dentry))
				break;
			/* A pipe or a memfd has a name, but is in no directory. */
			if (dentry == BPF_CORE_READ(dentry, d_parent))
				break;
			dentry = BPF_CORE_READ(dentry, d_parent);
			continue;
		}
		if (record->below_mount == UINT16_MAX)
			record->below_mount = record->path_size;
		if (mount == BPF_CORE_READ(mount, mnt_parent)) {
			record->path_is_whole = true;
			break;
		}
		dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		mount = BPF_CORE_READ(mount, mnt_parent);
	}
	return 0;
}

/* Linux 6.9 moved a lock's fields into a structure of their own. */
#define HAS_LOCK_CORE bpf_core_type_exists(struct file_lock_core)
#define LOCK_OFFSET(field)                                                                         \
	(HAS_LOCK_CORE ? bpf_core_field_offset(struct file_lock_core, flc_##field)                 \
		       : bpf_core_field_offset(struct file_lock, fl_##field))
#define LOCK_FIELD(lock, field)                                                                    \
	(HAS_LOCK_CORE ? BPF_CORE_READ((const struct file_lock_core *)(lock), flc_##field)         \
		       : BPF_CORE_READ((const struct file_lock *)(lock), fl_##field))

/* Of the locks that others hold, one that has waiters is the likeliest, and then a writer's. */
VERIFIED_ONCE int consider_lock(struct object_search *search, uint64_t lock, uint64_t own_file)
{
	if (!search)
		return 0;

	const struct list_head *waiters = (const void *)(lock + LOCK_OFFSET(blocked_requests));
	uint64_t file = (uint64_t)LOCK_FIELD(lock, file);
	const struct task_struct *task = (const void *)search->task;
	uint32_t score = 1;

	/* A record lock belongs to a table of descriptors, and the other kinds to an open file. */
	if ((uint64_t)LOCK_FIELD(lock, owner) == own_file ||
	    LOCK_FIELD(lock, owner) == BPF_CORE_READ(task, files))
		return 0;
	if (BPF_CORE_READ((const struct file_lock *)lock, fl_end) < search->wanted_bytes.first ||
	    BPF_CORE_READ((const struct file_lock *)lock, fl_start) > search->wanted_bytes.last)
		return 0;
	if (LOCK_FIELD(lock, type) == F_WRLCK)
		score += 1;
	if (BPF_CORE_READ(waiters, next) != waiters)
		score += 2;
	if (score <= search->best_score)
		return 0;
	search->best_score = score;
	search->record.end = (struct other_end){ .kind = END_LOCK_HOLDER, .id = file };
	search->record.lock_taker = (uint32_t)LOCK_FIELD(lock, pid);
	return 0;
}

static __always_inline void consider_locks(struct object_search *search,
					   const struct list_head *head, uint64_t own_file)
{
	const struct list_head *node = BPF_CORE_READ(head, next);

	for (int i = 0; i < LOCKS_PER_LIST && node && node != head; i++) {
		consider_lock(search, (uint64_t)node - LOCK_OFFSET(list), own_file);
		node = BPF_CORE_READ(node, next);
	}
}

/* /proc/locks would say the same of most locks, but reading it stalls all who take one. */
VERIFIED_ONCE int find_lock_holder(struct object_search *search, uint64_t dentry, uint64_t own_file)
{
	const char *locks =
		(const void *)BPF_CORE_READ((const struct dentry *)dentry, d_inode, i_flctx);

	if (!search || !locks)
		return 0;
	search->best_score = 0;
	consider_locks(
		search,
		(const void *)(locks + bpf_core_field_offset(struct file_lock_context, flc_flock)),
		own_file);
	consider_locks(
		search,
		(const void *)(locks + bpf_core_field_offset(struct file_lock_context, flc_posix)),
		own_file);
	return 0;
}
