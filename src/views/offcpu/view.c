/* The offcpu view: time that threads spend blocked or preempted. */
#include "base/units.h"
#include "collect/bpf/collector.h"
#include "collect/perf/decoder.h"
#include "dataset/sources.h"
#include "entries/offcpu.h"
#include "recording/codec.h"
#include "symbols/callers.h"
#include "views/list.h"
#include "views/offcpu/findings.h"
#include "views/offcpu/stalls.h"
#include "views/offcpu/time_uses.h"

static const struct kind_name states[] = {
	{ .name = "sleeping", .kind = STATE_SLEEPING },
	{ .name = "uninterruptible", .kind = STATE_UNINTERRUPTIBLE },
	{ .name = "preempted", .kind = STATE_PREEMPTED },
	{ .name = "stopped", .kind = STATE_STOPPED },
	{ 0 },
};

/* Time on the CPU is in this history too, but only the threads view shows it. */
static bool select_wait(struct key *key, const struct selection *selection)
{
	offcpu_forget_timeout(key);
	return key->kind != KIND_ON_CPU && selection_keeps(selection, key);
}

/* Where a preempted thread entered the kernel says nothing about why it waits. */
static struct value get_where(const struct row *row, struct buffer *scratch)
{
	if (!stack_describe_place(row->heaviest.stack,
				  row->heaviest.kind == STATE_PREEMPTED ? PLACE_IN_PROGRAM
									: PLACE_OF_WAIT,
				  scratch))
		return text_value(missing_stack_label(row));
	return text_value(buffer_text(scratch));
}

static struct value get_runnable(const struct row *row, struct buffer *scratch)
{
	/* A preempted thread needs no wake-up, so all of its wait is known to be runnable. */
	bool is_preempted = (row->fields & BY_KIND) && row->heaviest.kind == STATE_PREEMPTED;

	(void)scratch;
	return (struct value){ .known = (row->capabilities & CAN_SEE_WAKE_UPS) || is_preempted,
			       .number = row->stats.runnable_ns,
			       .mark = row->estimated ? '~' : 0 };
}

COLUMN_GETTER(get_reason, text_value(reason_name(row->reason)))
COLUMN_GETTER(get_state, text_value(kind_name(states, row->heaviest.kind)))

static struct value get_object(const struct row *row, struct buffer *scratch)
{
	(void)scratch;
	return row->heaviest.object ? text_value(row->heaviest.object->name) : UNKNOWN_VALUE;
}

static struct value get_client(const struct row *row, struct buffer *scratch)
{
	const struct wait_object *object = row->heaviest.object;

	(void)scratch;
	return object && object->client[0] ? text_value(object->client) : UNKNOWN_VALUE;
}

static struct value get_device(const struct row *row, struct buffer *scratch)
{
	const struct wait_object *object = row->heaviest.object;

	(void)scratch;
	return object && object->device[0] ? text_value(object->device) : UNKNOWN_VALUE;
}

static const struct column object = {
	.name = "object",
	.title = "OBJECT",
	.help = "The file, pipe or socket that it waited on; of a connection, the server's end",
	.unit = UNIT_TEXT,
	.content = CONTENT_PATH,
	.get = get_object,
	.is_key = true,
};

static const struct column client = {
	.name = "client",
	.title = "CLIENT",
	.help = "The client's end of that connection",
	.unit = UNIT_TEXT,
	.get = get_client,
	.is_key = true,
};

static const struct column device = {
	.name = "device",
	.title = "DEVICE",
	.help = "The disk under that file",
	.unit = UNIT_TEXT,
	.get = get_device,
	.is_key = true,
};

static const struct column state = {
	.name = "state",
	.title = "STATE",
	.help = "How it left the CPU: sleeping, uninterruptible, preempted or stopped",
	.unit = UNIT_TEXT,
	.get = get_state,
	.is_profile_label = true,
	.needs = BY_KIND,
	.is_key = true,
};

static const struct column where = {
	.name = "where",
	.title = "WHERE",
	.help = "The program's function > the kernel function in which it waited",
	.unit = UNIT_TEXT,
	.content = CONTENT_FUNCTION,
	.get = get_where,
	.is_key = true,
};

static const struct column reason = {
	.name = "reason",
	.title = "REASON",
	.help = "What it waits for, in most of the row's time",
	.unit = UNIT_TEXT,
	.get = get_reason,
	.is_profile_label = true,
	.is_key = true,
};

static const struct column runnable = {
	.name = "runnable",
	.title = "RUNNABLE",
	.help = "The part of the total that was spent waiting for a CPU",
	.unit = UNIT_DURATION,
	.get = get_runnable,
};

static const struct column woken_in = {
	.name = "woken_in",
	.title = "WOKEN IN",
	.help = "The function that the waker was in",
	.unit = UNIT_TEXT,
	.content = CONTENT_FUNCTION,
	.get = get_culprit_place,
	.is_key = true,
};

static const struct column *const columns[] = {
	&column_pid,	 &column_tid,
	&column_comm,	 &column_cgroup,
	&state,		 &where,
	&column_count,	 &column_total,
	&column_avg,	 &column_max,
	&column_p50,	 &column_p99,
	&column_open,	 &column_estimated,
	&column_sampled, &column_at_least,
	&reason,	 &column_idle,
	&runnable,	 &column_waker,
	&woken_in,	 &object,
	&client,	 &device,
	&column_share,	 NULL,
};

static const struct placement metrics[] = {
	{ .column = &column_total },
	{ .column = &column_share, .drop_order = 2, .only_in = FORM_BRIEF },
	{ .column = &column_count, .drop_order = 4 },
	{ .column = &runnable, .drop_order = 10, .only_in = FORM_FULL },
	{ .column = &column_avg, .drop_order = 7 },
	{ .column = &column_p99, .drop_order = 8, .only_in = FORM_FULL },
	{ .column = &column_max, .drop_order = 6 },
	{ .column = &column_open, .drop_order = 6, .only_in = FORM_FULL },
	{ 0 },
};

