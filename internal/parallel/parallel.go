// Package parallel spreads numbered tasks over goroutines.
package parallel

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// Workers returns how many goroutines [For] uses for n tasks when threads are
// asked for. Zero or fewer threads means every core.
func Workers(threads, n int) int {
	if threads <= 0 {
		threads = runtime.GOMAXPROCS(0)
	}
	return max(1, min(threads, n))
}

// For calls do for each task in [0, n), handing tasks out in order. The worker
// argument, below Workers(threads, n), indexes the caller's scratch memory.
//
// It stops at the first failure or when ctx ends. Of several errors it returns
// that of the lowest task, so the outcome does not depend on threads. For the
// same reason callers keep one result per task and add them in task order.
func For(ctx context.Context, threads, n int, do func(worker, task int) error) error {
	var (
		next     atomic.Int64
		mu       sync.Mutex
		failed   = n
		firstErr error
	)
	work := func(worker int) {
		for {
			task := int(next.Add(1) - 1)
			if task >= n {
				return
			}
			err := ctx.Err()
			if err == nil {
				err = do(worker, task)
			}
			if err != nil {
				next.Store(int64(n))
				mu.Lock()
				if task < failed {
					failed, firstErr = task, err
				}
				mu.Unlock()
				return
			}
		}
	}
	var wg sync.WaitGroup
	for worker := 1; worker < Workers(threads, n); worker++ {
		wg.Go(func() { work(worker) })
	}
	work(0)
	wg.Wait()
	return firstErr
}
