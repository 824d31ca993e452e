/* The slow path of spinlocks, on machines that the tests cannot boot. */
#include "unit.h"

#include "collect/bpf/spinlocks.h"

static struct spinlock_setup guest_of(enum hypervisor hypervisor)
{
	return (struct spinlock_setup){ .hypervisor = hypervisor,
					.can_wake_cpus = hypervisor != HYPERVISOR_OTHER,
					.has_test_and_set = true,
					.has_paravirtual = true };
}

TEST(bare_metal_is_native_whatever_the_kernel_has)
{
	struct spinlock_setup setup = guest_of(HYPERVISOR_NONE);

	assert_int_equal(spinlock_path_of(&setup), SPINLOCK_NATIVE);
}

TEST(a_guest_is_paravirtual_only_if_both_sides_can_be)
{
	struct spinlock_setup setup = guest_of(HYPERVISOR_KVM);

	assert_int_equal(spinlock_path_of(&setup), SPINLOCK_PARAVIRTUAL);
	setup.has_paravirtual = false;
	assert_int_equal(spinlock_path_of(&setup), SPINLOCK_TEST_AND_SET);
	setup.has_test_and_set = false;
	assert_int_equal(spinlock_path_of(&setup), SPINLOCK_NATIVE);
	setup = guest_of(HYPERVISOR_OTHER);
	assert_int_equal(spinlock_path_of(&setup), SPINLOCK_TEST_AND_SET);
}

TEST(a_guest_that_declines_is_native_except_under_hyper_v)
{
	struct spinlock_setup setup = guest_of(HYPERVISOR_KVM);

	setup.has_dedicated_cpus = true;
	assert_int_equal(spinlock_path_of(&setup), SPINLOCK_NATIVE);
	setup = guest_of(HYPERVISOR_XEN);
	setup.is_turned_off = true;
	assert_int_equal(spinlock_path_of(&setup), SPINLOCK_NATIVE);
	setup.hypervisor = HYPERVISOR_HYPER_V;
	assert_int_equal(spinlock_path_of(&setup), SPINLOCK_TEST_AND_SET);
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
