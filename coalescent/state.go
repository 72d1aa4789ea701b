package coalescent

import (
	"math/rand/v2"
	"slices"
)

// An Event is one step back in time: a lineage of genotype From loses a mutation
// and joins genotype To or, if the two are equal, two lineages of it coalesce.
type Event struct {
	From, To int32
	Lineages int32 // of genotype From, just before
}

// Coalesces reports whether the event is a coalescence.
func (e Event) Coalesces() bool { return e.From == e.To }

// Probability returns the event's factor in the probability of a path, with k
// lineages in all and population size N: C(b,2)/(Nλ) for a coalescence among b
// lineages and 1/λ for a mutation, where λ is [EventRate].
func (e Event) Probability(k int, size float64) float64 {
	if e.Coalesces() {
		return pairs(int(e.Lineages)) / (float64(k)*size + pairs(k))
	}
	return 1 / EventRate(k, size)
}

// EventRate returns λ = k + C(k,2)/N, the rate of mutations and coalescences
// together among k lineages in a population of size N.
func EventRate(k int, size float64) float64 { return float64(k) + pairs(k)/size }

func pairs(k int) float64 { return float64(k) * float64(k-1) / 2 }

// A State counts the lineages of each genotype part of the way along a path.
// Whatever events are applied, it never reaches a dead end.
type State struct {
	rooted    bool
	genotypes []census
	lineages  int
	free      int // sum over the genotypes
}

type census struct {
	lineages  int32
	free      int32 // equal to lineages if an event can happen here, else 0
	degree    int32 // neighbors that are still there
	neighbors int32 // their exclusive or, which names the last one left
}

// Start returns the state at the tips.
func (p *Phylogeny) Start() *State {
	s := &State{rooted: p.rooted, genotypes: make([]census, len(p.parent)), lineages: p.NumTips()}
	for _, g := range p.genotype {
		s.genotypes[g].lineages++
	}
	for g := int32(len(p.parent) - 1); g > 0; g-- {
		child, parent := &s.genotypes[g], &s.genotypes[p.parent[g]]
		child.degree++
		parent.degree++
		child.neighbors ^= p.parent[g]
		parent.neighbors ^= g
		s.recount(g)
	}
	s.recount(0)
	return s
}

func (s *State) recount(g int32) {
	c := &s.genotypes[g]
	s.free -= int(c.free)
	c.free = 0
	if c.lineages > 1 || c.degree == 1 && (g != 0 || !s.rooted) {
		c.free = c.lineages
	}
	s.free += int(c.free)
}

// Lineages returns the number of lineages left. A path ends with one.
func (s *State) Lineages() int { return s.lineages }

// Event returns the event that can happen next in genotype g, if there is one.
func (s *State) Event(g int32) (Event, bool) {
	if g < 0 || int(g) >= len(s.genotypes) || s.genotypes[g].free == 0 {
		return Event{}, false
	}
	c := s.genotypes[g]
	if c.lineages > 1 {
		return Event{From: g, To: g, Lineages: c.lineages}, true
	}
	return Event{From: g, To: c.neighbors, Lineages: 1}, true
}

// Apply performs an event that [State.Event] or [State.Propose] has just returned.
func (s *State) Apply(e Event) {
	s.genotypes[e.From].lineages--
	if e.Coalesces() {
		s.lineages--
	} else {
		to := &s.genotypes[e.To]
		to.lineages++
		to.degree--
		to.neighbors ^= e.From
		s.recount(e.To)
	}
	s.recount(e.From)
}

// Propose draws the next event by picking uniformly one of the lineages that can
// take part in one (Stephens and Donnelly 2000). It panics at the end of a path.
func (s *State) Propose(rng *rand.Rand) Event {
	g := 0
	for rest := int32(rng.IntN(s.free)); rest >= s.genotypes[g].free; g++ {
		rest -= s.genotypes[g].free
	}
	e, _ := s.Event(int32(g))
	return e
}

// Proposal returns the probability that [State.Propose] draws the allowed event e.
func (s *State) Proposal(e Event) float64 { return float64(e.Lineages) / float64(s.free) }

// Set makes s a copy of other, reusing its memory.
func (s *State) Set(other *State) {
	room := s.genotypes[:0]
	*s = *other
	room = append(room, other.genotypes...)
	s.genotypes = room
}

// Clone returns a copy of s.
func (s *State) Clone() *State {
	c := *s
	c.genotypes = slices.Clone(s.genotypes)
	return &c
}
