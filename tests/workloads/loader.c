/* loader LIBRARY...: loads each in turn, calls its main, and unloads it. */
#include <dlfcn.h>

#include "workload.h"

int main(int count, char **words)
{
	for (int i = 1; i < count; i++) {
		void *library = dlopen(words[i], RTLD_NOW);
		int (*entry)(int, char **) =
			library ? (int (*)(int, char **))dlsym(library, "entry") : NULL;

		CHECK(entry);
		printf("{\"address\": \"%p\"}\n", (void *)entry);
		entry(2, (char *[]){ "entry", "30", NULL });
		dlclose(library);
	}
	return 0;
}
