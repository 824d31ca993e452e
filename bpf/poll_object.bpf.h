/* Chooses the file that matters most among those of a poll or an epoll set: see rank_of_use(). */
#pragma once

#include "socket_object.bpf.h"
#include "stack_search.bpf.h"

#define READY_ITEMS 4
/* A poll for no more than this is a read with a time-out, and perhaps a way to cancel it. */
#define FEW_DESCRIPTORS 2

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
