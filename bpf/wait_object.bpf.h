/*
 * Finds the object of a blocked task's wait. No memory of the process is read, so it serves for
 * tasks outside the target too.
 *
 *   a call on a descriptor  the first argument, in the saved registers
 *   splice and its like     either descriptor: see find_source_of_transfer()
 *   epoll                   the set's ready list, and then its tree
 *   poll and select         the table of files that they keep on the kernel stack
 *   a page fault            the struct vm_fault on the kernel stack
 *   a call on a path        the lookup in progress, or else a stalled mount on the kernel stack
 */
#pragma once

#include "poll_object.bpf.h"

/* Shorter waits are many, and are not worth a search of a set's tree or for a mount. */
#define LONG_WAIT_NS 5000000
#define ITEMS_IN_HOOK 32
#define ITEMS_IN_ITERATOR 512
#define SMALLEST_PAGE 4096

VERIFIED_ONCE int describe_file(struct object_search *search, uint64_t address)
{
	const struct file *file = (const void *)address;
	const struct inode *inode = BPF_CORE_READ(file, f_inode);
	uint32_t format = file_format(file);

	if (!search || !inode || BPF_CORE_READ(inode, i_sb, s_magic) == ANON_INODE_FS_MAGIC)
		return 0;

	struct object_record *record = &search->record;
	uint64_t dentry = (uint64_t)BPF_CORE_READ(file, f_path.dentry);

	record->inode = BPF_CORE_READ(inode, i_ino);
	if (format == S_IFSOCK)
		return describe_socket(record, (uint64_t)socket_of(file));
	describe_path(record, (uint64_t)BPF_CORE_READ(file, f_path.mnt), dentry);
	if (record->use == USE_LOCK) {
		find_lock_holder(search, dentry, address);
	} else if (format == S_IFIFO) {
		record->type = OBJECT_PIPE;
		record->end.kind = record->use == USE_WRITE ? END_PIPE_READER : END_PIPE_WRITER;
		record->end.id = (uint64_t)inode;
	} else if (format == S_IFCHR) {
		record->type = OBJECT_CHARACTER_DEVICE;
	} else if (format == S_IFBLK) {
		record->device = BPF_CORE_READ(inode, i_rdev);
	}
	return 0;
}

/* A vm_fault begins with the mapping, two words, the page's address and the exact address. */
static long find_fault(uint32_t count, struct object_search **context)
{
	struct object_search *search = *context;
	uint32_t index = index_from_base(count);
	const struct vm_area_struct *mapping = (const void *)word_at(search, index);
	const struct task_struct *task = (const void *)search->task;
	uint64_t page = word_at(search, index + 3);

	if ((int64_t)page <= 0 || page % SMALLEST_PAGE || (int64_t)mapping >= 0 ||
	    BPF_CORE_READ(mapping, vm_mm) != BPF_CORE_READ(task, mm) ||
	    page < BPF_CORE_READ(mapping, vm_start) || page >= BPF_CORE_READ(mapping, vm_end))
		return LOOP_CONTINUE;
	search->record.use = USE_FAULT;
	search->best_file = (uint64_t)BPF_CORE_READ(mapping, vm_file);
	if (!search->best_file)
		search->record.type = OBJECT_ANONYMOUS_MEMORY;
	return LOOP_BREAK;
}

/* One pointer can agree by chance, as two words of a stack often do. A dentry has several. */
static __always_inline bool is_dentry_of(const struct dentry *dentry,
					 const struct super_block *system)
{
	return BPF_CORE_READ(dentry, d_sb) == system &&
	       BPF_CORE_READ(dentry, d_parent, d_sb) == system;
}

/* Any word may be left from an earlier call, so only a mount that can stall a task is believed. */
static long find_stalled_mount(uint32_t count, struct object_search **context)
{
	struct object_search *search = *context;
	uint32_t index = index_from_base(count);
	const struct vfsmount *mount = (const void *)word_at(search, index);

	if ((int64_t)mount >= 0)
		return LOOP_CONTINUE;

	const struct super_block *system = BPF_CORE_READ(mount, mnt_sb);
	const struct dentry *root = BPF_CORE_READ(mount, mnt_root);
	const struct dentry *next = (const void *)word_at(search, index + 1);

	if (!system || !is_dentry_of(root, system) ||
	    BPF_CORE_READ(root, d_inode, i_sb) != system || !flags_of_file_system(system))
		return LOOP_CONTINUE;
	/* It is most often the first half of a struct path. */
	describe_path(&search->record, (uint64_t)mount,
		      (uint64_t)(is_dentry_of(next, system) ? next : root));
	return LOOP_BREAK;
}

VERIFIED_ONCE int search_kernel_stack(struct object_search *search)
{
	if (!search)
		return 0;
	copy_kernel_stack(search);
	if (search->record.call == IN_FAULT)
		bpf_loop(SEARCHED_STACK_WORDS, find_fault, &search, 0);
	else
		bpf_loop(SEARCHED_STACK_WORDS, find_stalled_mount, &search, 0);
	return 0;
}

static __always_inline void search_call_on_path(struct object_search *search)
{
	const struct task_struct *task = (const void *)search->task;
	const struct nameidata *lookup = BPF_CORE_READ(task, nameidata);

	if (lookup && BPF_CORE_READ(lookup, path.dentry))
		describe_path(&search->record, (uint64_t)BPF_CORE_READ(lookup, path.mnt),
			      (uint64_t)BPF_CORE_READ(lookup, path.dentry));
	else if (search->waited_ns >= LONG_WAIT_NS)
		search_kernel_stack(search);
}

