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
 *
 * Of a set, the file that matters most is chosen: see rank_of_use().
 */
#pragma once

#include "socket_object.bpf.h"

#define READY_ITEMS 4
/* Shorter waits are many, and are not worth a search of a set's tree or for a mount. */
#define LONG_WAIT_NS 5000000
#define ITEMS_IN_HOOK 32
#define ITEMS_IN_ITERATOR 512
/* A poll for no more than this is a read with a time-out, and perhaps a way to cancel it. */
#define FEW_DESCRIPTORS 2
#define SMALLEST_PAGE 4096

/* What a callback of bpf_loop() returns. Plain loops this long would take the verifier 40 ms. */
enum {
	LOOP_CONTINUE,
	LOOP_BREAK
};

/* The stack is searched from its base, since deeper words may be left from earlier calls. */
static __always_inline uint32_t index_from_base(uint32_t count)
{
	return SEARCHED_STACK_WORDS - 1 - count;
}

static __always_inline uint64_t word_at(const struct object_search *search, uint64_t index)
{
	barrier_var(index);
	return index < SEARCHED_STACK_WORDS ? search->words[index] : 0;
}

/* The saved registers are at the base of the kernel stack. */
static __always_inline void copy_kernel_stack(struct object_search *search)
{
	bpf_probe_read_kernel(search->words, sizeof(search->words),
			      (const void *)search->words_address);
}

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

/* Work that is outstanding comes before a client, and a client before anything else. */
static __always_inline uint32_t rank_of_use(enum object_use use, bool is_ready)
{
	if (use == USE_REPLY || use == USE_CONNECT || use == USE_WRITE)
		return 6 + is_ready;
	if (use == USE_REQUEST || use == USE_SUBSCRIPTION)
		return use == USE_REQUEST ? 4 + is_ready : 5;
	return use == USE_READ ? 2 + is_ready : 1;
}

VERIFIED_ONCE int consider_file(struct object_search *search, uint64_t address, uint32_t wanting)
{
	const struct file *file = (const void *)address;
	uint32_t format = file_format(file);
	enum object_use use = USE_OTHER;

	if (!search || !file)
		return 0;
	if (format == S_IFSOCK)
		use = use_of_socket((uint64_t)socket_of(file), wanting, search->waited_ns);
	else if (format == S_IFIFO || format == S_IFCHR)
		use = wanting & WANTS_ROOM ? USE_WRITE : USE_READ;

	uint32_t score = rank_of_use(use, wanting & WANTED_HAS_COME);

	if (score <= search->best_score)
		return 0;
	search->best_score = score;
	search->best_file = address;
	search->record.use = use;
	search->record.has_ended_wait =
		(wanting & WANTED_HAS_COME) || !(wanting & WANTS_ANY_OF_MANY);
	return 0;
}

static __always_inline uint32_t slots_in_pipe(const struct file *file)
{
	const struct pipe_inode_info *pipe = BPF_CORE_READ(file, private_data);

	return BPF_CORE_READ(pipe, head) - BPF_CORE_READ(pipe, tail);
}

VERIFIED_ONCE int is_backed_up(uint64_t address)
{
	const struct file *file = (const void *)address;
	const struct pipe_inode_info *pipe = BPF_CORE_READ(file, private_data);

	if (file_format(file) == S_IFSOCK)
		return socket_is_backed_up(socket_of(file));
	return file_format(file) == S_IFIFO &&
	       slots_in_pipe(file) >= BPF_CORE_READ(pipe, max_usage);
}

/*
 * Of a file that is ready, and that its reader may have emptied already. A pipe wakes its writers
 * only if it was full. A unix socket wakes them at any read, but remembers having been full.
 */
static __always_inline bool was_full(const struct file *file)
{
	const struct socket *socket = BPF_CORE_READ(file, private_data);

	if (file_format(file) != S_IFSOCK)
		return !(BPF_CORE_READ(file, f_mode) & FMODE_READ);
	return (BPF_CORE_READ(socket, flags) & SOCK_NOSPACE) &&
	       !BPF_CORE_READ(socket, sk, sk_receive_queue.qlen);
}

/* An edge-triggered loop, such as Go's, always asks for room, whether it lacks any or not. */
VERIFIED_ONCE int consider_item(struct object_search *search, uint64_t address, uint32_t wanting)
{
	const struct epitem *item = (const void *)address;
	const struct file *file = BPF_CORE_READ(item, ffd.file);
	uint32_t events = BPF_CORE_READ(item, event.events);

	if (!(events & POLLOUT) || !(BPF_CORE_READ(file, f_mode) & FMODE_WRITE))
		return consider_file(search, (uint64_t)file, wanting);
	if (!(events & EPOLLET) || is_backed_up((uint64_t)file) ||
	    ((wanting & WANTED_HAS_COME) && was_full(file)))
		wanting |= WANTS_ROOM;
	return consider_file(search, (uint64_t)file, wanting);
}

