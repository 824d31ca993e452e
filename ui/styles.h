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
	STYLE_TITLES,
	STYLE_SORTED,
	STYLE_SELECTED,
	STYLE_GOOD,
	STYLE_CAUTION,
	/* Each of the first two has a second shade after it. */
	STYLE_FLAME_USER,
	STYLE_FLAME_USER_ODD,
	STYLE_FLAME_KERNEL,
	STYLE_FLAME_KERNEL_ODD,
	STYLE_FLAME_LABEL,
	STYLE_FLAME_GOOD,
	STYLE_FLAME_CAUTION,
	STYLE_FLAME_MATCH,
	STYLE_FLAME_SELECTED,
	STYLE_COUNT,
};

/* NO_COLOR makes the default theme mono. */
void styles_choose(enum theme theme);
/* For what is drawn next. */
void style_use(enum style style);

enum style style_of_tone(enum tone tone);
/* As the background of a frame. */
enum style flame_style_of_tone(enum tone tone);
