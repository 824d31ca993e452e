/* The report of `perf c2c report --stdio`. */
#pragma once

#include "export/export.h"

extern const struct format perf_c2c_format;
