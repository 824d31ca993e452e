/* Error messages. */
#include "base/error.h"

#include <pthread.h>
#include <stdarg.h>
#include <unistd.h>

#include "base/sink.h"
#include "base/text.h"

/* Messages past this are dropped, while nothing reads standard error. */
#define BACKLOG_LIMIT ((size_t)1 << 20)
/* In bytes. A message may quote an argument or a name of any length. */
#define COMPLAINT_LIMIT 1023

static struct sink messages;
static bool has_sink;

static void drain_messages(void)
{
	sink_drain(&messages);
}

static void open_messages(void)
{
	has_sink = sink_open(&messages, STDERR_FILENO);
	if (has_sink)
		atexit(drain_messages);
}

/* It uses no struct buffer, since the error may be a lack of memory. */
void error_set(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
}

void write_message(const struct buffer *text)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, open_messages);
	/* The message may be that there is no descriptor left. */
	if (!has_sink)
		fputs(text->bytes, stderr);
	else if (sink_backlog(&messages) < BACKLOG_LIMIT)
		sink_write(&messages, text->bytes, text->size);
}

void complain(const char *format, ...)
{
	scoped_buffer struct buffer message = { 0 };
	scoped_buffer struct buffer safe = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&message, format, arguments);
	va_end(arguments);
	buffer_truncate(&message, COMPLAINT_LIMIT);
	buffer_puts(&safe, "pxtop: ");
	text_append_safe(&safe, buffer_text(&message));
	buffer_puts(&safe, "\n");
	write_message(&safe);
}
