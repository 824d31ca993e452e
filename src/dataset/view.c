/* Look-ups in the list of views, and in their tables. */
#include "dataset/view.h"

#include <string.h>
#include <strings.h>

const struct view *view_named(const char *name)
{
	for (size_t i = 0; i < view_count; i++) {
		if (!strcmp(views[i]->name, name))
			return views[i];
	}
	return NULL;
}

const struct entry_type *view_entry_type(const struct view *view)
{
	static const struct entry_type plain;
	const struct entry_type *type = view_owning_history(view)->source.entries;

	return type ? type : &plain;
}

const struct decoder_type *view_live_decoder(const struct view *view)
{
	const struct decoder_type *last = NULL;

	for (const struct decoder_type *const *each = view->source.decoders; each && *each; each++)
		last = *each;
	return last;
}

bool view_list_has(const view_list *list, const struct view *view)
{
	vector_for_each(listed, list) {
		if (*listed == view)
			return true;
	}
	return false;
}

void view_list_remove(view_list *list, const struct view *unwanted)
{
	size_t kept = 0;

	vector_for_each(view, list) {
		if (*view != unwanted)
			list->items[kept++] = *view;
	}
	list->count = kept;
}

void views_describe(bool (*passes)(const struct view *view), const char *conjunction,
		    struct buffer *out)
{
	const char *names[VIEW_LIMIT];
	size_t count = 0;

	for (size_t i = 0; i < view_count; i++) {
		if (!passes || passes(views[i]))
			names[count++] = views[i]->name;
	}
	for (size_t i = 0; i < count; i++) {
		if (i && i == count - 1)
			buffer_printf(out, " %s ", conjunction);
		else if (i)
			buffer_puts(out, ", ");
		buffer_puts(out, names[i]);
	}
}

const char *view_name(const struct view *view)
{
	return view->name;
}

size_t view_index(const struct view *view)
{
	size_t index = 0;

	while (index < view_count - 1 && views[index] != view)
		index++;
	return index;
}

const struct column *view_column(const struct view *view, const char *name)
{
	for (const struct alias *alias = view->aliases; alias && alias->name; alias++) {
		if (!strcmp(alias->name, name))
			name = alias->column;
	}
	for (const struct column *const *column = view->columns; *column; column++) {
		if (!strcmp((*column)->name, name))
			return *column;
	}
	return NULL;
}

const struct grouping *view_grouping(const struct view *view, const char *name)
{
	for (const struct grouping *grouping = view->groupings; grouping->name; grouping++) {
		if (!strcmp(grouping->name, name))
			return grouping;
	}
	return NULL;
}

bool view_is_input_of(const struct view *view, const struct view *reader)
{
	for (const struct view *const *input = reader->source.inputs; input && *input; input++) {
		if (*input == view)
			return true;
	}
	return false;
}

const struct view *view_sampling_culprits(void)
{
	for (size_t i = 0; i < view_count; i++) {
		if (views[i]->source.samples_culprits)
			return views[i];
	}
	return NULL;
}

const struct column *view_culprit_column(const struct view *view)
{
	const struct column *const *column = view->columns;

	while (*column && !(*column)->is_culprit)
		column++;
	return *column;
}

const char *kind_name(const struct kind_name *kinds, uint32_t kind)
{
	for (; kinds && kinds->name; kinds++) {
		if (kinds->kind == kind)
			return kinds->name;
	}
	return "unknown";
}

uint64_t view_kinds_named(const struct view *view, const char *name)
{
	size_t length = strlen(name);
	uint64_t kinds = 0;

	for (const struct kind_name *kind = view->kinds; kind->name; kind++) {
		if (!strncasecmp(kind->name, name, length) && strchr(":", kind->name[length]))
			kinds |= UINT64_C(1) << kind->kind;
	}
	return kinds;
}
