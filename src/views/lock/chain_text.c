/* Puts chains of waits into words. */
#include "views/lock/chain_text.h"

#include <inttypes.h>
#include <string.h>

#include "entries/cause.h"
#include "symbols/brief_name.h"
#include "symbols/callers.h"
#include "views/lock/locks.h"

#define LINK_LIMIT 8 /* in one sentence */

void chain_name_lock(const struct key *wait, struct buffer *out)
{
	scoped_buffer struct buffer scratch = { 0 };
	const char *name = key_object_name(wait, &scratch);
	const struct frame *caller = stack_lock_caller(stack_resolved(wait->stack));
	const struct reason_rule *rule = lock_cause(wait).rule;
	const char *description = rule ? rule->description : NULL;

	if (description)
		buffer_puts(out, description);
	else if (name && wait->kind == LOCK_FILE)
		buffer_puts(out, name);
	else if (name)
		variable_name_briefly(out, name);
	else if (!lock_address(wait))
		buffer_puts(out, "a lock");
	else
		buffer_printf(out, "the %s at 0x%" PRIx64, lock_type_name(wait->kind),
			      lock_address(wait));
	buffer_truncate(&scratch, 0);
	if (lock_describe_container(wait, &scratch))
		buffer_printf(out, " of %s", buffer_text(&scratch));
	/* Any line of Python needs the GIL. */
	if (cause_is_gil(lock_cause(wait)))
		return;
	if ((!name || description || name[0] == '&') && caller &&
	    !stack_say_function(stack_resolved(wait->stack), caller, out)) {
		buffer_puts(out, " in ");
		frame_name_briefly(out, caller);
	}
}

/* A Python decorator's inner function takes the lock for every function that it wraps. */
static bool waits_in_wrapper(const struct key *wait)
{
	const struct frame *caller = stack_lock_caller(stack_resolved(wait->stack));

	return caller && caller->symbol && strstr(caller->symbol, "<locals>.") &&
	       !cause_is_gil(lock_cause(wait));
}

static const char *reason_phrase(enum reason reason, bool is_open)
{
	static const char *const phrases[REASONS][2] = {
		[REASON_PREEMPTED] = { "was preempted", "waits for a CPU" },
		[REASON_STOPPED] = { "was stopped", "is stopped" },
		[REASON_LOCK] = { "waited for a lock", "waits for a lock" },
		[REASON_DISK] = { "waited for the disk", "waits for the disk" },
		[REASON_PAGE_FAULT] = { "waited for a page fault", "waits for a page fault" },
		[REASON_MEMORY] = { "waited for free memory", "waits for free memory" },
		[REASON_NETWORK] = { "waited for the network", "waits for the network" },
		[REASON_PIPE] = { "waited for a pipe", "waits for a pipe" },
		[REASON_TERMINAL] = { "waited for the terminal", "waits for the terminal" },
		[REASON_CHILD] = { "waited for a child", "waits for a child" },
		[REASON_TIMER] = { "slept", "sleeps" },
		[REASON_POLL] = { "waited in a poll", "waits in a poll" },
		[REASON_SIGNAL] = { "waited for a signal", "waits for a signal" },
		[REASON_FUTEX] = { "waited on a futex", "waits on a futex" },
		[REASON_PAUSE] = { "was paused by its runtime", "is paused by its runtime" },
		[REASON_PARKED] = { "was parked", "is parked" },
	};
	const char *phrase = phrases[reason][is_open];

	if (phrase)
		return phrase;
	return is_open ? "is blocked" : "was blocked";
}

/* Where the last owner of a chain was blocked, or else released the lock. */
static bool describe_owners_place(const struct link *link, struct buffer *out)
{
	const struct culprit *owner = &link->wait.culprit;
	scoped_buffer struct buffer place = { 0 };

	if (!owner->waited && (owner->doubts & DOUBT_NO_STACK)) {
		buffer_puts(out, ", which was off the CPU at a place that was not sampled");
		return true;
	}
	if (!stack_say_place(stack_resolved(owner->stack),
			     owner->waited ? PLACE_IN_PROGRAM : PLACE_OF_RELEASE, &place))
		return false;
	buffer_printf(out, ", which %s in %s",
		      owner->waited ? reason_phrase(cause_of_hold(owner).reason, link->is_open)
				    : "released it",
		      buffer_text(&place));
	if (owner->waited)
		stack_say_callers(stack_resolved(owner->stack), out);
	return true;
}

/* Ends a chain with what its last owner did. */
static void describe_hold(const struct chains *chains, const struct link *link, struct buffer *out)
{
	scoped_buffer struct buffer functions = { 0 };
	bool has_run = runners_describe(&chains->runners, &lock_entries, &link->wait, &functions);
	/* The stack of the GIL's holder is only one of the samples, and is of no release. */
	bool is_sample = cause_is_gil(lock_cause(&link->wait)) && !link->wait.culprit.waited;
	bool has_place = !is_sample && describe_owners_place(link, out);
	const struct stack *stack = stack_resolved(link->wait.culprit.stack);

	if (!has_run && is_sample)
		stack_say_function(stack, stack_application_frame(stack), out);
	if (!has_run)
		return;
	if (has_place)
		buffer_puts(out, ", after running in ");
	else
		buffer_puts(out, link->is_open ? ", which runs in " : ", which ran in ");
	buffer_puts(out, buffer_text(&functions));
}

static bool is_among(const struct link *link, const struct link *const *described, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (described[i] == link)
			return true;
	}
	return false;
}

void chains_describe(const struct chains *chains, const struct link *first, struct buffer *out)
{
	const struct link *described[LINK_LIMIT], *link = first;

	for (size_t count = 0; count < LINK_LIMIT;) {
		const struct culprit *owner = &link->wait.culprit;
		const struct link *next = chains_follow(chains, link);

		described[count++] = link;
		chain_name_lock(&link->wait, out);
		if (link->cycle || waits_in_wrapper(&link->wait))
			stack_say_callers(stack_resolved(link->wait.stack), out);
		if (!owner->context)
			return;
		buffer_puts(out, link->owner_ns >= link->total_ns / 2 ? ", held by "
								      : ", held longest by ");
		culprit_describe(owner, out);
		if (owner->doubts & DOUBT_EXITED) {
			buffer_puts(out, ", which has exited");
			return;
		}
		if (owner->doubts & DOUBT_LAST_READER)
			buffer_puts(out, ", the last reader to leave");
		if (!next) {
			describe_hold(chains, link, out);
			return;
		}
		/* A deadlock has come back to its start. */
		if (is_among(next, described, count))
			return;
		buffer_printf(out, ", which %s for ", next->is_open ? "waits" : "waited");
		link = next;
	}
	buffer_puts(out, "another lock");
}
