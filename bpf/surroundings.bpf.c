/*
 * Iterators that look beyond the target, at those that it may be waiting for. They run only when
 * user space reads them, and read only what the kernel knows of a task: no memory of its own.
 *
 *   sum_task      each thread's running time and disk traffic, to find who takes a CPU or a disk
 *   look_at_task  what each thread of one process is blocked on
 *   find_ends     which processes have the other ends of some pipes, sockets and locks. The files
 *                 are compared here, so nothing is told of any other
 */
#include "surroundings.h"

#include "task_state.bpf.h"
#include "tasks.bpf.h"
#include "wait_object.bpf.h"

#define FUSE_DEVICE (10 << 20 | 229)

char LICENSE[] SEC("license") = "GPL";

FIXED_AT_LOAD struct own_namespace own_namespace = { 0 };
#define OWN_NAMESPACE own_namespace
FIXED_AT_LOAD uint64_t cgroup_id = 0;
FIXED_AT_LOAD uint32_t cgroup_hierarchy = 0;

/* A set. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, WANTED_END_LIMIT);
	__type(key, struct other_end);
	__type(value, uint8_t);
} wanted_ends SEC(".maps");

/* Scratch space. Only one reader runs the iterators. */
struct object_search search_of_iterator;
struct task_state state_of_iterator;

static __always_inline uint32_t parent_of(const struct task_struct *task)
{
	return pid_in_own_namespace(BPF_CORE_READ(task, real_parent, group_leader));
}

static __always_inline void add_ended_threads(struct task_totals *totals,
					      const struct signal_struct *group)
{
	totals->childrens_running_ns = BPF_CORE_READ(group, cutime) + BPF_CORE_READ(group, cstime);
	totals->running_ns +=
		BPF_CORE_READ(group, sum_sched_runtime) + totals->childrens_running_ns;
	if (bpf_core_field_exists(group->ioac.read_bytes))
		totals->disk_bytes += BPF_CORE_READ(group, ioac.read_bytes) +
				      BPF_CORE_READ(group, ioac.write_bytes);
}

SEC("iter/task")
int sum_task(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct task_totals totals;

	if (!task)
		return 0;

	const struct task_storage *storage = storage_of(task);

	__builtin_memset(&totals, 0, sizeof(totals));
	totals.pid = pid_in_own_namespace(task->group_leader);
	totals.tid = pid_in_own_namespace(task);
	totals.parent = parent_of(task);
	totals.cpu = task->thread_info.cpu;
	totals.born_ns = task->start_time;
	totals.running_ns = task->se.sum_exec_runtime;
	totals.is_target = storage && is_in_target(task, storage, cgroup_hierarchy, cgroup_id);
	totals.is_kernel_thread = task->flags & PF_KTHREAD;
	if (bpf_core_field_exists(task->ioac.read_bytes))
		totals.disk_bytes = task->ioac.read_bytes + task->ioac.write_bytes;
	if (task->pid == task->tgid)
		add_ended_threads(&totals, BPF_CORE_READ(task, signal));
	bpf_probe_read_kernel(totals.process, COMM_SIZE, task->group_leader->comm);
	bpf_seq_write(context->meta->seq, &totals, sizeof(totals));
	return 0;
}

SEC("iter/task")
int look_at_task(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct task_state *seen = &state_of_iterator;

	if (!task || task->exit_state || (task->flags & PF_KTHREAD))
		return 0;
	seen->pid = pid_in_own_namespace(task->group_leader);
	seen->tid = pid_in_own_namespace(task);
	seen->born_ns = task->start_time;
	seen->running_ns = task->se.sum_exec_runtime;
	seen->state = classify_state(task, task->__state);
	seen->is_frozen = seen->state == STATE_STOPPED && !(task->__state & TASK_STOPPED_OR_TRACED);
	seen->awaits_io = is_in_iowait(task);
	bpf_probe_read_kernel(seen->comm, COMM_SIZE, task->comm);
	bpf_probe_read_kernel(seen->process, COMM_SIZE, task->group_leader->comm);
	seen->object.type = OBJECT_NONE;
	seen->object.call = IN_OTHER_CALL;
	if (seen->state <= STATE_UNINTERRUPTIBLE) {
		find_object(&search_of_iterator, task, LONG_WAIT_NS, ITEMS_IN_ITERATOR);
		if (search_of_iterator.record.call == IN_TRANSFER && transfer_awaits_source(task))
			find_source_of_transfer(&search_of_iterator, task);
		bpf_probe_read_kernel(&seen->object, sizeof(seen->object),
				      &search_of_iterator.record);
	}
	bpf_seq_write(context->meta->seq, seen, sizeof(*seen));
	return 0;
}

