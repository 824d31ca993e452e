/* The threads view: its columns and groupings. It has no source, and reads offcpu's history. */
#include "insight/threads.h"
#include "symbols/callers.h"
#include "table/cause.h"
#include "views/view.h"

#define BAR_WIDTH 16

static uint64_t blocked_ns(const struct thread_times *times)
{
	uint64_t sum_ns = 0;

	for (size_t reason = 0; reason < REASONS; reason++)
		sum_ns += times->blocked_ns[reason];
	return sum_ns;
}

/* Each part ends at the cell nearest to its true end, so the bar is always full. */
static struct value get_bar(const struct row *row, struct buffer *scratch)
{
	const struct thread_times *times = times_of(row);
	const uint64_t parts[BAR_PARTS] = {
		[BAR_RUNNING] = times->running_ns,
		[BAR_INTERRUPTED] = times->interrupted_ns,
		[BAR_RUNNABLE] = times->runnable_ns,
		[BAR_LOCK] = times->blocked_ns[REASON_LOCK],
		[BAR_STALLED] = times->stalled_ns - times->blocked_ns[REASON_LOCK],
		[BAR_BLOCKED] = blocked_ns(times) - times->stalled_ns - times->idle_ns,
		[BAR_IDLE] = times->idle_ns,
	};
	double whole = (double)MAX(row->stats.total_ns, 1), sum = 0;

	for (size_t part = 0; part < BAR_PARTS; part++) {
		sum += (double)parts[part];

		size_t end = (size_t)(MIN(sum / whole, 1) * BAR_WIDTH + 0.499);

		buffer_repeat(scratch, BAR_LETTERS[part], end - MIN(end, scratch->size));
	}
	return text_value(buffer_text(scratch));
}

static struct value get_reason(const struct row *row, struct buffer *scratch)
{
	const struct thread_times *times = times_of(row);
	enum reason longest = REASON_UNKNOWN;

	(void)scratch;
	if (times->is_deadlocked)
		return text_value("DEADLOCK");
	for (enum reason reason = 0; reason < REASONS; reason++)
		longest = times->blocked_ns[reason] > times->blocked_ns[longest] ? reason : longest;
	for (enum reason reason = REASON_MEMORY, stall = REASON_UNKNOWN; reason >= REASON_LOCK;
	     reason--) {
		if (times->blocked_ns[reason] >
		    MAX(row->stats.total_ns / 20, stall ? times->blocked_ns[stall] : 0))
			longest = stall = reason;
	}
	return times->blocked_ns[longest] ? text_value(reason_name(longest)) : UNKNOWN_VALUE;
}

static struct value if_known(const struct row *row, enum capability needed, uint64_t number)
{
	return row->capabilities & needed ? number_value(number) : UNKNOWN_VALUE;
}

static struct value by_reason(const struct row *row, uint64_t number)
{
	return (struct value){ .known = true,
			       .number = number,
			       .mark = times_of(row)->is_estimated ? '~' : 0 };
}

COLUMN_GETTER(get_estimated, number_value(times_of(row)->is_estimated))
COLUMN_GETTER(get_running, if_known(row, CAN_SEE_RUNS, times_of(row)->running_ns))
COLUMN_GETTER(get_irq, if_known(row, CAN_SEE_INTERRUPTS, times_of(row)->interrupted_ns))
COLUMN_GETTER(get_runnable,
	      (struct value){ .known = true,
			      .number = times_of(row)->runnable_ns,
			      .mark = row->capabilities & CAN_SEE_WAKE_UPS ? 0 : '>' })
COLUMN_GETTER(get_steal, if_known(row, CAN_SEE_STEAL, times_of(row)->stolen_ns))
COLUMN_GETTER(get_blocked, number_value(blocked_ns(times_of(row))))
COLUMN_GETTER(get_idle, by_reason(row, times_of(row)->idle_ns))
COLUMN_GETTER(get_delay, by_reason(row, times_delay_ns(times_of(row))))
COLUMN_GETTER(get_blocked_by,
	      times_of(row)->blocked_by ? number_value(times_of(row)->blocked_by) : UNKNOWN_VALUE)
COLUMN_GETTER(get_deadlock, number_value(times_of(row)->is_deadlocked))
COLUMN_GETTER(get_chain, text_value(times_of(row)->chain))

static const struct column delay = {
	.name = "delay",
	.title = "DELAY",
	.help = "Time held up: interrupted, runnable, or blocked on a lock, the disk or memory",
	.unit = UNIT_DURATION,
	.get = get_delay,
};

static const struct column running = {
	.name = "running",
	.title = "RUNNING",
	.help = "Time on a CPU, less interrupts and steal",
	.unit = UNIT_DURATION,
	.get = get_running,
};

