/* What all explanations share, and the kinds of edge that lead nowhere else. */
#include "causes/explain.h"

#include <inttypes.h>
#include <string.h>

#include "causes/edge_kinds.h"
#include "entries/offcpu.h"
#include "symbols/callers.h"

#define LEAST_SHARE_OF_STEAL 0.1
#define LEAST_SHARE_IN_KERNEL 0.4
#define LEAST_SHARE_OF_PAUSE 0.5

bool is_about(const struct explanation *explanation, const struct edge *edge,
	      const struct fact *fact)
{
	if (fact->subject.pid == edge->node->thread.pid)
		return true;
	if (!explanation->group)
		return false;
	vector_for_each(victim, &explanation->finding->victims) {
		if (victim->thread.pid == fact->subject.pid)
			return true;
	}
	return false;
}

void blame(struct explanation *explanation, enum finding_kind kind, const char *root,
	   const char *culprit)
{
	struct finding *finding = explanation->finding;

	finding->kind = kind;
	finding->root = hash_bytes(root, strlen(root), 0) | 1;
	if (!culprit)
		return;
	finding->culprit_pid = finding->culprit_tid = 0;
	finding_copy(&finding->cause, NULL);
	finding_set(&finding->culprit, "%s", culprit);
}

void say_process(const struct party *who, struct buffer *out)
{
	buffer_printf(out, "%s (pid %" PRIu32 ")", who->process[0] ? who->process : who->comm,
		      who->pid);
}

void blame_process(struct explanation *explanation, enum finding_kind kind, const struct party *who)
{
	scoped_buffer struct buffer name = { 0 };

	say_process(who, &name);
	blame(explanation, kind, name.bytes, name.bytes);
	explanation->finding->culprit_pid = who->pid;
	explanation->finding->culprit_tid = who->tid;
}

void keep_blame(struct explanation *explanation, enum finding_kind kind, const char *last_victim)
{
	explanation->finding->kind = kind;
	finding_copy(&explanation->finding->cause, NULL);
	finding_copy(&explanation->finding->last_victim, last_victim);
}

void require_share(struct explanation *explanation, double least_share)
{
	if (explanation->group)
		explanation->finding->least_share = least_share;
}

void dismiss(struct finding *finding)
{
	finding->evidence = EVIDENCE_NONE;
	finding->least_share = NEVER;
}

void note_evidence(struct explanation *explanation, enum evidence evidence)
{
	explanation->finding->evidence = MAX(explanation->finding->evidence, evidence);
}

uint64_t slow_wait_ns(const struct explanation *explanation, const struct edge *edge)
{
	const struct group *group = explanation->group;
	struct long_waits slow = group ? group->long_waits : edge->long_waits;
	uint64_t total_ns = group ? group->total_ns : edge->total_ns;

	return slow.count > 0 && slow.total_ns >= (double)total_ns / 2
		       ? (uint64_t)(slow.total_ns / MAX(slow.count, 1))
		       : 0;
}

void say_place(struct explanation *explanation, const struct edge *edge)
{
	const struct stack *stack = stack_resolved(edge->heaviest.stack);
	const struct frame *frame = stack_application_frame(stack);

	if (frame && !frame->is_library)
		stack_say_function(stack, frame, explanation->text);
}

void say_place_of_sleep(struct explanation *explanation, const struct edge *edge)
{
	const struct stack *stack = stack_resolved(edge->heaviest.stack);
	const struct frame *frame = stack_application_frame(stack);
	scoped_buffer struct buffer place = { 0 };

	if (!frame || frame->is_library || !stack_say_function(stack, frame, &place))
		return;
	/* Otherwise a caller was named, and the line is not in it. */
	if (frame->symbol && (frame->language != LANGUAGE_NATIVE || frame_is_programs_own(frame)))
		frame_say_line(frame, &place);
	buffer_puts(explanation->text, place.bytes);
	if (wants_brief(explanation))
		buffer_printf(explanation->brief, ", which %s%s",
			      in_tense(explanation->graph, "sleeps", "slept"), place.bytes);
}

void say_other_files(struct explanation *explanation, const struct edge *edge)
{
	const struct wait_object *file = edge->heaviest.object;
	uint64_t file_ns = 0;

	if (!explanation->group || !file || file->type != OBJECT_FILE)
		return;
	vector_for_each(victim, &explanation->finding->victims) {
		const struct node *node = graph_thread(explanation->graph, victim->thread.tid);

		for (const struct edge *other = node ? node->edges : NULL; other;
		     other = other->next)
			file_ns += other->heaviest.object == file ? other->total_ns : 0;
	}
	if (file_ns < explanation->group->total_ns / 2)
		buffer_puts(explanation->text, " and other files");
}

static void explain_steal(struct explanation *explanation)
{
	buffer_puts(explanation->text, "for a CPU that the hypervisor had taken away");
	blame(explanation, FINDING_STEAL, "steal", "the hypervisor");
	require_share(explanation, LEAST_SHARE_OF_STEAL);
	finding_add_hop(explanation->finding, "the hypervisor", 0,
			"it ran something else while the thread was on its virtual CPU");
	finding_set(&explanation->finding->advice,
		    "Move this virtual machine to a quieter host, or give it dedicated CPUs");
}

