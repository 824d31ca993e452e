/* Asks what this kernel and these privileges allow. */
#include "collect/features.h"

#include <bpf/btf.h>
#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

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
	return features->btf ||
	       fail(error,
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

bool check_tracing(struct features *features, const char *const *tracepoints, struct error *error)
{
	if (!check_privileges(error) || !check_btf(features, error))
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

#if defined(__x86_64__)

#define CPUID_IS_GUEST (1U << 31)
#define HYPERVISOR_LEAF 0x40000000
#define KVM_PV_UNHALT (1U << 7)
#define KVM_DEDICATED_CPUS 1U

bool spinlocks_are_traced(void)
{
	uint32_t eax, ebx, ecx, edx, vendor[3];

	__cpuid(1, eax, ebx, ecx, edx);
	if (!(ecx & CPUID_IS_GUEST))
		return true;
	__cpuid(HYPERVISOR_LEAF, eax, vendor[0], vendor[1], vendor[2]);
	if (memcmp(vendor, "KVMKVMKVM", strlen("KVMKVMKVM")) != 0)
		return !memcmp(vendor, "XenVMMXenVMM", sizeof(vendor)) ||
		       !memcmp(vendor, "Microsoft Hv", sizeof(vendor));
	__cpuid(HYPERVISOR_LEAF + 1, eax, ebx, ecx, edx);
	return (eax & KVM_PV_UNHALT) || (edx & KVM_DEDICATED_CPUS);
}

#else

bool spinlocks_are_traced(void)
{
	return true;
}

#endif
