/*
 * Times each stretch off the CPU. It begins at a sched_switch sample, which has the state and the
 * stack. It ends at a sample that names the task as the next, or at perf's own record of a switch:
 * an event that follows tasks sees no other task's sched_switch.
 */
#include <inttypes.h>

#include "base/file.h"
#include "bpf/scheduler.h"
#include "collect/perf/decoder.h"
#include "entries/offcpu.h"

#define SWITCH "sched:sched_switch"
#define WAKING "sched:sched_waking"
#define IN_IRQ 0x48 /* in common_flags: a hard interrupt or an NMI */
#define IN_SOFTIRQ 0x10
#define UNKNOWN_TID UINT32_MAX /* of a task that has been reaped */
#define OUTSIDER (1U << 31)
#define STACK_COPY_LIMIT (60U << 10)

enum switch_field {
	PREVIOUS_TID,
	PREVIOUS_STATE,
	PREVIOUS_COMM,
	NEXT_TID,
};

enum waking_field {
	WOKEN_TID,
	WAKER_FLAGS,
};

/* A tracepoint has the kernel's own tids. All else in a record has those of perf's namespace. */
struct sleeper {
	struct wait wait;  /* start_ns is 0 while it runs */
	struct key thread; /* with no stack; its tid is 0 until it is known to be in the target */
	uint64_t running_since_ns; /* 0 unless its time on the CPU is being counted */
	uint32_t kernel_tid;
};

/* Bits of prev_state, which have changed from one kernel to another. */
struct state_bits {
	uint64_t sleeping, uninterruptible, no_load, stopped, dead;
};

struct switch_decoder {
	struct decoder decoder;
	struct map sleepers;	  /* by tid, or by OUTSIDER and the kernel's own */
	struct map by_kernel_tid; /* to a sleeper */
	struct state_bits bits;

	bool has_some_cpus;
	bool sees_first_runs; /* perf's own records of switches name a task as its birth did */
};

static void stop_waiting(struct sleeper *sleeper)
{
	key_release(&sleeper->wait.key);
	sleeper->wait = (struct wait){ 0 };
}

static void count_run(struct switch_decoder *switches, struct sleeper *sleeper, uint64_t time_ns)
{
	if (!sleeper->running_since_ns || sleeper->running_since_ns >= time_ns)
		return;
	if (sleeper->thread.tid &&
	    (switches->decoder.aggregator->history.capabilities & CAN_SEE_RUNS))
		offcpu_add_run(
			switches->decoder.aggregator, &sleeper->thread,
			(struct run_times){ .on_cpu_ns = time_ns - sleeper->running_since_ns });
	sleeper->running_since_ns = time_ns;
}

static void arrive(struct switch_decoder *switches, struct sleeper *sleeper, uint32_t cpu,
		   uint64_t time_ns)
{
	if (!sleeper || sleeper->wait.start_ns > time_ns)
		return;
	if (!sleeper->running_since_ns && trace_wants_cpu(switches->decoder.trace, cpu))
		sleeper->running_since_ns = time_ns;
	if (!sleeper->wait.start_ns)
		return;
	sleeper->wait.end_ns = time_ns;
	sleeper->wait.cpu = cpu;
	decoder_add_ended(&switches->decoder, &sleeper->wait);

	stop_waiting(sleeper);
}

/* It is running, so the end of its wait has gone unseen. */
static void see_running(struct switch_decoder *switches, struct sleeper *sleeper,
			const struct perf_record *record)
{
	if (switches->decoder.is_inexact)
		arrive(switches, sleeper, record->cpu, record->time_ns);
	else if (sleeper->wait.start_ns && !sleeper->wait.began_before_tracing)
		decoder_count_unmatched(&switches->decoder, record->time_ns);
	stop_waiting(sleeper);
	count_run(switches, sleeper, record->time_ns);
	sleeper->running_since_ns = 0;
}

static struct sleeper *by_kernel_tid(const struct switch_decoder *switches, uint32_t tid)
{
	struct sleeper **found = map_find(&switches->by_kernel_tid, &tid, sizeof(tid));

