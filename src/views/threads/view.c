/*
 * The threads view: where each thread's time goes. It has no source. Its rows are made of offcpu's
 * history, and the lock view's history adds who holds each thread up. times.c sums a row's time by
 * state and reason, and explain.c presents that.
 */
#include "base/units.h"
#include "entries/offcpu.h"
#include "views/list.h"
#include "views/lock/findings.h"
#include "views/offcpu/findings.h"
#include "views/threads/explain.h"
#include "views/threads/times.h"

/*
 * See struct estimator. This view has no percentiles, and with more threads than this, a thread's
 * histogram would only be that of its pool.
 */
#define HISTOGRAM_LIMIT 1024
#define TABLE_LINES 11 /* the pane grows only once the findings and the table have these */
#define LEAST_PANE_LINES 4
#define PANE_LINES 9
/* A lock, the disk or memory is named in place of a longer wait if it took 1 / 20 of the time. */
#define DELAY_DIVISOR 20

static enum reason main_reason(const struct row *row)
{
	const uint64_t *blocked_ns = times_of(row)->blocked_ns;
	uint64_t delay_ns = row->stats.total_ns / DELAY_DIVISOR;
	enum reason chosen = REASON_UNKNOWN;

	for (enum reason reason = 0; reason < REASONS; reason++) {
		if (blocked_ns[reason] > blocked_ns[chosen])
			chosen = reason;
	}
	for (enum reason delay = REASON_MEMORY; delay >= REASON_LOCK; delay--) {
		if (blocked_ns[delay] > delay_ns) {
			delay_ns = blocked_ns[delay];
			chosen = delay;
		}
	}
	return chosen;
}

static struct value get_reason(const struct row *row, struct buffer *scratch)
{
	enum reason reason = main_reason(row);

	(void)scratch;
	if (times_of(row)->is_deadlocked)
		return text_value("DEADLOCK");
	return times_of(row)->blocked_ns[reason] ? text_value(reason_name(reason)) : UNKNOWN_VALUE;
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

static struct value get_irq(const struct row *row, struct buffer *scratch)
{
	struct value value = if_known(row, CAN_SEE_INTERRUPTS, times_of(row)->interrupted_ns);

