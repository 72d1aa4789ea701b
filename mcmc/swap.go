package mcmc

import (
	"math"

	"github.com/ramus-phylo/ramus/coalescent"
)

// A step is an event of a path, coded so that one comparison finds each of the
// two cases in which neighboring events interact.
type step struct {
	key  int32 // twice the genotype that it ends in, plus 1 for a coalescence
	from int32 // the genotype that a mutation leaves; −1 for a coalescence
}

func coalescence(g int32) step     { return step{2*g + 1, -1} }
func mutation(from, to int32) step { return step{2 * to, from} }

// A swapper moves a path by the adjacent transpositions of Specht and Palacios
// (2025), sweeping from the tips to the root.
type swapper struct {
	*intervals
	rng      *source
	rooted   bool
	steps    []step
	samples  []int32 // tips of each genotype
	lineages []int32 // of each genotype, at the place that a sweep has reached

	// costs[4j + 2x + y] is −log of the chance that events of the kinds x and y
	// (1 for a coalescence), the first in interval j, trade places.
	costs    []float64
	slopes   []float64 // log(λ_j / λ_{j+1})
	crowding []float64 // log((b+1)/(b−1)), the gain in pairs from one more lineage
	idle     float64   // the least cost, which keeps sweeps from being periodic
}

func newSwapper(rng *source, p *coalescent.Phylogeny, events []coalescent.Event, iv *intervals) *swapper {
	s := &swapper{
		intervals: iv, rng: rng, rooted: p.Rooted(),
		samples:  make([]int32, p.NumSites()+1),
		lineages: make([]int32, p.NumSites()+1),
		costs:    make([]float64, 4*len(iv.sizes)),
		slopes:   make([]float64, len(iv.sizes)),
		crowding: make([]float64, p.NumTips()+1),
		idle:     0.5 / float64(len(events)),
	}
	for tip := range p.NumTips() {
		s.samples[p.Genotype(tip)]++
		s.crowding[tip+1] = math.Log(float64(tip+2) / float64(tip))
	}
	for _, e := range events {
		if e.Coalesces() {
			s.steps = append(s.steps, coalescence(e.From))
		} else {
			s.steps = append(s.steps, mutation(e.From, e.To))
		}
	}
	s.ratesChanged()
	return s
}

func (s *swapper) ratesChanged() {
	for j := range s.slopes {
		if j+1 < len(s.rates) {
			s.slopes[j] = math.Log(s.rates[j]) - math.Log(s.rates[j+1])
		}
		*(*[4]float64)(s.costs[4*j:]) = [4]float64{s.idle, s.idle + max(-s.slopes[j], 0), s.idle + max(s.slopes[j], 0), s.idle}
	}
}

// move offers every pair of neighbors a swap, in order. Most are taken, so one
// event is carried along until it is refused, and then the next. Instead of a
// uniform draw for each swap, an exponential budget is spent on their costs.
func (s *swapper) move() {
	steps, costs, lineages := s.steps, s.costs, s.lineages
	last := len(steps) - 1
	if last == 0 {
		return
	}
	copy(lineages, s.samples)
	rng := s.rng.rand()
	budget := rng.ExpFloat64()
	held, row := steps[0], int32(0) // row is 4j
	for i := 1; i < last; i++ {
		passed := steps[i]
		if passed.from == held.key>>1 {
			// A genotype ends only when all else in it is done.
			held, passed = passed, held
		} else {
			cost := costs[row+held.key&1*2+passed.key&1]
			if passed.key == held.key^1 {
				// One is a mutation into the genotype in which the other coalesces.
				gain := s.slopes[row>>2] - s.crowding[lineages[held.key>>1]]
				cost = s.idle + max(gain*float64(held.key&1*2-1), 0)
			}
			if budget -= cost; budget < 0 {
				held, passed = passed, held
				budget = rng.ExpFloat64()
			}
		}
		steps[i-1] = passed
		kind := passed.key & 1
		lineages[passed.key>>1] += 1 - 2*kind
		row += 4 * kind
	}
	steps[last-1] = held
	// Unrooted, the root may step across the last mutation, at even odds of
	// posterior. It idles now and then, like the swaps.
	if !s.rooted && held.from >= 0 && s.rng.Uint64()%8 != 0 {
		steps[last-1], steps[last] = mutation(held.key>>1, held.from), coalescence(held.from)
	}
}

func (s *swapper) countMutations() {
	clear(s.mutations)
	j := int32(0)
	for _, x := range s.steps {
		s.mutations[j] += ^x.key & 1
		j += x.key & 1
	}
}

func (s *swapper) path() coalescent.Path {
	path := make(coalescent.Path, len(s.steps))
	for i, x := range s.steps {
		if path[i] = x.from; x.from < 0 {
			path[i] = x.key >> 1
		}
	}
	return path
}
