/* Which slow path the kernel's spinlocks take. */
#include "collect/bpf/spinlocks.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"

enum spinlock_path spinlock_path_of(const struct spinlock_setup *setup)
{
	if (setup->hypervisor == HYPERVISOR_NONE || !setup->has_test_and_set)
		return SPINLOCK_NATIVE;
	if (!setup->has_paravirtual)
		return SPINLOCK_TEST_AND_SET;
	/* The code for Hyper-V leaves the test-and-set lock on when it declines. */
	if (setup->has_dedicated_cpus || setup->is_turned_off)
		return setup->hypervisor == HYPERVISOR_HYPER_V ? SPINLOCK_TEST_AND_SET
							       : SPINLOCK_NATIVE;
	return setup->can_wake_cpus ? SPINLOCK_PARAVIRTUAL : SPINLOCK_TEST_AND_SET;
}

const char *spinlock_uncounted_waits(enum spinlock_path path)
{
	switch (path) {
	case SPINLOCK_NATIVE:
		return "a lock's first waiter spins where the kernel has no tracepoint, so a wait "
		       "is counted only if another CPU is already waiting";
	case SPINLOCK_PARAVIRTUAL:
		return NULL;
	case SPINLOCK_TEST_AND_SET:
		return "this guest has no paravirtual spinlocks, so the kernel reports no spinlock "
		       "contention; enable them in the hypervisor";
	default:
		return "without kernel symbols it is unknown whether this guest counts every "
		       "waiter, all but a lock's first, or none";
	}
}

#if defined(__x86_64__)

#include <cpuid.h>

#define CPUID_IS_GUEST (1U << 31)
#define FIRST_HYPERVISOR_LEAF 0x40000000
#define SECOND_HYPERVISOR_LEAF 0x40000100
#define KVM_FEATURES 1 /* these three count from the hypervisor's leaf */
#define HYPER_V_FEATURES 3
#define HYPER_V_HINTS 4
#define KVM_PV_UNHALT (1U << 7)
#define KVM_DEDICATED_CPUS 1U
#define HYPER_V_GUEST_IDLE (1U << 10)
#define HYPER_V_CLUSTER_IPI (1U << 10)

struct leaf {
	uint32_t eax, ebx, ecx, edx;
};

static struct leaf read_leaf(uint32_t number)
{
	struct leaf leaf;

	__cpuid(number, leaf.eax, leaf.ebx, leaf.ecx, leaf.edx);
	return leaf;
}

static bool is_signed_by(uint32_t number, const char *signature)
{
	struct leaf leaf = read_leaf(number);
	uint32_t words[] = { leaf.ebx, leaf.ecx, leaf.edx };

	return !memcmp(words, signature, strlen(signature));
}

static bool was_booted_with(const char *parameter)
{
	scoped_buffer struct buffer line = { 0 };
	word_list words = { 0 };
	bool found = false;

	read_file(&line, "/proc/cmdline");
	words_split(&words, buffer_text(&line), " \n");
	vector_for_each(word, &words)
		found |= !strcmp(*word, parameter);
	words_free(&words);
	return found;
}

static struct spinlock_setup query_hypervisor(uint32_t base)
{
	struct spinlock_setup setup = { .hypervisor = HYPERVISOR_OTHER };

	if (is_signed_by(base, "KVMKVMKVM")) {
		struct leaf features = read_leaf(base + KVM_FEATURES);

		setup.hypervisor = HYPERVISOR_KVM;
		setup.can_wake_cpus = features.eax & KVM_PV_UNHALT;
		setup.has_dedicated_cpus = features.edx & KVM_DEDICATED_CPUS;
		setup.is_turned_off = was_booted_with("nopvspin");
	} else if (is_signed_by(base, "XenVMMXenVMM")) {
		setup.hypervisor = HYPERVISOR_XEN;
		setup.can_wake_cpus = true;
		setup.is_turned_off =
			was_booted_with("nopvspin") || was_booted_with("xen_nopvspin");
	} else if (is_signed_by(base, "Microsoft Hv")) {
		setup.hypervisor = HYPERVISOR_HYPER_V;
		setup.can_wake_cpus =
			(read_leaf(base + HYPER_V_FEATURES).eax & HYPER_V_GUEST_IDLE) &&
			(read_leaf(base + HYPER_V_HINTS).eax & HYPER_V_CLUSTER_IPI);
		setup.is_turned_off = was_booted_with("hv_nopvspin");
	}
	return setup;
}

enum spinlock_path spinlock_path_in_use(struct kernel_symbols *symbols)
{
	if (!(read_leaf(1).ecx & CPUID_IS_GUEST))
		return SPINLOCK_NATIVE;
	if (kernel_symbols_problem(symbols))
		return SPINLOCK_UNKNOWN;

	/* KVM and Xen use the second leaf when they imitate Hyper-V, and Linux prefers them. */
	struct spinlock_setup setup = query_hypervisor(SECOND_HYPERVISOR_LEAF);

	if (setup.hypervisor == HYPERVISOR_OTHER)
		setup = query_hypervisor(FIRST_HYPERVISOR_LEAF);
	setup.has_paravirtual = kernel_symbols_has(symbols, "__pv_queued_spin_lock_slowpath");
	setup.has_test_and_set =
		setup.has_paravirtual || kernel_symbols_has(symbols, "native_pv_lock_init");
	return spinlock_path_of(&setup);
}

#else

enum spinlock_path spinlock_path_in_use(struct kernel_symbols *symbols)
{
	(void)symbols;
	return SPINLOCK_NATIVE;
}

#endif
