/*
 * A fuzzer for the readers of runtimes, to preload into pxtop. It damages what is read of a real
 * process, and so reaches as far into each reader as a real sample does. With GARBLE_FILE it also
 * damages the large tables that are read from that file.
 *
 * GARBLE is how many words are read for each that is damaged. GARBLE_SEED repeats a run's choices.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define LARGE_TABLE_BYTES 65536

static uint64_t damaged_words;

__attribute__((constructor)) static void begin(void)
{
	const char *seed = getenv("GARBLE_SEED");

	srandom(seed ? (unsigned int)strtoul(seed, NULL, 10) : 1);
}

__attribute__((destructor)) static void end(void)
{
	fprintf(stderr, "garbled %lu words\n", damaged_words);
}

/* A pointer to another object finds more faults than noise does. */
static uint64_t damage(uint64_t word, uint64_t neighbour)
{
	static const uint64_t extremes[] = { 0,		1,	    UINT64_MAX,
					     INT32_MAX, UINT32_MAX, (uint64_t)INT32_MAX << 32,
					     INT64_MAX };

	switch (random() % 4) {
	case 0:
		return extremes[(size_t)random() % (sizeof(extremes) / sizeof(*extremes))];
	case 1:
		return word ^ UINT64_C(1) << random() % 64;
	case 2:
		return word ^ (uint64_t)(random() & 0xff) << random() % 8 * 8;
	default:
		return neighbour;
	}
}

static void garble(void *bytes, size_t size)
{
	const char *setting = getenv("GARBLE");
	size_t period = setting ? strtoul(setting, NULL, 10) : 1000,
	       count = size / sizeof(uint64_t);

	for (size_t i = (size_t)random() % (2 * period); i < count;
	     i += 1 + (size_t)random() % (2 * period)) {
		uint64_t word, neighbour;

		memcpy(&word, (char *)bytes + i * sizeof(word), sizeof(word));
		memcpy(&neighbour, (char *)bytes + (size_t)random() % count * sizeof(word),
		       sizeof(word));
		word = damage(word, neighbour);
		memcpy((char *)bytes + i * sizeof(word), &word, sizeof(word));
		damaged_words++;
	}
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
			 const struct iovec *remote, unsigned long remote_count,
			 unsigned long flags)
{
	__typeof__(&process_vm_readv) real = dlsym(RTLD_NEXT, "process_vm_readv");
	ssize_t size = real(pid, local, local_count, remote, remote_count, flags);

	for (unsigned long i = 0; size > 0 && i < local_count; i++)
		garble(local[i].iov_base, local[i].iov_len);
	return size;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t pread(int fd, void *bytes, size_t count, off_t offset)
{
	__typeof__(&pread) real = dlsym(RTLD_NEXT, "pread");
	const char *path = getenv("GARBLE_FILE");
	ssize_t size = real(fd, bytes, count, offset);
	struct stat wanted, file;

	if (size >= LARGE_TABLE_BYTES && path && !stat(path, &wanted) && !fstat(fd, &file) &&
	    wanted.st_ino == file.st_ino)
		garble(bytes, (size_t)size);
	return size;
}
