/* Sums running time by the program's own function. */
#include "report/function_poll.h"

#include "base/memory.h"
#include "symbols/brief_name.h"
#include "symbols/callers.h"

#define LEAST_SAMPLES 3
#define NEARLY_ALL_PERCENT 95
#define NOTABLE_PERCENT 10
#define RUNNER_UP_PERCENT 15

struct function_time {
	const struct frame *frame;
	struct stack *stack;
	uint64_t total_ns, stack_ns;
	const struct frame *busiest_line; /* NULL unless the poll gives lines */
	uint64_t busiest_line_ns;
};

struct inlined_key {
	const struct function_time *function;
	uint64_t identity;
};

static struct function_time *add_to(struct function_time *time, struct stack *stack,
				    const struct frame *frame, uint64_t total_ns)
{
	time->total_ns += total_ns;
	if (total_ns >= time->stack_ns) {
		time->frame = frame;
		time->stack = stack;
		time->stack_ns = total_ns;
	}
	return time;
}

static void add_to_line(struct function_poll *poll, struct function_time *function,
			const struct frame *frame, uint64_t total_ns)
{
	uint64_t key[] = { (uintptr_t)function, frame->line };
	uint64_t *line_ns = map_obtain(&poll->lines, key, sizeof(key), sizeof(*line_ns), NULL);

	*line_ns += total_ns;
	if (*line_ns > function->busiest_line_ns) {
		function->busiest_line = frame;
		function->busiest_line_ns = *line_ns;
	}
}

void function_poll_add(struct function_poll *poll, struct stack *stack, uint64_t total_ns,
		       uint64_t samples)
{
	stack = stack_resolved(stack);

	const struct frame *function = stack_running_function(stack);

	if (!function)
		return;

	uint64_t identity = frame_hash_function(function);
	struct function_time *time = add_to(
		map_obtain(&poll->functions, &identity, sizeof(identity), sizeof(*time), NULL),
		stack, function, total_ns);
	const struct frame *inlined = stack_inlined_in(stack, function);

	if (inlined) {
		struct inlined_key key = { .function = time,
					   .identity = frame_hash_function(inlined) };

		add_to(map_obtain(&poll->inlined, &key, sizeof(key), sizeof(*time), NULL), stack,
		       inlined, total_ns);
	}
	if (poll->gives_lines)
		add_to_line(poll, time, function, total_ns);
	poll->total_ns += total_ns;
	poll->samples += samples;
}

static const struct function_time *heaviest_but(const struct function_poll *poll,
						const struct function_time *other)
{
	const struct function_time *heaviest = NULL;

	map_for_each(const struct function_time, time, &poll->functions) {
		if (time != other && (!heaviest || time->total_ns > heaviest->total_ns))
			heaviest = time;
	}
	return heaviest;
}

static double percent_of(const struct function_poll *poll, const struct function_time *time)
{
	return 100 * (double)time->total_ns / (double)MAX(poll->total_ns, 1);
}

/* The source knows nothing of inlining, so a call that has most of a function's time is named. */
static void name_function(const struct function_poll *poll, const struct function_time *function,
			  struct buffer *out)
{
	map_for_each(const struct function_time, inlined, &poll->inlined) {
		if (((const struct inlined_key *)map_key(inlined))->function != function ||
		    inlined->total_ns <= function->total_ns / 2)
			continue;
		frame_name_briefly(out, inlined->frame);
		buffer_puts(out, " inlined in ");
	}
	stack_name_function(function->stack, function->frame, out);
	frame_say_line(function->busiest_line, out);
}

bool function_poll_describe(const struct function_poll *poll, struct buffer *out)
{
	const struct function_time *first = heaviest_but(poll, NULL),
				   *second = heaviest_but(poll, first);

	if (!first || poll->samples < LEAST_SAMPLES)
		return false;
	if (percent_of(poll, first) < NOTABLE_PERCENT) {
		buffer_puts(out, "many places, of which none has a tenth of the samples");
		return true;
	}
	name_function(poll, first, out);
	if (percent_of(poll, first) >= NEARLY_ALL_PERCENT)
		return true;
	buffer_printf(out, " (%.0f%% of samples)", percent_of(poll, first));
	if (second && percent_of(poll, second) >= RUNNER_UP_PERCENT) {
		buffer_puts(out, " and ");
		name_function(poll, second, out);
		buffer_printf(out, " (%.0f%%)", percent_of(poll, second));
	}
	return true;
}

bool function_poll_name_main(const struct function_poll *poll, struct buffer *out)
{
	const struct function_time *first = heaviest_but(poll, NULL);

	if (!first || poll->samples < LEAST_SAMPLES || first->total_ns <= poll->total_ns / 2)
		return false;
	name_function(poll, first, out);
	return true;
}

struct stack *function_poll_stack(const struct function_poll *poll)
{
	const struct function_time *first = heaviest_but(poll, NULL);

	return first ? first->stack : NULL;
}

void function_poll_clear(struct function_poll *poll)
{
	map_clear(&poll->functions);
	map_clear(&poll->inlined);
	map_clear(&poll->lines);
}
