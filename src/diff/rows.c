/* Matches the rows and call paths of two data sets by their names. */
#include "diff/rows.h"

#include <string.h>

#include "report/call_paths.h"
#include "symbols/callers.h"

/* See least_shares in changes.c. */
#define LEAST_SHARE_OF_ROW 0.15
#define LEAST_SHARE_OF_TABLE 0.02

struct matched_row {
	struct labels labels;
	struct series series;
};

/* A view of whole threads compares the time that it is ordered by, since their lives are alike. */
static const struct column *compared_column(const struct view *view)
{
	const struct column *first = view->layout.order.keys[0];

	return view->trend && first && first->unit == UNIT_DURATION ? first : NULL;
}

static uint64_t time_of(const struct view *view, const struct row *row)
{
	scoped_buffer struct buffer scratch = { 0 };
	const struct column *column = compared_column(view);

	return column ? column_value(column, row, &scratch).number : row->stats.total_ns;
}

/* A whole stack has offsets and inlined calls, which differ from build to build. */
static void add_place(const struct view *view, const struct row *row, struct labels *labels)
{
	const struct stack *stack = row->heaviest.stack;
	scoped_buffer struct buffer place = { 0 };

	if (view->is_profile && stack_running_function(stack))
		frame_name(&place, stack_running_function(stack));
	else if (!stack_describe_place(stack, PLACE_IN_PROGRAM, &place))
		buffer_puts(&place, missing_stack_label(row));
	labels_add_category(labels, "where", buffer_text(&place));
}

static struct labels stable_labels(const struct view *view, const struct row *row,
				   const struct renaming *renaming)
{
	struct labels labels = { 0 };

	row_labels(view, row, &labels);
	if ((row->fields & BY_STACK) && view->has_stacks)
		add_place(view, row, &labels);
	vector_for_each(label, &labels.list) {
		struct buffer stable = { 0 };
		bool names_thread = !strcmp(label->value, row->heaviest.comm) ||
				    !strcmp(label->value, row->heaviest.culprit.name);

		buffer_puts(&stable, "");
		if (names_thread && strlen(label->value) < COMM_SIZE)
			name_append_thread(&stable, label->value, row->heaviest.process, renaming);
		else
			name_append_stable(&stable, label->value, renaming);
		free(label->value);
		label->value = stable.bytes ? stable.bytes : must_strdup("");
	}
	return labels;
}

/* Takes over the labels. */
static struct matched_row *match(struct map *rows, struct labels labels)
{
	scoped_buffer struct buffer key = { 0 };
	bool is_new;

	vector_for_each(label, &labels.list)
		buffer_append(&key, label->value, strlen(label->value) + 1);

	struct matched_row *row =
		map_obtain(rows, buffer_text(&key), key.size, sizeof(*row), &is_new);

	if (is_new)
		row->labels = labels;
	else
		labels_free(&labels);
	return row;
}

static struct view_query query_of(const struct compared_side *side, const struct view *view,
				  struct window window, uint32_t fields)
{
	return (struct view_query){ .dataset = side->dataset,
				    .display = side->display,
				    .view = view,
				    .window = window,
				    .fields = fields };
}

static void gather_rows(struct map *rows, const struct view *view, const struct compared_side *own,
			enum side side, const struct renaming *renaming)
{
	uint32_t fields = display_read(own->display, view)->grouping->fields;

	for (size_t i = 0; i < own->intervals.count; i++) {
		struct view_query asked = query_of(own, view, own->intervals.items[i], fields);
		struct table table;

		query_table(&asked, &table);
		vector_for_each(row, &table.rows) {
			if (time_of(view, *row))
				match(rows, stable_labels(view, *row, renaming))
					->series.total_ns[side][i] += time_of(view, *row);
		}
		table_free(&table);
	}
}

