/* Feeds the cpu view from the scheduler collector, and divides the budget of stacks with it. */
#include "collect/bpf/run_sampler.h"

#include <string.h>

#include "base/thread.h"
#include "collect/bpf/sample_timers.h"
#include "entries/cpu.h"
#include "entries/lock.h"

/* CPUs share the ring, so their samples come not quite in order of time. */
#define DISORDER_NS NS_PER_MS
/* Of a wait that began less than this before the tick, the rest is not worth keeping. */
#define LONG_BLAME_NS (20 * NS_PER_MS)

#define DEEP_STACK_FRAMES 32
#define MANY_STACKS 40			    /* well under what is still taken of deep ones */
#define FIRST_ANSWER_NS (5 * NS_PER_SECOND) /* until which deep stacks get the whole budget */
#define SLOWEST_PACE 200.0
#define FASTEST_PACE 3000.0
#define PACE_GROWTH 1.25
/* At most, under the governor. The others find no target running. */
#define INTERRUPTS_PER_SAMPLE 4

struct held_sample {
	struct key key;
	uint64_t time_ns, weight_ns;
	bool holds_gil;
};

/* A thread's exact time in this tick, with the names that it had at the end. */
struct thread_time {
	struct key key;
	uint64_t running_ns, sampled_ns, renamed_ns;
};

struct blame_key {
	uint32_t pid, tid;
	uint64_t awaited;
};

struct run_sampler {
	struct source source;
	struct context *ctx;
	struct aggregator *aggregator;
	struct sample_timers timers;
	double pace; /* the samples in a second that pxtop is thought to keep up with */

	/* Of this tick. */
	VECTOR(struct held_sample) samples;
	struct map threads;	/* by tid */
	struct map long_blames; /* from struct blame_key to the earliest time that is blamed */
	struct map gil_holders; /* the set of tids that another thread waited for the GIL from */
	uint64_t running_ns;
	uint64_t stacks_before; /* that waits had taken as it began */
	uint64_t start_ns;
};

void run_sampler_add_time(struct run_sampler *sampler, const struct key *thread,
			  uint64_t running_ns)
{
	if (!sampler || !running_ns || sampler->ctx->samples_only_owners)
		return;

	struct thread_time *time = map_obtain(&sampler->threads, &thread->tid, sizeof(thread->tid),
					      sizeof(*time), NULL);

	/* Another thread has had the number in this tick. */
	if (time->key.pid != thread->pid) {
		cpu_add_time(sampler->aggregator, &time->key, time->running_ns);
		time->running_ns = 0;
	}
	time->key = *thread;
	time->running_ns += running_ns;
	sampler->running_ns += running_ns;
}

void run_sampler_add_sample(struct run_sampler *sampler, const struct wait_record *record,
			    const struct wait *run, bool holds_gil)
{
	struct held_sample sample = { .key = run->key,
				      .holds_gil = holds_gil,
				      .time_ns = run->end_ns,
				      .weight_ns = run->end_ns - run->start_ns };

	if (!sampler)
		return;
	if (record->has_turned_busy)
		sample_timers_hasten(&sampler->timers, record->cpu);
	if (!sample.key.stack) {
		sampler->aggregator->tick.losses.lost++;
		return;
	}
	sample.key.parallelism = record->parallelism;
	key_hold(&sample.key);
	vector_push(&sampler->samples, sample);
}

static uint64_t awaited_of(const struct blame_record *blame)
{
	return blame->lock ? blame->lock : AWAITED_AS_WAKER;
}

static void mark_samples(struct run_sampler *sampler, const struct blame_record *blame)
{
	for (size_t i = sampler->samples.count; i--;) {
		struct held_sample *sample = &sampler->samples.items[i];

		if (sample->time_ns + DISORDER_NS < blame->since_ns)
			break;
		if (sample->key.tid == blame->tid && sample->time_ns >= blame->since_ns &&
		    sample->key.own <= AWAITED_AS_WAKER)
			sample->key.own = awaited_of(blame);
	}
}

void run_sampler_blame(struct run_sampler *sampler, const struct blame_record *blame)
{
	if (!sampler)
		return;
	mark_samples(sampler, blame);
	if (blame->since_ns + LONG_BLAME_NS >= sampler->aggregator->tick.start_ns)
		return;

	struct blame_key key = { .pid = blame->pid,
				 .tid = blame->tid,
				 .awaited = awaited_of(blame) };
	uint64_t *since_ns =
		map_obtain(&sampler->long_blames, &key, sizeof(key), sizeof(*since_ns), NULL);

	*since_ns = earlier_ns(*since_ns, blame->since_ns);
}

void run_sampler_blame_gil(struct run_sampler *sampler, uint32_t tid)
{
	if (sampler)
		map_obtain(&sampler->gil_holders, &tid, sizeof(tid), 0, NULL);
}

