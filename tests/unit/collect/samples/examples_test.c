/* Which of the remembered waits may lend their owner to a sighting. */
#include "collect/samples/examples.h"

#include "unit.h"

static const struct task_identity waiter = { .pid = 10, .tid = 11, .comm = "worker" };

/* Whether a wait of 2 ms, whose owner was thread 12, lends that owner to this one. */
static bool lends_to(struct sighting wait)
{
	struct wait_examples examples = { 0 };
	struct sighting ended = { .ending = { .owner = { .context = CONTEXT_TASK, .tid = 12 },
					      .length_ns = 2 * MS } };

	examples_add_ended(&examples, &waiter, &ended, MS);

	bool lends = examples_find_ending(&examples, &waiter, &wait, 0);

	examples_clear(&examples);
	return lends;
}

TEST(a_far_longer_wait_gets_no_owner_from_a_short_one)
{
	assert_true(lends_to((struct sighting){ .ending.length_ns = 5 * MS }));
	assert_false(lends_to((struct sighting){ .ending.length_ns = 30 * MS }));
}

TEST(a_lock_that_names_its_holder_gets_no_other)
{
	assert_true(lends_to((struct sighting){ .holder_tid = 12 }));
	assert_false(lends_to((struct sighting){ .holder_tid = 13 }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_far_longer_wait_gets_no_owner_from_a_short_one),
		cmocka_unit_test(a_lock_that_names_its_holder_gets_no_other),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
