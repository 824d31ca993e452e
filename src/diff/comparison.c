/* Leads a comparison. */
#include "diff/comparison.h"

#include "diff/changes.h"
#include "diff/rows.h"

static bool is_on_side(const struct compared_side *side, const struct view *view)
{
	return view_list_has(&side->display->views, view) && dataset_view_runs(side->dataset, view);
}

static void choose_views(struct comparison *comparison, const struct compared_side sides[SIDES])
{
	for (size_t i = 0; i < view_count; i++) {
		bool is_before = is_on_side(&sides[BEFORE], views[i]);
		bool is_after = is_on_side(&sides[AFTER], views[i]);

		if (is_before && is_after)
			vector_push(&comparison->views, (struct compared_view){ .view = views[i] });
		else if (is_before || is_after)
			vector_push(&comparison->notes,
				    must_asprintf("%s is not compared, since %s lacks it.",
						  views[i]->name,
						  comparison->names[is_before ? AFTER : BEFORE]));
	}
}

void comparison_make(struct comparison *comparison, const struct compared_side sides[SIDES])
{
	struct renaming renaming = renaming_find(sides);

	choose_views(comparison, sides);
	if (renaming.names[BEFORE][0])
		vector_push(&comparison->notes,
			    must_asprintf("%s is taken to be another build of %s.",
					  renaming.names[AFTER], renaming.names[BEFORE]));
	for (enum side side = 0; side < SIDES; side++) {
		comparison->lengths_ns[side] = window_length_ns(sides[side].dataset->extent);
		if (sides[side].intervals.count == 1)
			vector_push(&comparison->notes,
				    must_asprintf("%s is one interval, so its noise is not known.",
						  comparison->names[side]));
	}
	changes_find(comparison, sides, &renaming);

	struct basis basis = basis_of_sides(sides, comparison->is_per_run);

	vector_for_each(compared, &comparison->views)
		rows_compare(compared, sides, &basis, &renaming);
	vector_for_each(compared, &comparison->views) {
		if (!comparison->changes.count && compared_view_differs(compared))
			vector_push(&comparison->notes,
				    must_asprintf("Rows of %s differ, but by too little of the "
						  "whole, or in time that may be idle.",
						  compared->view->name));
	}
}

void comparison_free(struct comparison *comparison)
{
	vector_for_each(change, &comparison->changes)
		free(change->text);
	vector_for_each(compared, &comparison->views) {
		vector_for_each(row, &compared->rows)
			labels_free(&row->labels);
		vector_free(&compared->rows);
		flame_tree_free(&compared->flames);
	}
	vector_free(&comparison->changes);
	vector_free(&comparison->views);
	words_free(&comparison->notes);
	free(comparison->names[BEFORE]);
	free(comparison->names[AFTER]);
}

const char *comparison_verdict(const struct comparison *comparison)
{
	return comparison->changes.count ? comparison->changes.items[0].text
					 : "No change is larger than the noise.";
}

void compared_row_describe(const struct compared_row *row, struct buffer *out)
{
	const char *before = "";

	vector_for_each(label, &row->labels.list) {
		/* A process's first thread has its name. */
		if (!*label->value || !strcmp(label->value, before))
			continue;
		buffer_printf(out, "%s%s", *before ? "  " : "", label->value);
		before = label->value;
	}
}
