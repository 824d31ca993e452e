/* Gives a slot to each task of the target: those that exist, and those that they fork. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "tasks.bpf.h"

#define ANCESTORS 256

char LICENSE[] SEC("license") = "GPL";

const volatile uint32_t enrolment = ENROL_ALL;
const volatile uint64_t cgroup_id = 0;

/* Learnt by the iterator, which runs in pxtop's own context. */
uint64_t own_namespace;
uint32_t own_level;
int32_t own_tgid;

/* From here on only forks enrol: a listed number may have passed to a stranger. */
bool complete;
uint64_t failures;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct listed_task);
	__type(value, uint8_t);
} listed SEC(".maps");

static __always_inline struct upid upid_at(const struct pid *pid, uint32_t level)
{
	const struct upid *upid = (const void *)pid + bpf_core_field_offset(pid->numbers) +
				  (uint64_t)level * bpf_core_type_size(struct upid);
	struct upid copy;

	bpf_probe_read_kernel(&copy, sizeof(copy), upid);
	return copy;
}

/* The task's number in pxtop's pid namespace, or 0 if it has none there. */
static __always_inline uint32_t number_of(const struct task_struct *task)
{
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);

	if (!pid || BPF_CORE_READ(pid, level) < own_level)
		return 0;

	struct upid upid = upid_at(pid, own_level);

	return (uint64_t)upid.ns == own_namespace ? (uint32_t)upid.nr : 0;
}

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

static __always_inline struct task_slot *enrol(struct task_struct *task, bool inherited)
{
	uint32_t tid = number_of(task);

	if (!tid || task->tgid == own_tgid)
		return NULL;

	struct task_slot first = { .inherited = inherited,
				   .pid = number_of(task->group_leader),
				   .tid = tid,
				   .born_ns = task->start_time };
	struct task_slot *slot =
		bpf_task_storage_get(&shared_tasks, task, &first, BPF_LOCAL_STORAGE_GET_F_CREATE);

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

	if (!own_namespace) {
		const struct task_struct *self = (const void *)bpf_get_current_task();
		const struct pid *pid = BPF_CORE_READ(self, thread_pid);

		own_tgid = BPF_CORE_READ(self, tgid);
		own_level = BPF_CORE_READ(pid, level);
		own_namespace = (uint64_t)upid_at(pid, own_level).ns;
	}
	if (!task || task->exit_state)
		return 0;
	if (complete)
		slot = slot_of(task);
	else if (enrolment == ENROL_ALL || descends_from_listed(task))
		slot = enrol(task, true);
	else if (is_listed(number_of(task), true))
		slot = enrol(task, false);
	if (slot && !(task->flags & PF_KTHREAD) && in_cgroup(task, cgroup_id)) {
		struct enrolled_record record = { .pid = slot->pid, .tid = slot->tid };

		bpf_seq_write(context->meta->seq, &record, sizeof(record));
	}
	return 0;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(enrol_new, struct task_struct *task)
{
	struct task_struct *parent = bpf_get_current_task_btf();
	const struct task_slot *slot = slot_of(parent);

	if (enrolment == ENROL_ALL || (slot && slot->inherited) ||
	    (enrolment == ENROL_COMMAND && parent->tgid == own_tgid))
		enrol(task, true);
	return 0;
}
