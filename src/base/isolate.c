/* Runs a function in a child process that shares pxtop's memory. */
#include "base/isolate.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"

#define STACK_BYTES ((size_t)1 << 20)

struct isolated_call {
	int (*function)(void *context);
	void *context;
	pid_t parent;
	_Atomic pid_t *child;
	int socket;
};

union descriptor_message {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

/*
 * As after vfork(), the child has the thread-local variables of the thread that made it. This one
 * is volatile because glibc declares that clone() never calls back into this file.
 */
static _Thread_local volatile bool in_child;

bool is_isolated(void)
{
	return in_child;
}

/* statfs() would ask the server. These names are in Documentation/ABI/testing/sysfs-class-bdi. */
bool device_has_server(uint64_t device)
{
	scoped_free char *path = must_asprintf("/sys/class/bdi/%u:%u%s", major(device),
					       minor(device), major(device) ? "-fuseblk" : "");

	return !faccessat(AT_FDCWD, path, F_OK, AT_EACCESS);
}

static void close_open_files(int kept_fd)
{
	DIR *directory = opendir("/proc/self/fd");

	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] != '.' && fd != kept_fd && fd != dirfd(directory) &&
		    !(fcntl(fd, F_GETFL) & O_PATH))
			close(fd);
	}
	closedir(directory);
}

static void send_descriptor(int socket, int fd)
{
	union descriptor_message control = { .header = { .cmsg_len = CMSG_LEN(sizeof(fd)),
							 .cmsg_level = SOL_SOCKET,
							 .cmsg_type = SCM_RIGHTS } };
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	sendmsg(socket, &message, 0);
}

static int receive_descriptor(int socket)
{
	union descriptor_message control = { 0 };
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };
	int fd = -1;

	if (recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) >= 0 &&
	    control.header.cmsg_type == SCM_RIGHTS)
		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

static int run_child(void *argument)
{
	const struct isolated_call *call = argument;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != call->parent)
		return 0;
	*call->child = getpid();
	close_open_files(call->socket);

	int fd = call->function(call->context);

	if (fd >= 0)
		send_descriptor(call->socket, fd);
	return 0;
}

int isolate(int (*function)(void *context), void *context, _Atomic pid_t *child)
{
	_Alignas(16) char stack[STACK_BYTES];
	int sockets[2], status = 0;

	if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, sockets))
		return -1;

	scoped_fd int receiver = sockets[0];
	scoped_fd int sender = sockets[1];
	struct isolated_call call = { .function = function,
				      .context = context,
				      .parent = getpid(),
				      .child = child,
				      .socket = sender };

	/*
	 * The child sends no SIGCHLD, which is for the traced command. CLONE_VFORK would keep
	 * Ctrl-Z from stopping this thread. The wait is a raw system call, because the child is
	 * using this thread's state in libc.
	 */
	in_child = true;

	pid_t pid = clone(run_child, stack + sizeof(stack), CLONE_VM, &call);

	while (pid > 0 && syscall(SYS_wait4, pid, &status, __WCLONE, NULL) < 0 && errno == EINTR)
		continue;
	in_child = false;
	*child = 0;
	/* A crash there is a crash in this memory. */
	if (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL)
		abort();
	return receive_descriptor(receiver);
}
