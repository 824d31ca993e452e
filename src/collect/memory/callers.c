/* The top of the stack at a site's latest samples. */
#include "collect/memory/callers.h"

#include "base/memory.h"

void callers_add(struct callers *callers, const struct perf_record *sample, uint64_t code)
{
	if (code >> 63 || !sample->stack.left)
		return;

	uint32_t index = (uint32_t)(callers->added++ % CALLER_COPIES);

	if (callers->added <= CALLER_COPIES) {
		callers->count = index + 1;
		callers->copies = must_reallocarray(callers->copies, callers->count,
						    sizeof(*callers->copies));
	}

	struct caller_copy *copy = &callers->copies[index];

	registers_from_perf(&copy->registers, PERF_REGISTERS, sample->interrupt_registers);
	copy->registers.pc = code;
	copy->size = (uint32_t)MIN(sample->stack.left, sizeof(copy->bytes));
	memcpy(copy->bytes, sample->stack.next, copy->size);
}

void callers_renew(struct callers *callers)
{
	callers->added = 0;
}

void callers_free(struct callers *callers)
{
	free(callers->copies);
	*callers = (struct callers){ 0 };
}
