/* Follows each thread's present turn. */
#include "views/offcpu/turns.h"

/* Without a count of turns, a saturated loop could pass for a long turn by chance. */
#define LEAST_SAMPLES 3
#define LEAST_NATIVE_SAMPLES 8

struct turn {
	struct party thread;
	struct window window;
	uint64_t number, sleeps;
	uint64_t samples, running_ns;
};

static bool is_serving_clients(const struct stack *stack)
{
	static const char *const calls[] = { "poll", "select", "recv",	 "send",
					     "read", "write",  "accept", "io_uring" };

	for (uint32_t i = 0; i < stack->count && stack->frames[i]->kernel; i++) {
		const char *call = strstr(or_empty(stack->frames[i]->symbol), "_sys_");

		for (size_t each = 0; call && each < ARRAY_SIZE(calls); each++) {
			if (strstr(call, calls[each]))
				return true;
		}
	}
	return false;
}

/* One that mostly queued for a CPU is no fault of its own. */
static void end_turn(struct turn_search *search, struct turn *turn, episode_list *ended)
{
	uint64_t length_ns = window_length_ns(turn->window);

	if (turn->samples >= (turn->number ? LEAST_SAMPLES : LEAST_NATIVE_SAMPLES) &&
	    length_ns >= LOGGED_WAIT_NS && turn->running_ns >= length_ns / 3)
		vector_push(ended, (struct episode){ .place = place_of_turns(&turn->thread),
						     .thread = turn->thread,
						     .window = turn->window });
	map_remove(&search->by_tid, turn);
}

static bool goes_on(const struct turn *turn, const struct logged_run *run)
{
	return turn->number == run->turn && (run->turn || turn->sleeps == run->sleeps);
}

void turns_see_run(struct turn_search *search, const struct logged_run *run, episode_list *ended)
{
	const struct stack *stack = stack_resolved(run->key.stack);
	uint32_t tid = run->key.tid;
	struct turn *turn = map_find(&search->by_tid, &tid, sizeof(tid));

	if (!stack)
		return;

	/* Any thread of Go's may poll, and others go on doing so while it runs. */
	bool is_in_turn =
		run->turn || (stack->language == LANGUAGE_NATIVE && !is_serving_clients(stack));

	if (turn && (!is_in_turn || !goes_on(turn, run))) {
		end_turn(search, turn, ended);
		turn = NULL;
	}
	if (!is_in_turn)
		return;
	if (!turn) {
		turn = map_obtain(&search->by_tid, &tid, sizeof(tid), sizeof(*turn), NULL);
		*turn = (struct turn){ .thread = key_party(&run->key),
				       .window = run->window,
				       .number = run->turn,
				       .sleeps = run->sleeps };
	}
	turn->window.end_ns = MAX(turn->window.end_ns, run->window.end_ns);
	turn->running_ns += window_length_ns(run->window);
	turn->samples++;
}

void turns_end_silent(struct turn_search *search, uint64_t since_ns, episode_list *ended)
{
	map_for_each(struct turn, turn, &search->by_tid) {
		if (turn->window.end_ns < since_ns)
			end_turn(search, turn, ended);
	}
}

void turns_clear(struct turn_search *search)
{
	map_clear(&search->by_tid);
}
