/*
 * A flame graph as an <svg> element, for either format. The root is at the top.
 *
 * It holds the tree twice. The widest frames are drawn, which is all that shows where scripts do
 * not run. Many more are listed in <metadata>, from which flame_graph.js draws any zoom.
 */
#pragma once

#include "export/export.h"
#include "report/flame_tree.h"

struct flame_graph {
	const struct flame_tree *tree;
	const char *count_unit; /* NULL if its weights are times */
	char *caption;		/* untrusted; may be NULL */
	bool is_estimated;

	/* flame_graph_lay_out() sets the rest. */
	int32_t height; /* in pixels */
	/* Only frames that are heavier than these are listed, and drawn. */
	uint64_t unlisted_weight, undrawn_weight;
	size_t unlisted_frames;
};

void flame_graph_lay_out(struct flame_graph *graph);
/* `y` is its place in an SVG file, or 0 in HTML, where it follows the flow of the page. */
void flame_graph_write(FILE *out, const struct flame_graph *graph, int32_t y);

/*
 * Builds the tree of one of a snapshot's views, from a table that is grouped by path_fields(). The
 * result points to the tree, and has yet to be laid out.
 */
struct flame_graph flame_graph_of_view(const struct view_snapshot *shown, const struct table *table,
				       struct flame_tree *tree);
