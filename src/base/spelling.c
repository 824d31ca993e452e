/* Guesses which known word a mistyped one was meant to be. */
#include "base/spelling.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define WORD_LIMIT 32

/* Insertions, deletions, replacements and swaps of neighbours, in either case. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
	size_t costs[WORD_LIMIT + 1][WORD_LIMIT + 1];

	for (size_t i = 0; i <= a_size; i++) {
		for (size_t j = 0; j <= b_size; j++) {
			if (!i || !j) {
				costs[i][j] = i + j;
				continue;
			}

			size_t cost = costs[i - 1][j - 1];

			if (tolower((unsigned char)a[i - 1]) != b[j - 1])
				cost++;
			cost = MIN(cost, MIN(costs[i - 1][j], costs[i][j - 1]) + 1);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				cost = MIN(cost, costs[i - 2][j - 2] + 1);
			costs[i][j] = cost;
		}
	}
	return costs[a_size][b_size];
}

void guess_consider(struct guess *guess, const char *known)
{
	size_t typed_size = strlen(guess->typed), known_size = strlen(known);
	size_t shorter = MIN(typed_size, known_size);
	size_t allowed = typed_size == 2 ? 1 : typed_size / 3; /* edits */

	if (MAX(typed_size, known_size) > WORD_LIMIT)
		return;

	size_t distance = edit_distance(guess->typed, typed_size, known, known_size);

	/* An abbreviation, or a word with more after it, such as total_ns. */
	if (shorter >= 3 && !strncasecmp(guess->typed, known, shorter))
		distance = MIN(distance, allowed);
	if (distance <= allowed && (!guess->nearest || distance < guess->distance)) {
		guess->nearest = known;
		guess->distance = distance;
	}
}

struct guess_text guess_describe(const struct guess *guess, const char *prefix)
{
	scoped_buffer struct buffer hint = { 0 };
	struct guess_text result;

	if (guess->nearest)
		buffer_printf(&hint, " (did you mean %s%s?)", prefix, guess->nearest);
	copy_name(result.text, buffer_text(&hint), sizeof(result.text));
	return result;
}
