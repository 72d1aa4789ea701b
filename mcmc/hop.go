package mcmc

import (
	"math"
	"slices"

	"github.com/ramus-phylo/ramus/coalescent"
)

// A hopper moves an old coalescence to another interval and takes its size along,
// so that the sizes in between stay with their times. Unlike the carrier it sums
// out the places of the mutations, which lets a node leave a burst of coalescences
// along a branch that has many. It needs a size for each interval.
type hopper struct {
	*intervals
	tree   *timedTree
	lowest int32 // the lowest rank that hops, at least 1
	sweeps int
}

// newHopper lets the oldest count nodes hop. Small trees have no long bursts, and
// do better without.
func newHopper(iv *intervals, t *timedTree, count int) *hopper {
	return &hopper{iv, t, int32(max(len(t.times)-count, 1)), min(iv.tips/48, 3)}
}

// leastHopSize keeps intervals long enough for their lengths to be recovered from
// the times.
const leastHopSize = 1e-6

// A perch is a place for a coalescence, among the intervals that are left without it.
type perch struct {
	start, length  float64
	younger, older float64 // the sizes before the interval and in it
	rank           int32
}

// run leaves the rates stale. No move needs them before the sizes are updated.
func (h *hopper) run() {
	if slices.Min(h.sizes[h.lowest:]) < leastHopSize {
		return
	}
	for range h.sweeps {
		for v := h.tree.tips; int(v) < len(h.tree.nodes); v++ {
			if x := &h.tree.nodes[v]; x.rank >= h.lowest && x.parent >= 0 {
				h.hop(v)
			}
		}
	}
}

// perch returns the interval of the given rank once the rank without is taken out.
func (h *hopper) perch(rank, without int32) perch {
	below, above := rank-1, rank
	if below >= without {
		below++
	}
	if above >= without {
		above++
	}
	times := h.tree.times
	return perch{times[below], times[above] - times[below], h.sizes[below], h.sizes[above], rank}
}

// odds returns the density of a coalescence there, after a time with the given
// size, over that of proposing it.
func (h *hopper) odds(p perch, time, size float64) odds {
	share := size * size / (size*size + p.younger*p.older)
	k := h.tips - int(p.rank)
	rate := coalescent.EventRate(k, size) - coalescent.EventRate(k-1, p.older)
	return odds{p.length / (size * share * (1 - share)), size/p.younger + p.older/size - p.older/p.younger + rate*(time-p.start)}
}

func (h *hopper) hop(v int32) {
	t, rng := h.tree, h.tree.rng
	x := &t.nodes[v]
	a, b, parent := &t.nodes[x.child[0]], &t.nodes[x.child[1]], &t.nodes[x.parent]
	j, lo := x.rank, max(a.rank+1, b.rank+1, h.lowest)
	offset, rest := pick(rng.Uint64(), parent.rank-lo)
	i := lo + offset
	from, to := h.perch(j, j), h.perch(i, j)
	time, u := to.start+fraction(rest)*to.length, rng.uniform()
	size := math.Sqrt(to.younger * to.older * u / (1 - u))
	if size < leastHopSize || !allowed(size) {
		return
	}
	before, after := h.odds(from, x.time, h.sizes[j]), h.odds(to, time, size)
	passed := 0.0 // the cost of one more lineage in the intervals between
	for rank := min(i, j); rank < max(i, j); rank++ {
		p := h.perch(rank, j)
		passed += p.length * (1 + float64(h.tips-int(rank)-1)/p.older)
	}
	o := odds{after.factor / before.factor, after.cost - before.cost + math.Copysign(passed, float64(i-j))}
	o = o.times((time-a.time)/(x.time-a.time), a.mutations).times((time-b.time)/(x.time-b.time), b.mutations)
	if !rng.accept(o.times((parent.time-time)/(parent.time-x.time), x.mutations)) {
		return
	}
	if i > j {
		copy(h.sizes[j:i], h.sizes[j+1:])
	} else {
		copy(h.sizes[i+1:], h.sizes[i:j])
	}
	h.sizes[i] = size
	t.reposition(v, i, time)
}
