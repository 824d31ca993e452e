/* The stack budget, over simulated seconds. */
#include "unit.h"

#include "bpf/budget.h"

static const struct budget_rates rates = { .common = { .period_shift = 21, .burst = 256 },
					   .pool = { .period_shift = 22, .burst = 256 },
					   .own = { .period_shift = 26, .burst = 16 } };

struct stream {
	uint64_t token_bucket_ns;
	uint64_t waits, sampled;
	double estimated_waits;
};

static struct budget budget;
static uint32_t draws[DRAW_STRATA];

static int set_up(void **state)
{
	(void)state;
	budget = (struct budget){ 0 };
	memset(draws, 0, sizeof(draws));
	return 0;
}

static void offer(struct stream *stream, uint64_t *token_bucket_ns, uint64_t now,
		  uint64_t duration_ns)
{
	struct sampling_draw draw = { 0 };

	stream->waits++;
	budget_set_cutoff(&budget, rates, *token_bucket_ns, now, &draw);
	make_draw(&draw, draws, duration_ns, now);
	/* Once as it is woken, and again as it runs. */
	budget_try_sample(&budget, rates, token_bucket_ns, now, duration_ns / 2, &draw);
	if (!budget_try_sample(&budget, rates, token_bucket_ns, now, duration_ns, &draw))
		return;
	stream->sampled++;
	stream->estimated_waits +=
		draw.cutoff_ns > duration_ns ? (double)draw.cutoff_ns / (double)duration_ns : 1;
}

TEST(every_wait_is_sampled_while_the_rate_is_low)
{
	struct stream stream = { 0 };

	for (uint64_t now = SECOND; now < 60 * SECOND; now += 2500 * US)
		offer(&stream, &stream.token_bucket_ns, now, 1 * US);
	assert_int_equal(stream.sampled, stream.waits);
}

TEST(a_fixed_rhythm_is_estimated_without_bias_and_within_the_budget)
{
	struct stream brief = { 0 }, lengthy = { 0 };
	uint64_t token_bucket_ns = 0;

	for (uint64_t now = SECOND; now < 61 * SECOND; now += 20 * US) {
		offer(&brief, &token_bucket_ns, now, 4 * US);
		offer(&lengthy, &token_bucket_ns, now + 10 * US, 12 * US);
	}
	assert_in_range(brief.sampled + lengthy.sampled, 60 * 450, 60 * 520);
	assert_float_equal(brief.estimated_waits / (double)brief.waits, 1, 0.04);
	assert_float_equal(lengthy.estimated_waits / (double)lengthy.waits, 1, 0.04);
}

TEST(a_busy_thread_does_not_starve_a_quiet_one)
{
	struct stream busy = { 0 }, quiet = { 0 };

	for (uint64_t now = SECOND; now < 11 * SECOND; now += 10 * US) {
		offer(&busy, &busy.token_bucket_ns, now, 9 * US);
		if (now % (100 * MS) == 0)
			offer(&quiet, &quiet.token_bucket_ns, now, 1 * US);
	}
	assert_int_equal(quiet.sampled, quiet.waits);
}

TEST(ten_thousand_threads_share_one_budget)
{
	static uint64_t token_buckets_ns[10000];
	struct stream all = { 0 };

	for (uint64_t now = SECOND, i = 0; now < 21 * SECOND; now += 10 * US, i++)
		offer(&all, &token_buckets_ns[i % 10000], now, 100 * MS);
	assert_in_range(all.sampled, 20 * 450, 20 * (477 + 239) + 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(every_wait_is_sampled_while_the_rate_is_low, set_up),
		cmocka_unit_test_setup(
			a_fixed_rhythm_is_estimated_without_bias_and_within_the_budget, set_up),
		cmocka_unit_test_setup(a_busy_thread_does_not_starve_a_quiet_one, set_up),
		cmocka_unit_test_setup(ten_thousand_threads_share_one_budget, set_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