void blame_stop(struct explanation *explanation, const struct edge *edge)
{
	const struct stack *stack = stack_resolved(edge->heaviest.stack);
	const struct party *who = &edge->node->thread;
	char **advice = &explanation->finding->advice;

	blame_process(explanation, FINDING_STOPPED, who);
	note_evidence(explanation, EVIDENCE_CULPRIT);
	if (waits_in_kernel_function(stack, "ptrace_stop"))
		finding_set(advice, "Detach the TracerPid in /proc/%" PRIu32 "/status", who->pid);
	else if (explanation->graph->asked->stalled)
		finding_set(advice, "Find what stops it: a SIGSTOP, or its cgroup's freezer");
	else if (edge->node->was_frozen)
		finding_set(advice, "Thaw its cgroup, which /proc/%" PRIu32 "/cgroup names",
			    who->pid);
	else if (edge->node->is_outside || waits_in_kernel_function(stack, "do_signal_stop"))
		finding_set(advice, "Continue it: kill -CONT %" PRIu32, who->pid);
	else
		finding_set(advice, "Continue it with kill -CONT %" PRIu32 ", or thaw its cgroup",
			    who->pid);
}

static void explain_stop(struct explanation *explanation, const struct edge *edge)
{
	const struct stack *stack = stack_resolved(edge->heaviest.stack);

	if (waits_in_kernel_function(stack, "ptrace_stop"))
		buffer_puts(explanation->text, "while stopped by its tracer");
	else if (waits_in_kernel_function(stack, "do_signal_stop"))
		buffer_puts(explanation->text, "while stopped by a signal");
	else
		buffer_puts(explanation->text, "while stopped or frozen");
	blame_stop(explanation, edge);
}

static void explain_kernel(struct explanation *explanation, const struct edge *edge)
{
	const struct stack *stack = stack_resolved(edge->heaviest.stack);
	scoped_buffer struct buffer place = { 0 };

	buffer_puts(explanation->text, "uninterruptibly");
	if (edge->heaviest.object)
		buffer_printf(explanation->text, " on %s", edge->heaviest.object->name);
	if (stack_say_place(stack, PLACE_OF_WAIT, &place))
		buffer_printf(explanation->text, " in %s", place.bytes);
	explanation->finding->kind = FINDING_KERNEL;
	require_share(explanation, LEAST_SHARE_IN_KERNEL);
	finding_set(&explanation->finding->advice, "Read its kernel stack in the offcpu view");
}

static void explain_pause(struct explanation *explanation, const struct edge *edge)
{
	const struct reason_rule *rule = offcpu_cause(&edge->heaviest).rule;

	buffer_printf(explanation->text, "for %s",
		      rule && rule->description ? rule->description : "its own timer");
	if (explanation->group)
		say_place(explanation, edge);
	else
		say_place_of_sleep(explanation, edge);
	buffer_puts(explanation->text, ", between a request and its reply");
	blame_process(explanation, explanation->group ? FINDING_LOOP : FINDING_PEER,
		      &edge->node->thread);
	if (!explanation->group)
		finding_set(&explanation->finding->cause, "its own sleeps within requests");
	require_share(explanation, LEAST_SHARE_OF_PAUSE);
	finding_set(&explanation->finding->advice,
		    "Take the sleep out of the handling of requests");
}

static void explain_retry(struct explanation *explanation, const struct edge *edge)
{
	struct finding *finding = explanation->finding;
	scoped_buffer struct buffer place = { 0 };

	stack_say_place(stack_resolved(edge->heaviest.stack), PLACE_IN_PROGRAM, &place);
	buffer_printf(explanation->text,
		      "in sleeps of %s in %s, probably between attempts to get something",
		      format_duration(edge->total_ns / edge->count).text, buffer_text(&place));
	blame(explanation, FINDING_LOOP, buffer_text(&place), buffer_text(&place));
	finding_set(&finding->cause, "a loop that seems to retry, in %s", buffer_text(&place));
	require_share(explanation, LEAST_SHARE_OF_PAUSE);
	finding_set(&finding->advice, "See what %s tries to get, and who has that",
		    buffer_text(&place));
}

void explain_edge(struct explanation *explanation, const struct edge *edge)
{
	if (edge->heaviest.object && edge->kind != EDGE_CPU && edge->kind != EDGE_LOCK &&
	    !explanation->finding->object)
		finding_set(&explanation->finding->object, "%s", edge->heaviest.object->name);
	switch (edge->kind) {
	case EDGE_CPU:
		explain_cpu(explanation, edge);
		break;
	case EDGE_STEAL:
		explain_steal(explanation);
		break;
	case EDGE_DISK:
	case EDGE_WRITEBACK:
	case EDGE_RECLAIM:
		explain_disk(explanation, edge);
		break;
	case EDGE_FILE_SYSTEM:
		explain_file_system(explanation, edge);
		break;
	case EDGE_STOPPED:
		explain_stop(explanation, edge);
		break;
	case EDGE_FILE_LOCK:
		explain_file_lock(explanation, edge);
		break;
	case EDGE_LOCK:
	case EDGE_KNOWN_LOCK:
	case EDGE_COLLEAGUE:
		explain_lock(explanation, edge);
		break;
	case EDGE_PEER:
	case EDGE_INPUT:
		explain_peer(explanation, edge);
		break;
	case EDGE_PAUSE:
		explain_pause(explanation, edge);
		break;
	case EDGE_RETRY:
		explain_retry(explanation, edge);
		break;
	default:
		explain_kernel(explanation, edge);
	}
}
