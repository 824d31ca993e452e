/*
 * Fills a data set live. Open the views, finish loading, and begin. Then drain the sources whenever
 * one's descriptor is readable, and tick about once a second.
 */
#pragma once

#include "dataset/dataset.h"

/* Opens its source and those of its inputs. Returns whether it runs; if not, it has a problem. */
bool sources_open_view(struct dataset *dataset, const struct view *view);
/* Opens the helpers of all that are open, and frees what only loading needed. */
void sources_finish_loading(struct dataset *dataset);
/* Starts those that have not begun. */
void sources_begin(struct dataset *dataset, uint64_t start_ns);
/* Whether it, or a view that it needs, does not run yet and may. */
bool sources_can_start_view(const struct dataset *dataset, const struct view *view);
/* All three, for one more view of a data set that has begun. */
void sources_start_view(struct dataset *dataset, const struct view *view);
/* Opens anew those whose settings have changed. Returns whether there was any. */
bool sources_reopen(struct dataset *dataset);

void sources_drain(struct dataset *dataset);
/* Closes a tick in every view, at the present time. */
void sources_tick(struct dataset *dataset, enum flush_mode mode);
/* Whether the stack of any open wait has yet to be named. */
bool sources_have_pending_open_waits(const struct dataset *dataset);

/* The rest is for views. A helper is a source that runs only because another view needs it. */

bool sources_use_bpf(const struct dataset *dataset, const struct view *view);

enum helper_role {
	HELPER_WHOLE,
	HELPER_PARTIAL, /* it need gather only what the other view takes from it */
};

/* Opens a view's BPF source for the sake of another view. If that fails, the view is left as it
 * was. */
void sources_open_helper(struct dataset *dataset, const struct view *view, enum helper_role role);
/* Call it once for each tick: see `find_stalls` in struct view_source. */
void sources_find_stalls(struct dataset *dataset, bool is_last);
