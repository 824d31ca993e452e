/*
 * The default report: the verdict, the findings, and the top rows of the views that bear on them.
 * It is for people, and fits one screen of BRIEF_LINES lines.
 */
#pragma once

#include "export/export.h"

#define BRIEF_LINES 50
#define BRIEF_WIDTH 120 /* where there is no terminal to ask */

void brief_write(FILE *out, const struct snapshot *snapshot, size_t width);
