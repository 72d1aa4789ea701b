package msa

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
)

// A Pair is two sequences, with X < Y.
type Pair struct{ X, Y int32 }

// AllPairs returns every pair of n sequences, in order.
func AllPairs(n int) []Pair {
	var pairs []Pair
	for x := range int32(n) {
		for y := x + 1; y < int32(n); y++ {
			pairs = append(pairs, Pair{x, y})
		}
	}
	return pairs
}

// SamplePairs returns pairs that connect n sequences, in order: a minimum
// spanning tree under distance, each sequence's near nearest neighbors, and
// random pairs, each with the chance random/n.
func SamplePairs(ctx context.Context, rng *rand.Rand, n, near int, random float64, distance func(x, y int) float32) ([]Pair, error) {
	var pairs []Pair
	add := func(x, y int) { pairs = append(pairs, Pair{int32(min(x, y)), int32(max(x, y))}) }

	type neighbor struct {
		of       int
		distance float32
	}
	nearest := make([][]neighbor, n)
	offer := func(x int, c neighbor) {
		list := nearest[x]
		if len(list) == near && (near == 0 || list[near-1].distance <= c.distance) {
			return
		}
		at, _ := slices.BinarySearchFunc(list, c, func(a, b neighbor) int { return cmp.Compare(a.distance, b.distance) })
		nearest[x] = slices.Insert(list[:min(len(list), near-1)], at, c)
	}
	// Prim's algorithm meets each pair once. The order is random so that, among
	// equal distances, no sequence becomes everyone's neighbor.
	outside, toTree := rng.Perm(n), slices.Repeat([]neighbor{{distance: math.MaxFloat32}}, n)
	for next := 0; len(outside) > 1; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		x := outside[next]
		outside, next = slices.Delete(outside, next, next+1), 0
		for k, y := range outside {
			d := distance(x, y)
			offer(x, neighbor{y, d})
			offer(y, neighbor{x, d})
			if d <= toTree[y].distance {
				toTree[y] = neighbor{x, d}
			}
			if toTree[y].distance < toTree[outside[next]].distance {
				next = k
			}
		}
		add(outside[next], toTree[outside[next]].of)
	}
	for x, list := range nearest {
		for _, y := range list {
			add(x, y.of)
		}
	}
	for range int(random * float64(n-1) / 2) {
		x := rng.IntN(n)
		add(x, (x+1+rng.IntN(n-1))%n)
	}
	slices.SortFunc(pairs, func(a, b Pair) int { return cmp.Or(cmp.Compare(a.X, b.X), cmp.Compare(a.Y, b.Y)) })
	return slices.Compact(pairs), nil
}
