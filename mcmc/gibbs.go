package mcmc

import (
	"math"

	"github.com/ramus-phylo/ramus/coalescent"
)

// A pathMover updates an evolutionary path given the rates of its intervals.
type pathMover interface {
	move()
	ratesChanged()
	countMutations() // into the intervals
	path() coalescent.Path
}

// A pathSampler is the Gibbs sampler of Specht and Palacios (2025): the path given
// the sizes, then the sizes given the path. Times are drawn only for output.
type pathSampler struct {
	*intervals
	rng   *source
	data  *coalescent.Phylogeny
	mover pathMover
	moves int           // in a cycle
	sizer *laplaceSizer // nil if the sizes are fixed
}

func (s *pathSampler) cycle() {
	for range s.moves {
		s.mover.move()
	}
	if s.sizer != nil {
		s.mover.countMutations()
		s.sizer.update()
		s.mover.ratesChanged()
	}
}

func (s *pathSampler) describe(to *Draw) {
	g, err := s.data.Genealogy(s.rng.rand(), s.mover.path(), s.sizes)
	if err != nil {
		panic("mcmc: a move broke the state: " + err.Error())
	}
	to.Genealogy = g
	s.intervals.describe(to)
}

func (s *pathSampler) save(to *chainState) { to.Path, to.Sizes = s.mover.path(), s.sizes }

// A laplaceSizer updates all sizes at once from the Laplace approximation, and
// then by shifts, without which the tails of the posterior are missed.
type laplaceSizer struct {
	*skyline
	laplace  *laplace
	logSizes []float64
}

func newLaplaceSizer(s *skyline) *laplaceSizer {
	return &laplaceSizer{s, newLaplace(s.numGroups()), make([]float64, s.numGroups())}
}

func (s *laplaceSizer) logDensity(q []float64) float64 { return s.groups.LogDensity(q, s.mutations) }

func (s *laplaceSizer) derivatives(gradient, diagonal, off, q []float64) {
	s.groups.Derivatives(gradient, diagonal, off, q, s.mutations)
}

func (s *laplaceSizer) update() {
	s.jump()
	s.shifts()
	s.updateRates()
}

func (s *laplaceSizer) jump() {
	for g := range s.logSizes {
		s.logSizes[g] = math.Log(s.sizes[s.cuts[g]])
	}
	proposal, o := s.laplace.propose(s.rng.rand(), s, s.logSizes)
	if !s.rng.accept(o) {
		return
	}
	for g, q := range proposal {
		if proposal[g] = math.Exp(q); !allowed(proposal[g]) {
			return
		}
	}
	for g, size := range proposal {
		for j := s.cuts[g]; j < s.cuts[g+1]; j++ {
			s.sizes[j] = size
		}
	}
}
