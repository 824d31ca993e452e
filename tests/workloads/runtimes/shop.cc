// A C++ program whose threads fight over the allocator, or over their memory map.
// Usage: shop malloc|mmap
#include <cstdio>
#include <cstring>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include <sys/mman.h>

using message = std::map<std::string, std::vector<std::string>>;

__attribute__((noinline)) static size_t parse_message()
{
	message fields;

	for (int i = 0; i < 50; i++)
		fields[std::string(1500, static_cast<char>('a' + i))].emplace_back(2000, 'x');
	return fields.size();
}

__attribute__((noinline)) static size_t decode_image()
{
	const size_t size = 8 << 20;
	void *pixels = mmap(nullptr, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	return size + static_cast<size_t>(munmap(pixels, size));
}

int main(int, char **arguments)
{
	auto *work = std::strcmp(arguments[1], "malloc") ? decode_image : parse_message;
	std::vector<std::thread> threads;

	threads.reserve(8);
	for (int i = 0; i < 8; i++) {
		threads.emplace_back([work] {
			while (work())
				continue;
		});
	}
	std::puts("ready");
	std::fflush(stdout);
	threads[0].join();
}