static const struct column irq = {
	.name = "irq",
	.title = "IRQ",
	.help = "Time that interrupts and softirqs took while it was on a CPU",
	.unit = UNIT_DURATION,
	.get = get_irq,
};

static const struct column runnable = {
	.name = "runnable",
	.title = "RUNNABLE",
	.help = "Time waiting for a CPU: preempted, woken and not yet running, or stolen",
	.unit = UNIT_DURATION,
	.get = get_runnable,
};

static const struct column steal = {
	.name = "steal",
	.title = "STEAL",
	.help = "The part of that in which it had a virtual CPU, but the host ran something else",
	.unit = UNIT_DURATION,
	.get = get_steal,
};

static const struct column blocked = {
	.name = "blocked",
	.title = "BLOCKED",
	.help = "Time from going to sleep to being woken, for any reason",
	.unit = UNIT_DURATION,
	.get = get_blocked,
};

static const struct column idle = {
	.name = "idle_time",
	.title = "IDLE",
	.help = "The part of that in which it had nothing to do",
	.unit = UNIT_DURATION,
	.get = get_idle,
};

static const struct column bar = {
	.name = "bar",
	.title = "WHERE TIME WENT",
	.help = BAR_LEGEND,
	.unit = UNIT_TEXT,
	.get = get_bar,
	.is_picture = true,
};

static const struct column reason = {
	.name = "reason",
	.title = "BLOCKED ON",
	.help = "A lock, the disk or memory if that took a twentieth of its time; or else the "
		"longest reason",
	.unit = UNIT_TEXT,
	.get = get_reason,
	.is_key = true,
};

static const struct column blocked_by = {
	.name = "blocked_by",
	.title = "BY",
	.help = "The thread that holds the lock it waits for, or held the one it waited for "
		"longest",
	.unit = UNIT_NUMBER,
	.get = get_blocked_by,
	.is_key = true,
};

static const struct column deadlock = {
	.name = "deadlock",
	.title = "DEADLOCK",
	.help = "It is one of a cycle of threads that wait for each other's locks",
	.unit = UNIT_FLAG,
	.get = get_deadlock,
};

static const struct column chain = {
	.name = "chain",
	.title = "CHAIN",
	.help = "Its lock, that lock's owner, and what kept the owner",
	.unit = UNIT_TEXT,
	.get = get_chain,
	.is_key = true,
};

static const struct column estimated = {
	.name = "estimated",
	.title = "ESTIMATED",
	.help = "The reasons, and so the delay and the idle time, rest on sampled stacks (~)",
	.unit = UNIT_FLAG,
	.get = get_estimated,
};

static const struct column *const columns[] = {
	&column_pid, &column_tid, &column_comm, &column_cgroup, &bar,	  &column_total, &delay,
	&running,    &irq,	  &runnable,	&steal,		&blocked, &idle,	 &reason,
	&blocked_by, &deadlock,	  &chain,	&estimated,	NULL,
};

static const struct placement figures[] = {
	{ .column = &delay },
	{ .column = &running },
	{ .column = &irq, .drop_order = 6 },
	{ .column = &runnable, .drop_order = 4 },
	{ .column = &steal, .drop_order = 8 },
	{ .column = &blocked, .drop_order = 5 },
	{ .column = &bar, .drop_order = 1 },
	{ 0 },
};

static const struct placement by_thread[] = {
	{ .column = &column_pid, .drop_order = 7 },
	{ .column = &column_tid },
	{ .column = &column_comm },
	{ .column = &blocked_by, .drop_order = 3 },
	{ .column = &reason, .drop_order = 2 },
	{ 0 },
};

static const struct placement by_process[] = {
	{ .column = &column_pid },
	{ .column = &column_comm },
	{ .column = &reason, .drop_order = 2 },
	{ 0 },
};

static const struct placement by_cgroup[] = {
	{ .column = &reason, .drop_order = 2 },
	{ .column = &column_cgroup },
	{ 0 },
};

static const struct grouping groupings[] = {
	{ .name = "thread", .fields = BY_PID | BY_TID, .names = by_thread },
	{ .name = "process", .fields = BY_PID, .names = by_process },
	{ .name = "cgroup", .fields = BY_CGROUP, .names = by_cgroup },
	{ 0 },
};

const struct view threads_view = {
	.name = "threads",
	.description = "where each thread's time goes, and who holds it up",
	.events = "threads",
	.draws_on = &offcpu_view,
	.record_command = "pxtop record",
	.load = thread_delay_ns,
	.load_help = "The mean number of threads that are held up, as in DELAY",
	.columns = columns,
	.figures = figures,
	.order = { .keys = { &delay, &running }, .count = 2 },
	.groupings = groupings,
};
