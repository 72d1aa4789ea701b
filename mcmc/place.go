package mcmc

import (
	"math"
	"math/bits"
)

// A timeIndex finds the interval that holds a time. The leading bits of a float
// are nearly its logarithm, which suits times that crowd towards zero.
type timeIndex struct {
	times  []float64
	shift  uint
	origin int64
	first  []int32 // for each bucket, the first rank that may lie in it
}

// indexedOctaves is how far below the root, beyond log₂(tips), buckets reach.
const indexedOctaves = 5

func newTimeIndex(times []float64) timeIndex {
	const mantissa = 52
	log := bits.Len(uint(len(times)))
	fine := max(log-2, 2)
	return timeIndex{times: times, shift: uint(mantissa - fine), first: make([]int32, (log+indexedOctaves)<<fine+1)}
}

func (x *timeIndex) bucket(t float64) int64 {
	return max(int64(math.Float64bits(t)>>(x.shift&63))-x.origin, 0)
}

func (x *timeIndex) rebuild() {
	x.origin = 0
	x.origin = x.bucket(x.times[len(x.times)-1]) - int64(len(x.first)-2)
	clear(x.first)
	for j, t := range x.times {
		x.first[x.bucket(t)+1] = int32(j + 1)
	}
	passed := int32(0)
	for b, j := range x.first {
		passed = max(passed, j)
		x.first[b] = passed
	}
}

// interval returns the first rank whose time is at least t, which must exist.
func (x *timeIndex) interval(t float64) int32 {
	j := x.first[x.bucket(t)]
	for x.times[j] < t {
		j++
	}
	return j
}

// placeMutations puts each mutation at a uniform place on its branch, and keeps
// only the count in each interval and the outermost intervals on each branch.
// Unrooted, the two branches under the root are one, which redraws their split.
func (u *unfolding) placeMutations(counts []int32) {
	nodes, entry, exit := u.nodes, u.entry, u.exit
	u.index.rebuild()
	clear(counts)
	clear(entry[u.tips:])
	for tip := range u.tips {
		entry[tip] = nodes[tip].rank + 1
	}
	for v := range exit {
		exit[v] = u.tips - 1
	}

	root := &nodes[u.root()]
	left, right := &nodes[root.child[0]], &nodes[root.child[1]]
	leftLength := root.time - left.time
	joint, jointLength := int32(-1), leftLength+root.time-right.time
	if !u.rooted {
		joint, left.mutations, right.mutations = left.parent, 0, 0
	}

	rng, index := *u.rng, &u.index
	for i, v := range u.branch {
		x := &nodes[v]
		parent := &nodes[x.parent]
		depth := rng.uniform() * (parent.time - x.time)
		if x.parent == joint {
			v, depth = root.child[0], rng.uniform()*jointLength
			if depth >= leftLength {
				v, depth = root.child[1], depth-leftLength
			}
			u.branch[i], x = v, &nodes[v]
			x.mutations++
		}
		// Ranks decide where rounding has made times equal.
		j := max(index.interval(max(parent.time-depth, 0)), x.rank+1)
		counts[j]++
		entry[v], exit[v] = max(entry[v], j), min(exit[v], j)
	}
	*u.rng = rng
}
