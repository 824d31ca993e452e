/* The ~ of a path that no shell has seen. */
#include "cli/home.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

char *expand_home(const char *path)
{
	if (path[0] != '~')
		return must_strdup(path);

	const char *rest = strchrnul(path, '/'), *home = getenv("HOME");
	scoped_free char *name = must_asprintf("%.*s", (int)(rest - path - 1), path + 1);

	if (!*name && home && *home)
		return must_asprintf("%s%s", home, rest);

	const struct passwd *user = *name ? getpwnam(name) : getpwuid(getuid());

	return user ? must_asprintf("%s%s", user->pw_dir, rest) : NULL;
}