static __always_inline void push_node(struct object_search *search, const struct rb_node *node)
{
	uint64_t count = READ_ONCE(search->pending_nodes);

	if (!node || count >= SEARCHED_STACK_WORDS)
		return;
	search->words[count] = (uint64_t)node;
	search->pending_nodes = (uint32_t)count + 1;
}

static long visit_next_node(uint32_t count, struct object_search **context)
{
	struct object_search *search = *context;

	if (!search->pending_nodes || search->best_score >= rank_of_use(USE_REPLY, false))
		return LOOP_BREAK;

	const struct rb_node *node = (const void *)word_at(search, --search->pending_nodes);

	push_node(search, BPF_CORE_READ(node, rb_left));
	push_node(search, BPF_CORE_READ(node, rb_right));
	consider_item(search, (uint64_t)node, WANTS_ANY_OF_MANY);
	return LOOP_CONTINUE;
}

VERIFIED_ONCE int search_epoll(struct object_search *search, uint64_t file, uint32_t items)
{
	const struct eventpoll *set = BPF_CORE_READ((const struct file *)file, private_data);
	const struct list_head *head =
		(const void *)set + bpf_core_field_offset(struct eventpoll, rdllist);
	const struct list_head *ready = BPF_CORE_READ(head, next);

	if (!search || !set)
		return 0;
	search->record.flags |= OBJECT_IN_EVENT_LOOP;
	for (int i = 0; i < READY_ITEMS && ready && ready != head; i++) {
		const struct epitem *item = CONTAINER_OF(ready, struct epitem, rdllink);

		consider_item(search, (uint64_t)item, WANTS_ANY_OF_MANY | WANTED_HAS_COME);
		ready = BPF_CORE_READ(ready, next);
	}
	search->pending_nodes = 0;
	push_node(search, BPF_CORE_READ(set, rbr.rb_root.rb_node));
	bpf_loop(items, visit_next_node, &search, 0);
	return 0;
}

/* A poll's table names its task, and its first entry points back to it. */
static long find_poll_table(uint32_t count, struct object_search **context)
{
	uint32_t task = bpf_core_field_offset(struct poll_wqueues, polling_task) / sizeof(uint64_t);
	uint32_t self = bpf_core_field_offset(struct poll_wqueues, inline_entries[0].wait.private) /
			sizeof(uint64_t);
	struct object_search *search = *context;
	uint32_t index = index_from_base(count);
	uint64_t address = search->words_address + index * sizeof(uint64_t);

	if (word_at(search, index + task) != search->task ||
	    word_at(search, index + self) != address)
		return LOOP_CONTINUE;
	search->poll_table = address;
	return LOOP_BREAK;
}

/* It sees only the first entries. The rest are in pages of their own. */
VERIFIED_ONCE int search_poll(struct object_search *search)
{
	if (!search)
		return 0;
	search->poll_table = 0;
	copy_kernel_stack(search);
	bpf_loop(SEARCHED_STACK_WORDS, find_poll_table, &search, 0);

	uint64_t table = search->poll_table;
	uint64_t entries = table + bpf_core_field_offset(struct poll_wqueues, inline_entries);
	int count = BPF_CORE_READ((const struct poll_wqueues *)table, inline_index);
	uint32_t wanting = count == 1 ? WANTS_THIS_ALONE : 0;

	if (count > FEW_DESCRIPTORS) {
		search->record.flags |= OBJECT_IN_EVENT_LOOP;
		wanting = WANTS_ANY_OF_MANY;
	}
	for (int i = 0; i < POLL_INLINE_ENTRIES && i < count; i++) {
		const struct poll_table_entry *entry =
			(const void *)(entries + i * bpf_core_type_size(struct poll_table_entry));

		consider_file(search, (uint64_t)BPF_CORE_READ(entry, filp),
			      wanting | (BPF_CORE_READ(entry, key) & POLLOUT ? WANTS_ROOM : 0));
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

	if (!system || BPF_CORE_READ(root, d_sb) != system || !flags_of_file_system(system))
		return LOOP_CONTINUE;
	/* It is most often the first half of a struct path. */
	describe_path(&search->record, (uint64_t)mount,
		      (uint64_t)(BPF_CORE_READ(next, d_sb) == system ? next : root));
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
