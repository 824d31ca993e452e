/* Each language has its own way to qualify a name. */
#include "symbols/brief_name.h"

#include <string.h>

#include "base/text.h"

/* A method goes by its receiver, and a function by the last part of its package's path. */
static void name_in_go(struct buffer *out, const char *symbol)
{
	const char *slash = memrchr(symbol, '/', strcspn(symbol, "[("));
	const char *receiver = strstr(symbol, ".(*");
	const char *receiver_end = receiver ? strstr(receiver, ").") : NULL;

	if (!receiver_end) {
		buffer_puts(out, slash ? slash + 1 : symbol);
		return;
	}
	receiver += strlen(".(*");
	buffer_append(out, receiver, strcspn(receiver, "[)"));
	buffer_puts(out, receiver_end + 1);
}

static void name_in_java(struct buffer *out, const char *symbol)
{
	const char *method = strrchr(symbol, '.');
	const char *package_end = method ? memrchr(symbol, '.', (size_t)(method - symbol)) : NULL;

	buffer_puts(out, package_end ? package_end + 1 : symbol);
}

/* "<module>", "<lambda>" and "<anonymous>" tell nothing without their place. */
static void name_in_script(struct buffer *out, const struct frame *frame)
{
	static const char scope_end[] = "<locals>.";
	const char *name = frame->symbol;

	for (const char *scope;
	     (scope = strstr(name, scope_end)) && scope[strlen(scope_end)] != '<';)
		name = scope + strlen(scope_end);
	buffer_puts(out, name);
	if (name[0] == '<' && frame->file)
		buffer_printf(out, " of %s", base_name(frame->file));
}

void frame_name_briefly(struct buffer *out, const struct frame *frame)
{
	if (!frame->symbol || frame->language == LANGUAGE_NATIVE)
		frame_name(out, frame);
	else if (frame->language == LANGUAGE_GO)
		name_in_go(out, frame->symbol);
	else if (frame->language == LANGUAGE_JAVA)
		name_in_java(out, frame->symbol);
	else
		name_in_script(out, frame);
}
