/* The cutting down of a made-up kernel's types. */
#include <bpf/btf.h>

#include "collect/bpf/core_types.h"
#include "unit.h"

/*
 * struct task { struct far *next; const pair_t pairs[3]; unsigned bit : 1; }, and a second
 * struct task, as kernels have.
 */
static struct btf *make_kernel(void)
{
	struct btf *btf = btf__new_empty();
	int far = btf__add_struct(btf, "far", 100);
	int word = btf__add_int(btf, "unsigned int", 4, 0);
	int pair = btf__add_struct(btf, NULL, 8);

	btf__add_field(btf, "second", word, 32, 0);

	int pairs = btf__add_array(btf, word,
				   btf__add_const(btf, btf__add_typedef(btf, "pair_t", pair)), 3);
	int next = btf__add_ptr(btf, far);

	btf__add_struct(btf, "task", 40);
	btf__add_field(btf, "next", next, 0, 0);
	btf__add_field(btf, "pairs", pairs, 64, 0);
	btf__add_field(btf, "bit", word, 261, 1);
	btf__add_struct(btf, "task", 7);
	return btf;
}

TEST(what_an_object_names_keeps_its_layout_and_the_rest_goes)
{
	struct btf *kernel = make_kernel(), *object = btf__new_empty();
	struct core_types types = { 0 };
	const char *path = core_types_options(&types)->btf_custom_path;

	btf__add_struct(object, "task___rt", 1);
	assert_true(core_types_fill(&types, kernel, object));

	struct btf *cut = btf__parse(path, NULL);
	int id = btf__find_by_name(cut, "task");
	const struct btf_type *task = btf__type_by_id(cut, id);
	const struct btf_member *members = btf_members(task);
	int pair = btf__resolve_type(cut, btf_array(btf__type_by_id(cut, members[1].type))->type);

	assert_int_equal(task->size, 40);
	assert_int_equal(btf__resolve_size(cut, id + 1), 7);
	assert_true(btf_is_ptr(btf__type_by_id(cut, members[0].type)));
	assert_int_equal(btf__resolve_size(cut, members[1].type), 24);
	assert_string_equal(
		btf__name_by_offset(cut, btf_members(btf__type_by_id(cut, pair))->name_off),
		"second");
	assert_int_equal(btf_member_bit_offset(task, 2), 261);
	assert_int_equal(btf_member_bitfield_size(task, 2), 1);
	assert_true(btf__find_by_name(cut, "far") < 0);
	core_types_free(&types);
	btf__free(cut);
	btf__free(object);
	btf__free(kernel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_an_object_names_keeps_its_layout_and_the_rest_goes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
