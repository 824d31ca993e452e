/* Typing into the filter box and the threshold box. */
#pragma once

#include "ui/state.h"

#define KEY_ESCAPE 27
#define KEY_CONTROL(letter) ((letter)&0x1f)

/* Returns false for keys that keep their usual meaning, such as those that move the selection. */
bool prompt_handle_key(struct ui *ui, int key);
void prompt_clear_filter(struct ui *ui);
