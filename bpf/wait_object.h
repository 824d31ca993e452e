/*
 * The object of a wait: the file, pipe, socket or mapping that a task is blocked on, and what it
 * wants of it. No system call is hooked. wait_object.bpf.h works it out from the task's saved
 * registers and kernel stack, and only for a wait that also gets a stack.
 */
#pragma once

#include "wait_record.h"

/* Recordings store the next three by number. */
enum object_type {
	OBJECT_NONE,
	OBJECT_FILE, /* also a directory or a block device */
	OBJECT_PIPE,
	OBJECT_TCP,
	OBJECT_UDP,
	OBJECT_UNIX,
	OBJECT_CHARACTER_DEVICE,
	OBJECT_ANONYMOUS_MEMORY,
	OBJECT_SEMAPHORE, /* of System V, and used as a lock. `inode` is its id */
	OBJECT_TYPES,
};

enum object_use {
	USE_OTHER, /* such as a lookup, or a change to metadata */
	USE_READ,  /* of a socket: data that it has not asked for */
	USE_WRITE, /* of a pipe or socket: room */
	USE_SYNC,
	USE_FAULT,
	USE_LOCK,
	USE_LOCK_RETRY, /* it sleeps, having just been refused the lock */
	USE_REQUEST,	/* from a client: the socket listens, or was accepted */
	USE_REPLY,	/* to what it has sent on a socket that it connected */
	USE_CONNECT,
	USE_SUBSCRIPTION,  /* in an event loop, a reply that has not come for a minute */
	USE_CONNECT_RETRY, /* it sleeps, having just failed to connect */
	OBJECT_USES,
};

enum object_flag {
	OBJECT_IN_EVENT_LOOP = 1 << 0, /* the task waits for other descriptors too */
	OBJECT_IS_FROZEN = 1 << 1,     /* these three are of its file system */
	OBJECT_ON_FUSE = 1 << 2,
	OBJECT_ON_NETWORK = 1 << 3,
};

/* System calls, by how they wait. */
enum call_class {
	IN_OTHER_CALL,
	IN_READ,
	IN_WRITE,
	IN_SYNC,
	IN_LOCK,
	IN_CONNECT,
	IN_TRANSFER,  /* from one descriptor to another, as by splice() */
	IN_FILE_CALL, /* any other whose first argument is a descriptor */
	IN_POLL,
	IN_EPOLL,
	IN_SLEEP,
	IN_FUTEX,
	IN_SEMAPHORE,
	IN_CHILD_WAIT,
	IN_FAULT,	  /* no call, but an exception */
	IN_UNTRACED_CALL, /* it is on no path, and has no object that can be found */
};

/* What another process's open file must be, to be at the other end. See surroundings.bpf.c. */
enum end_kind {
	END_NONE,
	END_PIPE_READER, /* the id is the address of the inode */
	END_PIPE_WRITER,
	END_UNIX_SOCKET,   /* of the struct sock */
	END_UNIX_LISTENER, /* of the name, which the sockets that it accepts share */
	END_TCP_CLIENT,	   /* the client's port, which most address translation keeps */
	END_TCP_SERVER,	   /* likewise */
	END_PORT,	   /* see port_id() */
	END_LOCK_HOLDER,   /* the address of the struct file */
	END_FUSE_SERVER,
	END_DEVICE_USER, /* see device_user_id() */
};

struct other_end {
	uint64_t kind, id;
};

SHARED_INLINE uint64_t port_id(uint64_t network_namespace, uint32_t protocol, uint16_t port)
{
	return network_namespace << 24 | protocol << 16 | port;
}

/* A file on that device, in that process or a child of it. */
SHARED_INLINE uint64_t device_user_id(uint32_t device, uint32_t pid)
{
	return (uint64_t)device << 32 | pid;
}

/* Where a TCP connection's two streams are. Address translation does not change these. */
struct tcp_position {
	uint32_t sent, received;
};

/* The task whose system call delivered the packet that ended a wait. */
struct sender {
	uint32_t pid, tid;
	struct tcp_position position;
	char process[COMM_SIZE];
};

/* Both ends are included. */
struct byte_range {
	int64_t first, last;
};

#define WHOLE_FILE ((struct byte_range){ .last = INT64_MAX })

/* The last lock of a file that a task was refused. Its holder keeps the dentry alive. */
struct refused_lock {
	uint64_t time_ns; /* 0 for none */
	uint64_t mount, dentry, file;
	struct byte_range bytes;
};

struct socket_address {
	uint8_t bytes[16];
	uint16_t port;
};

/* A task's last TCP connect(). */
struct connection_attempt {
	uint64_t socket;
	uint64_t failed_ns; /* when the socket was closed, if it had never connected */
	struct socket_address server;
	bool is_ipv6;
};

#define PATH_BYTES 256
#define PATH_COMPONENT_BYTES 128

struct object_record {
	uint8_t kind; /* RECORD_OBJECT */
	uint8_t type, use, flags, call;
	bool has_ended_wait; /* so the waker is at its other end */
	bool is_ipv6, is_accepted;
	bool is_source;	   /* of a transfer, whose destination has a record too */
	uint32_t tid;	   /* these two identify the wait */
	uint32_t device;   /* a kernel dev_t */
	uint64_t start_ns; /* see tid */
	uint64_t inode;

	struct other_end end;
	struct other_end listener; /* for a connection that is yet to be accepted */
	uint32_t lock_taker;	   /* a tgid in the initial namespace, or 0 */

	struct socket_address local, remote;
	struct tcp_position origin; /* where the streams began */
	uint32_t round_trip_us, retransmissions;
	bool is_retransmitting;
	struct sender sender; /* its pid is 0 if it is unknown */

	/* The components from the last to the first, each with its NUL; or a unix socket's name. */
	bool path_is_whole;
	uint16_t path_size;
	uint16_t below_mount; /* how many of its bytes are below the mount point */
	char path[PATH_BYTES + PATH_COMPONENT_BYTES];
};

/* So much of a kernel stack, from its base, holds the frames of poll(), select() or a fault. */
#define SEARCHED_STACK_WORDS 384

/* The state of one search, which is too large for the BPF stack. */
struct object_search {
	struct object_record record;
	uint64_t task;
	uint64_t waited_ns;
	uint32_t best_score;
	uint64_t best_file;
	struct byte_range wanted_bytes; /* of a lock */
	uint64_t words_address, poll_table;
	uint32_t pending_nodes;
	/* A copy of the kernel stack, or the nodes of an epoll set that are yet to be visited. */
	uint64_t words[SEARCHED_STACK_WORDS];
};
