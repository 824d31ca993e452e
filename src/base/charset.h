/* The character set of the user's terminal. */
#pragma once

#define PLAIN_UTF8_LOCALE "C.UTF-8"

/* Takes it from the environment. Characters only: numbers are written the same way everywhere. */
void charset_adopt(void);
