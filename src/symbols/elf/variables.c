/* Names a byte of a variable by its member or element. */
#include "symbols/elf/variables.h"

#include <dwarf.h>
#include <inttypes.h>

#include "base/text.h"

#define DEPTH_LIMIT 32
#define ENTRY_LIMIT 50000000
#define DIMENSION_LIMIT 8

static bool static_address(Dwarf_Die *die, uint64_t *address)
{
	Dwarf_Attribute location, slot;
	Dwarf_Op *operations;
	size_t count;

	if (!dwarf_attr(die, DW_AT_location, &location) ||
	    dwarf_getlocation(&location, &operations, &count) || count != 1)
		return false;
	*address = operations->number;
	if (operations->atom == DW_OP_addrx || operations->atom == DW_OP_GNU_addr_index)
		return !dwarf_getlocation_attr(&location, operations, &slot) &&
		       !dwarf_formaddr(&slot, address);
	return operations->atom == DW_OP_addr;
}

static void index_children(struct variable_index *index, Dwarf_Die *parent, int depth,
			   size_t *budget)
{
	Dwarf_Die die;
	uint64_t address;

	if (depth == DEPTH_LIMIT)
		return;
	for (int end = dwarf_child(parent, &die); !end && *budget;
	     end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		--*budget;
		if (tag == DW_TAG_variable && static_address(&die, &address))
			vector_push(&index->variables,
				    (struct variable){ .address = address, .die = die });
		else if (tag == DW_TAG_namespace || tag == DW_TAG_subprogram ||
			 tag == DW_TAG_lexical_block)
			index_children(index, &die, depth + 1, budget);
	}
}

static int compare_variables(const void *left, const void *right)
{
	return COMPARE(((const struct variable *)left)->address,
		       ((const struct variable *)right)->address);
}

static void build(struct variable_index *index, Dwarf *dwarf)
{
	size_t budget = ENTRY_LIMIT;
	Dwarf_Die unit;

	index->is_built = true;
	for (Dwarf_CU *each = NULL;
	     dwarf && !dwarf_get_units(dwarf, each, &each, NULL, NULL, &unit, NULL);) {
		if (unit.addr)
			index_children(index, &unit, 0, &budget);
	}
	vector_sort(&index->variables, compare_variables);
}

/* Without typedefs and qualifiers. */
static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) &&
	       !dwarf_peel_type(type, type);
}

static bool number_of(Dwarf_Die *die, unsigned int name, uint64_t *value)
{
	Dwarf_Attribute attribute;

	return !dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), value);
}

/* 0 if it is not known. */
static uint64_t dimension_length(Dwarf_Die *range)
{
	uint64_t value;

	if (number_of(range, DW_AT_count, &value))
		return value;
	if (number_of(range, DW_AT_upper_bound, &value))
		return value + 1;
	return 0;
}

/* Appends the indexes of the element at the offset, and moves the type and the offset into it. */
static bool enter_element(Dwarf_Die *type, uint64_t *offset, struct buffer *out)
{
	uint64_t lengths[DIMENSION_LIMIT], size;
	size_t count = 0;
	Dwarf_Die range, element;

	if (!type_of(type, &element) || dwarf_aggregate_size(&element, &size))
		return false;
	for (int end = dwarf_child(type, &range); !end && count < DIMENSION_LIMIT;
	     end = dwarf_siblingof(&range, &range), count++)
		lengths[count] = dimension_length(&range);
	for (size_t i = 0; i < count; i++) {
		uint64_t stride = size;

		for (size_t inner = i + 1; inner < count; inner++)
			stride *= lengths[inner];
		if (!stride)
			return false;
		buffer_printf(out, "[%" PRIu64 "]", *offset / stride);
		*offset %= stride;
	}
	*type = element;
	return count;
}

static bool is_whole(Dwarf_Die *type, uint64_t size)
{
	uint64_t own_size;

	return !dwarf_aggregate_size(type, &own_size) && own_size == size;
}

/* The bytes of a member, or those that hold a bit field. */
static bool extent_of(Dwarf_Die *member, Dwarf_Die *type, uint64_t *start, uint64_t *size)
{
	uint64_t first_bit, bits;

	if (!number_of(member, DW_AT_data_bit_offset, &first_bit) ||
	    !number_of(member, DW_AT_bit_size, &bits))
		return number_of(member, DW_AT_data_member_location, start) &&
		       !dwarf_aggregate_size(type, size);
	*start = first_bit / 8;
	*size = (first_bit % 8 + bits + 7) / 8;
	return true;
}

/*
 * The same for a member. A base class or an anonymous struct adds no name. Nor does a member such
 * as _M_i that is the whole of a libstdc++ wrapper.
 */
static bool enter_member(Dwarf_Die *type, uint64_t *offset, struct buffer *out)
{
	Dwarf_Die member, member_type;
	uint64_t start, size;

	for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member)) {
		int tag = dwarf_tag(&member);

		if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
		    !type_of(&member, &member_type) ||
		    !extent_of(&member, &member_type, &start, &size) || *offset - start >= size)
			continue;
		if (tag == DW_TAG_member && dwarf_diename(&member) &&
		    !(starts_with(dwarf_diename(&member), "_M_") && is_whole(type, size)))
			buffer_printf(out, ".%.200s", dwarf_diename(&member));
		*offset -= start;
		*type = member_type;
		return true;
	}
	return false;
}

/* It stops at a union, since nothing says which member is in use. */
void variables_name_part(struct variable_index *index, Dwarf *dwarf, uint64_t address,
			 uint64_t *offset, struct buffer *out)
{
	if (!index->is_built)
		build(index, dwarf);

	size_t count = vector_count_up_to(&index->variables, address);
	struct variable *variable = count ? &index->variables.items[count - 1] : NULL;
	Dwarf_Die type;
	bool goes_on = variable && variable->address == address && type_of(&variable->die, &type);

	for (int depth = 0; goes_on && depth < DEPTH_LIMIT; depth++) {
		int tag = dwarf_tag(&type);

		if (tag == DW_TAG_array_type)
			goes_on = enter_element(&type, offset, out);
		else if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type)
			goes_on = enter_member(&type, offset, out);
		else
			goes_on = false;
	}
}

void variables_free(struct variable_index *index)
{
	vector_free(&index->variables);
}
