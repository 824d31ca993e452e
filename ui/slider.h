/* The threshold slider: zero, then 1-2-5 steps from a microsecond to ten seconds. */
#pragma once

#include "ui/draw.h"

/* The nearest step above or below, or the value itself at that end. */
uint64_t slider_step(uint64_t threshold_ns, bool up);
void slider_draw(struct pen *pen, uint64_t threshold_ns, int width);
