/* The tree of a flame graph. */
#include "report/flame_tree.h"

#include <string.h>

#include "base/pacer.h"

/* A path lighter than this part of the whole ends after its first step, which bounds the tree. */
#define WINDOW_DIVISOR 16384
/* In a larger tree, a path ends where it would need a new node. */
#define NODE_LIMIT 500000
/* A frame has changed if its two sides differ by these parts of its width, and of the whole. */
#define CHANGE_DIVISOR 16
#define NOTABLE_DIVISOR 100

struct builder {
	struct flame_tree *tree;
	uint64_t least_weight;
	bool is_inverted;
};

static enum flame_kind kind_of(const struct step *step)
{
	if (!step->frame)
		return FLAME_LABEL;
	return step->frame->kernel ? FLAME_KERNEL : FLAME_USER;
}

static uint64_t id_of_child(const struct flame_node *parent, const struct step *step)
{
	return MAX(hash_bytes(step->name, strlen(step->name) + 1, parent->id + kind_of(step)), 1);
}

struct flame_node *flame_tree_add_child(struct flame_tree *tree, struct flame_node *parent,
					const struct step *step)
{
	size_t size = strlen(step->name) + 1;
	uint64_t id = id_of_child(parent, step);
	bool is_new;
	struct flame_node *node = map_obtain(&tree->nodes, &id, sizeof(id), sizeof(*node), &is_new);

	if (is_new)
		*node = (struct flame_node){
			.id = id,
			.name = map_key(map_obtain(&tree->names, step->name, size, 0, NULL)),
			.parent = parent,
			.depth = parent->depth + 1,
			.kind = kind_of(step),
		};
	return node;
}

static void add_weight(const struct builder *builder, struct flame_node *node,
		       const struct path *path)
{
	node->weight += path->weight;
	if (builder->tree->kinds)
		node->by_kind[path->row->heaviest.kind] += path->weight;
}

static bool has_room(const struct flame_tree *tree, const struct flame_node *parent,
		     const struct step *step)
{
	return tree->nodes.count < NODE_LIMIT ||
	       flame_tree_find(tree, id_of_child(parent, step)) != tree->root;
}

static void add_path(void *context, const struct path *path)
{
	const struct builder *builder = context;
	struct flame_node *node = builder->tree->root;
	size_t count = path->steps.count;

	add_weight(builder, node, path);
	for (size_t i = 0; i < count; i++) {
		const struct step *step =
			&path->steps.items[builder->is_inverted ? count - 1 - i : i];
		bool is_cut = (i && path->weight < builder->least_weight) ||
			      !has_room(builder->tree, node, step);

		node = flame_tree_add_child(builder->tree, node,
					    is_cut ? &(struct step){ .name = "[tiny stacks]" }
						   : step);
		add_weight(builder, node, path);
		pacer_step();
		if (is_cut)
			break;
	}
}

static int compare_names(const void *left, const void *right)
{
	const struct flame_node *a = *(void *const *)left, *b = *(void *const *)right;

	pacer_step();
	return a->name == b->name ? 0 : strcmp(b->name, a->name);
}

void flame_tree_link(struct flame_tree *tree)
{
	VECTOR(struct flame_node *) nodes = { 0 };

	map_for_each(struct flame_node, node, &tree->nodes) {
		if (node->parent)
			vector_push(&nodes, node);
	}
	if (nodes.count)
		vector_sort(&nodes, compare_names);
	vector_for_each(node, &nodes) {
		(*node)->next_sibling = (*node)->parent->first_child;
		(*node)->parent->first_child = *node;
	}
	vector_free(&nodes);
}

void flame_tree_begin(struct flame_tree *tree)
{
	*tree = (struct flame_tree){ 0 };
	tree->root = map_obtain(&tree->nodes, &(uint64_t){ 0 }, sizeof(uint64_t),
				sizeof(*tree->root), NULL);
	tree->root->name = "all";
}

static void build(struct builder *builder, const struct view *view, const struct grouping *grouping,
		  const struct table *table)
{
	struct flame_tree *tree = builder->tree;

	flame_tree_begin(tree);
	tree->kinds = view->paths.is_coloured_by_kind ? view->kinds : NULL;
	vector_for_each(row, &table->rows) {
		if (!pacer_step())
			return;
		row_visit_paths(view, grouping, *row, add_path, builder);
	}
	flame_tree_link(tree);
}

void flame_tree_build_whole(struct flame_tree *tree, const struct view *view,
			    const struct grouping *grouping, const struct table *table)
{
	build(&(struct builder){ .tree = tree }, view, grouping, table);
}

void flame_tree_build(struct flame_tree *tree, const struct view *view,
		      const struct grouping *grouping, const struct table *table, bool is_inverted)
{
	bool is_large = view->has_stacks && table->rows.count > WINDOW_DIVISOR;
	struct builder builder = {
		.tree = tree,
		.least_weight = is_large ? table->summary.stats.total_ns / WINDOW_DIVISOR : 0,
		.is_inverted = is_inverted,
	};

	build(&builder, view, grouping, table);
}

int32_t flame_node_direction(const struct flame_tree *tree, const struct flame_node *node)
{
	uint64_t before = node->by_side[0], after = node->by_side[1];
	uint64_t least = MAX(node->weight / CHANGE_DIVISOR, tree->root->weight / NOTABLE_DIVISOR);

	if (after > before + least)
		return 1;
	return before > after + least ? -1 : 0;
}

void flame_tree_free(struct flame_tree *tree)
{
	map_clear_large(&tree->nodes);
	map_clear_large(&tree->names);
	tree->root = NULL;
}

const struct flame_node *flame_tree_find(const struct flame_tree *tree, uint64_t id)
{
	const struct flame_node *node = map_find(&tree->nodes, &id, sizeof(id));

	return node ? node : tree->root;
}

const struct flame_node *flame_node_next(const struct flame_node *node,
					 const struct flame_node *top, bool enters)
{
	if (enters && node->first_child)
		return node->first_child;
	while (node != top && !node->next_sibling)
		node = node->parent;
	return node == top ? NULL : node->next_sibling;
}
