/*
 * A symptom is the time that the threads of one program spent on like edges, such as all their
 * syncs on one disk. Each that is large enough becomes a finding, for merge.h to weigh.
 */
#pragma once

#include "causes/explain.h"

/* `waits` is the view that has the evidence for waits, and `threads` that for steal. */
void symptoms_explain(const struct graph *graph, const struct view *waits,
		      const struct view *threads);

/* Sets the finding's shares from its victims. */
void symptoms_measure(const struct graph *graph, struct finding *finding);
/*
 * Appends "3 threads of nginx waited 1.20 s (40% of their time) ", and adds the first hop. Returns
 * the explanation, for the caller to go on with.
 */
struct explanation symptoms_begin(const struct graph *graph, const struct group *group,
				  struct finding *finding, struct buffer *text);
