/* Chooses between the two engines of collect/memory/, whose thresholds are of different kinds. */
#pragma once

#include "dataset/dataset.h"

struct c2c_state {
	enum engine engine; /* ENGINE_AUTO until one is chosen */
};

static inline enum engine c2c_engine(const struct view_data *data)
{
	return ((const struct c2c_state *)data->state)->engine;
}

struct source *c2c_open(struct view_data *data, struct error *error);
bool c2c_probe(struct context *ctx, const char **how, struct error *error);
uint32_t c2c_recorded_as(struct view_data *data);
void c2c_on_replay(struct view_data *data);
struct threshold c2c_threshold(const struct view_data *data);
void c2c_set_threshold(struct view_data *data, uint64_t value);
