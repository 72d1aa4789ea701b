package mcmc

import (
	"math/rand/v2"

	"github.com/ramus-phylo/ramus/coalescent"
)

// intervals is all that the population sizes need to know of a tree or a path,
// and all that those need to know of the sizes. Interval j ends at the
// coalescence of rank j and has tips − j lineages.
type intervals struct {
	tips      int
	groups    *coalescent.Skyline // may be nil if the sizes are neither moved nor drawn
	sizes     []float64
	rates     []float64 // λ, of mutations and coalescences together
	mutations []int32
}

func newIntervals(tips int, groups *coalescent.Skyline) *intervals {
	return &intervals{
		groups:    groups,
		tips:      tips,
		sizes:     make([]float64, tips-1),
		rates:     make([]float64, tips-1),
		mutations: make([]int32, tips-1),
	}
}

func (iv *intervals) describe(to *Draw) {
	to.Sizes = make([]float64, iv.groups.NumGroups())
	for g := range to.Sizes {
		first, _ := iv.groups.Group(g)
		to.Sizes[g] = iv.sizes[first]
	}
}

func (iv *intervals) save(to *chainState) { to.Sizes = iv.sizes }

// half returns (k−1)/2 for interval j, so that Nλ = k (N + half).
func (iv *intervals) half(j int) float64 { return 0.5 * float64(iv.tips-j-1) }

// updateRates must follow a change of the sizes.
func (iv *intervals) updateRates() {
	for j, size := range iv.sizes {
		iv.rates[j] = coalescent.EventRate(iv.tips-j, size)
	}
}

// drawLengths draws the length of each interval given its mutations, from
// Gamma(mutations + 1, λ). waits is scratch, one longer than a path: running sums
// spare the loop over each interval's events, whose end would be mispredicted.
func (iv *intervals) drawLengths(rng *rand.Rand, lengths, waits []float64) {
	sum := 0.0
	for i := range waits[1:] {
		sum += rng.ExpFloat64()
		waits[i+1] = sum
	}
	start := int32(0)
	for j, m := range iv.mutations {
		end := start + m + 1
		lengths[j] = (waits[end] - waits[start]) / iv.rates[j]
		start = end
	}
}