	return found ? *found : NULL;
}

static void set_kernel_tid(struct switch_decoder *switches, struct sleeper *sleeper, uint32_t tid)
{
	struct map *map = &switches->by_kernel_tid;

	if (sleeper->kernel_tid)
		map_remove(map, map_find(map, &sleeper->kernel_tid, sizeof(tid)));
	sleeper->kernel_tid = tid;
	if (!tid)
		return;

	struct sleeper **entry = map_obtain(map, &tid, sizeof(tid), sizeof(*entry), NULL);

	if (*entry)
		(*entry)->kernel_tid = 0;
	*entry = sleeper;
}

static void forget(struct switch_decoder *switches, struct sleeper *sleeper)
{
	stop_waiting(sleeper);
	set_kernel_tid(switches, sleeper, 0);
	map_remove(&switches->sleepers, sleeper);
}

static struct sleeper *obtain_sleeper(struct switch_decoder *switches, uint32_t tid)
{
	struct sleeper *sleeper =
		map_obtain(&switches->sleepers, &tid, sizeof(tid), sizeof(*sleeper), NULL);
	struct sleeper *oldest = map_first(&switches->sleepers);

	if (switches->sleepers.count > UNFINISHED_LIMIT && oldest != sleeper) {
		switches->decoder.aggregator->tick.losses.unmatched += oldest->wait.start_ns != 0;
		forget(switches, oldest);
	}
	return sleeper;
}

static enum wait_state classify(const struct state_bits *bits, uint64_t state)
{
	if (state & bits->stopped)
		return STATE_STOPPED;
	if ((state & bits->uninterruptible) && !(state & bits->no_load))
		return STATE_UNINTERRUPTIBLE;
	return state & (bits->sleeping | bits->no_load) ? STATE_SLEEPING : STATE_PREEMPTED;
}

static void depart(struct switch_decoder *switches, const struct perf_record *record,
		   const struct binding *binding)
{
	struct decoder *decoder = &switches->decoder;
	uint32_t kernel_tid = (uint32_t)bound_number(binding, PREVIOUS_TID, record);
	uint64_t state = bound_number(binding, PREVIOUS_STATE, record);
	/* In a file from a pid namespace, the tasks outside it have the tid 0, as idle tasks do. */
	bool is_outsider = !record->tid && kernel_tid && decoder->trace->input &&
			   !decoder->trace->tasks.filter;
	uint32_t waiter = is_outsider ? kernel_tid | OUTSIDER : record->tid;
	bool is_known = waiter && waiter != UNKNOWN_TID;
	struct sleeper *sleeper =
		is_known ? obtain_sleeper(switches, waiter) : by_kernel_tid(switches, kernel_tid);

	if (!sleeper)
		return;
	see_running(switches, sleeper, record);
	if (!is_known || (state & switches->bits.dead)) {
		forget(switches, sleeper);
		return;
	}
	if (sleeper->kernel_tid != kernel_tid)
		set_kernel_tid(switches, sleeper, kernel_tid);

	struct key *key = &sleeper->wait.key;

	if (!trace_wants_cpu(decoder->trace, record->cpu) ||
	    !trace_identify(decoder->trace, record->pid, record->tid, record->cgroup_id, key))
		return;
	if (is_outsider)
		key->pid = key->tid = kernel_tid;
	field_text(binding->fields[PREVIOUS_COMM], record->raw, key->comm, sizeof(key->comm));
	if (record->pid == record->tid || !key->process[0])
		memcpy(key->process, key->comm, sizeof(key->process));
	sleeper->thread = *key;
	key->kind = classify(&switches->bits, state);
	sleeper->wait.woken_ns = key->kind == STATE_PREEMPTED ? record->time_ns : 0;
	key->stack = decoder_take_stack(decoder, record, BLOCKED_FRAMES);
	sleeper->wait.waiter = waiter;
	sleeper->wait.start_ns = record->time_ns;
}

