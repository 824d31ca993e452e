/*
 * Each folder here is one view: its columns, groupings, findings and words, behind the table of
 * operations that dataset/view.h describes. Start with a folder's view.c.
 *
 * This declares them all, for the views and options that must name one.
 */
#pragma once

#include "dataset/view.h"

#define VIEW(name) extern const struct view name##_view;
#include "views/list.def"
#undef VIEW
