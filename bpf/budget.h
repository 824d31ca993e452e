/*
 * The budget: token buckets that decide which waits get a stack, and which direct events are sent.
 *
 * A token bucket is stored as one timestamp, the time by which the tokens taken so far will have
 * been refilled. Taking a token moves it on by one period. How many periods it lies in the future,
 * beyond the burst, is the bucket's debt.
 *
 * With no debt, every wait is sampled. With debt, the bucket sets a cutoff, which doubles with
 * every eight periods of debt, and a wait is sampled with probability duration / cutoff. The cutoff
 * settles where the samples match the bucket's rate. It is known before the draw and travels with
 * the sample, so the estimate that user space makes has no bias.
 *
 * A bonus may be added to the duration, so that waits which are many but very short get samples
 * too.
 *
 * The buckets that CPUs share are read for every wait, but written only for those that are sampled.
 */
#pragma once

#include "collector.h"
#include "duration_buckets.h"

struct token_rate {
	uint32_t period_shift;	/* one token for each 2^shift ns */
	uint32_t burst;		/* the bucket's capacity, in tokens */
	int32_t discount_shift; /* divides a token's cost, or multiplies it; may change in debt */
};

#define BUDGET_POOLS 4
#define DEEP_STACK_SHIFT 2 /* a framework's stack takes about four times as long to name */

/*
 * A sample is paid for in one of two ways, whichever has less debt: from the common bucket, or from
 * both the waiter's own bucket and a pool, which is a bucket that many such waiters share.
 */
struct budget_rates {
	struct token_rate common; /* open to all, so the longest waits get most of it */
	struct token_rate own;	  /* of one kind of thread or lock, so that none starves */
	struct token_rate pool;	  /* limits the sum of many own buckets */
	uint32_t pool_index;
};

/* The token buckets that all CPUs share. The own buckets are kept beside what they belong to. */
struct budget {
	uint64_t common_ns;
	uint64_t pool_ns[BUDGET_POOLS];
	uint64_t direct_stack_ns;
	uint64_t direct_ns;
} CACHE_ALIGNED;

#define DIRECT_STACK_RATE                                                                          \
	((struct token_rate){ .period_shift = 23, .burst = 128 })	       /* 119 a second */
#define DIRECT_RATE ((struct token_rate){ .period_shift = 20, .burst = 2048 }) /* 954 a second */
#define SHORTEST_STRATIFIED_NS 16384
#define LEVELS_PER_DOUBLING 8
#define HIGHEST_LEVEL (35 * LEVELS_PER_DOUBLING)

/* Periods of debt beyond the burst; 0 or less means that the bucket has tokens. */
SHARED_INLINE int64_t debt_level(uint64_t paid_until_ns, struct token_rate rate, uint64_t now)
{
	return ((int64_t)(paid_until_ns - now) >> rate.period_shift) - rate.burst;
}

/*
 * Takes a token, even into debt. Two CPUs may race and lose a charge, which gives away one token.
 */
SHARED_INLINE void charge_token(uint64_t *paid_until_ns, struct token_rate rate, uint64_t now)
{
	uint64_t from = *paid_until_ns > now ? *paid_until_ns : now;

	*paid_until_ns = from + (UINT64_C(1) << (rate.period_shift - rate.discount_shift));
}

/* Takes a token if the bucket has one. */
SHARED_INLINE bool take_token(uint64_t *paid_until_ns, struct token_rate rate, uint64_t now)
{
	if (debt_level(*paid_until_ns, rate, now) > 0)
		return false;
	charge_token(paid_until_ns, rate, now);
	return true;
}

/*
 * Returns a uniform value below the cutoff, which must be a multiple of 64.
 *
 * The sampling is stratified: each power of two of duration has its own low-discrepancy sequence,
 * which advances by the golden ratio. So those waits get very nearly their due number of samples,
 * where independent draws would miss it by its square root. For the shortest waits, finding the
 * sequence would cost too much, and a hash of the time is used instead.
 */
