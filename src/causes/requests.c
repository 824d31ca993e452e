/* Finds the waits that only look idle. */
#include "causes/requests.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "symbols/callers.h"

#define DEEPER_FRAMES 3
#define TURN_PERCENT 70
#define JUDGED_DIVISOR 8

/* In a runtime, the native frames are not the program's. */
static bool is_own(const struct stack *stack, const struct frame *frame)
{
	return !frame->kernel && !frame->is_library && !frame_is_part_of_caller(frame) &&
	       (frame->language != LANGUAGE_NATIVE || stack->language == LANGUAGE_NATIVE);
}

static uint32_t own_depth(const struct stack *stack)
{
	uint32_t depth = 0;

	for (uint32_t i = 0; i < stack->count; i++)
		depth += is_own(stack, stack->frames[i]);
	return depth;
}

/* The two innermost functions of the program's own, as hashes; 0 for none. */
static void find_own_functions(const struct stack *stack, uint64_t functions[2])
{
	size_t found = 0;

	functions[0] = functions[1] = 0;
	for (uint32_t i = 0; i < stack->count && found < 2; i++) {
		const struct frame *frame = stack->frames[i];

		if (is_own(stack, frame))
			functions[found++] = frame->symbol ? frame_hash_function(frame) : 0;
	}
}

static bool has_function(const struct stack *stack, const char *part)
{
	for (uint32_t i = 0; i < stack->count; i++) {
		if (stack->frames[i]->symbol && strstr(stack->frames[i]->symbol, part))
			return true;
	}
	return false;
}

/* These wake each other by their nature, or have only a runtime's functions in common. */
static bool never_takes_turns(const struct stack *waiter)
{
	if (waiter->language != LANGUAGE_NATIVE)
		return waiter->language == LANGUAGE_GO || has_function(waiter, "Barrier") ||
		       has_function(waiter, "Phaser") || has_function(waiter, "Latch");
	return has_function(waiter, "barrier") || has_function(waiter, "Py") ||
	       has_function(waiter, "Monitor::") || has_function(waiter, "Park") ||
	       has_function(waiter, "runtime.") || has_function(waiter, "__kmp");
}

/* Python builds all its waits on the native one. Its own has no class in its name before 3.11. */
static bool awaits_semaphore(const struct stack *waiter)
{
	if (waiter->language == LANGUAGE_NATIVE)
		return has_function(waiter, "sem_");
	return has_function(waiter, "Semaphore.") ||
	       (waiter->language == LANGUAGE_PYTHON && has_function(waiter, "acquire"));
}

static bool takes_turns(const struct stack *waiter, const struct stack *waker)
{
	uint64_t waits_in[2], wakes_in[2];

	if (never_takes_turns(waiter))
		return false;
	find_own_functions(waiter, waits_in);
	find_own_functions(waker, wakes_in);
	/* A worker that has taken a job may wake the next, from the function in which it waited. */
	if (waits_in[0] == wakes_in[0])
		return waits_in[0] && awaits_semaphore(waiter);
	return waits_in[1] && waits_in[1] == wakes_in[1];
}

void requests_see_parked(struct edge *edge, const struct key *wait, uint64_t total_ns)
{
	const struct stack *waiter = stack_resolved(wait->stack);
	const struct stack *waker = stack_resolved(wait->culprit.stack);

	if (!waiter || !waker)
		return;
	edge->judged_ns += total_ns;
	if (wait->culprit.context == CONTEXT_TASK && wait->culprit.pid == wait->pid &&
	    takes_turns(waiter, waker))
		edge->turn_ns += total_ns;
}

static const struct stack *whole_stack_of(const struct edge *edge)
{
	const struct stack *stack = stack_resolved(edge->heaviest.stack);

	return stack && !stack->truncated && own_depth(stack) ? stack : NULL;
}

/* The depth at which it awaits a connected client, or 0 if it does not. */
static uint32_t depth_of_serving(const struct node *node)
{
	uint32_t deepest = 0;

	for_each_edge(edge, node)
	{
		if (edge->kind == EDGE_CLIENT && whole_stack_of(edge) &&
		    (edge->heaviest.object->client[0] ||
		     edge->heaviest.object->type == OBJECT_UNIX))
			deepest = MAX(deepest, own_depth(whole_stack_of(edge)));
	}
	return deepest;
}

/* In snake_case or camelCase. */
static bool has_word(const char *name, const char *word)
{
	for (const char *at = name; (at = strcasestr(at, word)); at++) {
		unsigned char before = at == name ? '_' : (unsigned char)at[-1];

		if ((!isalpha(before) || (islower(before) && isupper((unsigned char)*at))) &&
		    !islower((unsigned char)at[strlen(word)]))
			return true;
	}
	return false;
}

/* Only its names tell a loop that tries a mutex or a lock file again from one that does chores. */
static bool is_named_as_retry(const struct stack *stack)
{
	static const char *const words[] = { "retry",	"retries",  "backoff",	"lock",
					     "trylock", "spinlock", "lockfile", "acquire" };
	const struct frame *frame = stack_application_frame(stack);

	/* A thread's first function is named for its chore. */
	if (!frame || frame->is_library || !frame->symbol || own_depth(stack) < 2)
		return false;

	const char *scope_end =
		strrchr(frame->symbol, frame->language == LANGUAGE_NATIVE ? ':' : '.');

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (has_word(scope_end ? scope_end : frame->symbol, words[i]))
			return true;
	}
	return false;
}

void requests_find_waits(struct node *node, bool is_stalled)
{
	uint32_t serving = depth_of_serving(node);

	for_each_edge(edge, node)
	{
		const struct stack *stack = whole_stack_of(edge);

		if (!stack)
			continue;
		if (edge->kind == EDGE_SLEEP && edge->count >= LEAST_ATTEMPTS &&
		    is_named_as_retry(stack))
			edge->kind = EDGE_RETRY;
		/* A sleep is a stall only in a server, whose short waits its excerpt lacks. */
		if (edge->kind == EDGE_SLEEP && (serving || is_stalled))
			edge->kind = EDGE_PAUSE;
		if (edge->kind != EDGE_PARKED)
			continue;
		if ((serving && own_depth(stack) >= serving + DEEPER_FRAMES) ||
		    (edge->judged_ns > edge->total_ns / JUDGED_DIVISOR &&
		     edge->turn_ns >= edge->judged_ns / 100 * TURN_PERCENT))
			edge->kind = EDGE_COLLEAGUE;
	}
}
