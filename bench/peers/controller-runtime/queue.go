package main

import (
	"fmt"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

// timeQueue adds `depth` keys, lets 16 workers drain them, and repeats until `total` keys have passed.
func timeQueue(depth, total int) {
	keys := make([]string, depth)
	for i := range keys {
		keys[i] = fmt.Sprintf("team-%d/object-%d", i%50, i)
	}
	queue := priorityqueue.New[string]("bench") // A named queue reports metrics.
	var pending sync.WaitGroup
	for range 16 {
		go func() {
			for {
				key, _ := queue.Get()
				queue.Done(key)
				pending.Done()
			}
		}()
	}
	passed, began := 0, time.Now()
	for ; passed < total; passed += depth {
		pending.Add(depth)
		for _, key := range keys {
			queue.Add(key)
		}
		pending.Wait()
	}
	fmt.Println("rate", float64(passed)/time.Since(began).Seconds())
}