SHARED_INLINE uint64_t draw_below_cutoff(uint32_t last_draws[DRAW_STRATA], uint64_t duration_ns,
					 uint64_t cutoff_ns, uint64_t now)
{
	uint64_t hash = now * 0x9e3779b97f4a7c15;
	uint32_t uniform = (uint32_t)((hash ^ hash >> 29) * 0xbf58476d1ce4e5b9 >> 32);

	if (duration_ns >= SHORTEST_STRATIFIED_NS) {
		uint32_t *last = &last_draws[duration_bucket(duration_ns) / 8 % DRAW_STRATA];

		/* The hash seeds a sequence that has not begun. */
		uniform = *last ? *last + 0x9e3779b9 : uniform;
		*last = uniform;
	}
	return (uint64_t)(uniform >> 8) * (cutoff_ns >> 6) >> 18;
}

/*
 * The random draw that decides whether one wait is sampled. It is made at the wake-up, before the
 * wait's final length is known, so that the waker can take its own stack too. It is tested again
 * when the wait ends.
 */
struct sampling_draw {
	/* The probability is min(1, (duration + bonus) / cutoff). A cutoff of 0 means 1. */
	uint64_t cutoff_ns, bonus_ns;
	uint64_t needed_ns;	 /* sampled once the duration and the bonus reach this */
	bool charges_own_bucket; /* and a pool, instead of the common bucket */
	bool is_drawn, is_sampled;
};

/* Starts a draw with the cutoff that the buckets' debts now give. It keeps the draw's bonus. */
SHARED_INLINE void budget_set_cutoff(const struct budget *budget, struct budget_rates rates,
				     uint64_t own_ns, uint64_t now, struct sampling_draw *draw)
{
	int64_t common = debt_level(budget->common_ns, rates.common, now);
	int64_t own = debt_level(own_ns, rates.own, now);
	int64_t pool =
		debt_level(budget->pool_ns[rates.pool_index % BUDGET_POOLS], rates.pool, now);
	int64_t own_or_pool = own > pool ? own : pool;
	int64_t level = own_or_pool < common ? own_or_pool : common;

	*draw = (struct sampling_draw){ .bonus_ns = draw->bonus_ns,
					.charges_own_bucket = common > 0 && own_or_pool < common };
	if (level > 0) {
		uint64_t capped = level < HIGHEST_LEVEL ? (uint64_t)level : HIGHEST_LEVEL;

		draw->cutoff_ns = (LEVELS_PER_DOUBLING + capped % LEVELS_PER_DOUBLING)
				  << (6 + capped / LEVELS_PER_DOUBLING);
	}
}

SHARED_INLINE void make_draw(struct sampling_draw *draw, uint32_t last_draws[DRAW_STRATA],
			     uint64_t duration_ns, uint64_t now)
{
	if (draw->cutoff_ns)
		draw->needed_ns =
			draw_below_cutoff(last_draws, duration_ns, draw->cutoff_ns, now) + 1;
	draw->is_drawn = true;
}

/*
 * Whether a wait of this length is sampled. It may be asked again as the wait grows, and charges
 * the buckets only once.
 */
SHARED_INLINE bool budget_try_sample(struct budget *budget, struct budget_rates rates,
				     uint64_t *own_ns, uint64_t now, uint64_t duration_ns,
				     struct sampling_draw *draw)
{
	if (draw->is_sampled || duration_ns + draw->bonus_ns < draw->needed_ns)
		return draw->is_sampled;
	if (draw->charges_own_bucket) {
		charge_token(own_ns, rates.own, now);
		charge_token(&budget->pool_ns[rates.pool_index % BUDGET_POOLS], rates.pool, now);
	} else {
		charge_token(&budget->common_ns, rates.common, now);
	}
	draw->is_sampled = true;
	return true;
}
