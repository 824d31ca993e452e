/* The tree of a flame graph. */
#pragma once

#include "report/call_paths.h"

enum flame_kind {
	FLAME_LABEL,
	FLAME_USER,
	FLAME_KERNEL,
};

struct flame_node {
	uint64_t id; /* a hash of its path, so it is the same in the next tree; 0 for the root */
	uint64_t weight;
	uint64_t by_kind[COLOURED_KIND_LIMIT]; /* its parts, if the view is coloured by kind */
	uint64_t by_side[2]; /* in a differential graph, its parts before and after */
	const char *name;    /* untrusted */
	struct flame_node *parent, *first_child, *next_sibling; /* children are in order of name */
	int depth;
	enum flame_kind kind;
};

/* All zeroes is empty. It needs nothing of the table that it was built from. */
struct flame_tree {
	struct map nodes, names;
	struct flame_node *root;
	const struct kind_name *kinds; /* NULL unless it is coloured by them */
	bool is_differential;
};

/* The table must be grouped by path_fields(). Inverted, the innermost frames come first. */
void flame_tree_build(struct flame_tree *tree, const struct view *view,
		      const struct grouping *grouping, const struct table *table, bool is_inverted);

/*
 * The same for a file, which can be zoomed into at leisure. It keeps light paths too, as far as
 * there is room.
 */
void flame_tree_build_whole(struct flame_tree *tree, const struct view *view,
			    const struct grouping *grouping, const struct table *table);

/* A tree can also be built by hand: begin it, add to it, and link it. */
void flame_tree_begin(struct flame_tree *tree);
/* Makes it if it is missing. The step's name is copied. */
struct flame_node *flame_tree_add_child(struct flame_tree *tree, struct flame_node *parent,
					const struct step *step);
void flame_tree_link(struct flame_tree *tree);

/* A frame is as wide as both sides together, so that one which has gone is still seen. */
static inline void flame_node_add_to_side(struct flame_node *node, size_t side, uint64_t weight)
{
	node->weight += weight;
	node->by_side[side] += weight;
}

/* In a differential graph: 1 if it has clearly grown, -1 if it has shrunk, and otherwise 0. */
int32_t flame_node_direction(const struct flame_tree *tree, const struct flame_node *node);

void flame_tree_free(struct flame_tree *tree);
/* The root if there is no such node. */
const struct flame_node *flame_tree_find(const struct flame_tree *tree, uint64_t id);
/* The next in an order that has parents first. NULL after the last of those under `top`. */
const struct flame_node *flame_node_next(const struct flame_node *node,
					 const struct flame_node *top, bool enters);
