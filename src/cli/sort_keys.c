/* Finds the views, groupings and columns that a user names. */
#include "cli/sort_keys.h"

struct guess_text guess_view(const char *name)
{
	struct guess guess = { .typed = name };

	for (size_t i = 0; i < view_count; i++)
		guess_consider(&guess, views[i]->name);
	return guess_describe(&guess, "");
}

bool unknown_key(const struct view *const *among, size_t count, const char *key, bool is_grouping,
		 struct error *error)
{
	scoped_buffer struct buffer known = { 0 };
	struct guess guess = { .typed = key };

	for (const struct view *const *each = among; each < among + count; each++) {
		const struct view *view = *each;

		buffer_printf(&known, "%s%s has", known.size ? "; " : "", view->name);
		for (size_t i = 0; is_grouping && view->groupings[i].name; i++) {
			buffer_printf(&known, " %s", view->groupings[i].name);
			guess_consider(&guess, view->groupings[i].name);
		}
		for (size_t i = 0; !is_grouping && view->columns[i]; i++) {
			if (view->columns[i]->unit != UNIT_FLAG)
				buffer_printf(&known, " %s", view->columns[i]->name);
			guess_consider(&guess, view->columns[i]->name);
		}
	}
	return fail(error, "unknown %s '%.40s'%s: %s", is_grouping ? "grouping" : "sort key", key,
		    guess_describe(&guess, "").text, buffer_text(&known));
}

bool apply_grouping(struct display *display, const char *name, struct error *error)
{
	bool known = false;

	vector_for_each(view, &display->views) {
		const struct grouping *grouping = view_grouping(*view, name);

		if (grouping) {
			display->settings[view_index(*view)].grouping = grouping;
			display->settings[view_index(*view)].has_own_grouping = true;
		}
		known = known || grouping;
	}
	return known || unknown_key(display->views.items, display->views.count, name, true, error);
}

static bool add_sort_key(const struct display *display, struct sorting *sortings, const char *name,
			 struct error *error)
{
	bool known = false;

	vector_for_each(view, &display->views) {
		struct sorting *sorting = &sortings[view_index(*view)];
		const struct column *column = view_column(*view, name);

		if (column && sorting->count == SORT_KEY_LIMIT)
			return fail(error, "give at most %d sort keys", SORT_KEY_LIMIT);
		if (column)
			sorting->keys[sorting->count++] = column;
		known = known || column;
	}
	return known || unknown_key(display->views.items, display->views.count, name, false, error);
}

bool apply_sorting(struct display *display, const char *list, struct error *error)
{
	struct sorting sortings[VIEW_LIMIT] = { 0 };
	word_list names = { 0 };

	words_split(&names, list, ", ");

	bool valid = names.count ||
		     unknown_key(display->views.items, display->views.count, list, false, error);

	vector_for_each(name, &names)
		valid = valid && add_sort_key(display, sortings, *name, error);
	words_free(&names);
	for (size_t i = 0; i < view_count; i++) {
		if (sortings[i].count)
			display->settings[i].sorting = sortings[i];
	}
	return valid;
}
