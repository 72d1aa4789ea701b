package fastcherries

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestDistanceCountsColumnByColumn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		states, columns := rapid.SampledFrom([]int{2, 20, 64}).Draw(t, "states"), rapid.IntRange(0, 40).Draw(t, "columns")
		row := rapid.SliceOfN(rapid.OneOf(rapid.Uint16Range(0, uint16(states)), rapid.Just(uint16(0xffff))), columns, columns)
		x, y := row.Draw(t, "x"), row.Draw(t, "y")
		shared, differ, want := 0.0, 0.0, 1.0
		for j := range x {
			if int(x[j]) < states && int(y[j]) < states {
				if shared++; x[j] != y[j] {
					differ++
				}
				want = differ / shared
			}
		}
		if got := NewPairer([][]uint16{x, y}, states).Distance(0, 1); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestPairsAreDisjointAndLeaveAtMostOneRow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(rapid.SliceOfN(rapid.Uint16Range(0, 2), 4, 4), 1, 60).Draw(t, "rows")
		p := NewPairer(rows, 2)
		p.Small = rapid.IntRange(0, 8).Draw(t, "small")
		p.Finish = func(group []int) (pairs [][2]int) {
			for ; len(group) >= 2; group = group[2:] {
				pairs = append(pairs, [2]int(group))
			}
			return pairs
		}
		pairs, err := p.Pair(context.Background(), rand.New(rand.NewPCG(1, 1)))
		used := map[int]bool{}
		for _, pair := range pairs {
			used[pair[0]], used[pair[1]] = true, true
		}
		withResidues := slices.DeleteFunc(rows, func(row []uint16) bool { return slices.Min(row) == 2 })
		if err != nil || len(pairs) != len(withResidues)/2 || len(used) != 2*len(pairs) {
			t.Fatalf("got %v and %v", pairs, err)
		}
	})
}

func TestPairFindsTheSistersOfABalancedTree(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	rows := [][]uint16{make([]uint16, 3000)}
	for range 6 {
		var next [][]uint16
		for _, parent := range rows {
			for range 2 {
				child := slices.Clone(parent)
				for range 100 {
					child[rng.IntN(len(child))] = uint16(rng.IntN(20))
				}
				next = append(next, child)
			}
		}
		rows = next
	}
	pairs, err := NewPairer(rows, 20).Pair(t.Context(), rng)
	if err != nil || len(pairs) != 32 || slices.ContainsFunc(pairs, func(p [2]int) bool { return p[0]/2 != p[1]/2 }) {
		t.Errorf("got %v and %v", pairs, err)
	}
}

// Rows that are all equally far apart peel off one at a time, unless the depth
// is bounded.
func TestEquidistantRowsAreSplitInHalves(t *testing.T) {
	rows := make([][]uint16, 300)
	for i := range rows {
		rows[i] = make([]uint16, len(rows))
		rows[i][i] = 1
	}
	p, groups := NewPairer(rows, 2), 0
	p.Small, p.Finish = 64, func([]int) [][2]int { groups++; return nil }
	if _, err := p.Pair(t.Context(), rand.New(rand.NewPCG(1, 1))); err != nil || groups < 4 {
		t.Errorf("%d groups, error %v", groups, err)
	}
}
