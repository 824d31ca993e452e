/* A store that is written with made-up times, so that days pass in a moment. */
#include "datasets.h"
#include "tables.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dataset/store_playback.h"
#include "recording/store/player.h"
#include "recording/store/writer.h"

#define MIDNIGHT (UINT64_C(1798502400) * SECOND)
#define BOOTED_NS (5 * SECOND)
#define BUSY_TID 7
#define SLEEPING_TID 8

static const struct store_limits no_limits = { INT64_MAX, INT64_MAX };
static const struct wall_range all_time = { 0, UINT64_MAX };
static const struct dataset_options options;

/* One thread waits for a tenth of each tick, and another sleeps through all of them. */
struct run {
	struct aggregator aggregator;
	struct stack_table stacks;
	struct store_run description;
	struct store_writer *writer;
	uint64_t time_ns;
};

static char directory[32];

static int make_directory(void **state)
{
	(void)state;
	copy_name(directory, "/dev/shm/pxtop-store-XXXXXX", sizeof(directory));
	return !mkdtemp(directory);
}

static piece_name_list list_pieces(void)
{
	scoped_fd int fd = open(directory, O_RDONLY);
	piece_name_list names = { 0 };

	assert_true(piece_names_list(fd, &names));
	return names;
}

static int remove_directory(void **state)
{
	scoped_fd int fd = open(directory, O_RDONLY);
	piece_name_list names = list_pieces();

	(void)state;
	vector_for_each(name, &names)
		unlinkat(fd, name->text, 0);
	vector_free(&names);
	unlinkat(fd, "pxtop-store", 0);
	return rmdir(directory);
}

static struct run *begin(struct store_limits limits, uint64_t wall_ns)
{
	static char *const arguments[] = { "pxtop", NULL };
	struct run *run = must_zalloc(sizeof(*run));
	struct error error;
	struct keeper *keeper = keeper_open(directory, limits, &error);

	assert_non_null(keeper);
	run->time_ns = BOOTED_NS;
	run->description = (struct store_run){ .name_of = view_name,
					       .arguments = arguments,
					       .start = { BOOTED_NS, wall_ns } };
	aggregator_init(&run->aggregator, view_entry_type(&offcpu_view), BOOTED_NS);
	vector_push(&run->description.views,
		    (struct ticked_view){ .name = "offcpu",
					  .codec = &offcpu_codec,
					  .history = &run->aggregator.history,
					  .threshold_ns = UINT64_MAX });
	run->writer = store_writer_create(keeper, &run->description);
	return run;
}

static void pass(struct run *run, uint64_t length_ns, uint64_t tick_ns)
{
	for (uint64_t end_ns = run->time_ns + length_ns; run->time_ns < end_ns;) {
		struct wait wait = { .key = { .stack = make_stack(&run->stacks, "schedule work"),
					      .pid = BUSY_TID,
					      .tid = BUSY_TID },
				     .waiter = BUSY_TID,
				     .start_ns = run->time_ns,
				     .end_ns = run->time_ns + tick_ns / 10,
				     .probability = 1 };

		aggregator_add_ended(&run->aggregator, &wait);
		run->time_ns += tick_ns;
		aggregator_end_tick(&run->aggregator, run->time_ns);
		wait.waiter = wait.key.tid = SLEEPING_TID;
		wait.start_ns = BOOTED_NS;
		wait.end_ns = run->time_ns;
		aggregator_add_open(&run->aggregator, &wait);
		aggregator_close_tick(&run->aggregator);
		stack_release(wait.key.stack);
		store_writer_add_ticks(run->writer);
		store_writer_prepare_to_forget(run->writer, run->time_ns);
		history_forget(&run->aggregator.history, (struct window){ .end_ns = run->time_ns });
	}
}

static void stall(struct run *run, uint64_t wall_ns)
{
	struct finding finding = { .view = &offcpu_view,
				   .grouping = "thread",
				   .text = must_strdup("it waited"),
				   .is_stall = true };

	vector_push(&finding.occurrences,
		    (struct occurrence){ run->time_ns - 500 * MS, wall_ns, 300 * MS, 300 * MS });
	store_writer_add_finding(run->writer, &finding);
	finding_free(&finding);
}

static void end(struct run *run)
{
	assert_true(store_writer_finish(run->writer));
	aggregator_free(&run->aggregator);
	stack_table_clear(&run->stacks);
	vector_free(&run->description.views);
	free(run);
}

struct reading {
	uint64_t length_ns; /* 0 if nothing could be read */
	size_t blocks, stalls, warnings;
};