	(void)scratch;
	value.mark = row->estimated && value.number ? '~' : 0;
	return value;
}

COLUMN_GETTER(get_estimated, number_value(times_of(row)->is_estimated))
COLUMN_GETTER(get_running, if_known(row, CAN_SEE_RUNS, times_of(row)->running_ns))
COLUMN_GETTER(get_runnable,
	      (struct value){ .known = true,
			      .number = times_of(row)->runnable_ns,
			      .mark = row->capabilities & CAN_SEE_WAKE_UPS ? 0 : '>' })
COLUMN_GETTER(get_steal, if_known(row, CAN_SEE_STEAL, times_of(row)->stolen_ns))
COLUMN_GETTER(get_blocked, number_value(times_blocked_ns(times_of(row))))
COLUMN_GETTER(get_idle, by_reason(row, times_of(row)->idle_ns))
COLUMN_GETTER(get_delay, by_reason(row, times_delay_ns(times_of(row))))
COLUMN_GETTER(get_delay_share, share_value(get_delay(row, scratch), row->stats.total_ns))
/* A thread may have been watched for only a part of the window. */
COLUMN_GETTER(get_cpu_share,
	      share_value(get_running(row, scratch),
			  row->fields &BY_TID ? row->stats.total_ns : row->window_ns))
COLUMN_GETTER(get_blocked_share,
	      share_value(by_reason(row, times_blocked_ns(times_of(row)) - times_of(row)->idle_ns),
			  row->stats.total_ns))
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

static const struct column delay_share = {
	.name = "delay_share",
	.title = "DELAY%",
	.help = "The delay, as a percentage of all of the row's time",
	.unit = UNIT_SHARE,
	.get = get_delay_share,
};

static const struct column blocked_share = {
	.name = "blocked_share",
	.title = "BLOCKED%",
	.help = "Time blocked on anything, the network and pipes too, but not idle",
	.unit = UNIT_SHARE,
	.get = get_blocked_share,
};

static const struct column cpu_share = {
	.name = "cpu_share",
	.title = "CPU%",
	.help = "Time running, as a percentage of one CPU",
	.unit = UNIT_SHARE,
	.get = get_cpu_share,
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
	.help = "The part of the runnable time that the hypervisor took",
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
	.help = "The part of the blocked time in which it had nothing to do",
	.unit = UNIT_DURATION,
	.get = get_idle,
};

static const struct column bar = {
	.name = "bar",
	.title = "WHERE TIME WENT",
	.help = BAR_LEGEND,
	.unit = UNIT_TEXT,
	.get = threads_get_bar,
	.tone_of = threads_bar_tone,
};

static const struct column reason = {
	.name = "reason",
	.title = "BLOCKED ON",
	.help = "What it was blocked on longest. A lock, the disk or memory wins from 5% of its "
		"time",
	.unit = UNIT_TEXT,
	.get = get_reason,
	.is_key = true,
};

static const struct column blocked_by = {
	.name = "blocked_by",
	.title = "BY",
	.label = "HOLDER",
	.help = "The tid of the thread that holds the lock it waits for, or held it longest",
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
	&column_pid,  &column_tid, &column_comm,   &column_cgroup, &bar,   &column_total,
	&delay,	      &running,	   &irq,	   &runnable,	   &steal, &blocked,
	&idle,	      &reason,	   &blocked_by,	   &deadlock,	   &chain, &estimated,
	&delay_share, &cpu_share,  &blocked_share, NULL,
};

static const struct placement metrics[] = {
	{ .column = &delay },
	{ .column = &delay_share, .only_in = FORM_BRIEF },
	{ .column = &running, .only_in = FORM_FULL },
	{ .column = &blocked_share, .drop_order = 2, .only_in = FORM_BRIEF },
	{ .column = &cpu_share, .drop_order = 3, .only_in = FORM_BRIEF },
	{ .column = &irq, .drop_order = 7, .only_in = FORM_FULL },
	{ .column = &runnable, .drop_order = 5, .only_in = FORM_FULL },
	{ .column = &steal, .drop_order = 9, .only_in = FORM_FULL },
	{ .column = &blocked, .drop_order = 6, .only_in = FORM_FULL },
	{ .column = &bar, .drop_order = 1 },
	{ 0 },
};

static const struct placement by_thread[] = {
	{ .column = &column_pid, .drop_order = 8 },
	{ .column = &column_tid },
	{ .column = &column_comm },
	{ .column = &blocked_by, .drop_order = 4, .only_in = FORM_FULL },
	{ .column = &reason, .drop_order = 2 },
	{ .column = &blocked_by, .drop_order = 6, .only_in = FORM_BRIEF },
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
	{ .name = "thread", .fields = BY_PID | BY_TID, .key_columns = by_thread },
	{ .name = "process", .fields = BY_PID, .key_columns = by_process },
	{ .name = "cgroup", .fields = BY_CGROUP, .key_columns = by_cgroup },
	{ 0 },
};

static const struct refinement refinement = { .add = thread_add,
					      .refine = thread_refine,
					      .destroy = thread_times_destroy };

/*
 * The estimator is most of the cost of walking a history. So if findings are wanted, the survey of
 * locks and the wait graph observe the walks that build the chains and the table.
 */
static void build(const struct view_query *asked, struct query *query, struct table *table)
{
	struct chains chains;
	struct thread_settings settings = { .chains = &chains,
					    .hides_idle = asked->display->hides_idle };
	struct view_query whole_ticks = *asked;
	struct survey of_locks = { .asked = &whole_ticks };
	struct graph graph = offcpu_begin_graph(&whole_ticks);
	struct entry_observer lock_observer = { 0 };

	whole_ticks.window = query->window;
	query->refinement_settings = &settings;
	query->histogram_limit = HISTOGRAM_LIMIT;
	query->threshold_ns = UINT64_MAX; /* direct events are for offcpu to list */
	if (asked->findings) {
		lock_observer = lock_survey_observer(&of_locks);
		query->observer = graph_observer(&graph);
	}
	chains_build(&chains, asked->dataset, query->window, lock_observer);
	table_build(table, query);
	if (asked->findings)
		offcpu_finish_findings(&graph, &of_locks, &chains);
	chains_free(&chains);
}

static void summarise(const struct view_data *data, const struct table *table, struct buffer *out)
{
	const struct stats *stats = &table->summary.stats;
	struct run_times run = run_times_of(stats);

	(void)data;
	if (table->summary.capabilities & CAN_SEE_RUNS)
		buffer_printf(out, "%s running, ", format_duration(run_times_own_ns(run)).text);
	buffer_printf(out, "%s runnable", format_duration(stats->runnable_ns + run.stolen_ns).text);
}

/* From a process to its threads, and from a thread to its stacks. */
static struct drill_down drill_down(const struct row *row)
{
	if (row->fields & BY_TID)
		return (struct drill_down){ .view = &offcpu_view,
					    .grouping = "stack",
					    .tid = row->heaviest.tid };
	if (row->fields & BY_PID)
		return (struct drill_down){ .view = &threads_view,
					    .grouping = "thread",
					    .pid = row->heaviest.pid };
	return (struct drill_down){ 0 };
}

static int32_t pane_height(int32_t room)
{
	return CLAMP((room - TABLE_LINES) / 2, LEAST_PANE_LINES, PANE_LINES);
}

static const struct exported_counter counters[] = {
	{ .name = "running_seconds",
	  .help = "Time on a CPU, less interrupts and steal",
	  .column = "running" },
	{ .name = "irq_seconds", .help = "Time taken from threads by interrupts", .column = "irq" },
	{ .name = "runnable_seconds", .help = "Time waiting for a CPU", .column = "runnable" },
	{ .name = "steal_seconds",
	  .help = "The part of that which a hypervisor stole",
	  .column = "steal" },
	{ .name = "blocked_seconds", .help = "Time asleep, for any reason", .column = "blocked" },
	{ .name = "delay_seconds",
	  .help = "Time held up: interrupted, runnable, or waiting for a lock, the disk or memory",
	  .column = "delay" },
	{ 0 },
};

static const struct view *const inputs[] = { &kwork_view, &lock_view, &offcpu_view, &cpu_view,
					     NULL };
static const struct view *const recorded_instead[] = { &lock_view, &offcpu_view, &cpu_view, NULL };

const struct view threads_view = {
	.name = "threads",
	.description = "where each thread's time goes, and who holds it up",
	.columns = columns,
	.groupings = groupings,
	.layout.metrics = metrics,
	.layout.order = { .keys = { &delay, &running }, .count = 2 },

	.source.history_of = &offcpu_view,
	.source.inputs = inputs,
	.recording.instead = recorded_instead,
	.rows.refinement = &refinement,
	.rows.build = build,
	.paths.walk = threads_walk_paths,
	.json.row = threads_add_json_reasons,
	.prometheus.counters = counters,
	.words.events = "threads",
	.words.subject = "Time",
	.words.load_help = "The mean number of threads that are held up, as in DELAY",
	.words.legend = BAR_LEGEND,
	.words.trend_of = "delay",

	.shows_findings = true,
	.summarise = summarise,
	.details = threads_details,
	.pane_height = pane_height,
	.drill_down = drill_down,
	.load = thread_delay_ns,
	.trend = thread_delay_ns,
};
