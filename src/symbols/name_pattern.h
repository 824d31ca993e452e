/* Patterns for the names of functions, in which * stands for any text. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* A function's pattern also matches its clones and versions, such as NAME.isra.0 and NAME@GLIBC. */
bool pattern_matches(const char *pattern, const char *name);
/* Whether it is written as the file name of a shared library, such as libc.so*. */
bool pattern_names_library(const char *pattern);
/* Takes off a trailing "()". Fails if what is left could match no name that pxtop gives a frame. */
bool pattern_prepare(char *pattern, struct error *error);
