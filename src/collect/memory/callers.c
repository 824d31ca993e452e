/* The top of the stack at a site's latest samples. */
#include "collect/memory/callers.h"

#include "base/memory.h"

void callers_add(struct callers *callers, const struct perf_record *sample, uint64_t code)
{
	if (code >> 63 || !sample->stack.left)
		return;

	size_t index = callers->added % CALLER_COPIES;

	if (!callers->added)
		callers->copies.count = 0;
	if (index == callers->copies.count) {
		vector_push(&callers->copies, (struct caller_copy){ 0 });
		/* Sites are many, and most have only one sample. */
		vector_shrink(&callers->copies);
	}
	callers->added++;

	struct caller_copy *copy = &callers->copies.items[index];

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
	vector_free(&callers->copies);
	callers->added = 0;
}
