/* Reads CPython's objects. Each function first checks that the object is of its type. */
#pragma once

#include "symbols/runtimes/python/python.h"

#define OBJECT_TYPE 8
#define OBJECT_LENGTH 16 /* of a string, a tuple or bytes */
#define OBJECT_ITEMS 24

/* Appends it as UTF-8. */
bool python_read_string(struct python *python, uint64_t object, struct buffer *out);
/* Appends its contents. */
bool python_read_bytes(struct python *python, uint64_t object, struct buffer *out);
/* The index of a string in a tuple, or -1. */
int32_t python_find_string(struct python *python, uint64_t tuple, const char *text);
/* Appends "_thread.lock" or the like. */
bool python_type_name(struct python *python, uint64_t object, struct buffer *out);
/* An attribute that is the instance's own, or 0. */
uint64_t python_attribute(struct python *python, uint64_t object, const char *name);
/* 0 unless it is an int that is not negative and fits one digit. */
uint32_t python_small_integer(struct python *python, uint64_t object);
