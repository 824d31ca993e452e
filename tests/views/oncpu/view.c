/* The smallest of views, for the tests and for doc/contributing.md: each thread's time on the CPU.
 */
#include "dataset/view.h"
#include "source.h"

static const struct column *const columns[] = { &column_pid,   &column_tid,   &column_comm,
						&column_total, &column_count, NULL };

static const struct placement metrics[] = {
	{ .column = &column_total },
	{ .column = &column_count, .drop_order = 1 },
	{ 0 },
};

static const struct placement by_thread[] = {
	{ .column = &column_tid },
	{ .column = &column_comm },
	{ 0 },
};

static const struct grouping groupings[] = {
	{ .name = "thread", .fields = BY_PID | BY_TID, .key_columns = by_thread },
	{ 0 },
};

const struct view oncpu_view = {
	.name = "oncpu",
	.description = "time that threads spend on a CPU",
	.columns = columns,
	.groupings = groupings,
	.layout.metrics = metrics,
	.source.open = oncpu_open,
	.source.probe = oncpu_probe,

	.words.events = "timeslices",
	.words.load_help = "The mean number of threads that are on a CPU",
};