static const struct placement by_process[] = {
	{ .column = &column_pid, .drop_order = 6 },
	{ .column = &column_comm },
	{ .column = &state, .drop_order = 5, .only_in = FORM_FULL },
	{ .column = &reason, .drop_order = 1 },
	{ .column = &column_waker, .drop_order = 9, .only_in = FORM_FULL },
	{ .column = &object, .drop_order = 8 },
	{ .column = &where },
	{ 0 },
};

static const struct placement by_thread[] = {
	{ .column = &column_pid, .drop_order = 8, .only_in = FORM_FULL },
	{ .column = &column_tid },
	{ .column = &column_comm },
	{ .column = &state, .drop_order = 3 },
	{ .column = &reason, .drop_order = 1 },
	{ .column = &column_waker, .drop_order = 9, .only_in = FORM_FULL },
	{ .column = &where },
	{ 0 },
};

static const struct placement by_reason[] = {
	{ .column = &reason },
	{ .column = &where },
	{ 0 },
};

static const struct placement by_waker[] = {
	{ .column = &column_waker },
	{ .column = &reason, .drop_order = 3 },
	{ .column = &woken_in },
	{ 0 },
};

static const struct placement by_object[] = {
	{ .column = &reason, .drop_order = 3 },
	{ .column = &device, .drop_order = 8 },
	{ .column = &object },
	{ .column = &where, .drop_order = 9 },
	{ 0 },
};

static const struct placement by_cgroup[] = {
	{ .column = &state },
	{ .column = &column_cgroup },
	{ 0 },
};

static const struct grouping groupings[] = {
	{ .name = "stack",
	  .fields = BY_PID | BY_COMM | BY_KIND | BY_STACK | BY_REASON,
	  .key_columns = by_process },
	{ .name = "thread", .fields = BY_PID | BY_TID | BY_KIND, .key_columns = by_thread },
	{ .name = "process", .fields = BY_PID | BY_KIND, .key_columns = by_process },
	{ .name = "reason", .fields = BY_REASON, .key_columns = by_reason },
	{ .name = "waker", .fields = BY_CULPRIT, .key_columns = by_waker },
	{ .name = "cgroup", .fields = BY_CGROUP | BY_KIND, .key_columns = by_cgroup },
	{ .name = "object", .fields = BY_OBJECT, .key_columns = by_object },
	{ 0 },
};

static uint64_t load(const struct key *key, const struct stats *stats)
{
	return key->kind == KIND_ON_CPU || offcpu_cause(key).is_idle ? 0 : stats->total_ns;
}

/*
 * kwork's programs tell which interrupt is the waker. The lock view's tell which waits are for a
 * kernel lock, since the stack of a blocked task lacks those frames. The cpu view's samples tell
 * where a waker ran.
 */
static void open_helpers(struct view_data *data)
{
	if (!sources_use_bpf(data->dataset, data->view) || data->is_partial)
		return;
	sources_open_helper(data->dataset, &kwork_view, HELPER_WHOLE);
	sources_open_helper(data->dataset, &lock_view, HELPER_WHOLE);
	if (!data->dataset->ctx->options.omits_culprit_runs)
		sources_open_helper(data->dataset, &cpu_view, HELPER_WHOLE);
}

static void connect(struct view_data *data)
{
	data->dataset->ctx->times_all_waits = !data->is_partial;
	stalls_connect(data);
}

/* Idle time would swamp any sum that mixed the reasons. */
static uint32_t exported_fields(uint32_t fields)
{
	return fields & BY_CULPRIT ? fields : fields | BY_REASON;
}

static const struct exported_counter counters[] = {
	{ .name = "waits", .help = "Times that a thread left the CPU", .column = "count" },
	{ .name = "seconds", .help = "Time off the CPU", .column = "total" },
	{ .name = "runnable_seconds",
	  .help = "The part of that on a run queue",
	  .column = "runnable" },
	{ 0 },
};

static const struct decoder_type *const decoders[] = { &offcpu_time_decoder, &switch_decoder,
						       NULL };
static const struct column *const direct_columns[] = { &column_comm, &where, &state, &column_tid,
						       NULL };

const struct view offcpu_view = {
	.name = "offcpu",
	.description = "time that threads spend blocked or preempted",
	.columns = columns,
	.groupings = groupings,
	.layout.metrics = metrics,

	.source.entries = &offcpu_entries,
	.source.collector = &scheduler_collector,
	.source.decoders = decoders,
	.source.open_helpers = open_helpers,
	.source.connect = connect,
	.source.find_stalls = stalls_find,
	.source.lists_every_thread = true,
	.recording.command = "pxtop record offcpu",
	.recording.codec = &offcpu_codec,
	.rows.select = select_wait,
	.rows.cause = offcpu_cause,
	.rows.find = offcpu_find,
	.paths.has_counts = true,
	.paths.is_preferred = true,
	.uses.fields = OFFCPU_USE_FIELDS,
	.uses.add = offcpu_add_uses,
	.prometheus.counters = counters,
	.prometheus.fields = exported_fields,
	.words.events = "waits",
	.words.subject = "Off-CPU time",
	.words.load_help = "The mean number of threads that are off the CPU, and not idle",
	.words.kind = "state",

	.state_size = sizeof(struct stall_search),
	.clear_state = stalls_clear,
	.has_stacks = true,
	.default_threshold_ns = 500 * NS_PER_MS,
	.kinds = states,
	.direct_columns = direct_columns,
	.load = load,
};
