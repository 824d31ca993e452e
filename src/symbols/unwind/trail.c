/* Lists and checks the words on which an unwinding depended. */
#include "symbols/unwind/trail.h"

void trail_begin(struct trail *trail)
{
	trail->count = 0;
	trail->is_broken = false;
	for (uint32_t number = 0; number < REGISTER_COUNT; number++)
		trail->places[number] = number;
}

static void add_word(struct trail *trail, uint32_t number, const struct registers *registers)
{
	if (trail->count == TRAIL_LIMIT)
		trail->is_broken = true;
	else
		trail->words[trail->count++] =
			(struct trail_word){ .place = trail->places[number],
					     .value = registers->values[number] };
}

void trail_add_step(struct trail *trail, const struct cfi_row *row, const struct registers *callee,
		    const struct registers *caller)
{
	uint64_t cfa = caller->values[REGISTER_STACK];

	if (row->cfa_register != REGISTER_STACK)
		add_word(trail, row->cfa_register, callee);
	for (uint32_t i = 0; i < row->saved_count; i++)
		trail->places[row->saved[i].number] = cfa + (uint64_t)row->saved[i].offset;
	add_word(trail, REGISTER_RETURN, caller);
}

bool trail_words_match(const struct trail_word *words, uint32_t count,
		       const struct registers *registers, const struct stack_copy *stack)
{
	for (const struct trail_word *word = words; word < words + count; word++) {
		uint64_t value;

		if (word->place < REGISTER_COUNT)
			value = registers->values[word->place];
		else if (!stack_copy_read(stack, word->place, &value))
			return false;
		if (value != word->value)
			return false;
	}
	return true;
}
