/* The pacer of each thread. */
#include "base/pacer.h"

#include <stddef.h>

#define STEPS_PER_PAUSE 1024

static _Thread_local struct pacer *current;

void pacer_begin(struct pacer *pacer)
{
	current = pacer;
}

void pacer_end(void)
{
	current = NULL;
}

bool pacer_step(void)
{
	struct pacer *pacer = current;

	if (!pacer)
		return true;
	if (++pacer->steps % STEPS_PER_PAUSE == 0) {
		/* What the pause itself does is not paced. */
		current = NULL;
		if (!pacer->pause(pacer->context))
			pacer->is_cancelled = true;
		current = pacer;
	}
	return !pacer->is_cancelled;
}

bool pacer_is_cancelled(void)
{
	return current && current->is_cancelled;
}
