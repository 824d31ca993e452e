/* Where a thread's time went: as a stacked bar, as details, as JSON and as call paths. */
#pragma once

#include "report/call_paths.h"
#include "report/details.h"

#define BAR_LEGEND "# running  ! irq  > runnable  L lock  D disk, memory  = network, other  . idle"

struct value threads_get_bar(const struct row *row, struct buffer *scratch);
enum tone threads_bar_tone(char letter);

void threads_details(const struct row *row, struct details *details);
void threads_add_json_reasons(FILE *out, const struct row *row);
void threads_walk_paths(struct path_builder *builder, const struct row *row);
