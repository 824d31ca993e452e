// Sleeps in a system call, below a goroutine.
package main

import "syscall"

//go:noinline
func block() {
	syscall.Nanosleep(&syscall.Timespec{Nsec: 200_000_000}, nil)
}

func main() {
	block()
}
