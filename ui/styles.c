/* The few named styles, and their colours in each theme. */
#include "ui/styles.h"

#include <curses.h>

#define DEFAULT_COLOUR (-1) /* the terminal's */

enum palette {
	FOR_EITHER, /* of 256, those that have a contrast of about 4 to both black and white */
	FOR_DARK,
	FOR_LIGHT,
	BASIC_DARK,
	BASIC_LIGHT,
	PALETTES,
};

#define ACCENTS                                                                                    \
	{                                                                                          \
		31, 81, 25, COLOR_CYAN, COLOR_BLUE                                                 \
	}
#define BACKGROUND(of_256, basic)                                                                  \
	{                                                                                          \
		of_256, of_256, of_256, basic, basic                                               \
	}

static const struct look {
	attr_t attributes;
	attr_t without_colour;	 /* beside those */
	short colours[PALETTES]; /* zeroes for none */
} looks[STYLE_COUNT] = {
	[STYLE_STRONG] = { .attributes = A_BOLD },
	[STYLE_FAINT] = { .attributes = A_DIM },
	[STYLE_ACCENT] = { .colours = ACCENTS },
	[STYLE_MARKED] = { .attributes = A_UNDERLINE, .colours = ACCENTS },
	[STYLE_WARNING] = { .attributes = A_BOLD,
			    .colours = { 167, 203, 124, COLOR_RED, COLOR_RED } },
	[STYLE_HEADING] = { .attributes = A_BOLD | A_UNDERLINE },
	[STYLE_GOOD] = { .colours = { 29, 114, 22, COLOR_GREEN, COLOR_GREEN } },
	[STYLE_CAUTION] = { .colours = { 130, 214, 130, COLOR_MAGENTA, COLOR_MAGENTA } },
	[STYLE_TITLES] = { .without_colour = A_BOLD | A_UNDERLINE,
			   .colours = BACKGROUND(151, COLOR_GREEN) },
	[STYLE_SORTED] = { .without_colour = A_BOLD | A_UNDERLINE,
			   .colours = BACKGROUND(222, COLOR_YELLOW) },
	[STYLE_SELECTED] = { .without_colour = A_REVERSE, .colours = BACKGROUND(117, COLOR_CYAN) },
	[STYLE_TAB] = { .colours = BACKGROUND(250, COLOR_WHITE) },
	[STYLE_CURRENT_TAB] = { .without_colour = A_REVERSE,
				.colours = BACKGROUND(114, COLOR_GREEN) },
	[STYLE_HINT] = { .colours = BACKGROUND(152, COLOR_CYAN) },
	[STYLE_BLOCK_GOOD] = { .colours = BACKGROUND(114, COLOR_GREEN) },
	[STYLE_BLOCK_GOOD_ODD] = { .colours = BACKGROUND(157, COLOR_GREEN) },
	[STYLE_BLOCK_CAUTION_ODD] = { .colours = BACKGROUND(222, COLOR_YELLOW) },
	[STYLE_BLOCK_CAUTION] = { .colours = BACKGROUND(214, COLOR_YELLOW) },
	[STYLE_BLOCK_WARNING] = { .colours = BACKGROUND(210, COLOR_RED) },
	[STYLE_FLAME_USER] = { .colours = BACKGROUND(180, COLOR_YELLOW) },
	[STYLE_FLAME_USER_ODD] = { .colours = BACKGROUND(216, COLOR_YELLOW) },
	[STYLE_FLAME_KERNEL] = { .colours = BACKGROUND(110, COLOR_CYAN) },
	[STYLE_FLAME_KERNEL_ODD] = { .colours = BACKGROUND(152, COLOR_CYAN) },
	[STYLE_FLAME_LABEL] = { .colours = BACKGROUND(249, COLOR_WHITE) },
	[STYLE_FLAME_MATCH] = { .without_colour = A_BOLD | A_UNDERLINE,
				.colours = BACKGROUND(213, COLOR_MAGENTA) },
	[STYLE_FLAME_SELECTED] = { .without_colour = A_REVERSE,
				   .colours = BACKGROUND(226, COLOR_RED) },
};

static enum palette palette_of(enum theme theme)
{
	if (COLORS != 256)
		return theme == THEME_LIGHT ? BASIC_LIGHT : BASIC_DARK;
	if (theme == THEME_DARK)
		return FOR_DARK;
	if (theme == THEME_LIGHT)
		return FOR_LIGHT;
	return FOR_EITHER;
}

void styles_choose(enum theme theme)
{
	const char *no_color = getenv("NO_COLOR");

	if (theme == THEME_MONO || (theme == THEME_AUTO && no_color && *no_color) ||
	    !has_colors() || start_color() == ERR || COLOR_PAIRS < STYLE_COUNT)
		return;

	short own_background = use_default_colors() == ERR ? COLOR_BLACK : DEFAULT_COLOUR;
	enum palette palette = palette_of(theme);

	for (short style = 1; style < (short)STYLE_COUNT; style++) {
		short colour = looks[style].colours[palette];

		if (style >= STYLE_TITLES)
			init_pair(style, palette < BASIC_DARK ? 16 : COLOR_BLACK, colour);
		else if (colour)
			init_pair(style, colour, own_background);
	}
}

/* COLOR_PAIRS is 0 until colours are started. */
void style_use(enum style style)
{
	const struct look *look = &looks[style];
	bool has_colour = COLOR_PAIRS >= STYLE_COUNT && look->colours[0];

	attr_set(look->attributes | (has_colour ? 0 : look->without_colour),
		 has_colour ? (short)style : 0, NULL);
}

enum style style_of_tone(enum tone tone)
{
	static const enum style styles[] = {
		[TONE_PLAIN] = STYLE_PLAIN,	[TONE_FAINT] = STYLE_FAINT,
		[TONE_STRONG] = STYLE_STRONG,	[TONE_ACCENT] = STYLE_ACCENT,
		[TONE_GOOD] = STYLE_GOOD,	[TONE_CAUTION] = STYLE_CAUTION,
		[TONE_WARNING] = STYLE_WARNING,
	};

	return styles[tone];
}

enum style block_style_of_tone(enum tone tone)
{
	static const enum style styles[] = {
		[TONE_PLAIN] = STYLE_FLAME_LABEL,     [TONE_FAINT] = STYLE_FAINT,
		[TONE_STRONG] = STYLE_FLAME_LABEL,    [TONE_ACCENT] = STYLE_FLAME_KERNEL,
		[TONE_GOOD] = STYLE_BLOCK_GOOD,	      [TONE_CAUTION] = STYLE_BLOCK_CAUTION,
		[TONE_WARNING] = STYLE_BLOCK_WARNING,
	};

	return styles[tone];
}
