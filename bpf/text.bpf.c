/*
 * Copies kernel code for the c2c view, since /proc/kcore is often absent. The program has no hook:
 * user space sets `address` and `size`, runs it with BPF_PROG_TEST_RUN and reads `bytes`. It
 * returns 0 on success.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include <stdint.h>

char LICENSE[] SEC("license") = "GPL";

uint64_t address;
uint32_t size;
uint8_t bytes[2048];

SEC("raw_tp")
int copy_text(void *context)
{
	uint64_t wanted = size;

	return wanted > sizeof(bytes) ||
	       bpf_probe_read_kernel(bytes, wanted, (const void *)address);
}
