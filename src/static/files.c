/* `pxtop-static --print-file NAME` gives the files that `make install` would have installed. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "cli/parse.h"
#include "static/wrap.h"

#define EXIT_USAGE 2

/* The path is from the top of the source or of the build. */
#define INCLUDE_FILE(symbol, path)                                                                 \
	__asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n.byte 0\n"               \
		".popsection");                                                                    \
	extern const char symbol[]

INCLUDE_FILE(config_text, "data/config");
INCLUDE_FILE(reasons_text, "data/reasons");
INCLUDE_FILE(watch_unit_text, "data/pxtop-watch.service");
INCLUDE_FILE(metrics_unit_text, "data/pxtop-metrics.service");
INCLUDE_FILE(bash_text, "data/completions/pxtop");
INCLUDE_FILE(zsh_text, "data/completions/_pxtop");
INCLUDE_FILE(man_page_text, "doc/pxtop.1");
INCLUDE_FILE(notices_text, "pxtop-static.NOTICES");

static const struct {
	const char *name, *text, *description;
} files[] = {
	{ "config", config_text, "A configuration file to start from" },
	{ "reasons", reasons_text, "The built-in reasons for waits" },
	{ "pxtop-watch.service", watch_unit_text, "A systemd unit for the flight recorder" },
	{ "pxtop-metrics.service", metrics_unit_text, "A systemd unit for Prometheus metrics" },
	{ "completions/pxtop", bash_text, "Completions for bash" },
	{ "completions/_pxtop", zsh_text, "Completions for zsh" },
	{ "pxtop.1", man_page_text, "The man page" },
	{ "NOTICES", notices_text, "The licences and versions of what is linked in" },
};

int main(int count, char **words);

WRAP(main);
WRAP(print_help);

void __wrap_print_help(FILE *out)
{
	__real_print_help(out);
	fputs("\nThis is the static build. `pxtop --print-file NAME` prints one of:\n", out);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		fprintf(out, "  %-26s %s\n", files[i].name, files[i].description);
}

static int print_file(const char *name)
{
	scoped_buffer struct buffer names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		buffer_printf(&names, " %s", files[i].name);
		if (strcmp(files[i].name, name) != 0)
			continue;
		if (write_whole(STDOUT_FILENO, files[i].text, strlen(files[i].text)))
			return EXIT_SUCCESS;
		complain("cannot write to standard output: %s", strerror(errno));
		return EXIT_FAILURE;
	}
	complain("--print-file takes one of these, and nothing else:%s", buffer_text(&names));
	return EXIT_USAGE;
}

int __wrap_main(int count, char **words)
{
	if (count > 1 && !strcmp(words[1], "--print-file"))
		return print_file(count == 3 ? words[2] : "");
	return __real_main(count, words);
}
