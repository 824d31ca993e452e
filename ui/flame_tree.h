/* The tree of a flame graph. */
#pragma once

#include "dataset/view.h"

enum flame_kind {
	FLAME_LABEL,
	FLAME_USER,
	FLAME_KERNEL,
};

struct flame_node {
	uint64_t id; /* a hash of its path, so it is the same in the next tree; 0 for the root */
	uint64_t weight;
	uint64_t by_kind[COLOURED_KIND_LIMIT]; /* its parts, if the view is coloured by kind */
	const char *name;		       /* untrusted */
	struct flame_node *parent, *first_child, *next_sibling; /* children are in order of name */
	int depth;
	enum flame_kind kind;
};

/* All zeroes is empty. It needs nothing of the table that it was built from. */
struct flame_tree {
	struct map nodes, names;
	struct flame_node *root;
	const struct kind_name *kinds; /* NULL unless it is coloured by them */
};

/* The table must be grouped by path_fields(). Inverted, the innermost frames come first. */
void flame_tree_build(struct flame_tree *tree, const struct view *view,
		      const struct grouping *grouping, const struct table *table, bool is_inverted);
void flame_tree_free(struct flame_tree *tree);
/* The root if there is no such node. */
const struct flame_node *flame_tree_find(const struct flame_tree *tree, uint64_t id);
/* The next in an order that has parents first. NULL after the last of those under `top`. */
const struct flame_node *flame_node_next(const struct flame_node *node,
					 const struct flame_node *top, bool enters);
