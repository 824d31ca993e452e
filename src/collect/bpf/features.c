/* Asks what this kernel and these privileges allow. */
#include "collect/bpf/features.h"

#include <bpf/btf.h>
#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define INITIAL_PID_NAMESPACE 0xeffffffcU

static bool has_capability(uint32_t capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, sets) &&
	       (sets[capability / 32].effective >> (capability % 32) & 1);
}

bool check_privileges(struct error *error)
{
	if (has_capability(CAP_SYS_ADMIN) ||
	    (has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
		return true;
	return fail(error, "no permission to trace the kernel. Run pxtop as root (sudo), or with "
			   "CAP_BPF and CAP_PERFMON");
}

bool check_btf(struct features *features, struct error *error)
{
	if (!features->btf)
		features->btf = btf__parse_raw(KERNEL_BTF);
	if (features->btf)
		return true;
	return fail(error,
		    "the kernel's type information (BTF) cannot be read from " KERNEL_BTF ": %s. "
		    "Use a kernel built with CONFIG_DEBUG_INFO_BTF=y, and mount /sys",
		    strerror(errno));
}

bool has_tracepoint(struct features *features, const char *name)
{
	scoped_free char *type = must_asprintf("btf_trace_%s", strchr(name, ':') + 1);
	struct error ignored;

	return check_btf(features, &ignored) &&
	       btf__find_by_name_kind(features->btf, type, BTF_KIND_TYPEDEF) > 0;
}

/* The name of a member's type, or NULL if there is no such member. */
static const char *type_of_member(const struct btf *btf, const char *structure, const char *name)
{
	int id = btf ? btf__find_by_name_kind(btf, structure, BTF_KIND_STRUCT) : -1;
	const struct btf_type *type = id > 0 ? btf__type_by_id(btf, (uint32_t)id) : NULL;

	for (uint16_t i = 0; type && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];

		if (!strcmp(btf__name_by_offset(btf, member->name_off), name))
			return btf__name_by_offset(btf,
						   btf__type_by_id(btf, member->type)->name_off);
	}
	return NULL;
}

bool is_realtime(struct features *features)
{
	return type_of_member(features->btf, "rw_semaphore", "rwbase");
}

bool accounts_for_steal(struct features *features)
{
	return type_of_member(features->btf, "rq", "prev_steal_time_rq") &&
	       type_of_member(features->btf, "sched_entity", "cfs_rq");
}

bool has_task_counters(struct features *features)
{
	return type_of_member(features->btf, "sched_info", "run_delay") &&
	       type_of_member(features->btf, "sched_entity", "cfs_rq");
}

/*
 * pxtop writes its rings under the scheduler's locks and in hard interrupts, where nothing may
 * sleep.
 */
static bool check_rings(struct features *features, struct error *error)
{
	const char *lock = type_of_member(features->btf, "bpf_ringbuf", "spinlock");

	if (!is_realtime(features) || !lock || strcmp(lock, "spinlock_t") != 0)
		return true;
	return fail(error, "on this PREEMPT_RT kernel, a BPF ring's lock can sleep and hang the "
			   "machine. Use a kernel that has the fix of CVE-2024-50138");
}

bool check_tracing(struct features *features, const char *const *tracepoints, struct error *error)
{
	if (!check_privileges(error) || !check_btf(features, error) ||
	    !check_rings(features, error))
		return false;
	for (; *tracepoints; tracepoints++) {
		if (!has_tracepoint(features, *tracepoints))
			return fail(
				error,
				"this kernel has no tracepoint %s. Use Linux 5.19 or later, built "
				"with CONFIG_BPF_EVENTS=y",
				*tracepoints);
	}
	return true;
}

void features_release(struct features *features)
{
	btf__free(features->btf);
	features->btf = NULL;
}

bool has_perf_kprobes(void)
{
	return !access("/sys/bus/event_source/devices/kprobe/type", R_OK);
}

bool in_initial_pid_namespace(void)
{
	struct stat status;

	return !stat("/proc/self/ns/pid", &status) && status.st_ino == INITIAL_PID_NAMESPACE;
}
