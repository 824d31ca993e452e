/* Writes "16 goroutines of shop wait in Store.Get for a mutex, probably held by ...". */
#include "views/lock/goroutines.h"

#include <math.h>

#include "causes/explain.h"
#include "report/function_poll.h"
#include "symbols/callers.h"
#include "views/list.h"
#include "views/lock/locks.h"

#define LEAST_WAITERS 0.5 /* on average */
/* In fewer looks, a waiter may be chance, unless it is one of a crowd. */
#define LEAST_LOOKS 5
#define CROWD 8
/* Of the time, for a holder that runs. */
#define LEAST_SHARE_IN_TYPE 0.04
#define LEAST_SHARE_IN_PACKAGE 0.15

static struct fact_sums sum_looks(const struct graph *graph, uint32_t pid)
{
	struct map facts = { 0 };
	struct fact_sums looks = { 0 };

	history_sum_facts(dataset_history(graph->asked->dataset, &lock_view), graph->asked->window,
			  &facts);
	map_for_each(const struct fact_sums, sums, &facts) {
		if (fact_of(sums)->kind == FACT_GOROUTINES && fact_of(sums)->subject.pid == pid)
			looks = *sums;
	}
	facts_clear(&facts);
	if (!looks.covered_ns)
		looks.covered_ns = window_length_ns(graph->asked->window);
	return looks;
}

/* What a goroutine that is not running is doing, or NULL. */
static const char *doing_of(const struct stack *stack)
{
	static const char *const doings[][2] = {
		{ "time.Sleep", "sleeps" },
		{ "net/http.(*persistConn).roundTrip", "waits for an HTTP reply" },
		{ "internal/poll.runtime_pollWait", "waits for the network or a pipe" },
		{ "os.(*Process).Wait", "waits for a child" },
		{ "runtime.semacquire1", "waits for another lock or goroutine" },
		{ "runtime.chan", "waits on a channel" },
		{ "runtime.selectgo", "waits on a channel" },
		{ "syscall.", "is in a system call" },
		{ "runtime.cgocall", "is in C code" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(doings); i++) {
		for (uint32_t frame = 0; frame < stack->count; frame++) {
			if (starts_with(or_empty(stack->frames[frame]->symbol), doings[i][0]))
				return doings[i][1];
		}
	}
	return "runs";
}

/* The samples in a critical section of a function whose name begins as the waiter's does. */
struct holder_runs {
	uint32_t pid;
	const char *function;
	size_t length;
	struct function_poll poll;
};

static void see_run(void *context, const struct key *key, const struct stats *stats)
{
	struct holder_runs *runs = context;
	const struct stack *stack = key->pid == runs->pid ? stack_resolved(key->stack) : NULL;

	for (uint32_t i = 0; stack && i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (frame->role == ROLE_LOCK_HOLDER &&
		    !strncmp(or_empty(frame->symbol), runs->function, runs->length)) {
			function_poll_add(&runs->poll, key->stack, stats->total_ns, stats->count);
			return;
		}
	}
}

static bool describe_runs(const struct graph *graph, struct holder_runs runs, double least_share,
			  struct buffer *out)
{
	graph_visit_runs(graph, see_run, &runs);

	bool is_known =
		ratio(runs.poll.total_ns, window_length_ns(graph->asked->window)) >= least_share &&
		function_poll_describe(&runs.poll, out);

	function_poll_clear(&runs.poll);
	return is_known;
}

/* With its dot. A package's path may have other dots before its last slash. */
static size_t length_of_package(const char *function)
{
	const char *slash = memrchr(function, '/', strcspn(function, "[("));
	size_t path_length = slash ? (size_t)(slash - function) : 0;

	return path_length + strcspn(function + path_length, ".") + 1;
}

/*
 * A goroutine that is running cannot be looked at, but has the timer's samples. The waiter's type
 * is tried first, and then its package.
 */
static bool describe_running_owner(const struct graph *graph, const struct key *wait,
				   struct buffer *out)
{
	const struct frame *caller = stack_lock_caller(stack_resolved(wait->stack));

	if (!caller || !caller->symbol)
		return false;

	const char *receiver_end = strstr(caller->symbol, ").");
	struct holder_runs runs = { .pid = wait->pid,
				    .function = caller->symbol,
				    .length = receiver_end
						      ? (size_t)(receiver_end - caller->symbol) + 1
						      : strlen(caller->symbol) + 1 };

	if (describe_runs(graph, runs, LEAST_SHARE_IN_TYPE, out))
		return true;
	runs.length = length_of_package(caller->symbol);
	return describe_runs(graph, runs, LEAST_SHARE_IN_PACKAGE, out);
}

static void describe_owner(const struct graph *graph, const struct group *group,
			   struct finding *finding, struct buffer *text)
{
	const struct stack *stack = stack_resolved(group->culprit.stack);
	const char *doing = "runs";
	scoped_buffer struct buffer place = { 0 };

	if (stack && group->culprit_ns >= group->total_ns / 2) {
		doing = doing_of(stack);
		if (strcmp(doing, "runs") != 0)
			finding_set(&finding->advice, "Do not hold the lock across that wait");
		stack_say_place(stack, PLACE_IN_PROGRAM, &place);
		stack_say_callers(stack, &place);
	} else if (!describe_running_owner(graph, &group->heaviest, &place)) {
		return;
	}
	finding_set(&finding->culprit, "a goroutine in %s", buffer_text(&place));
	finding_set(&finding->cause, "%s, which %s probably holds", finding->object,
		    finding->culprit);
	finding->culprit_pid = group->heaviest.pid;
	finding->root =
		hash_bytes(finding->culprit, strlen(finding->culprit), finding->culprit_pid) | 1;
	buffer_printf(text, ", probably held by a goroutine that %s in %s", doing,
		      buffer_text(&place));
	finding_add_hop(finding, finding->culprit, finding->culprit_pid,
			"Go's locks record no owner, but that function could hold this one");
}

void goroutines_describe(const struct graph *graph, const struct group *group,
			 struct finding *finding, struct buffer *text)
{
	const struct key *wait = &group->heaviest;
	const struct stack *stack = stack_resolved(wait->stack);
	struct fact_sums looks = sum_looks(graph, wait->pid);
	double waiters = ratio(group->total_ns, looks.covered_ns);
	double count = MAX(round(waiters), 1);
	scoped_buffer struct buffer object = { 0 };

	buffer_printf(text, "~%.0f goroutine%s of %s", count, count > 1 ? "s" : "", wait->process);
	finding_add_hop(finding, text->bytes, wait->pid, "%.1f were waiting at a time, on average",
			waiters);
	buffer_puts(text, count > 1 ? " wait" : " waits");
	stack_say_function(stack, stack_lock_caller(stack), text);
	buffer_puts(&object, strcmp(lock_kind_name(wait), "mutex") ? "an RWMutex" : "a mutex");
	buffer_printf(text, " for %s (~%s in all)", object.bytes,
		      format_duration(group->total_ns).text);
	stack_say_function(stack, stack_lock_caller(stack), &object);
	finding_set(&finding->object, "%s", object.bytes);
	finding_set(&finding->cause, "%s", object.bytes);
	finding_add_hop(finding, object.bytes, 0, "awaited for ~%s",
			format_duration(group->total_ns).text);
	finding_set(&finding->advice, "Do less while it is held, or split it");
	finding->share = MIN(waiters, 1);
	finding->least_share =
		looks.values[0] >= LEAST_LOOKS || waiters >= CROWD ? LEAST_WAITERS : NEVER;
	describe_owner(graph, group, finding, text);
}