/* The samples of earlier ticks can no longer be marked, so their interval is kept instead. */
static void add_long_blames(struct run_sampler *sampler)
{
	map_for_each(const uint64_t, since_ns, &sampler->long_blames) {
		const struct blame_key *key = map_key(since_ns);

		aggregator_add_direct(
			sampler->aggregator,
			&(struct wait){
				.key = { .pid = key->pid, .tid = key->tid, .own = key->awaited },
				.start_ns = *since_ns,
				.end_ns = sampler->aggregator->tick.start_ns });
	}
}

/* An owner that has not let go has woken nobody. Each is blamed once, for its oldest waiter. */
static void blame_present_owners(struct run_sampler *sampler, const struct history *locks)
{
	struct map by_owner = { 0 };

	map_for_each(const struct open_wait, wait, &locks->open_waits) {
		uint32_t tid = wait->key.culprit.tid;
		bool is_new;

		if (wait->end_ns || !tid)
			continue;

		struct blame_record *blame =
			map_obtain(&by_owner, &tid, sizeof(tid), sizeof(*blame), &is_new);

		if (is_new || wait->start_ns < blame->since_ns)
			*blame = (struct blame_record){ .tid = tid,
							.since_ns = wait->start_ns,
							.lock = wait->key.address };
	}
	map_for_each(const struct blame_record, blame, &by_owner)
		mark_samples(sampler, blame);
	map_clear(&by_owner);
}

static struct thread_time *thread_of(const struct run_sampler *sampler, const struct key *sample)
{
	struct thread_time *thread = map_find(&sampler->threads, &sample->tid, sizeof(sample->tid));

	return thread && thread->key.pid == sample->pid ? thread : NULL;
}

static bool has_same_names(const struct key *a, const struct key *b)
{
	return !memcmp(a->comm, b->comm, COMM_SIZE) && !memcmp(a->process, b->process, COMM_SIZE);
}

/* A thread may have called exec in this tick. Its samples tell how long it ran under each name. */
static void add_times(struct run_sampler *sampler)
{
	vector_for_each(sample, &sampler->samples) {
		struct thread_time *thread = thread_of(sampler, &sample->key);

		if (thread)
			thread->sampled_ns += sample->weight_ns;
	}
	vector_for_each(sample, &sampler->samples) {
		struct thread_time *thread = thread_of(sampler, &sample->key);

		if (!thread || has_same_names(&thread->key, &sample->key))
			continue;

		uint64_t part_ns =
			(uint64_t)((double)thread->running_ns * (double)sample->weight_ns /
				   (double)MAX(thread->sampled_ns, 1));

		cpu_add_time(sampler->aggregator, &sample->key, part_ns);
		thread->renamed_ns += part_ns;
	}
	map_for_each(const struct thread_time, thread, &sampler->threads)
		cpu_add_time(sampler->aggregator, &thread->key,
			     thread->running_ns - MIN(thread->running_ns, thread->renamed_ns));
}

static void forget_tick(struct run_sampler *sampler)
{
	map_clear(&sampler->threads);
	map_clear(&sampler->long_blames);
	map_clear(&sampler->gil_holders);
	sampler->running_ns = 0;
	vector_for_each(sample, &sampler->samples)
		key_release(&sample->key);
	vector_free(&sampler->samples);
}

/*
 * Whether the tick has many samples, with many of a runtime's frames on average. Those in an event
 * loop's callbacks are spared, since the length of its turns is measured by them.
 */
static bool are_deep(const struct run_sampler *sampler)
{
	uint64_t stacks = 0, frames = 0;

	vector_for_each(sample, &sampler->samples) {
		const struct stack *stack = stack_resolved(sample->key.stack);

		stacks += stack != NULL;
		for (uint32_t i = 0; stack && !stack->is_in_callback && i < stack->count; i++)
			frames += stack->frames[i]->language != LANGUAGE_NATIVE;
	}
	return stacks >= MANY_STACKS && frames > stacks * DEEP_STACK_FRAMES;
}

/* Returns how many samples to take in each second of the next tick. */
static double share_budget(struct run_sampler *sampler, uint64_t tick_ns, uint64_t now)
{
	struct run_budget *budget = sampler->ctx->run_program.budget;
	uint64_t stacks_of_waits = sampler->ctx->stacks_of_waits - sampler->stacks_before;
	uint64_t tokens_of_tick = tick_ns >> RUN_RATE.period_shift;
	double per_second = (double)NS_PER_SECOND / (double)(1U << RUN_RATE.period_shift);

	budget->has_discount = stacks_of_waits < tokens_of_tick / 2;
	sampler->ctx->has_deep_stacks =
		now >= sampler->start_ns + FIRST_ANSWER_NS && are_deep(sampler);
	if (sampler->ctx->has_deep_stacks)
		return per_second / (1 << DEEP_STACK_SHIFT);
	if (budget->has_discount)
		per_second *= 2;
	/* What it has saved goes into the first seconds of a load. */
	if (debt_level(budget->paid_until_ns, RUN_RATE, now) < -(int64_t)RUN_RATE.burst / 2)
		per_second *= 3;
	return per_second;
}

