/* The stacks that a subject refers to. */
#include "table/key.h"

#include <inttypes.h>
#include <string.h>

void subject_hold(const struct subject *subject)
{
	stack_hold(subject->stack);
	stack_hold(subject->variable);
	stack_hold(subject->culprit.stack);
}

void subject_release(const struct subject *subject)
{
	stack_release(subject->stack);
	stack_release(subject->variable);
	stack_release(subject->culprit.stack);
}

void subject_assign(struct subject *subject, const struct subject *other)
{
	subject_hold(other);
	subject_release(subject);
	*subject = *other;
}

struct subject subject_resolved(const struct subject *subject)
{
	struct subject resolved = *subject;

	resolved.stack = stack_resolved(subject->stack);
	resolved.variable = stack_resolved(subject->variable);
	resolved.culprit.stack = stack_resolved(subject->culprit.stack);
	return resolved;
}

static bool is_pending(struct stack *stack)
{
	return stack && !stack_resolved(stack);
}

bool subject_is_pending(const struct subject *subject)
{
	return is_pending(subject->stack) || is_pending(subject->variable) ||
	       is_pending(subject->culprit.stack);
}

bool subject_settle(struct subject *subject)
{
	stack_settle(&subject->stack);
	stack_settle(&subject->variable);
	stack_settle(&subject->culprit.stack);
	return !subject_is_pending(subject);
}

const char *subject_name(const struct subject *subject, struct buffer *scratch)
{
	const struct stack *variable = stack_resolved(subject->variable);
	const struct frame *data = variable && variable->count ? variable->frames[0] : NULL;

	if (subject->name || !data || !data->symbol)
		return subject->name;

	buffer_truncate(scratch, 0);
	buffer_puts(scratch, data->symbol);
	if (data->offset)
		buffer_printf(scratch, "+0x%" PRIx64, data->offset);
	return buffer_text(scratch);
}

void name_keep_stem(char name[SUBJECT_COMM_SIZE])
{
	size_t length = strcspn(name, "0123456789");

	memset(name + length, 0, SUBJECT_COMM_SIZE - length);
}
