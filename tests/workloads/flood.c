/* flood MILLISECONDS [THREADS]: sends UDP to itself over loopback. */
#include <arpa/inet.h>
#include <sys/socket.h>

#include "workload.h"

static int fd;
static long end;

static void *send_and_receive(void *unused)
{
	for (char bytes[64] = ""; now_ns() < end;) {
		send(fd, bytes, sizeof(bytes), 0);
		recv(fd, bytes, sizeof(bytes), MSG_DONTWAIT);
	}
	return unused;
}

int main(int count, char **words)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);

	fd = socket(AF_INET, SOCK_DGRAM, 0);
	CHECK(!bind(fd, (void *)&address, size) && !getsockname(fd, (void *)&address, &size) &&
	      !connect(fd, (void *)&address, size));
	end = now_ns() + argument(count, words, 1) * 1000000;
	for (long i = count > 2 ? argument(count, words, 2) : 1; i > 1; i--)
		start_thread(send_and_receive, NULL);
	send_and_receive(NULL);
	return 0;
}
