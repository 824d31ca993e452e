/* Reads each thread's time on the CPU from /proc, once a tick. */
#pragma once

#include "dataset/dataset.h"

struct source *oncpu_open(struct view_data *data, struct error *error);

bool oncpu_probe(struct context *ctx, const char **how, struct error *error);
