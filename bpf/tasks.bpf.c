/* Gives a slot to each task of the target: those that exist, and those that they fork. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "tasks.bpf.h"

#define ANCESTORS 256

char LICENSE[] SEC("license") = "GPL";

const volatile uint32_t target_marker = ENROL_ALL;
const volatile uint64_t cgroup_id = 0;
const volatile uint32_t cgroup_hierarchy = 0;

/* Learnt by the iterator, which runs in pxtop's own context. */
struct own_namespace own_namespace;
#define OWN_NAMESPACE own_namespace
int32_t own_tgid;

/* From here on only forks enrol: a listed number may have passed to a stranger. */
bool complete;
uint64_t failures;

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

/* A slot is too large for the stack. A program does not run twice at once on a CPU, but two may. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, PROGRAMS);
	__type(key, uint32_t);
	__type(value, struct task_slot);
} drafts SEC(".maps");

static __always_inline bool is_listed(uint32_t number, bool is_thread)
{
	struct listed_task key = { .number = number, .is_thread = is_thread };

	return bpf_map_lookup_elem(&listed, &key);
}

static __always_inline bool descends_from_listed(const struct task_struct *task)
{
	task = BPF_CORE_READ(task, group_leader);
	for (int i = 0; i < ANCESTORS; i++) {
		uint32_t number = number_of(task);

		if (!number)
			break;
		if (is_listed(number, false))
			return true;
		task = BPF_CORE_READ(task, real_parent, group_leader);
	}
	return false;
}

static __always_inline struct task_slot *enrol(struct task_struct *task, bool inherited,
					       uint32_t program)
{
	struct task_slot *first = bpf_map_lookup_elem(&drafts, &program);
	uint32_t tid = number_of(task);

	if (!first || !tid || task->tgid == own_tgid)
		return NULL;

	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid own = upid_at(pid, BPF_CORE_READ(pid, level));
	struct pid_namespace *namespace = own.ns;

	first->inherited = inherited;
	first->pid = number_of(task->group_leader);
	first->tid = tid;
	first->namespace = BPF_CORE_READ(namespace, ns.inum);
	first->own_tid = (uint32_t)own.nr;
	first->born_ns = task->start_time;

	struct task_slot *slot =
		bpf_task_storage_get(&shared_tasks, task, first, BPF_LOCAL_STORAGE_GET_F_CREATE);

	/* The fork hook and the iterator may both reach a new task, and one of them then fails. */
	if (!slot)
		slot = slot_of(task);
	if (!slot)
		__sync_fetch_and_add(&failures, 1);
	return slot;
}

SEC("iter/task")
int enrol_present(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct task_slot *slot = NULL;

	if (!own_namespace.address) {
		const struct task_struct *self = (const void *)bpf_get_current_task();
		const struct pid *pid = BPF_CORE_READ(self, thread_pid);

		own_tgid = BPF_CORE_READ(self, tgid);
		own_namespace.level = BPF_CORE_READ(pid, level);
		own_namespace.address = (uint64_t)upid_at(pid, own_namespace.level).ns;
	}
	if (!task || task->exit_state)
		return 0;
	if (complete)
		slot = slot_of(task);
	else if (target_marker == ENROL_ALL || descends_from_listed(task))
		slot = enrol(task, true, BY_ITERATOR);
	else if (is_listed(number_of(task), true))
		slot = enrol(task, false, BY_ITERATOR);
	if (slot && !(task->flags & PF_KTHREAD) && in_cgroup(task, cgroup_hierarchy, cgroup_id)) {
		struct enrolled_record record = { .pid = slot->pid, .tid = slot->tid };

		bpf_seq_write(context->meta->seq, &record, sizeof(record));
	}
	return 0;
}

static __always_inline int enrol_child(struct task_struct *task)
{
	struct task_struct *parent = bpf_get_current_task_btf();
	const struct task_slot *slot = slot_of(parent);

	/* Only pxtop's main thread starts a command. What the others fork reads files for it. */
	if (parent->tgid == own_tgid && parent->pid != own_tgid)
		return 0;
	if (target_marker == ENROL_ALL || (slot && slot->inherited) ||
	    (target_marker == ENROL_COMMAND && parent->tgid == own_tgid))
		enrol(task, true, BY_FORK);
	return 0;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(enrol_new, struct task_struct *task)
{
	return enrol_child(task);
}

/* On PREEMPT_RT, storage may come from an allocator that sleeps, which no tracepoint may call. */
SEC("fentry/wake_up_new_task")
int BPF_PROG(enrol_new_on_rt, struct task_struct *task)
{
	return enrol_child(task);
}
