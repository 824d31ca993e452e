/* The slow path of spinlocks, on machines that the tests cannot boot. */
#include "unit.h"

#include "collect/bpf/spinlocks.h"

static struct spinlock_facts guest_of(enum hypervisor hypervisor)
{
	return (struct spinlock_facts){ .hypervisor = hypervisor,
					.can_wake_cpus = hypervisor != HYPERVISOR_OTHER,
					.has_test_and_set = true,
					.has_paravirtual = true };
}

TEST(bare_metal_is_native_whatever_the_kernel_has)
{
	struct spinlock_facts facts = guest_of(HYPERVISOR_NONE);

	assert_int_equal(spinlock_path_of(&facts), SPINLOCK_NATIVE);
}

TEST(a_guest_is_paravirtual_only_if_both_sides_can_be)
{
	struct spinlock_facts facts = guest_of(HYPERVISOR_KVM);

	assert_int_equal(spinlock_path_of(&facts), SPINLOCK_PARAVIRTUAL);
	facts.has_paravirtual = false;
	assert_int_equal(spinlock_path_of(&facts), SPINLOCK_TEST_AND_SET);
	facts.has_test_and_set = false;
	assert_int_equal(spinlock_path_of(&facts), SPINLOCK_NATIVE);
	facts = guest_of(HYPERVISOR_OTHER);
	assert_int_equal(spinlock_path_of(&facts), SPINLOCK_TEST_AND_SET);
}

TEST(a_guest_that_declines_is_native_except_under_hyper_v)
{
	struct spinlock_facts facts = guest_of(HYPERVISOR_KVM);

	facts.has_dedicated_cpus = true;
	assert_int_equal(spinlock_path_of(&facts), SPINLOCK_NATIVE);
	facts = guest_of(HYPERVISOR_XEN);
	facts.is_turned_off = true;
	assert_int_equal(spinlock_path_of(&facts), SPINLOCK_NATIVE);
	facts.hypervisor = HYPERVISOR_HYPER_V;
	assert_int_equal(spinlock_path_of(&facts), SPINLOCK_TEST_AND_SET);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bare_metal_is_native_whatever_the_kernel_has),
		cmocka_unit_test(a_guest_is_paravirtual_only_if_both_sides_can_be),
		cmocka_unit_test(a_guest_that_declines_is_native_except_under_hyper_v),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
