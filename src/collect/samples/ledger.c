/* Settles the time between two task samples. */
#include "collect/samples/ledger.h"

#include "collect/governor/plan.h"

/* A wait that is this many times its thread's mean is no ordinary one. */
#define UNUSUAL_FACTOR 4
/* Such a wait is taken to have gone on for at most this many times its age. */
#define LONGEST_REST_FACTOR 8
/* A wait that seems this long is taken to be one that is promised, if it can be. */
#define NEARLY_PROMISED_NS ((int64_t)PROMISED_WAIT_NS * 85 / 100)

/* What happened between two settled times. */
struct stretch {
	int64_t blocked_ns, queued_ns;
	int64_t voluntary, involuntary; /* the waits that both began and ended in it */
};

static void follow(struct ledger *ledger, const struct task_sample *sample)
{
	ledger->followed = (struct followed_wait){ 0 };
	ledger->settled_ns = sample->time_ns;
	if (!sample->open)
		return;
	ledger->settled_ns = open_start_ns(sample->open);
	ledger->followed = (struct followed_wait){ .start_ns = ledger->settled_ns,
						   .woken_ns = sample->woken_ns,
						   .seen_ns = sample->time_ns,
						   .is_preempted = (sample->open & OPEN_STATE) ==
								   STATE_PREEMPTED };
}

void ledger_begin_at(struct ledger *ledger, const struct task_sample *sample)
{
	ledger->counters = sample->counters;
	follow(ledger, sample);
}

/* No switch begins that first wait, but it counts as one. */
void ledger_begin_at_birth(struct ledger *ledger, uint64_t born_ns)
{
	ledger->counters = (struct task_counters){ .involuntary = UINT64_MAX };
	ledger->settled_ns = born_ns;
}

/* A running time is partly reckoned, and so may seem to fall. */
static int64_t advance(uint64_t *known, uint64_t reading)
{
	int64_t change = MAX((int64_t)(reading - *known), 0);

	*known += (uint64_t)change;
	return change;
}

static struct stretch measure_stretch(struct ledger *ledger, const struct task_sample *sample,
				      struct clock_losses losses)
{
	struct task_counters *known = &ledger->counters;
	const struct task_counters *now = &sample->counters;
	uint64_t until_ns = sample->open ? open_start_ns(sample->open) : sample->time_ns;
	int64_t ran_ns = advance(&known->running_ns, now->running_ns);
	struct stretch stretch = { .queued_ns = advance(&known->queued_ns, now->queued_ns),
				   .voluntary = advance(&known->voluntary, now->voluntary),
				   .involuntary = advance(&known->involuntary, now->involuntary) };

	if (sample->open && (sample->open & OPEN_STATE) == STATE_PREEMPTED)
		stretch.involuntary--;
	else if (sample->open || sample->role == SAMPLE_AT_FREEING)
		stretch.voluntary--;
	stretch.blocked_ns = (int64_t)(until_ns - ledger->settled_ns) - ran_ns - stretch.queued_ns;

	int64_t uncounted_ns = (int64_t)((double)ran_ns * losses.uncounted);
	bool has_blocked = stretch.voluntary > 0 ||
			   (ledger->followed.start_ns && !ledger->followed.is_preempted);

	/* If it never blocked, then all that is left went by while it was on a CPU. */
	if (!has_blocked)
		uncounted_ns = stretch.blocked_ns + MIN(ledger->pool.blocked_ns, 0);
	uncounted_ns = MAX(MIN(uncounted_ns, stretch.blocked_ns), 0);
	stretch.blocked_ns -= uncounted_ns;
	ledger->run.on_cpu_ns += (uint64_t)(ran_ns + uncounted_ns);
	ledger->run.interrupted_ns +=
		(uint64_t)advance(&known->interrupted_ns, now->interrupted_ns);
	if (losses.stolen > 0)
		ledger->run.stolen_ns +=
			(uint64_t)((double)uncounted_ns * losses.stolen / losses.uncounted);
	return stretch;
}

/*
 * How much of `whole_ns` a wait had, given that it had lasted `age_ns` when it was last seen, and
 * that so many other waits had the rest. An ordinary wait was seen, on average, in its middle.
 */
