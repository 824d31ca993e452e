/* Tells from its saved registers which system call a task is in, and on which file. */
#pragma once

#include <asm/unistd.h>

#include "kernel_files.h"
#include "lock_call.bpf.h"
#include "wait_object.h"

#define NO_CALL UINT32_MAX

/* Perl and many older programs sleep by polling nothing. */
static __always_inline enum call_class class_of_poll(uint32_t descriptors)
{
	return descriptors ? IN_POLL : IN_SLEEP;
}

/* Those that arm64 never had. */
static __always_inline enum call_class class_of_old_call(uint32_t number, uint32_t first,
							 uint32_t second)
{
#ifdef __NR_poll
	if (number == __NR_poll || number == __NR_select)
		return class_of_poll(number == __NR_poll ? second : first);
	if (number == __NR_epoll_wait)
		return IN_EPOLL;
	if (number == __NR_pause || number == __NR_vfork)
		return IN_UNTRACED_CALL;
#endif
	return IN_OTHER_CALL;
}

static __always_inline enum call_class class_of_call(const uint64_t *registers)
{
	uint32_t number = call_number(registers);
	uint32_t first = (uint32_t)READ_ONCE(registers[REGISTER_ADDRESS]);
	uint32_t second = (uint32_t)READ_ONCE(registers[REGISTER_OPERATION]);

	if (number == NO_CALL)
		return IN_FAULT;
	/* Its calls have other numbers. */
	if (is_32_bit(registers))
		return IN_OTHER_CALL;
	switch (number) {
	case __NR_read:
	case __NR_readv:
	case __NR_pread64:
	case __NR_preadv:
	case __NR_preadv2:
	case __NR_recvfrom:
	case __NR_recvmsg:
	case __NR_recvmmsg:
	case __NR_accept:
	case __NR_accept4:
	case __NR_getdents64:
	case __NR_readahead:
		return IN_READ;
	case __NR_write:
	case __NR_writev:
	case __NR_pwrite64:
	case __NR_pwritev:
	case __NR_pwritev2:
	case __NR_sendto:
	case __NR_sendmsg:
	case __NR_sendmmsg:
	case __NR_vmsplice:
	case __NR_fallocate:
	case __NR_ftruncate:
		return IN_WRITE;
	case __NR_splice:
	case __NR_tee:
	case __NR_sendfile:
	case __NR_copy_file_range:
		return IN_TRANSFER;
	case __NR_fsync:
	case __NR_fdatasync:
	case __NR_syncfs:
	case __NR_sync_file_range:
		return IN_SYNC;
	case __NR_flock:
	case __NR_fcntl:
		return is_in_lock_call(registers) ? IN_LOCK : IN_FILE_CALL;
	case __NR_connect:
		return IN_CONNECT;
	case __NR_ioctl:
	case __NR_lseek:
	case __NR_fstat:
	case __NR_fchmod:
	case __NR_fchown:
	case __NR_fadvise64:
	case __NR_shutdown:
		return IN_FILE_CALL;
	case __NR_ppoll:
		return class_of_poll(second);
	case __NR_pselect6:
		return class_of_poll(first);
	case __NR_epoll_pwait:
	case __NR_epoll_pwait2:
		return IN_EPOLL;
	case __NR_nanosleep:
	case __NR_clock_nanosleep:
		return IN_SLEEP;
	case __NR_futex:
		return IN_FUTEX;
	case __NR_semop:
	case __NR_semtimedop:
		return IN_SEMAPHORE;
	case __NR_wait4:
	case __NR_waitid:
		return IN_CHILD_WAIT;
	case __NR_rt_sigtimedwait:
	case __NR_rt_sigsuspend:
	case __NR_restart_syscall:
	case __NR_io_getevents:
	case __NR_io_pgetevents:
	case __NR_io_uring_enter:
	case __NR_futex_waitv:
	case __NR_msgrcv:
	case __NR_mq_timedreceive:
	case __NR_clone:
	case __NR_clone3:
		return IN_UNTRACED_CALL;
	default:
		return class_of_old_call(number, first, second);
	}
}

/* One of the two descriptors of a call of the class IN_TRANSFER. */
static __always_inline uint32_t descriptor_of_transfer(const uint64_t *registers, bool is_source)
{
	uint32_t number = call_number(registers);
	uint32_t first = (uint32_t)READ_ONCE(registers[REGISTER_ADDRESS]);
	uint32_t second = (uint32_t)READ_ONCE(registers[REGISTER_OPERATION]);
	uint32_t third = (uint32_t)READ_ONCE(registers[REGISTER_VALUE]);

	if (number == __NR_sendfile)
		return is_source ? second : first;
	if (is_source)
		return first;
	return number == __NR_tee ? second : third;
}

/* The address of the task's struct file, or 0. Another thread may be closing it. */
static __always_inline uint64_t file_at(const struct task_struct *task, uint32_t descriptor)
{
	const struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	uint64_t file = 0;

	if (descriptor < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + descriptor);
	return file;
}

static __always_inline uint32_t file_format(const struct file *file)
{
	return BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;
}
