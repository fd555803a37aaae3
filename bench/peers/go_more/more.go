// Further workloads, which overlay.json adds to the program in ../go. bench/weft/mixed.cpp and latency.cpp describe them.
package main

import (
	"bytes"
	"fmt"
	"maps"
	"net"
	"os/exec"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

func init() {
	maps.Copy(workloads, map[string]workload{
		"words":   {3_000_000, words},
		"bulk":    {3_000_000, bulk},
		"owned":   {3_000_000, owned},
		"wide":    {300_000, wide},
		"timers":  {1_000_000, timers},
		"readers": {10_000_000, readers},
		"vector":  {10_000_000, vector},
		"threads": {1_000_000, threads},
		"http":    {2_000, http},
		"prompt":  {2_000, prompt},
		"fair":    {200, fair},
	})
}

func nextRandom(state *uint64) int {
	*state = *state*6364136223846793005 + 1442695040888963407
	return int(*state >> 33)
}

func inParallel(workers int, body func(worker int)) {
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() { body(w) })
	}
	wg.Wait()
}

func words(n int) {
	perOp(n, func() {
		inParallel(4, func(w int) {
			counts, random, total := map[string]int{}, uint64(w+1), 0
			for range n / 4 {
				counts["word-"+strconv.Itoa(nextRandom(&random)%(n/40+1))]++
			}
			for _, count := range counts {
				total += count
			}
			check(total == n/4, "every word was counted")
		})
	})
}

func stream[T any](n int, wrap func(int) T, unwrap func(T) int) {
	ch, sum := make(chan T, 64), 0
	perOp(n, func() {
		go func() {
			for i := range n {
				ch <- wrap(i)
			}
			close(ch)
		}()
		for v := range ch {
			sum += unwrap(v)
		}
	})
	check(sum == sumBelow(n), "every value arrived once")
}

func bulk(n int) {
	stream(n, func(i int) [64]int { return [64]int{63: i} }, func(v [64]int) int { return v[63] })
}

func owned(n int) { stream(n, func(i int) *int { return &i }, func(v *int) int { return *v }) }

func wide(n int) {
	cases := make([]reflect.SelectCase, 64)
	for i := range cases {
		ch := make(chan int, 4)
		cases[i] = reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ch)}
		go func() {
			for range n / 64 {
				ch <- 1
			}
		}()
	}
	perOp(n, func() {
		for sum := 0; sum < n/64*64; {
			_, v, _ := reflect.Select(cases)
			sum += int(v.Int())
		}
	})
}

func timers(n int) {
	var fired sync.WaitGroup
	perOp(n, func() {
		inParallel(4, func(w int) {
			armed, random := make([]*time.Timer, n/4), uint64(w+1)
			for i := range armed {
				fired.Add(1)
				armed[i] = time.AfterFunc(time.Hour+time.Duration(nextRandom(&random)), fired.Done)
			}
			for i, timer := range armed {
				if i%10 == 0 {
					timer.Reset(0)
				} else {
					check(timer.Stop(), "it was still armed")
					fired.Done()
				}
			}
		})
		fired.Wait()
	})
}

func readers(n int) {
	var mu sync.RWMutex
	var pair [2]int
	perOp(n, func() {
		inParallel(8, func(int) {
			for i := range n / 8 {
				if i%1000 == 0 {
					mu.Lock()
					pair[0]++
					pair[1]++
					mu.Unlock()
				} else {
					mu.RLock()
					check(pair[0] == pair[1], "no write was seen half done")
					mu.RUnlock()
				}
			}
		})
	})
}

func vector(n int) {
	perOp(n, func() {
		inParallel(4, func(int) {
			for range n / 4000 {
				var items []*int
				for i := range 1000 {
					items = append(items, &i)
				}
				sum := 0
				for _, item := range items {
					sum += *item
				}
				check(sum == sumBelow(1000), "every item is whole")
			}
		})
	})
}

// Go has no plain threads; a goroutine locked to its own is the nearest thing.
func threads(n int) {
	ch, sum := make(chan *int, 128), 0
	perOp(n, func() {
		for range 2 {
			go func() {
				runtime.LockOSThread()
				for i := range n / 2 {
					ch <- &i
				}
			}()
		}
		for range n / 2 * 2 {
			sum += *<-ch
		}
	})
	check(sum == 2*sumBelow(n/2), "every value arrived once")
}

func http(milliseconds int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err == nil, "loopback listens")
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				buf, used := make([]byte, 4096), 0
				for got, err := conn.Read(buf); err == nil && got > 0; got, err = conn.Read(buf[used:]) {
					if used += got; bytes.HasSuffix(buf[:used], []byte("\r\n\r\n")) {
						conn.Write([]byte("HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n"))
						used = 0
					}
				}
			}()
		}
	}()
	out, err := exec.Command("wrk", "-t1", "-c64", fmt.Sprint("-d", (milliseconds+999)/1000), "http://"+listener.Addr().String()).Output()
	_, rest, found := strings.Cut(string(out), "Requests/sec:")
	check(err == nil && found, "wrk ran")
	rate, _ := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	report("time", 1e9/rate, "ns/op")
}

func reportDelays(delays []time.Duration) {
	slices.Sort(delays)
	report("median", delays[len(delays)/2].Seconds()*1e6, "us")
	report("p99", delays[len(delays)*99/100].Seconds()*1e6, "us")
}

func prompt(n int) {
	delays := make([]time.Duration, n)
	for i := range delays {
		var started atomic.Bool
		for until := time.Now().Add(200 * time.Microsecond); time.Now().Before(until); {
		}
		start := time.Now()
		go func() {
			delays[i] = time.Since(start)
			started.Store(true)
		}()
		for !started.Load() {
		}
	}
	reportDelays(delays)
}

func fair(n int) {
	var stop atomic.Bool
	for range 2 * runtime.GOMAXPROCS(0) {
		ping := make(chan int)
		go func() {
			for range ping {
			}
		}()
		go func() {
			for !stop.Load() {
				ping <- 1
			}
			close(ping)
		}()
	}
	delays := make([]time.Duration, n)
	for i := range delays {
		start := time.Now()
		time.Sleep(time.Millisecond)
		delays[i] = time.Since(start) - time.Millisecond
	}
	stop.Store(true)
	reportDelays(delays)
}
