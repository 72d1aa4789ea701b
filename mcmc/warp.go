package mcmc

import "math"

// A warper stretches one run of intervals and shrinks the next by as much,
// scaling each size with its interval. The places of the mutations are summed
// out, so they do not hold the lengths back as they do in the other moves.
type warper struct {
	*skyline
	tree *timedTree

	// Level j+1 is the coalescence of rank j, and level 0 holds the tips.
	now, proposed []float64
	down, up      branchIndex // mutated branches by their upper and lower level
}

type mutatedBranch struct{ lower, upper, mutations int32 }

// A branchIndex lists branches by level.
type branchIndex struct {
	branches []mutatedBranch
	start    []int32
}

// between returns the branches of the levels strictly between lo and hi.
func (x *branchIndex) between(lo, hi int) []mutatedBranch {
	return x.branches[x.start[lo+1]:x.start[hi]]
}

func newWarper(s *skyline, t *timedTree) *warper {
	n := s.tips
	return &warper{
		skyline: s, tree: t,
		now: make([]float64, n), proposed: make([]float64, n),
		down: branchIndex{make([]mutatedBranch, 2*n), make([]int32, n)},
		up:   branchIndex{make([]mutatedBranch, n), make([]int32, n)},
	}
}

// sweep warps runs of 1, 2, 4, ... groups. It changes lengths and leaves the times
// of the tree to its caller.
func (w *warper) sweep(lengths []float64) {
	// Warps of fewer or more intervals than this gain less than they cost, except
	// that large groups need them in any case.
	const fewest, most, fewGroups = 12, 128, 8
	w.index(lengths)
	groups := w.numGroups()
	for width := 1; width < groups && 2*width <= most; width *= 2 {
		for join := 1 + w.rng.intN(width); join < groups; join += width {
			lo, hi := w.cuts[max(join-width, 0)], w.cuts[min(join+width, groups)]
			if (hi-lo >= fewest || 2*width >= groups) && (hi-lo <= most || width <= fewGroups) {
				w.warp(lengths, lo, w.cuts[join], hi)
			}
		}
	}
	w.ramp(lengths) // last, as it leaves the index stale
}

func (w *warper) index(lengths []float64) {
	nodes := w.tree.nodes
	var down, up int32
	for j, v := range w.tree.byRank {
		x, level := &nodes[v], int32(j+1)
		w.now[level] = w.now[j] + lengths[j]
		w.down.start[level], w.up.start[level] = down, up
		// Each branch is written, and then overwritten unless it has mutations.
		for _, child := range x.child {
			y := &nodes[child]
			w.down.branches[down] = mutatedBranch{y.rank + 1, level, y.mutations}
			down += min(y.mutations, 1)
		}
		w.up.branches[up] = mutatedBranch{level, nodes[max(x.parent, 0)].rank + 1, x.mutations}
		up += min(x.mutations, 1)
	}
	copy(w.proposed, w.now)
}

// warp scales the intervals from lo to mid by f and those from mid to hi by g,
// keeping their total. The Jacobian cancels the change in the product of 1/N.
func (w *warper) warp(lengths []float64, lo, mid, hi int) {
	var first, second float64
	for _, d := range lengths[lo:mid] {
		first += d
	}
	for _, d := range lengths[mid:hi] {
		second += d
	}
	moved := w.down.between(lo, hi)
	step := min(1, 10/math.Sqrt(float64(len(moved)+1)))
	tilt := w.rng.multiplier(1+0.2*step, 1+2.7*step)
	g := (first + second) / (tilt*first + second)
	f := tilt * g
	o := w.join(w.join(w.join(odds{factor: 1}, lo, 1, f), mid, f, g), hi, g, 1)

	now, proposed := w.now, w.proposed
	shift := 0.0
	for j := lo; j < hi-1; j++ {
		scale := g
		if j < mid {
			scale = f
		}
		shift += (scale - 1) * lengths[j]
		proposed[j+1] = now[j+1] + shift
		o.cost += shift // a node that rises lengthens two branches and shortens one
	}
	for _, b := range moved {
		o = o.times((proposed[b.upper]-proposed[b.lower])/(now[b.upper]-now[b.lower]), b.mutations)
	}
	for _, b := range w.up.between(lo, hi) {
		if int(b.upper) >= hi {
			o = o.times((now[b.upper]-proposed[b.lower])/(now[b.upper]-now[b.lower]), b.mutations)
		}
	}
	if !w.rng.accept(o) || !w.canScale(lo, mid, f) || !w.canScale(mid, hi, g) {
		copy(proposed[lo:hi], now[lo:hi])
		return
	}
	copy(now[lo:hi], proposed[lo:hi])
	w.scale(lengths, lo, mid, f)
	w.scale(lengths, mid, hi, g)
}

func (w *warper) canScale(lo, hi int, f float64) bool {
	for _, size := range w.sizes[lo:hi] {
		if !allowed(size * f) {
			return false
		}
	}
	return true
}

func (w *warper) scale(lengths []float64, lo, hi int, f float64) {
	for j := lo; j < hi; j++ {
		lengths[j] *= f
		w.sizes[j] *= f
	}
}

// ramp scales the oldest groups, each with its intervals, by a factor that grows or
// falls geometrically towards the root. Where few mutations hold the old sizes, a
// tree that ends in a star and one with a long branch as its outgroup are separate
// modes, and this leads from one to the other in a single step.
func (w *warper) ramp(lengths []float64) {
	first, slope := w.rng.intN(w.numGroups()), math.Exp(0.8*w.rng.symmetric())
	t, now, proposed := w.tree, w.now, w.proposed
	o, f := odds{factor: 1}, 1.0
	for g := first; g < w.numGroups(); g++ {
		o, f = w.join(o, w.cuts[g], f, f*slope), f*slope
		if w.factors[g] = f; !allowed(f * w.sizes[w.cuts[g]]) {
			return
		}
		for j := w.cuts[g]; j < w.cuts[g+1]; j++ {
			proposed[j+1] = proposed[j] + f*lengths[j]
			o.cost += float64(w.tips-j) * (f - 1) * lengths[j]
		}
	}
	o = w.join(o, len(lengths), f, 1)

	top, root := len(lengths), &t.nodes[t.root()]
	for _, b := range w.down.between(w.cuts[first], top) {
		o = o.times((proposed[b.upper]-proposed[b.lower])/(now[b.upper]-now[b.lower]), b.mutations)
	}
	a, b := &t.nodes[root.child[0]], &t.nodes[root.child[1]]
	oldA, oldB := now[top]-now[a.rank+1], now[top]-now[b.rank+1]
	newA, newB := proposed[top]-proposed[a.rank+1], proposed[top]-proposed[b.rank+1]
	if t.rooted {
		o = o.times(newA/oldA, a.mutations).times(newB/oldB, b.mutations)
	} else {
		o = o.times((newA+newB)/(oldA+oldB), a.mutations+b.mutations)
	}
	if !w.rng.accept(o) {
		return
	}
	for g := first; g < w.numGroups(); g++ {
		w.scale(lengths, w.cuts[g], w.cuts[g+1], w.factors[g])
	}
	if !t.rooted {
		t.splitRoot(newA / (newA + newB))
	}
}
