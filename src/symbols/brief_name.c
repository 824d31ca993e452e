/* Each language has its own way to qualify a name. */
#include "symbols/brief_name.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "symbols/short_name.h"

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
	if (!frame->symbol)
		frame_name(out, frame);
	else if (frame->language == LANGUAGE_NATIVE)
		name_without_arguments(out, frame->symbol);
	else if (frame->language == LANGUAGE_GO)
		name_in_go(out, frame->symbol);
	else if (frame->language == LANGUAGE_JAVA)
		name_in_java(out, frame->symbol);
	else
		name_in_script(out, frame);
}

/* In a template's argument, an array's bound follows a blank: "Table<int [4]>". */
static size_t length_before_index(const char *name)
{
	for (size_t i = 1; name[0] && name[i]; i++) {
		if (name[i] == '[' && isdigit((unsigned char)name[i + 1]) && name[i - 1] != ' ')
			return i;
	}
	return strlen(name);
}

void variable_name_briefly(struct buffer *out, const char *name)
{
	scoped_buffer struct buffer variable = { 0 };

	buffer_append(&variable, name, length_before_index(name));
	name_without_arguments(out, buffer_text(&variable));
	buffer_puts(out, name + variable.size);
}
