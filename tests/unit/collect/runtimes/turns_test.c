/* The turns of an event loop, from samples of 100 ms each. */
#include "collect/runtimes/turns.h"

#include "base/units.h"
#include "entries/facts.h"
#include "unit.h"

#define SAMPLE_NS (100 * NS_PER_MS)

static void run_turn(struct loop_turns *turns, uint64_t number, size_t samples, struct tick *tick)
{
	for (size_t i = 0; i < samples; i++)
		loop_turns_see(turns, &(struct wait){ .key.tid = 7, .end_ns = SAMPLE_NS }, number,
			       tick);
}

TEST(the_turns_that_tracing_cuts_short_are_not_whole)
{
	struct loop_turns turns = { 0 };
	struct tick tick = { 0 };

	run_turn(&turns, 1, 3, &tick);
	run_turn(&turns, 2, 6, &tick);
	loop_turns_end_tick(&turns, &tick);
	run_turn(&turns, 2, 4, &tick);
	loop_turns_end_tick(&turns, &tick);
	run_turn(&turns, 3, 5, &tick);
	loop_turns_end_tick(&turns, &tick);

	assert_int_equal(tick.facts.count, 1);
	map_for_each(const struct fact_sums, sums, &tick.facts) {
		assert_int_equal(sums->covered_ns, 18 * SAMPLE_NS);
		assert_int_equal(sums->values[TURNS_SEEN], 3);
		assert_int_equal(sums->values[TURNS_WHOLE], 1);
		assert_int_equal(sums->values[TURNS_WHOLE_NS], 10 * SAMPLE_NS);
	}
	loop_turns_clear(&turns);
	tick_free(&tick);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_turns_that_tracing_cuts_short_are_not_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
