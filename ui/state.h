/*
 * The screen, and the only code that calls ncurses. This is its state.
 *
 * screen.c has the main loop. A key (bindings.c, actions.c) changes the state and marks what is
 * stale, refresh.c builds that anew from the data set, and layout.c divides the terminal among the
 * files that each draw one part. Keys may be handled in the middle of a query (base/pacer.h), so
 * they and the drawing use only what has been built, and never a history.
 */
#pragma once

#include "report/cost.h"
#include "report/flame_tree.h"
#include "session/session.h"
#include "ui/draw.h"
#include "ui/editor.h"

enum page {
	PAGE_TABLE,
	PAGE_FINDING,
	PAGE_ROW,
	PAGE_FLAME,
	PAGE_HEAT,
};

enum prompt {
	PROMPT_NONE,
	PROMPT_FILTER,
	PROMPT_THRESHOLD,
	PROMPT_SEARCH,
	PROMPT_FILE,
};

/* Until the user picks a row, the selection stays on top. After that it follows the row. */
struct cursor_state {
	size_t index;
	size_t scroll;
	bool follows;
	struct row_key key;
	bool is_in_table; /* or else on a finding, if there is one */
	size_t finding;
	uint64_t opened_finding; /* its identity: the ranks may change while its page is open */
};

/* What a jump from a finding or a row has changed in the view that it went to. */
struct jump {
	const struct view *from, *to;
	const struct grouping *grouping;
	uint32_t pid, tid;
	struct cursor_state cursor;
};

/* A *zone* is a part of the screen that can be clicked. Its kind says what its value is. */
enum zone_kind {
	ZONE_KEY,    /* its value is a key */
	ZONE_COLUMN, /* the index of one of the view's columns */
	ZONE_ROW,    /* an index */
	ZONE_FINDING,
	ZONE_FRAME, /* the id of a flame graph's node */
	ZONE_SLICE, /* the time at which it ends */
	ZONE_SLIDER,
};

struct zone {
	int y, x, end;
	enum zone_kind kind;
	uint64_t value;
};

/* Another time of a store. All zeroes is none. */
struct zoom {
	struct wall_range times;
	uint64_t moment_wall_ns; /* of the finding to go to then; or 0 */
	bool is_outward;
};

/* What a key has asked for that needs the history, and so waits for the main loop. */
struct deferred_commands {
	const struct view *view_to_start;
	struct zoom zoom;
	bool resets, exports, follows;
};

enum notice_kind {
	NOTICE_GOOD,
	NOTICE_WARNING,
};

struct flame_state {
	uint64_t selected, zoomed; /* ids; 0 for the root */
	int scroll;
	bool is_inverted;
};

struct ui {
	struct session *session;
	struct dataset *dataset;
	const struct command_line *line;
	struct display *display; /* which the keys change */
	const struct view *view;
	struct cursor_state cursors[VIEW_LIMIT];
	VECTOR(struct jump) jumps;

	/* Built from the history. They are empty if they do not suit the view and the page. */
	struct table table;
	struct findings findings;
	struct flame_tree tree;
	trend trend; /* of the row of that key */
	struct row_key trend_key;
	uint32_t cpu_count;
	const struct view *table_view; /* NULL until the table is built */
	uint32_t table_fields;
	bool is_glimpse; /* the run is too young for findings */
	bool table_is_stale, order_is_stale, trend_is_stale;
	VECTOR(struct table) retired_tables; /* large ones take long to free */
	VECTOR(struct flame_tree) retired_trees;
	struct deferred_commands deferred;

	struct window window;
	uint64_t length_ns; /* the length that the user has chosen: see struct screen_options */
	uint64_t latest_ns; /* the end of the last tick that is fit to show */
	bool is_paused;	    /* the window stays where it is, while capture goes on */
	bool ended;	    /* the command or the target has exited, or this is a recording */
	VECTOR(struct wall_range) zooms; /* the times of a store that it has zoomed in from */
	struct cost cost;

	enum page page;
	enum table_form form;
	bool shows_help;
	size_t page_scroll;
	int page_height; /* of the list or page, when it was last drawn */
	struct flame_state flame;
	VECTOR(struct zone) zones; /* of the screen as it was last drawn */
	bool is_dragging;
	enum zone_kind dragged;

	enum prompt prompt;
	struct editor filter, search, typed; /* the last is a threshold or a file's name */
	struct buffer notice; /* shown in place of the key hints until the next key */
	enum notice_kind notice_kind;
	bool quitting;
};

static inline struct view_settings *ui_settings(const struct ui *ui)
{
	return display_settings(ui->display, ui->view);
}

static inline const struct view_data *ui_data(const struct ui *ui)
{
	return dataset_read(ui->dataset, ui->view);
}

static inline struct sorting ui_sorting(const struct ui *ui)
{
	return view_sorting(ui_data(ui), ui_settings(ui));
}

static inline struct cursor_state *ui_cursor(struct ui *ui)
{
	return &ui->cursors[view_index(ui->view)];
}

/* NULL if the table is empty, or if the row that is open has left it. */
const struct row *ui_selected_row(struct ui *ui);
/* NULL unless the selection is on one. */
const struct finding *ui_selected_finding(struct ui *ui);
/* It stays the same from one refresh to the next. */
uint64_t finding_identity(const struct finding *finding);
/* Picks a row; an index past the end is the last. */
void ui_select(struct ui *ui, size_t index);

/* Sorts by this column alone, and says what it means. */
void ui_sort_by(struct ui *ui, const struct column *column);

void ui_notify(struct ui *ui, enum notice_kind kind, const char *format, ...) PRINTF_LIKE(3);
void ui_show_page(struct ui *ui, enum page page);
/* Makes what the pen has written since `start` answer to the mouse. */
void ui_add_zone(struct ui *ui, struct pen start, const struct pen *pen, enum zone_kind kind,
		 uint64_t value);
