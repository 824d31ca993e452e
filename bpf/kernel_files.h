/* The kernel's types for files and sockets. See kernel.h. */
#pragma once

#include "kernel.h"

#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFBLK 0060000
#define S_IFCHR 0020000
#define S_IFIFO 0010000
#define FMODE_READ 0x1
#define FMODE_WRITE 0x2
#define F_WRLCK 1
#define F_UNLCK 2
#define POLLOUT 0x4
#define EPOLLET (1U << 31)

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define IPPROTO_TCP 6
#define IPPROTO_UDP 17
#define TCP_SYN_SENT 2
#define TCP_LISTEN 10
#define SOCK_BINDPORT_LOCK 0x8
#define SOCK_NOSPACE (1 << 2)

#define POLL_INLINE_ENTRIES 9

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct sb_writers {
	unsigned short frozen;
};

struct super_block {
	uint32_t s_dev;
	unsigned long s_magic;
	struct sb_writers s_writers;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
	struct super_block *d_sb;
};

struct vfsmount {
	struct dentry *mnt_root;
	struct super_block *mnt_sb;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct nameidata {
	struct path path;
};

struct file_lock_context {
	struct list_head flc_flock, flc_posix;
};

/* From Linux 6.9, a file_lock begins with this. */
struct file_lock_core {
	struct list_head flc_list, flc_blocked_requests;
	void *flc_owner;
	unsigned char flc_type;
	int flc_pid;
	struct file *flc_file;
};

struct file_lock {
	struct list_head fl_list, fl_blocked_requests;
	void *fl_owner;
	unsigned char fl_type;
	int fl_pid;
	struct file *fl_file;
	int64_t fl_start, fl_end; /* these two did not move */
};

struct sem_undo_list {
	struct list_head list_proc;
};

struct pipe_inode_info {
	unsigned int head, tail, max_usage;
};

struct wait_queue_entry {
	void *private;
};

struct poll_table_entry {
	struct file *filp;
	unsigned int key;
	struct wait_queue_entry wait;
};

struct poll_wqueues {
	struct task_struct *polling_task;
	int inline_index;
	struct poll_table_entry inline_entries[1];
};

struct rb_node {
	struct rb_node *rb_right, *rb_left;
};

struct eventpoll {
	struct list_head rdllist;
	struct {
		struct {
			struct rb_node *rb_node;
		} rb_root;
	} rbr;
};

/* It begins with its node in the tree. */
struct epitem {
	struct list_head rdllink;
	struct {
		struct file *file;
	} ffd;
	struct {
		uint32_t events;
	} event;
};

struct socket {
	unsigned long flags;
	struct sock *sk;
};

struct in6_addr {
	uint8_t bytes[16];
};

struct sock_common {
	uint32_t skc_daddr, skc_rcv_saddr;
	uint16_t skc_dport, skc_num;
	unsigned short skc_family;
	unsigned char skc_state;
	struct {
		struct net *net; /* with CONFIG_NET_NS */
	} skc_net;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr; /* with CONFIG_IPV6 */
};

struct sock {
	struct sock_common __sk_common;
	struct {
		struct {
			int counter;
		} refs;
	} sk_wmem_alloc;
	int sk_wmem_queued, sk_sndbuf;
	struct {
		uint32_t qlen;
	} sk_receive_queue;
	uint8_t sk_userlocks : 4;
	uint16_t sk_protocol;
	uint32_t sk_max_ack_backlog;
};

struct inet_connection_sock {
	uint8_t icsk_retransmits;
	struct {
		uint32_t lrcvtime;
	} icsk_ack;
};

struct tcp_sock {
	uint32_t rcv_nxt, copied_seq, write_seq, snd_una, snd_wl1;
	uint32_t lsndtime, srtt_us, total_retrans;
	uint64_t bytes_sent, bytes_acked, bytes_received;
};

struct sockaddr_un {
	char sun_path[108];
};

struct unix_address {
	int len;
	struct sockaddr_un name[1];
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct bpf_iter__task_file {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
	uint32_t fd;
	struct file *file;
};

#pragma clang attribute pop