/* Whatever is read must have each moment of both threads' waits exactly once. */
static struct reading read_store(struct wall_range wanted)
{
	struct reading reading = { 0 };
	struct error error;
	struct store *store = store_open(directory, &error);
	struct dataset *dataset = store ? dataset_create_of_store(&options, store, &error) : NULL;
	struct table table;

	if (!dataset)
		return reading;
	store_playback_add_view(dataset, &offcpu_view, BY_EVERYTHING);
	if (store_playback_begin(dataset, wanted, 0, &error)) {
		store_playback_advance(dataset, dataset->extent.end_ns);
		reading = (struct reading){ window_length_ns(dataset->extent),
					    dataset->player->spans.count,
					    dataset->findings.occurrences,
					    dataset->ctx->warnings.count };
		query_whole(dataset, &offcpu_view, BY_TID, &table);
		assert_int_equal(table.rows.count, 2);
		assert_int_equal(table.rows.items[0]->stats.total_ns, reading.length_ns);
		assert_int_equal(table.rows.items[1]->stats.total_ns, reading.length_ns / 10);
		assert_string_equal(table.rows.items[1]->heaviest.stack->frames[1]->symbol, "work");
		table_free(&table);
	}
	dataset_destroy(dataset);
	return reading;
}

static struct wall_range from(uint64_t since_ns, uint64_t length_ns)
{
	return (struct wall_range){ MIDNIGHT + since_ns, MIDNIGHT + since_ns + length_ns };
}

TEST(any_length_of_time_is_read_from_few_blocks_and_adds_up)
{
	struct run *run = begin(no_limits, MIDNIGHT);

	pass(run, 10 * NS_PER_DAY, 10 * NS_PER_MINUTE);
	pass(run, 3 * NS_PER_HOUR, 30 * SECOND);
	pass(run, 75 * SECOND, SECOND);
	end(run);

	uint64_t whole_ns = 10 * NS_PER_DAY + 3 * NS_PER_HOUR + 75 * SECOND;

	assert_int_equal(read_store(all_time).length_ns, whole_ns);
	assert_int_equal(read_store(all_time).blocks, 11);
	assert_int_equal(read_store(from(NS_PER_HOUR, 7 * NS_PER_DAY)).length_ns, 7 * NS_PER_DAY);
	assert_int_equal(read_store(from(NS_PER_HOUR, 7 * NS_PER_DAY)).blocks, 6 + 83 + 6);
	assert_int_equal(read_store(from(10 * NS_PER_DAY, 5 * NS_PER_MINUTE)).blocks, 10);
	assert_int_equal(read_store(from(whole_ns - 20 * SECOND, 10 * SECOND)).blocks, 10);
}

TEST(detail_stays_only_around_what_was_found)
{
	struct run *run = begin(no_limits, MIDNIGHT);

	pass(run, 95 * SECOND, SECOND);
	stall(run, MIDNIGHT + 94500 * MS);
	pass(run, 505 * SECOND, SECOND);
	end(run);
	assert_int_equal(read_store(from(0, NS_PER_MINUTE)).blocks, 2);
	assert_int_equal(read_store(from(NS_PER_MINUTE, NS_PER_MINUTE)).blocks, 60);
	assert_int_equal(read_store(from(0, 3 * NS_PER_MINUTE)).blocks, 64);
	assert_int_equal(read_store(all_time).stalls, 1);
	/* It was written in the tick after this one. */
	assert_int_equal(read_store(from(94 * SECOND, SECOND)).stalls, 1);
	assert_int_equal(read_store(from(95 * SECOND, NS_PER_MINUTE)).stalls, 0);
}

TEST(it_keeps_the_last_of_the_time_that_was_watched)
{
	struct run *run = begin((struct store_limits){ NS_PER_DAY, INT64_MAX }, MIDNIGHT);

	pass(run, 3 * NS_PER_DAY + 5 * NS_PER_HOUR, 5 * NS_PER_MINUTE);
	end(run);
	assert_in_range(read_store(all_time).length_ns, NS_PER_DAY,
			NS_PER_DAY + 20 * NS_PER_MINUTE);
}

TEST(it_stays_below_its_size_and_keeps_the_newest)
{
	const uint64_t max_bytes = 256 << 10;
	struct run *run = begin((struct store_limits){ INT64_MAX, max_bytes }, MIDNIGHT);
	scoped_fd int fd = open(directory, O_RDONLY);
	uint64_t bytes = 0;
	struct stat status;

	pass(run, NS_PER_DAY, NS_PER_MINUTE);
	end(run);

	piece_name_list names = list_pieces();

	vector_for_each(name, &names) {
		assert_int_equal(fstatat(fd, name->text, &status, 0), 0);
		bytes += (uint64_t)status.st_blocks * 512;
	}
	vector_free(&names);
	assert_in_range(bytes, max_bytes / 2, max_bytes);
	assert_int_equal(read_store(from(23 * NS_PER_HOUR, NS_PER_HOUR)).length_ns, NS_PER_HOUR);
}