static __always_inline void search_call_on_descriptor(struct object_search *search, uint64_t file)
{
	struct object_record *record = &search->record;
	uint32_t call = record->call;

	if (call == IN_TRANSFER)
		call = record->is_source ? IN_READ : IN_WRITE;
	search->best_file = file;
	record->has_ended_wait = true;
	if (call == IN_READ && file_format((const void *)file) == S_IFSOCK)
		record->use = use_of_socket((uint64_t)socket_of((const void *)file),
					    WANTS_THIS_ALONE, search->waited_ns);
	else if (call == IN_READ)
		record->use = USE_READ;
	else if (call == IN_WRITE)
		record->use = USE_WRITE;
	else if (call == IN_SYNC)
		record->use = USE_SYNC;
	else if (call == IN_LOCK)
		record->use = USE_LOCK;
	else if (call == IN_CONNECT)
		record->use = USE_CONNECT;
}

/* One that is to be given back if its taker dies, by SEM_UNDO, is a lock. Others may be signals. */
static __always_inline void describe_semaphore(struct object_search *search, uint32_t id)
{
	const struct task_struct *task = (const void *)search->task;

	if (!bpf_core_field_exists(task->sysvsem))
		return;

	const char *undos = (const void *)BPF_CORE_READ(task, sysvsem.undo_list);
	const struct list_head *head =
		(const void *)(undos + bpf_core_field_offset(struct sem_undo_list, list_proc));

	if (!undos || BPF_CORE_READ(head, next) == head)
		return;
	search->record.type = OBJECT_SEMAPHORE;
	search->record.use = USE_LOCK;
	search->record.inode = id;
	search->record.has_ended_wait = true;
}

/* `descriptor` is the call's first argument, whatever that is; or one side of a transfer. */
VERIFIED_ONCE int search_call(struct object_search *search, uint32_t descriptor, uint32_t items)
{
	if (!search)
		return 0;

	const struct task_struct *task = (const void *)search->task;

	switch (search->record.call) {
	case IN_FUTEX:
	case IN_SLEEP:
	case IN_CHILD_WAIT:
	case IN_UNTRACED_CALL:
		break;
	case IN_SEMAPHORE:
		describe_semaphore(search, descriptor);
		break;
	case IN_EPOLL:
		search_epoll(search, file_at(task, descriptor),
			     search->waited_ns >= LONG_WAIT_NS ? items : 0);
		break;
	case IN_POLL:
		search_poll(search);
		break;
	case IN_FAULT:
		search_kernel_stack(search);
		break;
	case IN_OTHER_CALL:
		search_call_on_path(search);
		break;
	default:
		search_call_on_descriptor(search, file_at(task, descriptor));
	}
	/* Of a loop's quiet descriptors, none is more its object than another. */
	if ((search->record.flags & OBJECT_IN_EVENT_LOOP) &&
	    search->best_score <= rank_of_use(USE_READ, false))
		return 0;
	if (search->best_file)
		describe_file(search, search->best_file);
	return 0;
}

static __always_inline void begin_record(struct object_search *search, enum call_class call)
{
	__builtin_memset(&search->record, 0, __builtin_offsetof(struct object_record, path));
	search->record.kind = RECORD_OBJECT;
	search->record.call = (uint8_t)call;
	search->best_score = 0;
	search->best_file = 0;
	search->wanted_bytes = WHOLE_FILE;
}

/*
 * Fills in search->record, whose type is OBJECT_NONE if there is no object. The task must be a
 * user's. `items` limits the search of an epoll set. Of a transfer, it gives the destination.
 */
static __always_inline void find_object(struct object_search *search, struct task_struct *task,
					uint64_t waited_ns, uint32_t items)
{
	const uint64_t *registers = saved_registers(task);
	uint32_t descriptor = (uint32_t)READ_ONCE(registers[REGISTER_ADDRESS]);

	begin_record(search, class_of_call(registers));
	search->task = (uint64_t)task;
	search->waited_ns = waited_ns;
	/* The verifier allows no sums on the pointer, until it has been through memory. */
	search->words_address = (uint64_t)registers;
	search->words_address = READ_ONCE(search->words_address) - sizeof(search->words);
	if (READ_ONCE(search->record.call) == IN_TRANSFER)
		descriptor = descriptor_of_transfer(registers, false);
	search_call(search, descriptor, items);
}

/* Follows find_object(). Only the kernel stack tells for sure which of the two was awaited. */
static __always_inline void find_source_of_transfer(struct object_search *search,
						    struct task_struct *task)
{
	begin_record(search, IN_TRANSFER);
	search->record.is_source = true;
	search_call(search, descriptor_of_transfer(saved_registers(task), true), 0);
}

/* A guess, for a task that is still blocked, and of which no stack is taken. */
static __always_inline bool transfer_awaits_source(struct task_struct *task)
{
	const uint64_t *registers = saved_registers(task);
	const struct file *source =
		(const void *)file_at(task, descriptor_of_transfer(registers, true));

	if (file_format(source) == S_IFIFO)
		return !slots_in_pipe(source);
	return file_format(source) == S_IFSOCK &&
	       !is_backed_up(file_at(task, descriptor_of_transfer(registers, false)));
}
