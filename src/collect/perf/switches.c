/*
 * Times each stretch off the CPU. It begins at a sched_switch sample, which has the state and the
 * stack. It ends at a sample that names the task as the next, or at perf's own record of a switch:
 * an event that follows tasks sees no other task's sched_switch.
 */
#include "bpf/scheduler.h"
#include "collect/perf/decoder.h"
#include "collect/perf/switch_events.h"
#include "collect/tasks/proc_stack.h"
#include "entries/offcpu.h"

#define IN_IRQ 0x48 /* in common_flags: a hard interrupt or an NMI */
#define IN_SOFTIRQ 0x10
#define UNKNOWN_TID UINT32_MAX	     /* of a task that has been reaped */
#define OUTSIDE_NAMESPACE (1U << 31) /* marks the kernel's tid of a task that has no other */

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
struct thread_state {
	struct wait wait;    /* start_ns is 0 while it runs */
	struct key identity; /* with no stack; its tid is 0 until it is known to be a target */
	uint64_t running_since_ns; /* 0 unless its time on the CPU is being counted */
	uint32_t kernel_tid;
};

/* Bits of prev_state, which have changed from one kernel to another. */
struct state_bits {
	uint64_t sleeping, uninterruptible, no_load, stopped, dead;
};

struct switch_decoder {
	struct decoder decoder;
	struct map threads;	  /* by tid, or by OUTSIDE_NAMESPACE and the kernel's own */
	struct map by_kernel_tid; /* to a pointer into `threads` */
	struct state_bits bits;
	bool has_some_cpus;   /* the file does not cover all of them */
	bool sees_first_runs; /* SWITCH records name a new task by the tid in its FORK record */
};

static void stop_waiting(struct thread_state *thread)
{
	key_release(&thread->wait.key);
	thread->wait = (struct wait){ 0 };
}

static void count_run(struct switch_decoder *switches, struct thread_state *thread,
		      uint64_t time_ns)
{
	if (!thread->running_since_ns || thread->running_since_ns >= time_ns)
		return;
	if (thread->identity.tid &&
	    (switches->decoder.aggregator->history.capabilities & CAN_SEE_RUNS))
		offcpu_add_run(
			switches->decoder.aggregator, &thread->identity,
			(struct run_times){ .on_cpu_ns = time_ns - thread->running_since_ns });
	thread->running_since_ns = time_ns;
}

static void switch_in(struct switch_decoder *switches, struct thread_state *thread, uint32_t cpu,
		      uint64_t time_ns)
{
	if (!thread || thread->wait.start_ns > time_ns)
		return;
	if (!thread->running_since_ns && trace_wants_cpu(switches->decoder.trace, cpu))
		thread->running_since_ns = time_ns;
	if (!thread->wait.start_ns)
		return;
	thread->wait.end_ns = time_ns;
	thread->wait.cpu = cpu;
	decoder_add_ended(&switches->decoder, &thread->wait);
	stop_waiting(thread);
}

/* The thread is running. If it has an open wait, the end of that has gone unseen. */
static void see_running(struct switch_decoder *switches, struct thread_state *thread,
			const struct perf_record *record)
{
	if (switches->decoder.is_inexact)
		switch_in(switches, thread, record->cpu, record->time_ns);
	else if (thread->wait.start_ns && !thread->wait.began_before_tracing)
		decoder_count_unmatched(&switches->decoder, record->time_ns);
	stop_waiting(thread);
	count_run(switches, thread, record->time_ns);
	thread->running_since_ns = 0;
}

static struct thread_state *by_kernel_tid(const struct switch_decoder *switches, uint32_t tid)
{
	struct thread_state **found = map_find(&switches->by_kernel_tid, &tid, sizeof(tid));

	return found ? *found : NULL;
}

static void set_kernel_tid(struct switch_decoder *switches, struct thread_state *thread,
			   uint32_t tid)
{
	struct map *map = &switches->by_kernel_tid;

	if (thread->kernel_tid)
		map_remove(map, map_find(map, &thread->kernel_tid, sizeof(tid)));
	thread->kernel_tid = tid;
	if (!tid)
		return;

	struct thread_state **entry = map_obtain(map, &tid, sizeof(tid), sizeof(*entry), NULL);

	if (*entry)
		(*entry)->kernel_tid = 0;
	*entry = thread;
}

