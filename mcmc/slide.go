package mcmc

import (
	"math"
	"slices"
)

// A slider moves the oldest coalescences in time, where branches are long and
// full of mutations and the other moves take small steps. Nodes that are joined
// by short branches move together.
type slider struct {
	*timedTree
	lowest int32 // the lowest rank that slides
	group  []int32
	fringe []int32
	from   []float64
}

// stiffestRate is the event rate past which an interval is too short for its
// length to be recovered from the times.
const stiffestRate = 1e9

func newSlider(t *timedTree, count int) *slider {
	return &slider{timedTree: t, lowest: int32(max(len(t.times)-count, 0))}
}

// sweep offers each group a shift. The groups depend only on the topology, the
// mutations and the set of sliding nodes, none of which a shift changes.
func (s *slider) sweep(rates []float64) {
	if slices.Max(rates[s.lowest:]) > stiffestRate {
		return
	}
	root := s.root()
	short := int32(s.rng.intN(4))
	for v := s.tips; int(v) < len(s.nodes); v++ {
		if x := &s.nodes[v]; x.rank >= s.lowest && v != root && (x.mutations > short || x.parent == root) {
			s.shift(s.gather(v, short), rates)
		}
	}
}

// gather lists in group, parents first, the nodes tied to top by branches of at
// most short mutations, and in fringe their other children. It returns a step of
// the size that the branches around the group allow.
func (s *slider) gather(top, short int32) float64 {
	s.group, s.fringe = append(s.group[:0], top), s.fringe[:0]
	precision := 1 / float64(s.nodes[top].mutations+1)
	for i := 0; i < len(s.group); i++ {
		for _, v := range s.nodes[s.group[i]].child {
			if x := &s.nodes[v]; x.rank >= s.lowest && x.mutations <= short {
				s.group = append(s.group, v)
			} else {
				s.fringe = append(s.fringe, v)
				precision += 1 / float64(x.mutations+1)
			}
		}
	}
	return 3.5 * s.rng.symmetric() / math.Sqrt(precision)
}

func (s *slider) shift(step float64, rates []float64) {
	nodes := s.nodes
	top := &nodes[s.group[0]]
	room := nodes[top.parent].time - top.time
	if step >= room {
		return
	}
	floor := 0.0
	if s.lowest > 0 {
		floor = s.times[s.lowest-1]
	}
	o := odds{factor: 1}.times(1-step/room, top.mutations)
	for _, v := range s.fringe {
		x := &nodes[v]
		above := nodes[x.parent].time
		if above+step <= max(x.time, floor) {
			return
		}
		o = o.times(1+step/(above-x.time), x.mutations)
	}
	// The members in front go first, so that none has to pass its own kin.
	if step < 0 {
		slices.Reverse(s.group)
	}
	s.from = s.from[:0]
	for _, v := range s.group {
		s.from = append(s.from, nodes[v].time)
		o.cost += s.move(v, nodes[v].time+step, rates)
	}
	if !s.rng.accept(o) {
		for i, v := range slices.Backward(s.group) {
			s.move(v, s.from[i], rates)
		}
	}
}

// move takes v, which is not the root, through the sorted times to a new one. It
// returns the change in the sum over intervals of rate × length.
func (s *slider) move(v int32, to float64, rates []float64) (change float64) {
	nodes, times, byRank := s.nodes, s.times, s.byRank
	j, at := nodes[v].rank, nodes[v].time
	for {
		next := j + 1
		if times[next] >= to {
			if next = j - 1; next < 0 || times[next] <= to {
				break
			}
		}
		change += (rates[j] - rates[j+1]) * (times[next] - at)
		at = times[next]
		byRank[j], times[j], nodes[byRank[next]].rank = byRank[next], at, j
		j = next
	}
	byRank[j], times[j], nodes[v].rank, nodes[v].time = v, to, j, to
	return change + (rates[j]-rates[j+1])*(to-at)
}
