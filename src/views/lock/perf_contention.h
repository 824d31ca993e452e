/* The report of `perf lock contention`. */
#pragma once

#include "export/export.h"

extern const struct format perf_contention_format;
