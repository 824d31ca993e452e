/* What the reports of `perf kwork` have in common. */
#pragma once

#include "export/export.h"

#define KWORK_NAME_WIDTH 30

extern const struct format perf_report_format, perf_latency_format, perf_timehist_format,
	perf_top_format;

/* Appends "eth0:10", "(s)RCU:9" or "(w)vmstat_update", safe, and padded to the column. */
void perf_kwork_name(struct buffer *out, const struct key *key);
/* The lines on unmatched and lost events, if there were any. */
void perf_kwork_write_losses(FILE *out, const struct losses *losses);

static inline double in_ms(uint64_t ns)
{
	return (double)ns / 1e6;
}
