// Fifty workers that share 400 empty tasks a second, until it is killed.
// Half of them have a thread of their own.
package main

import (
	"fmt"
	"runtime"
	"time"
)

func work(tasks <-chan int, hasOwnThread bool) {
	if hasOwnThread {
		runtime.LockOSThread()
	}
	for range tasks {
	}
}

func main() {
	tasks := make(chan int)
	for i := 0; i < 50; i++ {
		go work(tasks, i%2 == 0)
	}
	for task := 0; ; task++ {
		tasks <- task
		time.Sleep(2500 * time.Microsecond)
		if task == 100 {
			fmt.Println("ready")
		}
	}
}
