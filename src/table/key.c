/* Holds and resolves the stacks that a key refers to, and reads its names. */
#include "table/key.h"

#include <inttypes.h>
#include <string.h>

void key_hold(const struct key *key)
{
	wait_object_hold(key->object);
	stack_hold(key->stack);
	stack_hold(key->variable);
	stack_hold(key->culprit.stack);
}

void key_release(const struct key *key)
{
	wait_object_release(key->object);
	stack_release(key->stack);
	stack_release(key->variable);
	stack_release(key->culprit.stack);
}

void key_assign(struct key *key, const struct key *other)
{
	key_hold(other);
	key_release(key);
	*key = *other;
}

struct key key_resolved(const struct key *key)
{
	struct key resolved = *key;

	resolved.stack = stack_resolved(key->stack);
	resolved.variable = stack_resolved(key->variable);
	resolved.culprit.stack = stack_resolved(key->culprit.stack);
	return resolved;
}

static bool is_pending(struct stack *stack)
{
	return stack && !stack_resolved(stack);
}

bool key_is_pending(const struct key *key)
{
	return is_pending(key->stack) || is_pending(key->variable) ||
	       is_pending(key->culprit.stack);
}

bool key_resolve(struct key *key)
{
	stack_replace_handle(&key->stack);
	stack_replace_handle(&key->variable);
	stack_replace_handle(&key->culprit.stack);
	return !key_is_pending(key);
}

const char *key_object_name(const struct key *key, struct buffer *scratch)
{
	const struct stack *variable = stack_resolved(key->variable);
	const struct frame *data = variable && variable->count ? variable->frames[0] : NULL;

	if (key->name || !data || !data->symbol)
		return key->name;

	buffer_truncate(scratch, 0);
	buffer_puts(scratch, data->symbol);
	if (data->offset)
		buffer_printf(scratch, "+0x%" PRIx64, data->offset);
	return buffer_text(scratch);
}

struct party key_party(const struct key *key)
{
	struct party party = { .pid = key->pid, .tid = key->tid };

	memcpy(party.comm, key->comm, sizeof(party.comm));
	memcpy(party.process, key->process, sizeof(party.process));
	return party;
}

void name_keep_prefix(char name[COMM_SIZE])
{
	size_t length = strcspn(name, "0123456789");

	memset(name + length, 0, COMM_SIZE - length);
}

struct key key_of_party(const struct party *thread)
{
	struct key key = { .pid = thread->pid, .tid = thread->tid };

	memcpy(key.comm, thread->comm, COMM_SIZE);
	memcpy(key.process, thread->process, COMM_SIZE);
	return key;
}
