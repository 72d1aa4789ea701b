package coalescent

import (
	"fmt"
	"math"
	"sort"
)

// A Skyline is the prior of Drummond et al. (2005) on population sizes. The
// intervals between coalescences form fixed groups that each share one size.
// The most recent size has density 1/N, and each older one is exponential with
// the one before as its mean. With one group it is a constant size under the
// prior 1/N. The posterior is proper if there is at least one polymorphic site.
//
// Its methods take the log sizes q, one for each group, and panic on slices of
// another length. A Skyline is immutable.
type Skyline struct {
	cuts []int // the first interval of each group, then the number of intervals
}

// DefaultGroups returns one group for each interval up to 500 tips, as in Specht
// and Palacios (2025), and 100 groups above, where so many sizes would not mix.
func DefaultGroups(tips int) int {
	if tips > 500 {
		return 100
	}
	return tips - 1
}

// NewSkyline returns the Skyline with G groups, from 1 to tips − 1. Group g
// begins where about tips^(1 − g/G) lineages are left, which is even in log time
// for a constant size: recent intervals are pooled and old ones stand alone.
func NewSkyline(tips, groups int) (*Skyline, error) {
	return newSkyline(tips, groups, func(share float64) int {
		return int(math.Round(math.Pow(float64(tips), 1-share)))
	})
}

// NewDatedSkyline is [NewSkyline] for dated tips, whose coalescences may crowd the
// present or spread over the dates. Its groups are even on the mean of two scales:
// the number of coalescences still to come, and the log of one more than that.
func NewDatedSkyline(tips, groups int) (*Skyline, error) {
	return newSkyline(tips, groups, func(share float64) int {
		return sort.Search(tips, func(k int) bool {
			return float64(k-1)/float64(tips-1)+math.Log(float64(k))/math.Log(float64(tips)) >= 2*(1-share)
		})
	})
}

// newSkyline takes the number of lineages that are left after a share of the groups.
func newSkyline(tips, groups int, lineages func(share float64) int) (*Skyline, error) {
	if err := checkSize(tips, 0); err != nil {
		return nil, err
	}
	if groups < 1 || groups >= tips {
		return nil, fmt.Errorf("coalescent: %d sequences allow 1 to %d groups, not %d", tips, tips-1, groups)
	}
	cuts := make([]int, groups+1)
	for g := 1; g <= groups; g++ {
		cuts[g] = max(cuts[g-1]+1, tips-max(lineages(float64(g)/float64(groups)), groups-g+1))
	}
	return &Skyline{cuts: cuts}, nil
}

// Parameters implements [Prior].
func (s *Skyline) Parameters() (sizes int, others []string) { return s.NumGroups(), nil }

// Fill implements [Prior].
func (s *Skyline) Fill(h *History, q []float64) {
	h.Epochs = append(h.Epochs, Epoch{Size: 1})
	for g := range s.NumGroups() {
		size := math.Exp(q[g])
		for range s.cuts[g+1] - s.cuts[g] {
			h.Factors = append(h.Factors, size)
		}
	}
}

// NumTips returns the number of tips, one more than that of the intervals.
func (s *Skyline) NumTips() int { return s.cuts[s.NumGroups()] + 1 }

// NumGroups returns the number of sizes.
func (s *Skyline) NumGroups() int { return len(s.cuts) - 1 }

// Group returns the intervals of group g: from lo up to but not including hi.
func (s *Skyline) Group(g int) (lo, hi int) { return s.cuts[g], s.cuts[g+1] }

// LogPrior returns the log density of q, with density 1 for q₀:
//
//	Σ_{g≥1} q_g − q_{g−1} − exp(q_g − q_{g−1})
func (s *Skyline) LogPrior(q []float64) float64 {
	sum := 0.0
	for g := 1; g < s.NumGroups(); g++ {
		step := q[g] - q[g-1]
		sum += step - math.Exp(step)
	}
	return sum
}

// LogDensity returns the log density of q given a path with a_j mutations in
// interval j, up to a constant. With k_j lineages and c_j = C(k_j,2) it is
//
//	LogPrior(q) − Σ_g Σ_{j in g} [ q_g + (a_j + 1) log(k_j + c_j exp(−q_g)) ]
//
// and is strictly concave.
func (s *Skyline) LogDensity(q []float64, mutations []int32) float64 {
	sum, tips := s.LogPrior(q), s.NumTips()
	for g := range s.NumGroups() {
		// Only exp(−|q|) is taken, which cannot overflow.
		small := math.Exp(-math.Abs(q[g]))
		for j := s.cuts[g]; j < s.cuts[g+1]; j++ {
			k, c := float64(tips-j), pairs(tips-j)
			var logRate float64
			if q[g] > 0 {
				logRate = math.Log(k + c*small)
			} else {
				logRate = math.Log(k*small+c) - q[g]
			}
			sum -= q[g] + float64(mutations[j]+1)*logRate
		}
	}
	return sum
}

// Derivatives writes the gradient of [Skyline.LogDensity] and its negated
// Hessian, which is tridiagonal: off[g] is the entry between groups g−1 and g,
// and off[0] is 0.
func (s *Skyline) Derivatives(gradient, diagonal, off, q []float64, mutations []int32) {
	tips := s.NumTips()
	for g := range s.NumGroups() {
		size := math.Exp(q[g])
		gradient[g], diagonal[g], off[g] = 0, 0, 0
		for j := s.cuts[g]; j < s.cuts[g+1]; j++ {
			share := 1 / (1 + 2*size/float64(tips-j-1)) // of coalescences among events
			events := float64(mutations[j] + 1)
			gradient[g] += events*share - 1
			diagonal[g] += events * share * (1 - share)
		}
		if g > 0 {
			growth := math.Exp(q[g] - q[g-1])
			gradient[g] += 1 - growth
			gradient[g-1] -= 1 - growth
			diagonal[g] += growth
			diagonal[g-1] += growth
			off[g] = -growth
		}
	}
}