static int64_t estimate_part(int64_t whole_ns, int64_t age_ns, int64_t others, int64_t mean_ns)
{
	int64_t rest_ns = MAX(whole_ns - age_ns, 0);
	int64_t ordinary_ns = rest_ns / (2 * MAX(others, 0) + 1);
	int64_t unusual_ns = MAX(rest_ns - others * mean_ns, ordinary_ns);

	if (others <= 0)
		return age_ns + ordinary_ns;
	if (age_ns >= others * mean_ns && age_ns + unusual_ns >= NEARLY_PROMISED_NS)
		return CLAMP(age_ns + unusual_ns, MIN(whole_ns, (int64_t)PROMISED_WAIT_NS),
			     age_ns + rest_ns);
	if (age_ns < UNUSUAL_FACTOR * mean_ns)
		return age_ns + ordinary_ns;
	return age_ns + MAX(MIN(unusual_ns, LONGEST_REST_FACTOR * age_ns), ordinary_ns);
}

static void estimate_end(const struct ledger *ledger, struct followed_wait *wait,
			 const struct stretch *stretch)
{
	int64_t others = stretch->voluntary + stretch->involuntary;

	if (wait->is_preempted)
		wait->woken_ns = wait->start_ns;
	if (wait->woken_ns) {
		wait->woken_ns = CLAMP(wait->woken_ns, wait->start_ns, wait->seen_ns);
		wait->end_ns =
			wait->woken_ns +
			(uint64_t)estimate_part(stretch->queued_ns,
						(int64_t)(wait->seen_ns - wait->woken_ns), others,
						stretch->queued_ns / MAX(others + 1, 1));
		return;
	}
	wait->woken_ns =
		wait->start_ns + (uint64_t)estimate_part(stretch->blocked_ns,
							 (int64_t)(wait->seen_ns - wait->start_ns),
							 stretch->voluntary,
							 (int64_t)ledger->mean_blocked_ns);
	wait->end_ns = wait->woken_ns + (uint64_t)(stretch->queued_ns / MAX(others + 1, 1));
}

static int64_t blocked_part(const struct followed_wait *wait)
{
	return (int64_t)(wait->end_ns - wait->start_ns -
			 runnable_part(wait->start_ns, wait->woken_ns, wait->end_ns));
}

struct followed_wait ledger_settle(struct ledger *ledger, const struct task_sample *sample,
				   struct clock_losses losses)
{
	struct stretch stretch = measure_stretch(ledger, sample, losses);
	struct followed_wait wait = ledger->followed;
	struct wait_pool *pool = &ledger->pool;

	pool->blocked_ns += stretch.blocked_ns;
	pool->queued_ns += stretch.queued_ns;
	pool->voluntary += stretch.voluntary;
	pool->involuntary += stretch.involuntary;
	if (wait.start_ns) {
		wait.seen_ns = MAX(MAX(wait.seen_ns, sample->seen_ns), wait.start_ns);
		if (!wait.end_ns)
			estimate_end(ledger, &wait, &stretch);
		*(wait.is_preempted ? &pool->involuntary : &pool->voluntary) += 1;
		stretch.blocked_ns -= blocked_part(&wait);
	}
	if (stretch.voluntary > 0 && stretch.blocked_ns > 0)
		ledger->mean_blocked_ns = (uint64_t)(stretch.blocked_ns / stretch.voluntary);
	follow(ledger, sample);
	return wait;
}

void ledger_take_wait(struct ledger *ledger, const struct followed_wait *wait)
{
	struct wait_pool *pool = &ledger->pool;

	pool->blocked_ns -= blocked_part(wait);
	pool->queued_ns -= (int64_t)runnable_part(wait->start_ns, wait->woken_ns, wait->end_ns);
	*(wait->is_preempted ? &pool->involuntary : &pool->voluntary) -= 1;
}

static int64_t take(int64_t *sum)
{
	int64_t taken = MAX(*sum, 0);

	*sum -= taken;
	return taken;
}

/* Time is left until there is a wait to give it to. */
struct wait_pool ledger_take_pool(struct ledger *ledger)
{
	struct wait_pool *pool = &ledger->pool;
	struct wait_pool taken = { .voluntary = take(&pool->voluntary),
				   .involuntary = take(&pool->involuntary) };

	if (taken.voluntary)
		taken.blocked_ns = take(&pool->blocked_ns);
	if (taken.voluntary || taken.involuntary)
		taken.queued_ns = take(&pool->queued_ns);
	return taken;
}

struct run_times ledger_take_run(struct ledger *ledger)
{
	struct run_times run = ledger->run;

	run.interrupted_ns = MIN(run.interrupted_ns, run.on_cpu_ns - run.stolen_ns);
	ledger->run = (struct run_times){ 0 };
	return run;
}
