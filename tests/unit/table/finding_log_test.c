/* Joins the repeats of a stall. */
#include "tables.h"

#include "table/finding_log.h"

static void add_stall(struct finding_log *log, const char *holder, uint64_t second, uint64_t ms)
{
	struct finding stall = { .kind = FINDING_LOCK, .is_stall = true };

	finding_copy(&stall.culprit, holder);
	finding_set(&stall.text, "%u ms", (unsigned int)ms);
	vector_push(&stall.occurrences, (struct occurrence){ .time_ns = second * NS_PER_SECOND,
							     .length_ns = ms * NS_PER_MS });
	finding_log_add(log, stall);
	finding_log_join_repeats(log);
}

TEST(a_slight_repeat_does_not_hide_the_worst)
{
	struct finding_log log = { 0 };

	add_stall(&log, "janitor (tid 7)", 1, 900);
	add_stall(&log, "janitor (tid 7)", 2, 800);
	add_stall(&log, "janitor (tid 8)", 3, 150);
	assert_int_equal(log.list.count, 1);
	assert_int_equal(log.list.items[0].occurrences.count, 3);
	assert_string_equal(log.list.items[0].text, "800 ms");
	assert_int_equal(finding_told_occurrence(log.list.items)->time_ns, 2 * NS_PER_SECOND);
	finding_log_clear(&log);
}

TEST(another_holder_is_another_finding)
{
	struct finding_log log = { 0 };

	add_stall(&log, "clerk-1 (tid 7)", 1, 300);
	add_stall(&log, "janitor (tid 8)", 2, 300);
	add_stall(&log, "clerk-2 (tid 9)", 3, 300);
	assert_int_equal(log.list.count, 2);
	finding_log_clear(&log);
}

TEST(an_interrupt_is_one_cause_on_any_cpu)
{
	struct finding first = { .kind = FINDING_INTERRUPT,
				 .object = (char[]){ "CPU 0" },
				 .culprit = (char[]){ "softirq NET_RX" } };
	struct finding second = first;

	second.object = (char[]){ "CPU 1" };
	assert_int_equal(finding_cause_identity(&first), finding_cause_identity(&second));
	second.culprit = (char[]){ "irq eth0" };
	assert_int_not_equal(finding_cause_identity(&first), finding_cause_identity(&second));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_slight_repeat_does_not_hide_the_worst),
		cmocka_unit_test(another_holder_is_another_finding),
		cmocka_unit_test(an_interrupt_is_one_cause_on_any_cpu),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
