/* The columns of a profile. */
#include "views/cpu/columns.h"

#include "base/units.h"
#include "symbols/callers.h"

static struct value marked(const struct row *row, uint64_t number)
{
	return (struct value){ .known = true, .number = number, .mark = row->estimated ? '~' : 0 };
}

static struct value get_function(const struct row *row, struct buffer *scratch)
{
	row_name_function(row, scratch);
	return text_value(buffer_text(scratch));
}

static struct value get_object(const struct row *row, struct buffer *scratch)
{
	const struct frame *function = row_function(row);

	(void)scratch;
	return text_value(function && function->object ? base_name(function->object) : NULL);
}

COLUMN_GETTER(get_self, marked(row, row->stats.total_ns))
COLUMN_GETTER(get_total, marked(row, row_total_ns(row)))
COLUMN_GETTER(get_total_share, share_value(marked(row, row_total_ns(row)), row->table_ns))

const struct column column_self = {
	.name = "self",
	.title = "SELF",
	.help = "Time in the function itself, and in what is inlined there",
	.unit = UNIT_DURATION,
	.get = get_self,
};

const struct column column_total_with_callees = {
	.name = "total",
	.title = "TOTAL",
	.help = "The row's time. For a function, with that of all that it calls",
	.unit = UNIT_DURATION,
	.get = get_total,
};

const struct column column_total_share = {
	.name = "total_share",
	.title = "TOTAL%",
	.help = "The total, as a percentage of all rows' time",
	.unit = UNIT_SHARE,
	.get = get_total_share,
	.needs = BY_FUNCTION,
};

const struct column column_function = {
	.name = "function",
	.title = "FUNCTION",
	.help = "Its name, or if it has none, where it is in its file",
	.unit = UNIT_TEXT,
	.content = CONTENT_FUNCTION,
	.get = get_function,
	.needs = BY_FUNCTION,
	.is_key = true,
};

const struct column column_object = {
	.name = "object",
	.title = "OBJECT",
	.help = "The program or library that has the function",
	.unit = UNIT_TEXT,
	.get = get_object,
	.needs = BY_FUNCTION,
	.is_key = true,
};

const struct placement function_key_columns[] = {
	{ .column = &column_object, .drop_order = 2 },
	{ .column = &column_function },
	{ 0 },
};

static const struct placement function_metrics[] = {
	{ .column = &column_self },
	{ .column = &column_share },
	{ .column = &column_total_with_callees, .drop_order = 3 },
	{ .column = &column_total_share, .drop_order = 1 },
	{ 0 },
};

const struct layout function_layout = {
	.metrics = function_metrics,
	.order = { .keys = { &column_self, &column_total_with_callees }, .count = 2 },
};

bool describe_running_place(const struct stack *stack, struct buffer *out)
{
	const struct frame *program = stack_running_function(stack);
	const struct frame *innermost = stack_innermost_function(stack);

	if (!program)
		return false;
	frame_name_function(out, program);
	if (innermost != program) {
		buffer_puts(out, " > ");
		frame_name_function(out, innermost);
	}
	return true;
}
