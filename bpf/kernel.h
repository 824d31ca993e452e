/*
 * The few kernel types that the programs read. libbpf relocates each field by name (CO-RE).
 *
 * A pointer that may be NULL, such as a task's mm, must be followed with BPF_CORE_READ(). On arm64
 * 6.1, a direct load takes a real page fault, which can sleep inside the scheduler and hang
 * the machine.
 */
#pragma once

#include <stdint.h>

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400
#define TASK_RTLOCK_WAIT 0x1000
#define TASK_FREEZABLE 0x2000
#define TASK_FROZEN 0x8000

#define JOBCTL_TRAP_FREEZE (1 << 23)

#define PF_WQ_WORKER 0x20
#define PF_KTHREAD 0x200000

#define RWSEM_WRITER_OR_WAITERS 0x3
#define IRQ_NONE 0
#define VM_MAYSHARE 0x80
#define FUT_OFF_INODE 0x1

#ifdef __bpf__
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
#endif

struct kernfs_node {
	uint64_t id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct list_head {
	struct list_head *next;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

struct css_set {
	struct cgroup *dfl_cgrp;
	struct list_head cgrp_links;
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

typedef struct {
	int64_t counter;
} atomic_long_t;

struct rw_semaphore {
	atomic_long_t count, owner; /* not on PREEMPT_RT */
};

struct rw_semaphore___rt {
	struct {
		struct {
			int counter; /* negative unless there is a writer */
		} readers;
	} rwbase;
};

struct mutex {
	atomic_long_t owner; /* not on PREEMPT_RT */
};

struct spinlock {
	uint32_t word;
};

struct raw_spinlock {
	uint32_t word;
};

struct sighand_struct {
	struct spinlock siglock;
};

struct cfs_rq {
	struct rq *rq; /* with CONFIG_FAIR_GROUP_SCHED */
};

struct rq {
	struct raw_spinlock __lock;
	struct cfs_rq cfs;
	int cpu;
	uint64_t clock, clock_task;  /* the second stands still for steal, and perhaps interrupts */
	uint64_t prev_steal_time_rq; /* with CONFIG_PARAVIRT_TIME_ACCOUNTING */
};

struct sched_entity {
	uint64_t exec_start; /* when the next was last updated, by its run queue's clock_task */
	uint64_t sum_exec_runtime;
	struct cfs_rq *cfs_rq; /* with CONFIG_FAIR_GROUP_SCHED */
};

struct address_space {
	struct inode *host;
};

typedef struct {
	int64_t counter;
} atomic64_t;

struct inode {
	unsigned short i_mode;
	uint32_t i_rdev;
	struct super_block *i_sb;
	struct file_lock_context *i_flctx;
	uint64_t i_ino;
	atomic64_t i_sequence;
	struct rw_semaphore i_rwsem;
	struct address_space i_data;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	unsigned int f_mode;
	struct path f_path;
	void *private_data;
	struct inode *f_inode;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_pgoff, vm_flags;
	struct mm_struct *vm_mm;
	struct file *vm_file;
};

union futex_key {
	struct {
		uint64_t i_seq;
		unsigned long pgoff;
		unsigned int offset;
	} shared;
};

struct futex_q {
	struct task_struct *task;
	union futex_key key;
};

struct restart_block {
	struct {
		uint32_t *uaddr;
		uint32_t val, bitset;
	} futex;
};

struct mm_struct {
	struct rw_semaphore mmap_lock;
	struct task_struct *owner; /* with CONFIG_MEMCG */
	unsigned long task_size;
	unsigned long start_code;
	unsigned long start_stack;
};

struct thread_struct {
#ifdef __TARGET_ARCH_arm64
	struct {
		unsigned long tp_value;
	} uw;
#else
	unsigned long fsbase;
#endif
};

struct task_io_accounting {
	uint64_t read_bytes, write_bytes; /* with CONFIG_TASK_IO_ACCOUNTING */
};

/* What is left here of threads that have exited, and of children that were waited for. */
struct signal_struct {
	uint64_t cutime, cstime;
	unsigned long long sum_sched_runtime;
	struct task_io_accounting ioac;
};

/* Its times are by the run queue's clock. */
struct sched_info {
	unsigned long long run_delay, last_arrival;
	unsigned long long last_queued; /* 0 unless it is waiting on a run queue */
};

struct thread_info {
	uint32_t cpu;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	unsigned int flags;
	unsigned int on_cpu; /* a byte in some kernels; libbpf resizes only unsigned loads */
	unsigned int in_iowait : 1;
	unsigned int sched_contributes_to_load : 1;
	struct sched_entity se;
	struct sched_info sched_info; /* with CONFIG_SCHED_INFO */
	int exit_state;
	unsigned long jobctl;
	int pid;
	int tgid;
	struct mm_struct *mm;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	uint64_t utime;
	unsigned long nvcsw;
	unsigned long nivcsw;
	uint64_t start_time;
	char comm[16];
	struct rt_mutex_waiter *pi_blocked_on;
	struct css_set *cgroups;
	struct nameidata *nameidata;
	struct files_struct *files;
	struct signal_struct *signal;
	struct sighand_struct *sighand;
	struct restart_block restart_block;
	struct io_uring_task *io_uring; /* with CONFIG_IO_URING */
	struct {
		struct sem_undo_list *undo_list;
	} sysvsem; /* with CONFIG_SYSVIPC */
	struct task_io_accounting ioac;
	int nr_dirtied;
	struct thread_struct thread;
};

struct bpf_ringbuf {
	uint64_t mask;
	struct {
		uint32_t word;
	} spinlock;
};

struct irqaction {
	const char *name;
};

struct work_struct {
	void *func;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#ifdef __bpf__
#pragma clang attribute pop
#endif
