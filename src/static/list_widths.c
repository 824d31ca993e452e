/* Runs during the build, and writes this machine's wcwidth() as the table of widths.h. */
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

#define END_OF_UNICODE 0x110000

int main(void)
{
	int previous = INT_MIN;

	if (!setlocale(LC_CTYPE, "C.UTF-8")) {
		fputs("list_widths: this machine lacks the locale C.UTF-8\n", stderr);
		return EXIT_FAILURE;
	}
	puts("#include \"static/widths.h\"\n"
	     "const struct width_run width_runs[] = {");
	for (wchar_t code = 0; code <= END_OF_UNICODE; code++) {
		int width = wcwidth(code);

		if (width != previous)
			printf("{ %#x, %d },\n", (unsigned int)code, width);
		previous = width;
	}
	puts("};\n"
	     "const size_t width_run_count = sizeof(width_runs) / sizeof(width_runs[0]);");
	return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
