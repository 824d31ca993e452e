/*
 * This directory is linked only into pxtop-static, beside the very objects that make pxtop. It
 * replaces whatever in them, or in a library, would need a file of the machine that it runs on.
 *
 * The linker's --wrap=NAME sends the calls of NAME to __wrap_NAME, and those of __real_NAME to the
 * original. The Makefile gives that option for each WRAP() that starts a line here.
 */
#pragma once

#define WRAP(name) __typeof__(name) __wrap_##name, __real_##name
