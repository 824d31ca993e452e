/*
 * Marks the targets, by creating task storage for them. The collectors' hooks never allocate, and
 * take a task that has no storage to be outside the target.
 *
 * A task iterator marks the tasks that exist, and a hook on fork marks the children of targets.
 * User space runs the iterator once before it attaches the hook and once after, so that no fork
 * falls between them. It then sets `complete`, and later runs only list the targets.
 *
 * The gate lets a perf event of a whole CPU sample only the tasks that are marked.
 *
 * The state is the rule and the list that user space sets, and a count of failed allocations, which
 * it reports as lost events.
 */
#include "tasks.bpf.h"
#include "hook_meter.bpf.h"

#define ANCESTORS 256

char LICENSE[] SEC("license") = "GPL";

FIXED_AT_LOAD uint32_t marking_rule = MARK_ALL;
FIXED_AT_LOAD uint64_t cgroup_id = 0;
FIXED_AT_LOAD uint32_t cgroup_hierarchy = 0;

/* pxtop's namespace and process. The iterator finds them, since it runs in pxtop's own context. */
struct own_namespace own_namespace;
#define OWN_NAMESPACE own_namespace
int32_t own_tgid;

/* Once this is set, only forks mark tasks: a listed pid may have been reused by another process. */
bool complete;
/* While it is set, the iterator adds this process and its descendants to the target. */
uint32_t followed_pid;
uint64_t failures; /* tasks whose storage could not be allocated */

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct listed_task);
	__type(value, uint8_t);
} listed SEC(".maps");

enum program {
	BY_ITERATOR,
	BY_FORK,
	PROGRAMS
};

/*
 * Where a task's first storage is prepared, since it is too large for the BPF stack. Each program
 * has its own: one does not run twice at once on a CPU, but the two may.
 */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, PROGRAMS);
	__type(key, uint32_t);
	__type(value, struct task_storage);
} initial_storage SEC(".maps");

static __always_inline bool is_listed(uint32_t number, bool is_thread)
{
	struct listed_task key = { .number = number, .is_thread = is_thread };

	return bpf_map_lookup_elem(&listed, &key);
}

static __always_inline bool descends_from_listed(const struct task_struct *task)
{
	task = BPF_CORE_READ(task, group_leader);
	for (int i = 0; i < ANCESTORS; i++) {
		uint32_t number = pid_in_own_namespace(task);

		if (!number)
			break;
		if (followed_pid ? number == followed_pid : is_listed(number, false))
			return true;
		task = BPF_CORE_READ(task, real_parent, group_leader);
	}
	return false;
}

/*
 * Returns NULL for pxtop itself, for a task outside its pid namespace, and if the kernel cannot
 * allocate.
 */
static __always_inline struct task_storage *mark_task(struct task_struct *task, bool inherited,
						      uint32_t program, uint64_t followed_ns)
{
	struct task_storage *initial = bpf_map_lookup_elem(&initial_storage, &program);
	uint32_t tid = pid_in_own_namespace(task);

	if (!initial || !tid || task->tgid == own_tgid)
		return NULL;

	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid own = upid_at(pid, BPF_CORE_READ(pid, level));
	struct pid_namespace *namespace = own.ns;

	initial->inherited = inherited;
	initial->pid = pid_in_own_namespace(task->group_leader);
	initial->tid = tid;
	initial->namespace = BPF_CORE_READ(namespace, ns.inum);
	initial->namespace_tid = (uint32_t)own.nr;
	initial->born_ns = task->start_time;
	initial->followed_ns = followed_ns;

	struct task_storage *storage =
		bpf_task_storage_get(&shared_tasks, task, initial, BPF_LOCAL_STORAGE_GET_F_CREATE);

	/* The fork hook and the iterator may both reach a new task, and one of them then fails. */
	if (!storage)
		storage = storage_of(task);
	if (!storage)
		__sync_fetch_and_add(&failures, 1);
	return storage;
}

/* NULL if it was a target already. */
static __always_inline struct task_storage *follow_task(struct task_struct *task)
{
	struct task_storage *storage = storage_of(task);

	if (!descends_from_listed(task) ||
	    (storage && is_in_target(task, storage, cgroup_hierarchy, cgroup_id)))
		return NULL;
	if (!storage)
		storage = mark_task(task, true, BY_ITERATOR, bpf_ktime_get_ns());
	if (!storage)
		return NULL;
	storage->followed_ns = bpf_ktime_get_ns();
	/* It was outside the cgroup. The scheduler's iterator will now open its wait. */
	__sync_val_compare_and_swap(&storage->open, OPEN_IGNORED, 0);
	return storage;
}

SEC("iter/task")
int mark_existing(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct task_storage *storage = NULL;

	if (!own_namespace.address) {
		const struct task_struct *self = (const void *)bpf_get_current_task();
		const struct pid *pid = BPF_CORE_READ(self, thread_pid);

		own_tgid = BPF_CORE_READ(self, tgid);
		own_namespace.level = BPF_CORE_READ(pid, level);
		own_namespace.address = (uint64_t)upid_at(pid, own_namespace.level).ns;
	}
	if (!task || task->exit_state)
		return 0;
	if (followed_pid)
		storage = follow_task(task);
	else if (complete)
		storage = storage_of(task);
	else if (marking_rule == MARK_ALL || descends_from_listed(task))
		storage = mark_task(task, true, BY_ITERATOR, 0);
	else if (is_listed(pid_in_own_namespace(task), true))
		storage = mark_task(task, false, BY_ITERATOR, 0);
	if (storage && !(task->flags & PF_KTHREAD) &&
	    is_in_target(task, storage, cgroup_hierarchy, cgroup_id)) {
		struct target_record record = { .pid = storage->pid, .tid = storage->tid };

		bpf_seq_write(context->meta->seq, &record, sizeof(record));
	}
	return 0;
}

static __always_inline int mark_child(struct task_struct *task)
{
	METER_HOOK(HOOKS_OF_LIFETIMES);
	struct task_struct *parent = bpf_get_current_task_btf();
	const struct task_storage *storage = storage_of(parent);

	/* Only pxtop's main thread starts a command. Its other threads fork only to read files. */
	if (parent->tgid == own_tgid && parent->pid != own_tgid)
		return 0;
	if (marking_rule == MARK_ALL || (storage && storage->inherited) ||
	    (marking_rule == MARK_COMMAND && parent->tgid == own_tgid))
		mark_task(task, true, BY_FORK, storage ? storage->followed_ns : 0);
	return 0;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(mark_forked, struct task_struct *task)
{
	return mark_child(task);
}

/*
 * Loaded in place of the above on PREEMPT_RT. There, storage may come from an allocator that
 * sleeps, which no tracepoint may call.
 */
SEC("fentry/wake_up_new_task")
int BPF_PROG(mark_forked_rt, struct task_struct *task)
{
	return mark_child(task);
}

/*
 * The kernel takes no sample if this returns 0. Like an event of tasks, it leaves out the processes
 * that were added to the target later.
 */
SEC("perf_event")
int gate_samples(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct task_storage *storage = storage_of(task);

	return storage && !storage->followed_ns && in_cgroup(task, cgroup_hierarchy, cgroup_id);
}
