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

// A mover takes a coalescence other than the root through the sorted times to a
// new one. It returns the cost: minus the change in the log density, but for the
// product of length^mutations.
type mover interface {
	move(v int32, to float64) (cost float64)
}

func newSlider(t *timedTree, count int) *slider {
	return &slider{timedTree: t, lowest: int32(max(len(t.times)-count, 0))}
}

// sweep offers each group a shift. The groups depend only on the topology, the
// mutations and the set of sliding nodes, none of which a shift changes. A
// lineage mutates once in the time unit.
func (s *slider) sweep(m mover, unit float64) {
	root := s.root()
	short := int32(s.rng.intN(4))
	for v := s.tips; int(v) < len(s.nodes); v++ {
		if x := &s.nodes[v]; x.rank >= s.lowest && v != root && (x.mutations > short || x.parent == root) {
			s.shift(m, unit*s.gather(v, short))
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
			if x := &s.nodes[v]; v >= s.tips && x.rank >= s.lowest && x.mutations <= short {
				s.group = append(s.group, v)
			} else {
				s.fringe = append(s.fringe, v)
				precision += 1 / float64(x.mutations+1)
			}
		}
	}
	return 3.5 * s.rng.symmetric() / math.Sqrt(precision)
}

func (s *slider) shift(m mover, step float64) {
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
		o.cost += m.move(v, nodes[v].time+step)
	}
	if !s.rng.accept(o) {
		for i, v := range slices.Backward(s.group) {
			m.move(v, s.from[i])
		}
	}
}
