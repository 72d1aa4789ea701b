package parallel

import (
	"context"
	"errors"
	"fmt"
	"testing"
)

func TestForRunsEachTaskOnce(t *testing.T) {
	for _, threads := range []int{0, 1, 3, 200} {
		runs := make([]int, 100)
		err := For(t.Context(), threads, len(runs), func(worker, task int) error {
			if worker >= Workers(threads, len(runs)) {
				return fmt.Errorf("worker %d is out of range", worker)
			}
			runs[task]++
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		for task, n := range runs {
			if n != 1 {
				t.Errorf("threads %d: task %d ran %d times", threads, task, n)
			}
		}
	}
}

func TestForReturnsTheLowestFailure(t *testing.T) {
	err := For(t.Context(), 8, 1000, func(_, task int) error {
		if task >= 40 {
			return fmt.Errorf("task %d", task)
		}
		return nil
	})
	if err == nil || err.Error() != "task 40" {
		t.Errorf("got %v, want task 40", err)
	}
}

func TestForStopsWhenCanceled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ran := 0
	err := For(ctx, 1, 10, func(_, _ int) error {
		ran++
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) || ran != 1 {
		t.Errorf("ran %d tasks and got %v", ran, err)
	}
}
