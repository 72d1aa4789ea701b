package kmer

import "testing"

func TestDistance(t *testing.T) {
	// With 20 states and these lengths, words have two letters.
	sets := New([][]uint16{
		{0, 1, 2, 3, 4, 5, 6, 7, 8},
		{0, 1, 2, 3, 4, 5, 6, 7, 8},
		{0, 1, 2, 3, 4, 15, 16, 17, 18},
		{0, 1, 2, 3, 4, 99, 5, 99, 6},
		{},
		{},
	}, 20)
	for j, want := range []float32{0, 0, 0.5, 1.0 / 3, 1} {
		if got := sets.Distance(0, j); got != want {
			t.Errorf("distance to %d is %v, want %v", j, got, want)
		}
	}
	if got := sets.Distance(4, 5); got != 0 {
		t.Errorf("empty sequences are %v apart", got)
	}
}