static void read_switch(struct decoder *decoder, const struct perf_record *record,
			const struct binding *binding)
{
	struct switch_decoder *switches = (void *)decoder;

	depart(switches, record, binding);
	arrive(switches, by_kernel_tid(switches, (uint32_t)bound_number(binding, NEXT_TID, record)),
	       record->cpu, record->time_ns);
}

/* The tracepoint says that an interrupt is the waker, but not which. */
static void read_waking(struct decoder *decoder, const struct perf_record *record,
			const struct binding *binding)
{
	struct sleeper *sleeper =
		by_kernel_tid((void *)decoder, (uint32_t)bound_number(binding, WOKEN_TID, record));
	uint64_t flags = bound_number(binding, WAKER_FLAGS, record);

	if (!sleeper || !sleeper->wait.start_ns || sleeper->wait.woken_ns)
		return;

	struct culprit *waker = &sleeper->wait.key.culprit;
	const struct traced_task *task = traced_tasks_find(&decoder->trace->tasks, record->tid);

	sleeper->wait.woken_ns = record->time_ns;
	waker->context = flags & IN_IRQ	      ? CONTEXT_IRQ
			 : flags & IN_SOFTIRQ ? CONTEXT_SOFTIRQ
					      : CONTEXT_TASK;
	sleeper->wait.timed_out = waker->context != CONTEXT_TASK;
	waker->stack = decoder_take_stack(decoder, record,
					  waker->context == CONTEXT_TASK ? BLOCKED_FRAMES
									 : INTERRUPT_FRAMES);
	if (waker->context != CONTEXT_TASK || record->tid == UNKNOWN_TID)
		return;
	waker->pid = record->pid;
	waker->tid = record->tid;
	if (task && record->tid)
		copy_name(waker->name, task->comm, sizeof(task->comm));
}

/* A thread whose birth was not seen has no wait to end, and its run is counted from here. */
static struct sleeper *see_switch_in(struct switch_decoder *switches,
				     const struct perf_record *record)
{
	if (!record->tid || record->tid == UNKNOWN_TID)
		return NULL;

	struct sleeper *sleeper = obtain_sleeper(switches, record->tid);

	if (!sleeper->thread.tid)
		trace_identify(switches->decoder.trace, record->pid, record->tid, 0,
			       &sleeper->thread);
	return sleeper;
}

/* A new task waits for a CPU from its birth. */
static void see_birth(struct switch_decoder *switches, const struct perf_record *record)
{
	struct decoder *decoder = &switches->decoder;
	struct task_change born = perf_task_change(record);
	struct wait wait = { .waiter = born.tid,
			     .start_ns = record->time_ns,
			     .woken_ns = record->time_ns };

	/* perf makes up a record, with no time, for each task that was already there. */
	if (!switches->sees_first_runs || !born.tid || !record->time_ns ||
	    (record->misc & PERF_RECORD_MISC_FORK_EXEC) ||
	    map_find(&switches->sleepers, &born.tid, sizeof(born.tid)) ||
	    !trace_wants_cpu(decoder->trace, record->cpu) ||
	    !trace_identify(decoder->trace, born.pid, born.tid, 0, &wait.key))
		return;

	struct sleeper *sleeper = obtain_sleeper(switches, born.tid);

	sleeper->thread = wait.key;
	wait.key.kind = STATE_PREEMPTED;
	sleeper->wait = wait;
}

