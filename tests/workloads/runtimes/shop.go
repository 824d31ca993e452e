// A Go program with one of several troubles. Usage: shop MODE [ARGUMENT]
// It prints one line once the trouble has begun: "ready", or with `stacks`, the runtime's own.
package main

/*
#include <unistd.h>

__attribute__((noinline)) void wait_in_c(void)
{
	for (;;)
		pause();
}
*/
import "C"

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

type Store struct {
	items map[int]int
	lock  sync.Mutex
	index sync.RWMutex
}

func (store *Store) Get(key int) int {
	store.lock.Lock()
	defer store.lock.Unlock()
	return store.items[key]
}

func (store *Store) Find(key int) int {
	store.index.RLock()
	defer store.index.RUnlock()
	return key
}

func (store *Store) Reload() {
	store.lock.Lock()
	defer store.lock.Unlock()
	time.Sleep(400 * time.Millisecond)
}

// It holds an RWMutex across the sleep, past an early return.
func (store *Store) Reindex() {
	store.index.Lock()
	if len(store.items) > 0 {
		store.index.Unlock()
		return
	}
	time.Sleep(400 * time.Millisecond)
	store.index.Unlock()
}

// These three are in the type's methods, but hold no lock while they wait or run.
func (store *Store) Expire() {
	store.lock.Lock()
	store.index.Lock()
	store.items = nil
	store.index.Unlock()
	store.lock.Unlock()
	time.Sleep(time.Hour)
	store.lock.Lock()
	defer store.lock.Unlock()
}

func (store *Store) AwaitChange() {
	changed := sync.NewCond(&store.lock)
	store.lock.Lock()
	defer store.lock.Unlock()
	changed.Wait()
}

//go:noinline
func (store *Store) Checksum() {
	for end := time.Now().Add(time.Millisecond); time.Now().Before(end); {
	}
}

var journalLock sync.Mutex

func appendToJournal(int) int {
	journalLock.Lock()
	defer journalLock.Unlock()
	return 0
}

func compactJournal() {
	journalLock.Lock()
	defer journalLock.Unlock()
	for end := time.Now().Add(300 * time.Millisecond); time.Now().Before(end); {
	}
}

// One goroutine holds a lock that `waiters` want, among others that only look as if they might.
func crowd(store *Store, kind string, waiters int, idle int) {
	hold, ask := store.Reload, store.Get
	if kind == "rwlock" {
		hold, ask = store.Reindex, store.Find
	} else if kind == "global" {
		hold, ask = compactJournal, appendToJournal
	}
	go store.Expire()
	go store.AwaitChange()
	time.Sleep(50 * time.Millisecond)
	go repeat(0, store.Checksum)
	for i := 0; i < idle; i++ {
		go time.Sleep(time.Hour)
	}
	go repeat(time.Millisecond, hold)
	for i := 0; i < waiters; i++ {
		go repeat(time.Millisecond, func() { ask(0) })
	}
}

func (store *Store) Snapshot(name string) {
	file, _ := os.Create(name)
	syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	file.Close()
}

func repeat(pause time.Duration, body func()) {
	for {
		body()
		time.Sleep(pause)
	}
}

func inlined(wait func()) {
	wait()
}

//go:noinline
func descend(depth int, wait func()) {
	if depth > 0 {
		descend(depth-1, wait)
	}
	inlined(wait)
}

func readPipe() {
	ends := make([]int, 2)
	syscall.Pipe(ends)
	syscall.Read(ends[0], make([]byte, 1))
}

func callC() {
	C.wait_in_c()
}

// The goroutines that are under descend(), by the function of this file that they wait in.
func dump() map[string][][]interface{} {
	text := make([]byte, 1<<20)
	frame := regexp.MustCompile(`(?m)^(\S+)\(.*\)\n\t(\S+):(\d+)`)
	stacks := map[string][][]interface{}{}
	for _, part := range strings.Split(string(text[:runtime.Stack(text, true)]), "\n\n") {
		var frames [][]interface{}
		for _, match := range frame.FindAllStringSubmatch(part, -1) {
			line, _ := strconv.Atoi(match[3])
			frames = append(frames, []interface{}{match[1], path.Base(match[2]), line})
		}
		for _, name := range []string{"readPipe", "callC", "Get", "Find"} {
			if strings.Contains(part, name+"(") {
				stacks[name] = frames
			}
		}
	}
	return stacks
}

func stacks(store *Store) {
	store.lock.Lock()
	store.index.Lock()
	for _, wait := range []func(){readPipe, callC, func() { store.Get(0) }, func() { store.Find(0) }} {
		go descend(10, wait)
	}
	var last, now []byte
	for ; now == nil || string(last) != string(now); time.Sleep(50 * time.Millisecond) {
		last = now
		now, _ = json.Marshal(dump())
	}
	fmt.Println(string(now))
}

// Its stack grows, it collects, and it reads the clock in the vdso.
func churn(store *Store, done chan bool) {
	descend(30, func() {
		for end := time.Now().Add(20 * time.Microsecond); time.Now().Before(end); {
			store.items = map[int]int{store.Get(0): len(make([]byte, 1<<12, len(os.Args)<<12))}
		}
	})
	done <- true
}

func main() {
	store := &Store{}
	switch os.Args[1] {
	case "mutex":
		go repeat(10*time.Millisecond, store.Reload)
		for i := 0; i < 16; i++ {
			go repeat(time.Millisecond, func() { store.Get(0) })
		}
	case "crowd":
		waiters, _ := strconv.Atoi(os.Args[3])
		idle, _ := strconv.Atoi(os.Args[4])
		crowd(store, os.Args[2], waiters, idle)
	case "blocking_call":
		go store.Snapshot(os.Args[2])
	case "healthy":
		listener, _ := net.Listen("tcp", "127.0.0.1:"+os.Args[2])
		go http.Serve(listener, http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
			json.NewEncoder(reply).Encode(store.Get(0) + store.Find(1))
		}))
	case "churn":
		done := make(chan bool)
		go repeat(0, func() {
			go churn(store, done)
			<-done
		})
	case "stacks":
		stacks(store)
	}
	fmt.Println("ready")
	time.Sleep(1000 * time.Second)
}
