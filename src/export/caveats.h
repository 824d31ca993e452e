/* What a reader who was not at the terminal must be told of a snapshot's limits. */
#pragma once

#include "export/export.h"

/* Appends whole sentences, which are untrusted: its filters, warnings, losses and budget. */
void snapshot_list_caveats(const struct snapshot *snapshot, word_list *caveats);
/* Appends "2026-12-29 14:05:30 CET, for 12.0 s", or only the length if the time is unknown. */
void snapshot_describe_time(const struct snapshot *snapshot, struct buffer *out);
/* "14:05:30.125", or seconds on the event clock if the time of day is unknown. */
struct short_text snapshot_format_moment(const struct snapshot *snapshot, uint64_t time_ns);