static void forget(struct switch_decoder *switches, struct thread_state *thread)
{
	stop_waiting(thread);
	set_kernel_tid(switches, thread, 0);
	map_remove(&switches->threads, thread);
}

static struct thread_state *obtain_thread(struct switch_decoder *switches, uint32_t tid)
{
	struct thread_state *thread =
		map_obtain(&switches->threads, &tid, sizeof(tid), sizeof(*thread), NULL);
	struct thread_state *oldest = map_first(&switches->threads);

	if (switches->threads.count > UNFINISHED_LIMIT && oldest != thread) {
		if (oldest->wait.start_ns)
			switches->decoder.aggregator->tick.losses.unmatched++;
		forget(switches, oldest);
	}
	return thread;
}

static enum wait_state classify(const struct state_bits *bits, uint64_t state)
{
	if (state & bits->stopped)
		return STATE_STOPPED;
	if ((state & bits->uninterruptible) && !(state & bits->no_load))
		return STATE_UNINTERRUPTIBLE;
	return state & (bits->sleeping | bits->no_load) ? STATE_SLEEPING : STATE_PREEMPTED;
}

static void switch_out(struct switch_decoder *switches, const struct perf_record *record,
		       const struct binding *binding)
{
	struct decoder *decoder = &switches->decoder;
	uint32_t kernel_tid = (uint32_t)binding_field(binding, PREVIOUS_TID, record);
	uint64_t state = binding_field(binding, PREVIOUS_STATE, record);
	/* In a file from a pid namespace, the tasks outside it have the tid 0, as idle tasks do. */
	bool is_outside = !record->tid && kernel_tid && decoder->trace->input &&
			  !decoder->trace->tasks.filter;
	uint32_t waiter = is_outside ? kernel_tid | OUTSIDE_NAMESPACE : record->tid;
	bool is_known = waiter && waiter != UNKNOWN_TID;
	struct thread_state *thread =
		is_known ? obtain_thread(switches, waiter) : by_kernel_tid(switches, kernel_tid);

	if (!thread)
		return;
	see_running(switches, thread, record);
	if (!is_known || (state & switches->bits.dead)) {
		forget(switches, thread);
		return;
	}
	if (thread->kernel_tid != kernel_tid)
		set_kernel_tid(switches, thread, kernel_tid);

	struct key *key = &thread->wait.key;

	if (!trace_wants_cpu(decoder->trace, record->cpu) ||
	    !trace_identify(decoder->trace, record->pid, record->tid, record->cgroup_id, key))
		return;
	if (is_outside)
		key->pid = key->tid = kernel_tid;
	field_text(binding->fields[PREVIOUS_COMM], record->raw, key->comm, sizeof(key->comm));
	if (record->pid == record->tid || !key->process[0])
		memcpy(key->process, key->comm, sizeof(key->process));
	thread->identity = *key;
	key->kind = classify(&switches->bits, state);
	thread->wait.woken_ns = key->kind == STATE_PREEMPTED ? record->time_ns : 0;
	key->stack = decoder_take_stack(decoder, record, BLOCKED_FRAMES);
	thread->wait.waiter = waiter;
	thread->wait.start_ns = record->time_ns;
}

static void read_switch(struct decoder *decoder, const struct perf_record *record,
			const struct binding *binding)
{
	struct switch_decoder *switches = (void *)decoder;

	switch_out(switches, record, binding);
	switch_in(switches,
		  by_kernel_tid(switches, (uint32_t)binding_field(binding, NEXT_TID, record)),
		  record->cpu, record->time_ns);
}

