/* Error messages. */
#include "base/error.h"

#include <stdarg.h>

#include "base/text.h"

void error_set(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
}

void complain(const char *format, ...)
{
	scoped_buffer struct buffer safe = { 0 };
	va_list arguments;
	char message[1024];

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	text_append_safe(&safe, message);
	fprintf(stderr, "pxtop: %s\n", buffer_text(&safe));
}
