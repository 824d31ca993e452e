/* What is recorded reads back the same, for histories that are made up from a seed. */
#include "datasets.h"
#include "tables.h"

#include <unistd.h>

#include "entries/offcpu.h"
#include "recording/recorder.h"

#define SEEDS 8
#define TICKS 6
#define THREADS 12
#define TICK_NS (1000 * US)

static uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	*seed = *seed * 6364136223846793005 + 1442695040888963407;
	return (*seed >> 33) % limit;
}

static struct wait made_up_wait(struct context *ctx, uint64_t *seed, uint32_t tid)
{
	static const char *const frames[] = { "a", "a b", "c b", "d\xff\"; b a" };
	struct wait wait = {
		.key = { .stack = make_stack(&ctx->stacks, frames[random_below(seed, 4)]),
			 .pid = 1 + tid % 3,
			 .tid = tid,
			 .comm = "thread",
			 .kind = tid % 2,
			 .culprit = { .context = CONTEXT_TASK,
				      .pid = 1,
				      .tid = 1 + (uint32_t)random_below(seed, THREADS) } },
		.waiter = tid,
		.probability = random_below(seed, 2) ? 1 : 0.1
	};

	return wait;
}

/* Each thread ends the wait that it had open, has a short one and some counted, and may block. */
static void add_tick(struct context *ctx, struct aggregator *aggregator, uint64_t *seed,
		     uint64_t *open_since_ns)
{
	uint64_t start_ns = aggregator->tick.start_ns, quarter_ns = TICK_NS / 4;

	aggregator_end_tick(aggregator, start_ns + TICK_NS);
	for (uint32_t tid = 1; tid <= THREADS; tid++) {
		struct wait wait = made_up_wait(ctx, seed, tid);

		wait.start_ns = open_since_ns[tid] ? open_since_ns[tid] : start_ns + 1;
		wait.end_ns = start_ns + 2 + random_below(seed, quarter_ns);
		wait.woken_ns = wait.end_ns - 1;
		aggregator_add_ended(aggregator, &wait);
		aggregator_add_counted(aggregator, &wait.key,
				       &(struct counted_waits){ .count = 1 + random_below(seed, 99),
								.total_ns = quarter_ns,
								.max_ns = quarter_ns / 2 });
		offcpu_add_run(aggregator, &wait.key,
			       (struct run_times){ .on_cpu_ns = quarter_ns,
						   .interrupted_ns = random_below(seed, quarter_ns),
						   .stolen_ns = random_below(seed, quarter_ns) });
		open_since_ns[tid] = random_below(seed, 3) ? 0 : start_ns + 3 * quarter_ns + tid;
		wait.start_ns = open_since_ns[tid];
		wait.end_ns = start_ns + TICK_NS;
		wait.woken_ns = 0;
		if (wait.start_ns)
			aggregator_add_open(aggregator, &wait);
		stack_release(wait.key.stack);
	}
	aggregator_close_tick(aggregator);
}

/* The rows are in order of their totals. */
static void describe(const struct table *table, struct buffer *out)
{
	vector_for_each(each, &table->rows) {
		const struct row *row = *each;

		buffer_printf(out, "%u %u %lu %lu %lu %lu %lu %lu %lu by %u:", row->heaviest.tid,
			      row->heaviest.kind, row->stats.total_ns, row->stats.count,
			      row->stats.open,
			      row->stats.runnable_ns + run_times_of(&row->stats).stolen_ns,
			      run_times_own_ns(run_times_of(&row->stats)), row->stats.seen.max_ns,
			      stats_percentile_ns(&row->stats, 0.5), row->heaviest.culprit.tid);
		for (uint32_t i = 0; row->heaviest.stack && i < row->heaviest.stack->count; i++)
			frame_name(out, row->heaviest.stack->frames[i]);
		buffer_puts(out, "\n");
	}
}

/* The recorder takes what it writes, so a twin history with the same seed is kept to compare. */
static void record(const char *path, uint64_t seed, struct buffer *expected)
{
	struct record_options wishes = { .arguments = (char *[]){ "pxtop", NULL } };
	struct aggregator twins[2];
	struct ticked_view offcpu = { .codec = &offcpu_codec, .history = &twins[0].history };
	struct recorder_plan plan = { .path = path,
				      .options = &wishes,
				      .views = { .items = &offcpu, .count = 1 } };
	struct dataset_options nobody = { .target.command = true };
	struct error error = { 0 };
	struct context *ctx =
		context_create(&nobody.target, &nobody.capture, &nobody.symbols, NULL, &error);
	struct recorder *recorder = recorder_create(ctx, &plan, &error);
	uint64_t seeds[] = { seed, seed }, open_since_ns[2][THREADS + 1] = { 0 };
	uint64_t start_ns = now_ns();
	struct table table = { 0 };

	if (!recorder || !recorder_begin(recorder, &error) || !recorder_publish(recorder, &error))
		fail_msg("%s", error.message);
	for (size_t i = 0; i < ARRAY_SIZE(twins); i++)
		aggregator_init(&twins[i], &offcpu_entries, start_ns);
	for (size_t tick = 0; tick < TICKS; tick++) {
		for (size_t i = 0; i < ARRAY_SIZE(twins); i++)
			add_tick(ctx, &twins[i], &seeds[i], open_since_ns[i]);
		assert_true(recorder_take_ticks(recorder,

						UINT64_MAX, &error));
	}
	recorder_stop(recorder);
	assert_true(recorder_finish(recorder, &(struct recorder_totals){ 0 }, &error));
	query(&table, &twins[1], BY_TID | BY_STACK | BY_KIND, start_ns, twins[1].tick.start_ns, "");
	assert_true(table.rows.count > THREADS);
	describe(&table, expected);
	table_free(&table);
	recorder_destroy(recorder);
	for (size_t i = 0; i < ARRAY_SIZE(twins); i++)
		aggregator_free(&twins[i]);
	context_destroy(ctx);
}

static void read_back(const char *path, struct buffer *found)
{
	struct dataset *dataset = play_file(path, 0);
	struct table table;

	query_whole(dataset, &threads_view, BY_TID | BY_STACK | BY_KIND, &table);
	describe(&table, found);
	table_free(&table);
	dataset_destroy(dataset);
}

TEST(what_is_recorded_reads_back_the_same)
{
	char directory[] = "/tmp/pxtop-XXXXXX";

	if (geteuid()) {
		print_message("the recorder opens perf events, which needs root\n");
		skip();
	}
	assert_non_null(mkdtemp(directory));

	scoped_free char *path = must_asprintf("%s/perf.data", directory);

	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		scoped_buffer struct buffer expected = { 0 };
		scoped_buffer struct buffer found = { 0 };

		record(path, seed, &expected);
		read_back(path, &found);
		unlink(path);
		assert_string_equal(buffer_text(&found), buffer_text(&expected));
	}
	rmdir(directory);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		what_is_recorded_reads_back_the_same) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
