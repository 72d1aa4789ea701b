package mcmc

import (
	"math"
	"slices"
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
	if !(after < maxTime) || d.otherLine.load(d.prior, d.otherX) != nil {
		return
	}
	d.otherLine.build(d.otherTimes)
	oldExposure, oldLogSizes := d.line.energy()
	exposure, logSizes := d.otherLine.energy()
	if d.field != nil {
		shift := math.Log(exposure / oldExposure)
		d.shiftOtherSizes(shift)
		exposure, logSizes = oldExposure, logSizes+intervals*shift
	}
	o.cost += exposure + logSizes - oldExposure - oldLogSizes + d.priorCost()
	if !d.rng.accept(o) || d.otherLine.load(d.prior, d.otherX) != nil {
		return
	}
	s.apply(d.timedTree)
	d.rankTips()
	d.adoptOther()
	d.rate = rate
	d.line.build(d.times)
}

func (d *dater) shiftOtherSizes(by float64) {
	for i := range d.numSizes {
		d.otherX[i] += by
	}
}
