/*
 * The lock view has two sources. Its own collector sees the kernel's locks. Futexes come from
 * offcpu's, the scheduler collector, which also knows where a lock's owner is blocked. These are
 * the operations that join the two.
 */
#pragma once

#include "dataset/dataset.h"

void lock_open_helpers(struct view_data *data);
void lock_connect(struct view_data *data);
void lock_set_threshold(struct view_data *data, uint64_t threshold_ns);
void lock_finish_tick(struct view_data *data);
bool lock_check_names(const struct view_data *data, const struct selection *selection,
		      struct error *error);
uint32_t lock_recorded_as(struct view_data *data);
