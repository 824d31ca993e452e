/* What the keys do. bindings.c says which key runs which action. */
#pragma once

#include "ui/state.h"

/* It gets the key that ran it, since one action may serve several. */
typedef void key_action(struct ui *ui, int key);

key_action action_change_sort_column, action_choose_view, action_export, action_follow,
	action_go_back, action_invert, action_move_selection, action_next_grouping,
	action_next_view, action_next_window, action_seek_stall, action_zoom_time,
	action_open_prompt, action_open_row, action_quit, action_repaint, action_reset,
	action_reverse_sort, action_search, action_slide_threshold, action_toggle_columns,
	action_toggle_flame, action_toggle_heat, action_toggle_help, action_toggle_idle,
	action_toggle_latency, action_toggle_pause, action_move_window, action_zoom_in,
	action_zoom_out;

bool view_has_heat_map(const struct view *view);
bool view_can_weigh_by_latency(const struct view *view);