static __always_inline void report_if_wanted(struct bpf_iter__task_file *context,
					     const struct task_struct *task,
					     struct end_holder *holder, uint64_t kind, uint64_t id)
{
	holder->end = (struct other_end){ .kind = kind, .id = id };
	if (!bpf_map_lookup_elem(&wanted_ends, &holder->end))
		return;
	holder->descriptor = context->fd;
	holder->initial_pid = (uint32_t)task->tgid;
	holder->running_ns = task->se.sum_exec_runtime;
	bpf_probe_read_kernel(holder->process, COMM_SIZE, task->group_leader->comm);
	bpf_seq_write(context->meta->seq, holder, sizeof(*holder));
}

static __always_inline struct other_end end_of_socket(const struct sock *socket,
						      struct end_holder *holder)
{
	enum object_type type = type_of_socket(socket);
	bool listens = BPF_CORE_READ(socket, __sk_common.skc_state) == TCP_LISTEN;
	uint16_t port = BPF_CORE_READ(socket, __sk_common.skc_num);

	if (type == OBJECT_UNIX && listens)
		return (struct other_end){
			END_UNIX_LISTENER, (uint64_t)BPF_CORE_READ((struct unix_sock *)socket, addr)
		};
	if (type == OBJECT_UNIX)
		return (struct other_end){ END_UNIX_SOCKET, (uint64_t)socket };
	if (type == OBJECT_UDP || (type == OBJECT_TCP && listens))
		return (struct other_end){ END_PORT, port_id_beside(socket, port) };
	if (type != OBJECT_TCP)
		return (struct other_end){ END_NONE, 0 };
	holder->origin = tcp_origin((const void *)socket);
	if (serves_tcp(socket))
		return (struct other_end){ END_TCP_SERVER, remote_port(socket) };
	return (struct other_end){ END_TCP_CLIENT, port };
}

SEC("iter/task_file")
int find_ends(struct bpf_iter__task_file *context)
{
	const struct task_struct *task = context->task;
	const struct file *file = context->file;
	struct end_holder holder = { 0 };

	if (!task || !file)
		return 0;

	const struct inode *inode = BPF_CORE_READ(file, f_inode);
	uint32_t format = file_format(file), device = BPF_CORE_READ(inode, i_rdev);

	holder.pid = pid_in_own_namespace(task->group_leader);
	holder.parent = parent_of(task);
	if (format == S_IFSOCK) {
		struct other_end end = end_of_socket(socket_of(file), &holder);

		report_if_wanted(context, task, &holder, end.kind, end.id);
	} else if (format == S_IFIFO) {
		if (file->f_mode & FMODE_READ)
			report_if_wanted(context, task, &holder, END_PIPE_READER, (uint64_t)inode);
		if (file->f_mode & FMODE_WRITE)
			report_if_wanted(context, task, &holder, END_PIPE_WRITER, (uint64_t)inode);
	} else if (format == S_IFCHR && device == FUSE_DEVICE) {
		report_if_wanted(context, task, &holder, END_FUSE_SERVER, 0);
	} else {
		if (format != S_IFBLK)
			device = BPF_CORE_READ(inode, i_sb, s_dev);
		report_if_wanted(context, task, &holder, END_LOCK_HOLDER, (uint64_t)file);
		report_if_wanted(context, task, &holder, END_DEVICE_USER,
				 device_user_id(device, holder.pid));
		report_if_wanted(context, task, &holder, END_DEVICE_USER,
				 device_user_id(device, holder.parent));
	}
	return 0;
}

struct kmem_cache {
	const char *name;
} __attribute__((preserve_access_index));

extern struct kmem_cache *bpf_get_kmem_cache(uint64_t address) __ksym __weak;

/* Says which slab cache a kernel lock lies in. It needs Linux 6.13, and is loaded only there. */
SEC("syscall")
int name_slab(struct slab_query *query)
{
	const struct kmem_cache *cache = bpf_get_kmem_cache(query->address);

	if (cache)
		bpf_probe_read_kernel_str(query->cache, sizeof(query->cache), cache->name);
	return 0;
}
