/* Digests libdw's rules for one address. */
#include "symbols/elf/cfi_row.h"

#include <dwarf.h>

static bool fits_offset(uint64_t number)
{
	return (int64_t)number == (int32_t)number;
}

static bool read_cfa(struct cfi_row *row)
{
	Dwarf_Op *operation;
	size_t count;

	if (dwarf_frame_cfa(row->frame, &operation, &count) || count != 1 ||
	    operation->atom != DW_OP_bregx || operation->number >= REGISTER_COUNT ||
	    !fits_offset(operation->number2))
		return false;
	row->cfa_register = (uint8_t)operation->number;
	row->cfa_offset = (int32_t)operation->number2;
	return true;
}

/* Returns false if the register's rule is not a plain one. */
static bool add_saved(struct cfi_row *row, int32_t number, const Dwarf_Op *operations, size_t count)
{
	if (count != 2 || operations[0].atom != DW_OP_call_frame_cfa)
		return false;
	/* This is the rule that the caller's stack pointer is the CFA. */
	if (number == REGISTER_STACK)
		return operations[1].atom == DW_OP_stack_value;
	if (operations[1].atom != DW_OP_plus_uconst || !fits_offset(operations[1].number) ||
	    row->saved_count == SAVED_REGISTER_LIMIT)
		return false;
	row->saved[row->saved_count++] =
		(struct saved_register){ .number = number,
					 .offset = (int32_t)operations[1].number };
	return true;
}

struct cfi_row cfi_row_of(Dwarf_Frame *frame)
{
	struct cfi_row row = { .frame = frame };

	if (!frame)
		return row;
	row.is_plain = dwarf_frame_info(frame, NULL, NULL, &row.is_signal) == REGISTER_RETURN &&
		       !row.is_signal && read_cfa(&row);
	for (int32_t number = 0; number < REGISTER_COUNT; number++) {
		Dwarf_Op scratch[3], *operations;
		size_t count;
		bool is_readable =
			!dwarf_frame_register(frame, number, scratch, &operations, &count);

		if (is_readable && !count)
			continue;
		row.changed_registers |= UINT64_C(1) << number;
		row.is_plain =
			row.is_plain && is_readable && add_saved(&row, number, operations, count);
	}
	row.is_plain = row.is_plain && (row.changed_registers >> REGISTER_RETURN & 1);
	return row;
}