/* The timers get what the waits leave of the governor's stacks, and at least half. */
static double limit_to_plan(struct run_sampler *sampler, uint64_t tick_ns, double per_second)
{
	double allowed = governor_plan(&sampler->ctx->governor)->stacks_per_second;
	double of_waits = (double)(sampler->ctx->stacks_of_waits - sampler->stacks_before) *
			  NS_PER_SECOND / (double)MAX(tick_ns, 1);

	sampler->timers.most_interrupts = 0;
	if (!allowed)
		return per_second;
	allowed = MAX(allowed - of_waits, allowed / 2);
	sampler->timers.most_interrupts = allowed * INTERRUPTS_PER_SAMPLE;
	return MIN(per_second, allowed);
}

/* If pxtop has fallen behind, it asks for no more than it could take, and then slowly for more. */
static double limit_to_pace(struct run_sampler *sampler, uint64_t tick_ns, double per_second)
{
	struct run_budget *budget = sampler->ctx->run_program.budget;
	double taken = (double)sampler->samples.count * NS_PER_SECOND / (double)MAX(tick_ns, 1);

	if (budget->has_lacked_room || sampler->aggregator->tick.losses.lost)
		sampler->pace = MAX(taken, SLOWEST_PACE);
	else
		sampler->pace = MIN(sampler->pace * PACE_GROWTH, FASTEST_PACE);
	budget->has_lacked_room = false;
	return MIN(per_second, sampler->pace);
}

static void begin(struct source *source, uint64_t start_ns)
{
	struct run_sampler *sampler = (void *)source;
	struct context *ctx = sampler->ctx;

	sampler->start_ns = start_ns;
	ctx->run_sampler = sampler;
	ctx->run_program.budget->samples_only_owners = ctx->samples_only_owners;
	ctx->run_program.budget->has_discount = true;
	sampler->stacks_before = ctx->stacks_of_waits;
	/* An even share among hundreds of busy threads is too little to keep up with the samples.
	 */
	if (!ctx->samples_only_owners) {
		thread_raise_priority();
		resolver_raise_priority(ctx->resolver);
	}
	sample_timers_start(&sampler->timers, governor_plan(&ctx->governor)->stacks_per_second);
}

static void tick(struct source *source, uint64_t end_ns, enum flush_mode mode)
{
	(void)mode;
	aggregator_end_tick(((struct run_sampler *)source)->aggregator, end_ns);
}

static void close_tick(struct source *source)
{
	struct run_sampler *sampler = (void *)source;
	struct window window = tick_window(&sampler->aggregator->tick);
	uint64_t tick_ns = window_length_ns(window);

	if (sampler->ctx->locks)
		blame_present_owners(sampler, &sampler->ctx->locks->history);
	vector_for_each(sample, &sampler->samples) {
		if (sample->holds_gil && sample->key.own <= AWAITED_AS_WAKER &&
		    map_find(&sampler->gil_holders, &sample->key.tid, sizeof(sample->key.tid)))
			sample->key.own = gil_identity(sample->key.pid);
		key_resolve(&sample->key);
		cpu_add_sample(sampler->aggregator, &sample->key, sample->time_ns,
			       sample->weight_ns);
	}
	add_times(sampler);
	add_long_blames(sampler);

	double per_second = share_budget(sampler, tick_ns, window.end_ns);

	per_second = limit_to_plan(sampler, tick_ns, limit_to_pace(sampler, tick_ns, per_second));
	sampler->stacks_before = sampler->ctx->stacks_of_waits;
	sample_timers_adjust(&sampler->timers, tick_ns, sampler->running_ns, per_second);
	cpu_add_interrupts(sampler->aggregator, sampler->timers.fires);
	aggregator_add_losses(sampler->aggregator,
			      &(struct losses){ .lost = sampler->timers.dropped });
	forget_tick(sampler);
	aggregator_close_tick(sampler->aggregator);
}

static void destroy(struct source *source)
{
	struct run_sampler *sampler = (void *)source;

	sampler->ctx->run_sampler = NULL;
	sample_timers_close(&sampler->timers);
	forget_tick(sampler);
	free(sampler);
}

static const struct source_type source_type = {
	.name = "bpf",
	.begin = begin,
	.tick = tick,
	.close_tick = close_tick,
	.destroy = destroy,
};

struct source *run_sampler_create(struct context *ctx, struct aggregator *aggregator,
				  struct error *error)
{
	struct run_sampler *sampler = must_zalloc(sizeof(*sampler));

	sampler->source = (struct source){ .type = &source_type, .fd = -1 };
	sampler->ctx = ctx;
	sampler->pace = FASTEST_PACE;
	sampler->aggregator = aggregator;
	if (sample_timers_open(&sampler->timers, ctx->run_program.scheduler, ctx->run_program.fd,
			       error))
		return &sampler->source;
	destroy(&sampler->source);
	return NULL;
}
