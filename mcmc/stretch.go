package mcmc

import (
	"math"
	"slices"

	"github.com/ramus-phylo/ramus/coalescent"
)

// A stretcher multiplies the height of every coalescence above its higher child.
// That scales a tree as far as dated tips allow, and never breaks it.
type stretcher struct {
	byNode []float64 // the new times
	order  []timedNode
}

type timedNode struct {
	time float64
	node int32
}

func newStretcher(t *timedTree) stretcher {
	return stretcher{make([]float64, len(t.nodes)), make([]timedNode, len(t.times))}
}

// raise gives the coalescences their new times and order, once the tips have theirs
// in byNode. It returns the odds of the mutations.
func (s *stretcher) raise(t *timedTree, f float64) odds {
	nodes, now, o := t.nodes, s.byNode, odds{factor: 1}
	for j, v := range t.byRank {
		x := &nodes[v]
		a, b := x.child[0], x.child[1]
		now[v] = max(now[a], now[b]) + f*(x.time-max(nodes[a].time, nodes[b].time))
		s.order[j] = timedNode{now[v], v}
		for _, child := range x.child {
			if y := &nodes[child]; y.mutations > 0 {
				o = o.times((now[v]-now[child])/(x.time-y.time), y.mutations)
			}
		}
	}
	// The old ranks keep a parent above its child where rounding has made them equal.
	slices.SortFunc(s.order, func(a, b timedNode) int {
		switch {
		case a.time < b.time:
			return -1
		case a.time > b.time:
			return 1
		}
		return int(nodes[a.node].rank - nodes[b.node].rank)
	})
	return o
}

// apply gives t the times of the last raise.
func (s *stretcher) apply(t *timedTree) {
	for j, x := range s.order {
		t.byRank[j], t.times[j], t.nodes[x.node].rank, t.nodes[x.node].time = x.node, x.time, int32(j), x.time
	}
}

// stretch moves along the ridge on which a longer tree, a lower rate and larger
// sizes explain the data equally well. The rate keeps the expected number of
// mutations, and the sizes of a field that of coalescences.
func (d *dater) stretch() {
	step, s := d.anyStep()/2, &d.stretcher
	for tip := range d.tips {
		s.byNode[tip] = d.nodes[tip].time
	}
	o := s.raise(d.timedTree, math.Exp(step))
	for j, x := range s.order {
		d.otherTimes[j] = x.time
	}
	intervals := float64(len(d.times))
	o.cost -= intervals * step // the Jacobian

	rate, before, after := d.rate, d.length(d.times), d.length(d.otherTimes)
	if d.knownRate == 0 {
		change := math.Log(before / after)
		rate *= before / after
		o.cost += d.ratePrior.cost(math.Log(d.rate), change) - float64(len(d.branch))*change
	} else {
		o.cost += rate * (after - before)
	}

	copy(d.otherX, d.x)
	if !d.fixed {
		d.shiftOtherSizes(step)
	}
	if !(after < maxTime) || !d.buildOther(d.otherTimes) {
		return
	}
	old, proposed := d.line.energy(), d.otherLine.energy()
	if d.field != nil {
		shift := math.Log(proposed.exposure / old.exposure)
		d.shiftOtherSizes(shift)
		proposed = proposed.shifted(shift, intervals)
	}
	o.cost += proposed.total() - old.total() + d.priorCost()
	if d.rng.accept(o) && d.buildOther(d.otherTimes) {
		s.apply(d.timedTree)
		d.rankTips()
		d.adoptOther()
		d.rate = rate
	}
}

func (d *dater) shiftOtherSizes(by float64) {
	for i := range d.numSizes {
		d.otherX[i] += by
	}
}

// warp is the move of a warper, for explicit times: it stretches some groups of a
// Skyline and shrinks the next by as much, each with its size. It matters where
// many tips have one age, as the modern ones beside ancient DNA do.
func (d *dater) warp(groups *coalescent.Skyline) {
	join, width := 1+d.rng.intN(d.numSizes-1), 1<<d.rng.intN(2)
	first, last := max(join-width, 0), min(join+width, d.numSizes)-1
	lo, _ := groups.Group(first)
	mid, _ := groups.Group(join)
	_, hi := groups.Group(last)
	start, middle, end := d.line.ages[0], d.times[mid-1], d.times[hi-1]
	if lo > 0 {
		start = d.times[lo-1]
	}
	step := d.anyStep()
	tilt := math.Exp(step)
	g := (end - start) / (tilt*(middle-start) + end - middle)
	f, logG := tilt*g, math.Log(g)

	times := d.otherTimes
	copy(times, d.times)
	for j := lo; j < hi-1; j++ {
		times[j] = min(start+f*(min(times[j], middle)-start)+g*max(times[j]-middle, 0), end)
	}
	o := d.mutationOdds(lo, hi-1)
	if !(o.factor > 0 && o.cost < math.Inf(1)) {
		return
	}
	copy(d.otherX, d.x)
	for i := first; i <= last; i++ {
		if d.otherX[i] += logG; i < join {
			d.otherX[i] += step
		}
	}
	if !d.buildOther(times) {
		return
	}
	o.cost += d.rate*(d.length(times)-d.length(d.times)) - float64(mid-lo)*step - float64(hi-lo)*logG
	if o.cost += d.otherLine.energy().total() - d.line.energy().total() + d.priorCost(); d.rng.accept(o) {
		d.adoptOther()
		d.setTimes(lo, hi)
		d.rankTips()
	}
}

// mutationOdds are those of otherTimes, which differ only for the ranks from lo up
// to but not including hi. They are 0 if a tip would be above its parent.
func (d *dater) mutationOdds(lo, hi int) odds {
	o, times := odds{factor: 1}, d.otherTimes
	for j := lo; j < hi; j++ {
		x := &d.nodes[d.byRank[j]]
		for _, child := range x.child {
			y := &d.nodes[child]
			below := y.time
			if child >= d.tips {
				below = times[y.rank]
			}
			if !(times[j] >= below) {
				return odds{}
			}
			o = o.times((times[j]-below)/(x.time-y.time), y.mutations)
		}
		if x.parent >= 0 && int(d.nodes[x.parent].rank) >= hi {
			above := d.nodes[x.parent].time
			o = o.times((above-times[j])/(above-x.time), x.mutations)
		}
	}
	return o
}