static void read_other(struct decoder *decoder, const struct perf_record *record)
{
	struct switch_decoder *switches = (void *)decoder;
	bool is_switch =
		record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;

	if (is_switch && !(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
		arrive(switches, see_switch_in(switches, record), record->cpu, record->time_ns);
	if (record->type == PERF_RECORD_FORK)
		see_birth(switches, record);
	if (record->type != PERF_RECORD_EXIT)
		return;

	uint32_t tid = perf_task_change(record).tid;
	struct sleeper *sleeper = map_find(&switches->sleepers, &tid, sizeof(tid));

	if (sleeper) {
		see_running(switches, sleeper, record);
		forget(switches, sleeper);
	}
}

/* Any sleeper may have woken in the gap. Each is known to have waited until it began. */
static void lose(struct decoder *decoder, uint32_t cpu, uint64_t since_ns)
{
	struct switch_decoder *switches = (void *)decoder;

	map_for_each(struct sleeper, sleeper, &switches->sleepers) {
		decoder->aggregator->tick.losses.unmatched += sleeper->wait.start_ns != 0;
		count_run(switches, sleeper, since_ns);
		arrive(switches, sleeper, cpu, since_ns);
		forget(switches, sleeper);
	}
}

static void flush(struct decoder *decoder, uint64_t end_ns)
{
	struct switch_decoder *switches = (void *)decoder;

	/* Then a wait with no end cannot be taken for one that goes on. */
	if (switches->has_some_cpus)
		return;
	map_for_each(struct sleeper, sleeper, &switches->sleepers) {
		count_run(switches, sleeper, end_ns);
		sleeper->wait.end_ns = end_ns;
		if (sleeper->wait.start_ns && sleeper->wait.start_ns <= end_ns)
			aggregator_add_open(decoder->aggregator, &sleeper->wait);
	}
}

/* "[<0>] do_wait+0x5f/0x130 [module]". Only root may read it. */
static struct stack *read_blocked_stack(struct context *ctx, const struct proc_task *task)
{
	scoped_buffer struct buffer text = { 0 };
	scoped_buffer struct buffer packed = { 0 };

	read_file(&text, "/proc/%" PRIu32 "/task/%" PRIu32 "/stack", task->pid, task->tid);
	for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n"));) {
		struct frame frame = { .object = "[kernel]", .kernel = true };

		strsep(&line, " ");
		frame.symbol = strsep(&line, "+");
		if (!line)
			continue;
		frame.offset = strtoull(strsep(&line, "["), NULL, 16);
		if (line)
			frame.object = strsep(&line, "]");
		frame_pack(&packed, &frame);
	}
	return packed.size ? stack_intern(&ctx->stacks, &packed, !task->is_kernel) : NULL;
}

/* The events have started, so a task that is blocked at a fresh look will be seen to wake. */
static void adopt(struct decoder *decoder, const proc_task_list *tasks, uint64_t now)
{
	struct switch_decoder *switches = (void *)decoder;
	struct proc_task task;

	vector_for_each(listed, tasks) {
		struct wait wait = { .waiter = listed->tid,
				     .start_ns = now,
				     .began_before_tracing = true };

		if (map_find(&switches->sleepers, &listed->tid, sizeof(listed->tid)) ||
		    !proc_task_read(&task, listed->pid, listed->tid) ||
		    !strchr("RSIPDTt", task.state) || !trace_wants_cpu(decoder->trace, task.cpu) ||
		    !trace_identify(decoder->trace, task.pid, task.tid, 0, &wait.key))
			continue;

		struct sleeper *sleeper = obtain_sleeper(switches, task.tid);

		sleeper->thread = wait.key;
		if (task.state == 'R') {
			sleeper->running_since_ns = now;
			continue;
		}
		wait.key.kind = task.state == 'D'	   ? STATE_UNINTERRUPTIBLE
				: strchr("Tt", task.state) ? STATE_STOPPED
							   : STATE_SLEEPING;
		wait.key.stack = read_blocked_stack(decoder->trace->ctx, &task);
		sleeper->wait = wait;
		if (in_initial_pid_namespace())
			set_kernel_tid(switches, sleeper, task.tid);
	}
}

static uint64_t flags_of(const struct tracepoint *tracepoint, const char *letters)
{
	uint64_t flags = 0;

	for (; *letters; letters++)
		flags |= tracepoint_flag(tracepoint, (const char[]){ *letters, '\0' });
	return flags;
}

static bool sees_arrivals(const struct perf_file *file, const struct perf_event *event)
{
	vector_for_each(each, &file->events.list) {
		if ((*each)->attributes.context_switch)
			return true;
	}
	return !file->follows_tasks && !event->attributes.enable_on_exec;
}

static bool prepare(struct decoder *decoder, struct error *error)
{
	struct switch_decoder *switches = (void *)decoder;
	const struct perf_input *input = decoder->trace->input;
	const struct perf_event *event = find_tracepoint(decoder->trace->events, SWITCH);
	const struct tracepoint *format = event->tracepoint;

	switches->bits = (struct state_bits){ .sleeping = flags_of(format, "SIP"),
					      .uninterruptible = flags_of(format, "D"),
					      .no_load = flags_of(format, "N"),
					      .stopped = flags_of(format, "Tt"),
					      .dead = flags_of(format, "XZx") };
	decoder->is_inexact = input && !sees_arrivals(input->file, event);
	switches->has_some_cpus = input_misses_cpus(input, event);
	switches->sees_first_runs = event->attributes.context_switch && !switches->has_some_cpus;
	if (!decoder->is_inexact && !switches->has_some_cpus)
		decoder->aggregator->history.capabilities =
			CAN_SEE_RUNS |
			(find_tracepoint(decoder->trace->events, WAKING) ? CAN_SEE_WAKE_UPS : 0);
	if (!(event->attributes.sample_type & PERF_SAMPLE_TID))
		return fail(error, "the samples of " SWITCH " do not name their thread");
	return switches->bits.sleeping ||
	       fail(error, "the format of " SWITCH " does not name the states of a task");
}

static void conclude(struct decoder *decoder)
{
	const struct switch_decoder *switches = (void *)decoder;

	if (decoder->is_inexact)
		context_warn(
			decoder->trace->ctx,
			"the recording sees its threads only as they leave the CPU, so each wait "
			"may include the run that followed it. Record with --switch-events or -a");
	else if (switches->has_some_cpus)
		context_warn(decoder->trace->ctx,
			     "the recording covers only some CPUs, so a thread "
			     "that ran on another seems to have waited");
}

static void clear(struct decoder *decoder)
{
	struct switch_decoder *switches = (void *)decoder;

	map_for_each(struct sleeper, sleeper, &switches->sleepers)
		stop_waiting(sleeper);
	map_clear(&switches->sleepers);
	map_clear(&switches->by_kernel_tid);
}

static bool suits(const struct perf_input *input)
{
	return !input->has_only_worker_switches && find_tracepoint(&input->file->events, SWITCH);
}

static bool open_events(struct evlist *evlist, const struct evlist_plan *plan, struct error *error)
{
	struct evlist_request request = {
		.name = SWITCH,
		.attributes = { .sample_type = PERF_SAMPLE_CALLCHAIN | plan->cgroup_field,
				.context_switch = 1 },
		.target = plan->opened_on,
	};

	if (plan->options->perf_copies_stacks) {
		request.attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		request.attributes.sample_regs_user = PERF_REGISTERS;
		request.attributes.sample_stack_user =
			MIN(plan->options->stack_bytes, STACK_COPY_LIMIT);
		request.attributes.exclude_callchain_user = 1;
	}
	/* A task's events do not see who wakes it. */
	return evlist_add(evlist, &request, error) &&
	       (!target_is_machine(plan->target) ||
		evlist_add(evlist,
			   &(struct evlist_request){
				   .name = WAKING,
				   .attributes = { .sample_type = PERF_SAMPLE_CALLCHAIN,
						   .exclude_callchain_user = 1 },
				   .is_optional = true },
			   error));
}

const struct decoder_type switch_decoder = {
	.size = sizeof(struct switch_decoder),
	.uses =
		(const struct tracepoint_use[]){
			{ .name = SWITCH,
			  .handle = read_switch,
			  .fields = { "prev_pid", "prev_state", "prev_comm", "next_pid" } },
			{ .name = WAKING,
			  .handle = read_waking,
			  .fields = { "pid", "common_flags" } },
			{ 0 },
		},
	.suits = suits,
	.open_events = open_events,
	.needs_user_stacks = true,
	.prepare = prepare,
	.adopt = adopt,
	.read_other = read_other,
	.lose = lose,
	.flush = flush,
	.conclude = conclude,
	.clear = clear,
};
