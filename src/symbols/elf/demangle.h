/* C++ and Rust names as they were written. */
#pragma once

/* The name without parameters or hash, or a copy if it is not mangled. The caller frees it. */
char *demangle(const char *name);
