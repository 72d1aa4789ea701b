package mcmc

import (
	"math"
	"math/bits"

	"github.com/ramus-phylo/ramus/coalescent"
)

// A skyline moves the population sizes given the number of mutations in each
// interval, with the lengths of the intervals integrated out.
type skyline struct {
	*intervals
	rng     *source
	cuts    []int     // the first interval of each group, then their number
	factors []float64 // scratch, by group
	pinned  []int32   // scratch: intervals with a mutation before each group
}

func newSkyline(rng *source, iv *intervals) *skyline {
	groups := iv.groups.NumGroups()
	s := &skyline{
		intervals: iv, rng: rng,
		cuts:    make([]int, groups+1),
		factors: make([]float64, groups),
		pinned:  make([]int32, groups+1),
	}
	for g := range groups {
		s.cuts[g], s.cuts[g+1] = iv.groups.Group(g)
	}
	return s
}

func (s *skyline) numGroups() int { return len(s.factors) }

// join returns the odds with the prior's term for the join before interval j,
// where the younger size is multiplied by f and the older one by g.
func (s *skyline) join(o odds, j int, f, g float64) odds {
	switch j {
	case 0:
		o.factor /= g
	case len(s.sizes):
		o.factor *= f
	default:
		o.cost += (g - f) * s.sizes[j] / (f * s.sizes[j-1])
	}
	return o
}

func allowed(size float64) bool { return size >= coalescent.MinSize && size <= coalescent.MaxSize }

// rescale proposes to multiply the sizes of the groups from first on by factors,
// which must be as likely as their inverses.
func (s *skyline) rescale(first int, factors []float64) {
	cuts := s.cuts[first : first+len(factors)+1]
	o, younger := odds{factor: 1}, 1.0
	for i, f := range factors {
		size := s.sizes[cuts[i]]
		if !allowed(size * f) {
			return
		}
		o, younger = s.join(o, cuts[i], younger, f), f
		for j := cuts[i]; j < cuts[i+1]; j++ {
			// The interval's weight is 1/(Nλ^(a+1)).
			half := s.half(j)
			ratio := (size + half) / (size*f + half)
			if o.factor *= ratio; s.mutations[j] > 0 || !moderate(o.factor) {
				o = o.times(ratio*f, s.mutations[j])
			}
		}
	}
	if !s.rng.accept(s.join(o, cuts[len(factors)], younger, 1)) {
		return
	}
	for i, f := range factors {
		for j := cuts[i]; j < cuts[i+1]; j++ {
			s.sizes[j] *= f
		}
	}
}

// singles updates each size alone, by a step that suits its group's information.
func (s *skyline) singles() {
	for g := range s.factors {
		step := 1.0
		if members := s.mutations[s.cuts[g]:s.cuts[g+1]]; len(members) > 1 {
			mutations := int32(1)
			for _, m := range members {
				mutations += m
			}
			step = min(1, math.Sqrt(1/float64(mutations)+1/float64(len(members))))
		}
		s.factors[0] = s.rng.multiplier(1+0.3*step, 1+3.3*step)
		s.rescale(g, s.factors[:1])
	}
}

// tents adds tent-shaped bumps of every width to the log sizes. Where no mutation
// pins them, they are a random walk that single updates would take ages to move.
func (s *skyline) tents() {
	groups := s.numGroups()
	for g := range groups {
		count := s.pinned[g]
		for _, m := range s.mutations[s.cuts[g]:s.cuts[g+1]] {
			count += min(m, 1)
		}
		s.pinned[g+1] = count
	}
	for half := 1 << (bits.Len(uint(groups)) - 1); half >= 4; half /= 2 {
		for at := s.rng.intN(half) - half/2; at < groups+half/2; at += half {
			peak := min(max(at, 0), groups-1)
			pins := s.pinned[min(peak+half/2+1, groups)] - s.pinned[max(peak-half/2, 0)]
			if pins <= 2 {
				s.tent(peak, half, 3.4*s.rng.symmetric()/math.Sqrt(2/float64(half)+0.4*float64(pins)))
			}
		}
	}
}

func (s *skyline) tent(peak, half int, height float64) {
	lo, hi := max(peak-half+1, 0), min(peak+half, s.numGroups())
	rise, f := math.Exp(height/float64(half)), 1.0
	for distance := half - 1; distance >= 0; distance-- {
		f *= rise
		if peak-distance >= lo {
			s.factors[peak-distance] = f
		}
		if peak+distance < hi {
			s.factors[peak+distance] = f
		}
	}
	s.rescale(lo, s.factors[lo:hi])
}

// shifts adds a constant to runs of log sizes, of every length from one to all.
// These reach the posterior's exponential tails, which a Gaussian proposal misses.
func (s *skyline) shifts() {
	groups := s.numGroups()
	for width := 1; width < 4*groups; width *= 2 {
		for start := -s.rng.intN(width); start < groups; start += width {
			lo, hi := max(start, 0), min(start+width, groups)
			f := math.Exp(3 * s.rng.uniform() * s.rng.symmetric())
			for g := lo; g < hi; g++ {
				s.factors[g] = f
			}
			s.rescale(lo, s.factors[lo:hi])
		}
	}
}
