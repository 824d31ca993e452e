/* Evaluates DWARF expressions. Compilers emit no branches in CFI, so none are supported. */
#include "symbols/unwind/expression.h"

#include <dwarf.h>

#define OPERAND_LIMIT 32

struct evaluation {
	const struct expression_context *context;
	uint64_t operands[OPERAND_LIMIT];
	size_t depth;
	bool failed;
	bool is_value;
};

static void push(struct evaluation *evaluation, uint64_t value)
{
	if (evaluation->depth < OPERAND_LIMIT)
		evaluation->operands[evaluation->depth++] = value;
	else
		evaluation->failed = true;
}

static uint64_t pop(struct evaluation *evaluation)
{
	if (evaluation->depth)
		return evaluation->operands[--evaluation->depth];
	evaluation->failed = true;
	return 0;
}

static void push_register(struct evaluation *evaluation, uint64_t number, uint64_t addend)
{
	if (number < REGISTER_COUNT)
		push(evaluation, evaluation->context->registers->values[number] + addend);
	else
		evaluation->failed = true;
}

static bool apply_binary(uint8_t atom, uint64_t a, uint64_t b, uint64_t *result)
{
	switch (atom) {
	case DW_OP_plus:
		*result = a + b;
		return true;
	case DW_OP_minus:
		*result = a - b;
		return true;
	case DW_OP_mul:
		*result = a * b;
		return true;
	case DW_OP_and:
		*result = a & b;
		return true;
	case DW_OP_or:
		*result = a | b;
		return true;
	case DW_OP_shl:
		*result = b < 64 ? a << b : 0;
		return true;
	case DW_OP_shr:
		*result = b < 64 ? a >> b : 0;
		return true;
	case DW_OP_ge:
		*result = (int64_t)a >= (int64_t)b;
		return true;
	case DW_OP_lt:
		*result = (int64_t)a < (int64_t)b;
		return true;
	default:
		return false;
	}
}

static void apply(struct evaluation *evaluation, const Dwarf_Op *operation)
{
	uint8_t atom = operation->atom;
	uint64_t value = 0;

	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
		push(evaluation, atom - DW_OP_lit0);
	} else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
		push(evaluation, operation->number);
	} else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
		push_register(evaluation, atom - DW_OP_breg0, operation->number);
	} else if (atom == DW_OP_bregx) {
		push_register(evaluation, operation->number, operation->number2);
	} else if (atom == DW_OP_regx) {
		push_register(evaluation, operation->number, 0);
		evaluation->is_value = true;
	} else if (atom == DW_OP_stack_value) {
		evaluation->is_value = true;
	} else if (atom == DW_OP_call_frame_cfa) {
		push(evaluation, evaluation->context->cfa);
	} else if (atom == DW_OP_plus_uconst) {
		push(evaluation, pop(evaluation) + operation->number);
	} else if (atom == DW_OP_drop) {
		pop(evaluation);
	} else if (atom == DW_OP_deref) {
		if (!stack_copy_read(evaluation->context->stack, pop(evaluation), &value))
			evaluation->failed = true;
		push(evaluation, value);
	} else if (atom != DW_OP_nop) {
		uint64_t right = pop(evaluation), left = pop(evaluation);

		if (!apply_binary(atom, left, right, &value))
			evaluation->failed = true;
		push(evaluation, value);
	}
}

bool expression_evaluate(const struct expression_context *context, const Dwarf_Op *operations,
			 size_t count, uint64_t *result, bool *is_value)
{
	struct evaluation evaluation;

	/* An initialiser would clear all the operands, for each register of each frame. */
	evaluation.context = context;
	evaluation.depth = 0;
	evaluation.failed = evaluation.is_value = false;
	for (size_t i = 0; i < count && !evaluation.failed; i++)
		apply(&evaluation, &operations[i]);
	*result = pop(&evaluation);
	*is_value = evaluation.is_value;
	return !evaluation.failed;
}
