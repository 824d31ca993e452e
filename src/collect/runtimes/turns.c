/* Sums the samples of each thread's present turn. */
#include "collect/runtimes/turns.h"

#include "base/units.h"
#include "entries/facts.h"

#define LONG_TURN_NS (40 * NS_PER_MS)
#define LEAST_SAMPLES 3 /* one sample may stand for a long time */

struct turn {
	struct party thread;
	uint64_t number, samples;
	uint64_t running_ns, reported_ns;
	bool was_seen; /* in this tick */
};

static void report(struct turn *turn, struct tick *tick)
{
	if (turn->running_ns < LONG_TURN_NS || turn->samples < LEAST_SAMPLES ||
	    turn->running_ns == turn->reported_ns)
		return;
	tick_add_fact(tick, &(struct fact){ .kind = FACT_LONG_TURNS, .subject = turn->thread },
		      (struct fact_sums){ .covered_ns = turn->running_ns - turn->reported_ns,
					  .values[0] = !turn->reported_ns });
	turn->reported_ns = turn->running_ns;
}

void loop_turns_see(struct loop_turns *turns, const struct wait *run, uint64_t number,
		    struct tick *tick)
{
	if (!number)
		return;

	struct turn *turn = map_obtain(&turns->by_tid, &run->key.tid, sizeof(run->key.tid),
				       sizeof(*turn), NULL);

	if (turn->number != number) {
		report(turn, tick);
		*turn = (struct turn){ .thread = key_party(&run->key), .number = number };
	}
	turn->samples++;
	turn->running_ns += run->end_ns - run->start_ns;
	turn->was_seen = true;
}

void loop_turns_end_tick(struct loop_turns *turns, struct tick *tick)
{
	map_for_each(struct turn, turn, &turns->by_tid) {
		report(turn, tick);
		if (turn->was_seen)
			turn->was_seen = false;
		else
			map_remove(&turns->by_tid, turn);
	}
}

void loop_turns_clear(struct loop_turns *turns)
{
	map_clear(&turns->by_tid);
}
