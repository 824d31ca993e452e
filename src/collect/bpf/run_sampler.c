/* Feeds the cpu view from the scheduler collector, and divides the budget of stacks with it. */
#include "collect/bpf/run_sampler.h"

#include "collect/bpf/sample_timers.h"
#include "entries/cpu.h"

/* CPUs share the ring, so their samples come not quite in order of time. */
#define DISORDER_NS NS_PER_MS

struct held_sample {
	struct key key;
	uint64_t time_ns, weight_ns;
};

struct run_sampler {
	struct source source;
	struct context *ctx;
	struct aggregator *aggregator;
	struct sample_timers timers;
	VECTOR(struct held_sample) samples; /* of this tick */
	uint64_t running_ns;		    /* likewise */
	uint64_t stacks_before;		    /* that the resolver had been given as it began */
};

void run_sampler_add_time(struct run_sampler *sampler, const struct key *thread,
			  uint64_t running_ns)
{
	if (!sampler || sampler->ctx->samples_only_owners)
		return;
	cpu_add_time(sampler->aggregator, thread, running_ns);
	sampler->running_ns += running_ns;
}

void run_sampler_add_sample(struct run_sampler *sampler, const struct wait_record *record,
			    const struct wait *run)
{
	struct held_sample sample = { .key = run->key,
				      .time_ns = run->end_ns,
				      .weight_ns = run->end_ns - run->start_ns };

	if (!sampler || !sample.key.stack)
		return;
	sample.key.hint = record->hint;
	key_hold(&sample.key);
	vector_push(&sampler->samples, sample);
	if (record->direct)
		sample_timers_hasten(&sampler->timers, record->cpu);
}

void run_sampler_blame(struct run_sampler *sampler, const struct blame_record *blame)
{
	for (size_t i = sampler ? sampler->samples.count : 0; i--;) {
		struct held_sample *sample = &sampler->samples.items[i];

		if (sample->time_ns + DISORDER_NS < blame->since_ns)
			break;
		if (sample->key.tid == blame->tid && sample->time_ns >= blame->since_ns &&
		    sample->key.own <= AWAITED_AS_WAKER)
			sample->key.own = blame->lock ? blame->lock : AWAITED_AS_WAKER;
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
		run_sampler_blame(sampler, blame);
	map_clear(&by_owner);
}

static void release_samples(struct run_sampler *sampler)
{
	vector_for_each(sample, &sampler->samples)
		key_release(&sample->key);
	vector_free(&sampler->samples);
}

/* Returns how many samples to take in each second of the next tick. */
static double share_budget(struct run_sampler *sampler, uint64_t tick_ns, uint64_t now)
{
	struct run_budget *budget = sampler->ctx->run_program.budget;
	uint64_t stacks = resolver_added(sampler->ctx->resolver) - sampler->stacks_before;
	uint64_t stacks_of_waits = stacks - MIN(stacks, sampler->samples.count);
	uint64_t tokens_of_tick = tick_ns >> RUN_RATE.period_shift;
	double per_second = (double)NS_PER_SECOND / (double)(1U << RUN_RATE.period_shift);

	sampler->stacks_before += stacks;
	budget->has_discount = stacks_of_waits < tokens_of_tick / 2;
	if (budget->has_discount)
		per_second *= 2;
	/* What it has saved goes into the first seconds of a load. */
	if (debt_level(budget->paid_until_ns, RUN_RATE, now) < -(int64_t)RUN_RATE.burst / 2)
		per_second *= 3;
	return per_second;
}

static void begin(struct source *source, uint64_t start_ns)
{
	struct run_sampler *sampler = (void *)source;
	struct context *ctx = sampler->ctx;

	(void)start_ns;
	ctx->run_sampler = sampler;
	ctx->run_program.budget->samples_only_owners = ctx->samples_only_owners;
	ctx->run_program.budget->has_discount = true;
	sampler->stacks_before = resolver_added(ctx->resolver);
	sample_timers_start(&sampler->timers);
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
		key_resolve(&sample->key);
		cpu_add_sample(sampler->aggregator, &sample->key, sample->time_ns,
			       sample->weight_ns);
	}
	sample_timers_adjust(&sampler->timers, tick_ns, sampler->running_ns,
			     share_budget(sampler, tick_ns, window.end_ns));
	release_samples(sampler);
	sampler->running_ns = 0;
	aggregator_close_tick(sampler->aggregator);
}

static void destroy(struct source *source)
{
	struct run_sampler *sampler = (void *)source;

	sampler->ctx->run_sampler = NULL;
	sample_timers_close(&sampler->timers);
	release_samples(sampler);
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
	sampler->aggregator = aggregator;
	if (sample_timers_open(&sampler->timers, ctx->run_program.scheduler, ctx->run_program.fd,
			       error))
		return &sampler->source;
	destroy(&sampler->source);
	return NULL;
}
