package tree_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/tree"
)

func TestNeighborJoiningRecoversAdditiveTrees(t *testing.T) {
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		want := drawTree(t, 1)
		names, distances := want.TipNames(), tipDistances(want)
		got, err := tree.NeighborJoining(ctx, names, func(i, j int) float64 { return distances[[2]string{names[i], names[j]}] })
		check(t, errors.Join(err, got.CheckLengths()))
		wantDistances(t, got, want, 1e-12)
		for i, name := range names {
			if got.Nodes[i].Label != name {
				t.Fatalf("node %d is %q, not %q", i, got.Nodes[i].Label, name)
			}
		}
	})
}

// textbookJoining searches all pairs at every step, and returns Newick.
func textbookJoining(names []string, d [][]float64) string {
	names = slices.Clone(names)
	for len(names) > 3 {
		sums := make([]float64, len(d))
		for i := range d {
			for _, x := range d[i] {
				sums[i] += x
			}
		}
		a, b, best := 0, 0, math.Inf(1)
		for j := range d {
			for i := range j {
				if q := float64(len(d)-2)*d[i][j] - sums[i] - sums[j]; q < best {
					a, b, best = i, j, q
				}
			}
		}
		dab := d[a][b]
		for k := range d {
			d[a][k] = (d[a][k] + d[b][k] - dab) / 2
			d[k][a] = d[a][k]
		}
		d[a][a], names[a] = 0, "("+names[a]+","+names[b]+")"
		d, names = slices.Delete(d, b, b+1), slices.Delete(names, b, b+1)
		for k := range d {
			d[k] = slices.Delete(d[k], b, b+1)
		}
	}
	return "(" + strings.Join(names, ",") + ");"
}

func numberedNames(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint("t", i)
	}
	return names
}

func TestNeighborJoiningMatchesTheTextbookSearch(t *testing.T) {
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 3))
		n := 4 + rng.IntN(80)
		treelike := treeDistances(rng, n)
		noise := []float64{0.01, 1, 100}[seed%3]
		d := make([][]float64, n)
		for i := range d {
			d[i] = make([]float64, n)
			for j := range i {
				d[i][j] = treelike(i, j) + noise*rng.ExpFloat64()
				d[j][i] = d[i][j]
			}
		}
		names := numberedNames(n)
		got, err := tree.NeighborJoining(t.Context(), names, func(i, j int) float64 { return d[i][j] })
		check(t, errors.Join(err, got.CheckLengths()))
		want := parse(t, textbookJoining(names, d))
		if !slices.Equal(slices.Sorted(slices.Values(splits(got))), slices.Sorted(slices.Values(splits(want)))) {
			t.Fatalf("seed %d: got %v\nwant %v", seed, got, want)
		}
	}
}

func TestNeighborJoiningErrors(t *testing.T) {
	for _, bad := range []float64{-1, math.NaN(), math.Inf(1)} {
		_, err := tree.NeighborJoining(t.Context(), []string{"a", "b"}, func(_, _ int) float64 { return bad })
		wantError(t, err, `between "a" and "b"`)
	}
	_, err := tree.NeighborJoining(t.Context(), nil, nil)
	wantError(t, err, "no tips")
	_, err = tree.NeighborJoining(t.Context(), make([]string, tree.MaxJoinTips+1), nil)
	wantError(t, err, "more than the 50000")
	ctx, cancel := context.WithCancel(t.Context())
	_, err = tree.NeighborJoining(ctx, numberedNames(5), func(i, _ int) float64 {
		if i == 4 {
			cancel()
		}
		return 1
	})
	if cancel(); !errors.Is(err, context.Canceled) {
		t.Errorf("a canceled call gives %v", err)
	}
}

// treeDistances returns the path lengths of a random tree, whose parents have
// higher indices than their children.
func treeDistances(rng *rand.Rand, n int) func(i, j int) float64 {
	t := randomTree(rng, n, binary)
	parents, depths := t.Parents(), t.Depths()
	return func(i, j int) float64 {
		a, b := i, j
		for a != b {
			a, b = parents[min(a, b)], max(a, b)
		}
		return depths[i] + depths[j] - 2*depths[a]
	}
}

func BenchmarkNeighborJoining(b *testing.B) {
	const n = 5000
	rng := rand.New(rand.NewPCG(1, 2))
	treelike := treeDistances(rng, n)
	for _, c := range []struct {
		name     string
		distance func(i, j int) float64
	}{
		{"noisy tree", func(i, j int) float64 { return treelike(i, j) * (1 + 0.1*rng.Float64()) }},
		{"many identical", func(i, j int) float64 { return treelike(i%50, j%50) }},
		{"star", func(_, _ int) float64 { return 0.3 }},
		{"noise", func(_, _ int) float64 { return rng.Float64() }},
	} {
		b.Run(c.name, func(b *testing.B) {
			d := make([]float64, 0, n*(n-1)/2)
			for i := range n {
				for j := range i {
					d = append(d, c.distance(i, j))
				}
			}
			for b.Loop() {
				_, err := tree.NeighborJoining(b.Context(), numberedNames(n), func(i, j int) float64 { return d[i*(i-1)/2+j] })
				check(b, err)
			}
		})
	}
}