TEST(a_clock_that_steps_either_way_and_a_restart_lose_nothing)
{
	struct store_limits an_hour = { NS_PER_HOUR, INT64_MAX };
	struct run *run = begin(an_hour, MIDNIGHT);

	pass(run, 100 * SECOND, SECOND);
	store_writer_step_clock(
		run->writer, (struct clock_anchor){ run->time_ns, MIDNIGHT + 3650 * NS_PER_DAY });
	pass(run, 100 * SECOND, SECOND);
	store_writer_step_clock(run->writer, (struct clock_anchor){ run->time_ns, MIDNIGHT });
	pass(run, 100 * SECOND, SECOND);
	end(run);
	run = begin(an_hour, MIDNIGHT + NS_PER_DAY);
	pass(run, 100 * SECOND, SECOND);
	end(run);
	assert_int_equal(read_store(all_time).length_ns, 400 * SECOND);
	assert_int_equal(read_store(from(0, NS_PER_MINUTE)).length_ns, 2 * NS_PER_MINUTE);
	assert_int_equal(read_store(from(NS_PER_DAY, NS_PER_HOUR)).length_ns, 100 * SECOND);
	assert_int_equal(read_store(from(NS_PER_HOUR, NS_PER_HOUR)).length_ns, 0);
}

static void write_short_store(void)
{
	struct run *run = begin(no_limits, MIDNIGHT + 28 * SECOND);

	pass(run, 2 * SECOND, SECOND);
	stall(run, MIDNIGHT + 29500 * MS);
	pass(run, 2 * SECOND, SECOND);
	end(run);
}

TEST(a_piece_that_is_cut_at_any_byte_or_changed_in_any_costs_no_time)
{
	write_short_store();

	scoped_fd int store = open(directory, O_RDONLY);
	piece_name_list names = list_pieces();

	/* The coarsest tiers are read just as these are. */
	vector_for_each(name, &names) {
		scoped_fd int fd = openat(store, name->text, O_RDWR);
		char whole[4096];
		ssize_t size = name->tier <= TIER_SUMMARY ? read(fd, whole, sizeof(whole)) : 0;

		for (ssize_t place = 0; place < size; place++) {
			char changed = (char)(whole[place] ^ 1 << place % 8);

			assert_int_equal(pwrite(fd, &changed, 1, place), 1);
			assert_int_equal(read_store(all_time).length_ns, 4 * SECOND);
			assert_int_equal(ftruncate(fd, place), 0);
			assert_int_equal(read_store(all_time).stalls, 1);
			assert_int_equal(pwrite(fd, whole, (size_t)size, 0), size);
		}
	}
	vector_free(&names);
}

TEST(a_lone_piece_that_is_cut_at_any_byte_gives_its_whole_ticks)
{
	write_short_store();

	scoped_fd int store = open(directory, O_RDONLY);
	piece_name_list names = list_pieces();
	scoped_fd int last = openat(store, names.items[names.count - 1].text, O_RDWR);
	uint64_t length_ns = 2 * SECOND;

	for (size_t i = 0; i + 1 < names.count; i++)
		unlinkat(store, names.items[i].text, 0);
	assert_int_equal(read_store(all_time).length_ns, length_ns);
	for (off_t size = lseek(last, 0, SEEK_END); size--;) {
		assert_int_equal(ftruncate(last, size), 0);

		uint64_t left_ns = read_store(all_time).length_ns;

		assert_true(left_ns == length_ns || left_ns == length_ns - SECOND);
		length_ns = left_ns;
	}
	assert_int_equal(length_ns, 0);
	vector_free(&names);
}

#define IN_NEW_STORE(test) cmocka_unit_test_setup_teardown(test, make_directory, remove_directory)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_NEW_STORE(any_length_of_time_is_read_from_few_blocks_and_adds_up),
		IN_NEW_STORE(detail_stays_only_around_what_was_found),
		IN_NEW_STORE(it_keeps_the_last_of_the_time_that_was_watched),
		IN_NEW_STORE(it_stays_below_its_size_and_keeps_the_newest),
		IN_NEW_STORE(a_clock_that_steps_either_way_and_a_restart_lose_nothing),
		IN_NEW_STORE(a_piece_that_is_cut_at_any_byte_or_changed_in_any_costs_no_time),
		IN_NEW_STORE(a_lone_piece_that_is_cut_at_any_byte_gives_its_whole_ticks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