static int compare_differences(const void *left, const void *right)
{
	const struct difference *a = &((const struct compared_row *)left)->difference;
	const struct difference *b = &((const struct compared_row *)right)->difference;

	if (difference_is_change(a) != difference_is_change(b))
		return difference_is_change(a) ? -1 : 1;
	return COMPARE(difference_size_ns(b), difference_size_ns(a));
}

static void compare_rows(struct compared_view *compared, const struct compared_side sides[SIDES],
			 const struct basis *basis, const struct renaming *renaming)
{
	struct map rows = { 0 };
	uint64_t table_ns = 0;

	gather_rows(&rows, compared->view, &sides[BEFORE], BEFORE, renaming);
	gather_rows(&rows, compared->view, &sides[AFTER], AFTER, renaming);
	map_for_each(const struct matched_row, row, &rows) {
		struct difference difference =
			series_compare(&row->series, basis, LEAST_SHARE_OF_ROW);

		table_ns += MAX(difference.ns[BEFORE], difference.ns[AFTER]);
		vector_push(&compared->rows, (struct compared_row){ row->labels, difference });
	}
	map_clear(&rows);
	vector_for_each(row, &compared->rows)
		row->difference.noise_ns =
			MAX(row->difference.noise_ns,
			    MAX(scaled(table_ns, LEAST_SHARE_OF_TABLE), NS_PER_MS));
	vector_sort(&compared->rows, compare_differences);
}

struct path_gathering {
	struct flame_tree *tree;
	const struct renaming *renaming;
	enum side side;
	double divisor; /* its seconds, or 1 for a whole run */
};

/* What is inlined differs from build to build, so it counts as its caller. */
static void add_path(void *context, const struct path *path)
{
	const struct path_gathering *gathering = context;
	const struct key *key = &path->row->heaviest;
	uint64_t weight = (uint64_t)((double)path->weight / gathering->divisor);
	struct flame_node *node = gathering->tree->root;

	flame_node_add_to_side(node, gathering->side, weight);
	vector_for_each(step, &path->steps) {
		scoped_buffer struct buffer name = { 0 };

		if (step->frame && frame_is_part_of_caller(step->frame))
			continue;
		if (step->name == key->comm)
			name_append_thread(&name, key->comm, key->process, gathering->renaming);
		else
			name_append_stable(&name, step->name, gathering->renaming);
		node = flame_tree_add_child(gathering->tree, node,
					    &(struct step){ buffer_text(&name), step->frame });
		flame_node_add_to_side(node, gathering->side, weight);
	}
}

static void compare_paths(struct compared_view *compared, const struct compared_side sides[SIDES],
			  const struct basis *basis, const struct renaming *renaming)
{
	const struct view *view = compared->view;

	flame_tree_begin(&compared->flames);
	compared->flames.is_differential = true;
	for (enum side side = 0; side < SIDES; side++) {
		const struct view_settings *settings = display_read(sides[side].display, view);
		struct window whole = sides[side].dataset->extent;
		struct view_query asked =
			query_of(&sides[side], view, whole, path_fields(view, settings));
		double seconds = (double)window_length_ns(whole) / NS_PER_SECOND;
		struct path_gathering gathering = { .tree = &compared->flames,
						    .renaming = renaming,
						    .side = side,
						    .divisor = basis->is_per_run ? 1 : seconds };
		struct table table;

		query_table(&asked, &table);
		vector_for_each(row, &table.rows)
			row_visit_paths(view, settings->grouping, *row, add_path, &gathering);
		table_free(&table);
	}
	flame_tree_link(&compared->flames);
}

void rows_compare(struct compared_view *compared, const struct compared_side sides[SIDES],
		  const struct basis *basis, const struct renaming *renaming)
{
	const struct column *column = compared_column(compared->view);

	compared->grouping = display_read(sides[AFTER].display, compared->view)->grouping->name;
	compared->column = column ? column->name : "total";
	if (display_read(sides[AFTER].display, compared->view)->grouping->fields & BY_FUNCTION)
		compared->column = "self";
	compare_rows(compared, sides, basis, renaming);
	compare_paths(compared, sides, basis, renaming);
}
