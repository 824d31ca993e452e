/* The few named styles, and their colours in each theme. */
#pragma once

#include "session/command_line.h"

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_ACCENT,
	STYLE_MARKED,
	STYLE_WARNING,
	STYLE_HEADING,
	STYLE_GOOD,
	STYLE_CAUTION,
	/* From here on, each is black text on a colour, which reads on any terminal. */
	STYLE_TITLES,
	STYLE_SORTED,
	STYLE_SELECTED,
	STYLE_TAB,
	STYLE_CURRENT_TAB,
	STYLE_HINT,
	STYLE_BLOCK_WARNING,
	/* Each of these four has a second shade after it, so that frames side by side differ. */
	STYLE_BLOCK_GOOD,
	STYLE_BLOCK_GOOD_ODD,
	STYLE_BLOCK_CAUTION,
	STYLE_BLOCK_CAUTION_ODD,
	STYLE_FLAME_USER,
	STYLE_FLAME_USER_ODD,
	STYLE_FLAME_KERNEL,
	STYLE_FLAME_KERNEL_ODD,
	STYLE_FLAME_LABEL,
	STYLE_FLAME_MATCH,
	STYLE_FLAME_SELECTED,
	STYLE_COUNT,
};

/* NO_COLOR makes the default theme mono. */
void styles_choose(enum theme theme);
/* For what is drawn next. */
void style_use(enum style style);

enum style style_of_tone(enum tone tone);
/* As the background of a frame, or of a part of a bar. */
enum style block_style_of_tone(enum tone tone);
