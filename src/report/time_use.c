/* Words for the uses of time. */
#include "report/time_use.h"

#include "symbols/brief_name.h"

void time_use_say_function(const struct frame *function, struct buffer *out)
{
	if (!function || (!function->symbol && !function->object))
		return;
	buffer_puts(out, " in ");
	if (function->symbol)
		frame_name_briefly(out, function);
	else
		buffer_printf(out, "[%s]", base_name(function->object));
}
