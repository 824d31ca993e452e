/*
 * Which slow path the kernel's spinlocks take, since that decides which waits reach the tracepoint
 * contention_begin. The kernel chooses at boot and does not export its choice, so this repeats the
 * choice from the same inputs.
 */
#pragma once

#include "symbols/kernel/kernel_symbols.h"

enum spinlock_path {
	SPINLOCK_NATIVE,      /* the first waiter spins on the pending bit, before the tracepoint */
	SPINLOCK_PARAVIRTUAL, /* every waiter queues, and so passes it */
	SPINLOCK_TEST_AND_SET, /* virt_spin_lock(), in which none does */
	SPINLOCK_UNKNOWN,
};

enum hypervisor {
	HYPERVISOR_NONE,
	HYPERVISOR_KVM,
	HYPERVISOR_XEN,
	HYPERVISOR_HYPER_V,
	HYPERVISOR_OTHER,
};

struct spinlock_setup {
	enum hypervisor hypervisor;
	bool can_wake_cpus;	 /* the hypervisor has what paravirtual spinlocks need */
	bool has_dedicated_cpus; /* KVM's hint */
	bool is_turned_off;	 /* by nopvspin, or the hypervisor's own form of it */
	bool has_test_and_set;	 /* the kernel was built with each of these */
	bool has_paravirtual;
};

enum spinlock_path spinlock_path_of(const struct spinlock_setup *setup);
enum spinlock_path spinlock_path_in_use(struct kernel_symbols *symbols);
/* Says which waits are not counted, or is NULL if all are. */
const char *spinlock_uncounted_waits(enum spinlock_path path);
