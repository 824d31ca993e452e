/*
 * Decides which waits get a stack, and which direct events are sent.
 *
 * An allowance is one timestamp: the time until which what it has granted is paid for. Each grant
 * moves it on by one period. While its debt is within the burst, it grants everything. Past that it
 * sets a cutoff, which doubles with every eight periods of debt, and a wait is chosen with
 * probability duration / cutoff. The cutoff settles where the grants match the rate. It is known
 * before the draw and travels with the sample, so the estimate has no bias.
 *
 * A bonus may be added to the duration, so that waits which are many but very short get samples
 * too.
 *
 * Shared allowances are read for every wait, but written only for those that are chosen.
 */
#pragma once

#include "collector.h"
#include "duration_buckets.h"

struct rate {
	uint32_t period_shift; /* one grant for each 2^shift ns */
	uint32_t burst;
	uint32_t discount_shift; /* divides a charge, and so can change while there is debt */
};

#define BUDGET_POOLS 4

struct budget_rates {
	struct rate common; /* open to all, so the longest waits get most of it */
	struct rate own;  /* for each kind of thread or lock, so that a busy one cannot starve it */
	struct rate pool; /* bounds the sum of all the own allowances that name it */
	uint32_t pool_index;
};

struct budget {
	uint64_t common_ns;
	uint64_t pool_ns[BUDGET_POOLS];
	uint64_t direct_stack_ns;
	uint64_t direct_ns;
} CACHE_ALIGNED;

#define DIRECT_STACK_RATE ((struct rate){ .period_shift = 23, .burst = 128 }) /* 119 a second */
#define DIRECT_RATE ((struct rate){ .period_shift = 20, .burst = 2048 })      /* 954 a second */
#define SHORTEST_STRATIFIED_NS 16384
#define LEVELS_PER_DOUBLING 8
#define HIGHEST_LEVEL (35 * LEVELS_PER_DOUBLING)

/* Periods of debt beyond the burst; 0 or less means that the allowance grants freely. */
SHARED_INLINE int64_t debt_level(uint64_t paid_until_ns, struct rate rate, uint64_t now)
{
	return ((int64_t)(paid_until_ns - now) >> rate.period_shift) - rate.burst;
}

/* Two CPUs may race and lose a charge, which only lends the budget one grant. */
SHARED_INLINE void charge(uint64_t *paid_until_ns, struct rate rate, uint64_t now)
{
	uint64_t from = *paid_until_ns > now ? *paid_until_ns : now;

	*paid_until_ns = from + (UINT64_C(1) << (rate.period_shift - rate.discount_shift));
}

SHARED_INLINE bool grant(uint64_t *paid_until_ns, struct rate rate, uint64_t now)
{
	if (debt_level(*paid_until_ns, rate, now) > 0)
		return false;
	charge(paid_until_ns, rate, now);
	return true;
}

/*
 * A uniform value below the cutoff, whose low six bits are zero. Steps of the golden ratio spread
 * evenly, so with a sequence for each doubling of length, those waits get very nearly their due
 * number of samples, where independent draws would miss it by its square root. The shortest waits
 * can least afford the search for their sequence, and draw by a hash of the time.
 */
SHARED_INLINE uint64_t draw(uint32_t last_draws[DRAW_STRATA], uint64_t duration_ns,
			    uint64_t cutoff_ns, uint64_t now)
{
	uint64_t hash = now * 0x9e3779b97f4a7c15;
	uint32_t uniform = (uint32_t)((hash ^ hash >> 29) * 0xbf58476d1ce4e5b9 >> 32);

	if (duration_ns >= SHORTEST_STRATIFIED_NS) {
		uint32_t *last = &last_draws[duration_bucket(duration_ns) / 8 % DRAW_STRATA];

		uniform = *last = *last ? *last + 0x9e3779b9 : uniform;
	}
	return (uint64_t)(uniform >> 8) * (cutoff_ns >> 6) >> 18;
}

/* The draw is made before a wait's length is known, so that its waker can take a stack too. */
struct ticket {
	/* A winner's probability was min(1, (duration + bonus) / cutoff). A cutoff of 0 means 1. */
	uint64_t cutoff_ns, bonus_ns;
	uint64_t least_ns; /* that the duration and the bonus must come to */
	bool is_own;	   /* it is paid for by its thread or lock */
	bool is_drawn, has_won;
};

/* The cutoff that the allowances now set. It leaves the ticket's bonus alone. */
SHARED_INLINE void budget_set_cutoff(const struct budget *budget, struct budget_rates rates,
				     uint64_t own_ns, uint64_t now, struct ticket *ticket)
{
	int64_t common = debt_level(budget->common_ns, rates.common, now);
	int64_t own = debt_level(own_ns, rates.own, now);
	int64_t pool =
		debt_level(budget->pool_ns[rates.pool_index % BUDGET_POOLS], rates.pool, now);
	int64_t fair = own > pool ? own : pool;
	int64_t level = fair < common ? fair : common;

	*ticket = (struct ticket){ .bonus_ns = ticket->bonus_ns,
				   .is_own = common > 0 && fair < common };
	if (level > 0) {
		uint64_t capped = level < HIGHEST_LEVEL ? (uint64_t)level : HIGHEST_LEVEL;

		ticket->cutoff_ns = (LEVELS_PER_DOUBLING + capped % LEVELS_PER_DOUBLING)
				    << (6 + capped / LEVELS_PER_DOUBLING);
	}
}

SHARED_INLINE void ticket_draw(struct ticket *ticket, uint32_t last_draws[DRAW_STRATA],
			       uint64_t duration_ns, uint64_t now)
{
	if (ticket->cutoff_ns)
		ticket->least_ns = draw(last_draws, duration_ns, ticket->cutoff_ns, now) + 1;
	ticket->is_drawn = true;
}

/* It may be tried again as the wait grows, and is charged once. */
SHARED_INLINE bool budget_redeem(struct budget *budget, struct budget_rates rates, uint64_t *own_ns,
				 uint64_t now, uint64_t duration_ns, struct ticket *ticket)
{
	if (ticket->has_won || duration_ns + ticket->bonus_ns < ticket->least_ns)
		return ticket->has_won;
	if (ticket->is_own) {
		charge(own_ns, rates.own, now);
		charge(&budget->pool_ns[rates.pool_index % BUDGET_POOLS], rates.pool, now);
	} else {
		charge(&budget->common_ns, rates.common, now);
	}
	return ticket->has_won = true;
}
