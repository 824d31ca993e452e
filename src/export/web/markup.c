/* Untrusted text in HTML and XML. */
#include "export/web/markup.h"

/* These are valid UTF-8, but no XML document may hold them. */
static bool is_noncharacter(uint32_t code)
{
	return code == 0xfffe || code == 0xffff;
}

void markup_write_text(FILE *out, const char *text)
{
	while (*text) {
		uint32_t code;
		size_t size = utf8_decode(text, &code);

		if (!size || is_control(code) || is_noncharacter(code)) {
			fprintf(out, "\\x%02x", (uint8_t)*text++);
			continue;
		}
		if (code == '<')
			fputs("&lt;", out);
		else if (code == '>')
			fputs("&gt;", out);
		else if (code == '&')
			fputs("&amp;", out);
		else if (code == '"')
			fputs("&quot;", out);
		else
			fwrite_unlocked(text, 1, size, out);
		text += size;
	}
}

void markup_write_element(FILE *out, const char *tag, const char *class, const char *text)
{
	if (class)
		fprintf(out, "<%s class=\"%s\">", tag, class);
	else
		fprintf(out, "<%s>", tag);
	markup_write_text(out, text);
	fprintf(out, "</%s>", tag);
}

void markup_printf_element(FILE *out, const char *tag, const char *class, const char *format, ...)
{
	scoped_buffer struct buffer text = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&text, format, arguments);
	va_end(arguments);
	markup_write_element(out, tag, class, buffer_text(&text));
}
