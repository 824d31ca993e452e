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
	bool was_seen;	/* in this tick */
	bool has_start; /* the turn before it was seen, so tracing did not begin within it */
};

static void report(struct turn *turn, bool has_ended, struct tick *tick)
{
	bool is_whole = turn->has_start && has_ended;
	struct fact_sums sums = { .covered_ns = turn->running_ns - turn->reported_ns,
				  .values = { [TURNS_SEEN] = !turn->reported_ns,
					      [TURNS_WHOLE] = is_whole,
					      [TURNS_WHOLE_NS] =
						      is_whole ? turn->running_ns : 0 } };

	if (turn->running_ns < LONG_TURN_NS || turn->samples < LEAST_SAMPLES ||
	    (!sums.covered_ns && !is_whole))
		return;
	tick_add_fact(tick, &(struct fact){ .kind = FACT_LONG_TURNS, .subject = turn->thread },
		      sums);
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
		report(turn, true, tick);
		*turn = (struct turn){ .thread = key_party(&run->key),
				       .number = number,
				       .has_start = turn->number };
	}
	turn->samples++;
	turn->running_ns += run->end_ns - run->start_ns;
	turn->was_seen = true;
}

void loop_turns_end_tick(struct loop_turns *turns, struct tick *tick)
{
	map_for_each(struct turn, turn, &turns->by_tid) {
		report(turn, !turn->was_seen, tick);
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