/* The tracepoint says that an interrupt is the waker, but not which. */
static void read_waking(struct decoder *decoder, const struct perf_record *record,
			const struct binding *binding)
{
	struct thread_state *thread =
		by_kernel_tid((void *)decoder, (uint32_t)binding_field(binding, WOKEN_TID, record));
	uint64_t flags = binding_field(binding, WAKER_FLAGS, record);

	if (!thread || !thread->wait.start_ns || thread->wait.woken_ns)
		return;

	struct culprit *waker = &thread->wait.key.culprit;
	const struct traced_task *task = traced_tasks_find(&decoder->trace->tasks, record->tid);

	thread->wait.woken_ns = record->time_ns;
	if (flags & IN_IRQ)
		waker->context = CONTEXT_IRQ;
	else if (flags & IN_SOFTIRQ)
		waker->context = CONTEXT_SOFTIRQ;
	else
		waker->context = CONTEXT_TASK;
	thread->wait.timed_out = waker->context != CONTEXT_TASK;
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

/* A thread whose fork was not seen has no wait to end, and its run is counted from here. */
static struct thread_state *obtain_incoming(struct switch_decoder *switches,
					    const struct perf_record *record)
{
	if (!record->tid || record->tid == UNKNOWN_TID)
		return NULL;

	struct thread_state *thread = obtain_thread(switches, record->tid);

	if (!thread->identity.tid)
		trace_identify(switches->decoder.trace, record->pid, record->tid, 0,
			       &thread->identity);
	return thread;
}

/* A new task waits for a CPU from its fork. */
static void read_fork(struct switch_decoder *switches, const struct perf_record *record)
{
	struct decoder *decoder = &switches->decoder;
	struct task_change child = perf_task_change(record);
	struct wait wait = { .waiter = child.tid,
			     .start_ns = record->time_ns,
			     .woken_ns = record->time_ns };

	/* perf synthesizes a record, with no time, for each task that was already there. */
	if (!switches->sees_first_runs || !child.tid || !record->time_ns ||
	    (record->misc & PERF_RECORD_MISC_FORK_EXEC) ||
	    map_find(&switches->threads, &child.tid, sizeof(child.tid)) ||
	    !trace_wants_cpu(decoder->trace, record->cpu) ||
	    !trace_identify(decoder->trace, child.pid, child.tid, 0, &wait.key))
		return;

	struct thread_state *thread = obtain_thread(switches, child.tid);

	thread->identity = wait.key;
	wait.key.kind = STATE_PREEMPTED;
	thread->wait = wait;
}

static void read_other(struct decoder *decoder, const struct perf_record *record)
{
	struct switch_decoder *switches = (void *)decoder;
	bool is_switch =
		record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;

	if (is_switch && !(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
		switch_in(switches, obtain_incoming(switches, record), record->cpu,
			  record->time_ns);
	if (record->type == PERF_RECORD_FORK)
		read_fork(switches, record);
	if (record->type != PERF_RECORD_EXIT)
		return;

	uint32_t tid = perf_task_change(record).tid;
	struct thread_state *thread = map_find(&switches->threads, &tid, sizeof(tid));

	if (thread) {
		see_running(switches, thread, record);
		forget(switches, thread);
	}
}

/* Any thread may have woken in the gap, so each wait is ended where the gap began. */
static void handle_loss(struct decoder *decoder, uint32_t cpu, uint64_t since_ns)
{
	struct switch_decoder *switches = (void *)decoder;

	map_for_each(struct thread_state, thread, &switches->threads) {
		if (thread->wait.start_ns)
			decoder->aggregator->tick.losses.unmatched++;
		count_run(switches, thread, since_ns);
		switch_in(switches, thread, cpu, since_ns);
		forget(switches, thread);
	}
}

static void flush(struct decoder *decoder, uint64_t end_ns)
{
	struct switch_decoder *switches = (void *)decoder;

	/* A wait with no end may then have ended on a CPU that was not recorded. */
	if (switches->has_some_cpus)
		return;
	map_for_each(struct thread_state, thread, &switches->threads) {
		count_run(switches, thread, end_ns);
		thread->wait.end_ns = end_ns;
		if (thread->wait.start_ns && thread->wait.start_ns <= end_ns)
			aggregator_add_open(decoder->aggregator, &thread->wait);
	}
}

/*
 * Each task is read again now that the events have started, so one that is found blocked will be
 * seen to wake.
 */
static void add_existing_tasks(struct decoder *decoder, const proc_task_list *tasks, uint64_t now)
{
	struct switch_decoder *switches = (void *)decoder;
	struct proc_task task;

	vector_for_each(listed, tasks) {
		struct wait wait = { .waiter = listed->tid,
				     .start_ns = now,
				     .began_before_tracing = true };

		if (map_find(&switches->threads, &listed->tid, sizeof(listed->tid)) ||
		    !proc_task_read(&task, listed->pid, listed->tid) ||
		    !strchr("RSIPDTt", task.state) || !trace_wants_cpu(decoder->trace, task.cpu) ||
		    !trace_identify(decoder->trace, task.pid, task.tid, 0, &wait.key))
			continue;

		struct thread_state *thread = obtain_thread(switches, task.tid);

		thread->identity = wait.key;
		if (task.state == 'R') {
			thread->running_since_ns = now;
			continue;
		}
		if (task.state == 'D')
			wait.key.kind = STATE_UNINTERRUPTIBLE;
		else if (task.state == 'T' || task.state == 't')
			wait.key.kind = STATE_STOPPED;
		else
			wait.key.kind = STATE_SLEEPING;
		wait.key.stack = proc_stack_read(&decoder->trace->ctx->stacks, &task);
		thread->wait = wait;
		if (in_initial_pid_namespace())
			set_kernel_tid(switches, thread, task.tid);
	}
}

static uint64_t flags_of(const struct tracepoint *tracepoint, const char *letters)
{
	uint64_t flags = 0;

	for (; *letters; letters++)
		flags |= tracepoint_flag(tracepoint, (const char[]){ *letters, '\0' });
	return flags;
}

static bool sees_switch_in(const struct perf_file *file, const struct perf_event *event)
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
	const struct perf_event *event = find_tracepoint(decoder->trace->events, SCHED_SWITCH);
	const struct tracepoint *format = event->tracepoint;

	switches->bits = (struct state_bits){ .sleeping = flags_of(format, "SIP"),
					      .uninterruptible = flags_of(format, "D"),
					      .no_load = flags_of(format, "N"),
					      .stopped = flags_of(format, "Tt"),
					      .dead = flags_of(format, "XZx") };
	decoder->is_inexact = input && !sees_switch_in(input->file, event);
	switches->has_some_cpus = input_misses_cpus(input, event);
	switches->sees_first_runs = event->attributes.context_switch && !switches->has_some_cpus;
	if (!decoder->is_inexact && !switches->has_some_cpus) {
		decoder->aggregator->history.capabilities = CAN_SEE_RUNS;
		if (find_tracepoint(decoder->trace->events, SCHED_WAKING))
			decoder->aggregator->history.capabilities |= CAN_SEE_WAKE_UPS;
	}
	if (!(event->attributes.sample_type & PERF_SAMPLE_TID))
		return fail(error, "the samples of " SCHED_SWITCH " do not name their thread");
	if (!switches->bits.sleeping)
		return fail(error,
			    "the format of " SCHED_SWITCH " does not name the states of a task");
	return true;
}

static void warn_at_end(struct decoder *decoder)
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

	map_for_each(struct thread_state, thread, &switches->threads)
		stop_waiting(thread);
	map_clear(&switches->threads);
	map_clear(&switches->by_kernel_tid);
}

const struct decoder_type switch_decoder = {
	.size = sizeof(struct switch_decoder),
	.uses =
		(const struct tracepoint_use[]){
			{ .name = SCHED_SWITCH,
			  .handle = read_switch,
			  .fields = { "prev_pid", "prev_state", "prev_comm", "next_pid" } },
			{ .name = SCHED_WAKING,
			  .handle = read_waking,
			  .fields = { "pid", "common_flags" } },
			{ 0 },
		},
	.suits = switch_events_suit,
	.open_events = switch_events_open,
	.needs_user_stacks = true,
	.prepare = prepare,
	.add_existing_tasks = add_existing_tasks,
	.read_other = read_other,
	.handle_loss = handle_loss,
	.flush = flush,
	.warn_at_end = warn_at_end,
	.clear = clear,
};
