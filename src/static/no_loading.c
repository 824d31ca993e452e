/*
 * What would load a shared library. One from the machine would bring that machine's C library into
 * a process that already has another.
 */
#include <dlfcn.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>

#include "base/shared_library.h"
#include "static/wrap.h"

WRAP(shared_library_load);
WRAP(dlopen);
WRAP(getpwnam);
WRAP(getpwuid);

void *__wrap_shared_library_load(const struct shared_library *library, struct error *error)
{
	error_set(error, "%s needs %s, which the static pxtop cannot load. Use the ordinary build",
		  library->needed_by, library->file);
	return NULL;
}

/* libtraceevent refers to it, for plugins that pxtop does not ask for. */
void *__wrap_dlopen(const char *file, int mode)
{
	(void)file, (void)mode;
	return NULL;
}

/* By name, or else by uid. Only /etc/passwd is read, since any other source is an NSS module. */
static struct passwd *find_user(const char *name, uid_t uid)
{
	FILE *file = fopen("/etc/passwd", "re");
	struct passwd *user;

	if (!file)
		return NULL;
	while ((user = fgetpwent(file))) {
		if (name ? !strcmp(user->pw_name, name) : user->pw_uid == uid)
			break;
	}
	fclose(file);
	return user;
}

struct passwd *__wrap_getpwnam(const char *name)
{
	return find_user(name, 0);
}

struct passwd *__wrap_getpwuid(uid_t uid)
{
	return find_user(NULL, uid);
}
