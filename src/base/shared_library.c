/* Libraries that are loaded only by the runs that need them. */
#include "base/shared_library.h"

#include <dlfcn.h>

void *shared_library_load(const struct shared_library *library, struct error *error)
{
	void *handle = dlopen(library->file, RTLD_NOW);

	if (handle && dlsym(handle, library->newest_function))
		return handle;
	error_set(error, "%s needs %s. Install %s", library->needed_by, library->file,
		  library->package);
	return NULL;
}
