/* The two ends of an HTML or SVG file. */
#include "export/web/document.h"

#include <inttypes.h>
#include <sys/random.h>

#include "export/web/markup.h"

/* In pixels. The script makes an SVG file as wide as its window. */
#define SVG_WIDTH 1200
#define MARGIN 16
#define TITLE_HEIGHT 20
#define NOTE_HEIGHT 18

static const signed char flame_style[] = {
#include "src/export/web/flame_graph.css.inc"
};
static const signed char flame_script[] = {
#include "src/export/web/flame_graph.js.inc"
};
static const signed char report_style[] = {
#include "src/export/web/report.css.inc"
};
static const signed char report_script[] = {
#include "src/export/web/report.js.inc"
};

/* No traced process can have known it. Early in a boot, the clocks must do. */
static struct short_text make_nonce(void)
{
	uint64_t bits[2] = { now_ns() };

	if (getrandom(bits, sizeof(bits), GRND_NONBLOCK) != sizeof(bits))
		bits[1] = own_cpu_ns();
	return short_text_printf("%014" PRIx64 "%014" PRIx64, bits[0] >> 8, bits[1] >> 8);
}

struct html_document html_begin(FILE *out, const char *title)
{
	struct html_document document = { .out = out, .nonce = make_nonce() };
	const char *nonce = document.nonce.text;

	fprintf(out,
		"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"style-src 'nonce-%s'; script-src 'nonce-%s'; img-src data:; base-uri 'none'; "
		"form-action 'none'\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n",
		nonce, nonce);
	/* Without an icon, a browser asks the server for one. */
	fputs("<link rel=\"icon\" href=\"data:,\">\n", out);
	markup_write_element(out, "title", NULL, title);
	fprintf(out, "\n<style nonce=\"%s\">\n", nonce);
	fwrite(flame_style, 1, sizeof(flame_style), out);
	fwrite(report_style, 1, sizeof(report_style), out);
	fputs("</style>\n</head>\n<body>\n", out);
	return document;
}

void html_end(const struct html_document *document)
{
	FILE *out = document->out;

	fputs("<footer>Written by " PACKAGE_STRING ".</footer>\n", out);
	fprintf(out, "<script nonce=\"%s\">\n", document->nonce.text);
	fwrite(flame_script, 1, sizeof(flame_script), out);
	fwrite(report_script, 1, sizeof(report_script), out);
	fputs("</script>\n</body>\n</html>\n", out);
}

static void write_line(FILE *out, const char *class, int32_t y, const char *text)
{
	fprintf(out, "<text class=\"%s\" x=\"1%%\" y=\"%" PRId32 "\">", class, y);
	markup_write_text(out, text);
	fputs("</text>\n", out);
}

void svg_write(FILE *out, const char *title, const word_list *notes,
	       const struct flame_graph *graphs, size_t count)
{
	int32_t y = MARGIN + TITLE_HEIGHT;
	int32_t height = y + (int32_t)notes->count * NOTE_HEIGHT + MARGIN;

	for (size_t i = 0; i < count; i++)
		height += graphs[i].height + MARGIN;
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"sheet\" width=\"%d\" "
		"height=\"%" PRId32 "\">\n",
		SVG_WIDTH, height);
	markup_write_element(out, "title", NULL, title);
	fputs("\n<style><![CDATA[\n", out);
	fwrite(flame_style, 1, sizeof(flame_style), out);
	fputs("]]></style>\n<rect class=\"paper\" width=\"100%\" height=\"100%\"/>\n", out);
	write_line(out, "heading", y - MARGIN / 2, title);
	vector_for_each(note, notes) {
		y += NOTE_HEIGHT;
		write_line(out, "note", y - MARGIN / 2, *note);
	}
	for (size_t i = 0; i < count; i++) {
		y += MARGIN;
		flame_graph_write(out, &graphs[i], y);
		y += graphs[i].height;
	}
	fputs("<script><![CDATA[\n", out);
	fwrite(flame_script, 1, sizeof(flame_script), out);
	fputs("]]></script>\n</svg>\n", out);
}
