package em

import (
	"context"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/ramus-phylo/ramus/tkf"
)

// TimeBins holds counts of the pair HMM's transitions, by the time between the
// sequences. Unlike [tkf.Stats] they do not depend on the rates, so the M-step
// can return to them without aligning anything again.
type TimeBins map[float64]*tkf.Transitions

// Add adds weight times n to the bin of time t.
func (b TimeBins) Add(t, weight float64, n *tkf.Transitions) {
	bin := b[t]
	if bin == nil {
		bin = new(tkf.Transitions)
		b[t] = bin
	}
	bin.AddScaled(weight, n)
}

// Spread is like Add, but keeps the number of bins small however many times
// there are. It shares n among the eight nearest nodes of a geometric grid with
// the weights of Lagrange interpolation, some of them negative, so that any
// smooth function of log t has the same total to better than one part in 10⁸.
func (b TimeBins) Spread(t, weight float64, n *tkf.Transitions) {
	for node, share := range gridShares(t) {
		b.Add(node, weight*share, n)
	}
}

// gridShares yields the nodes around t, each with its share.
func gridShares(t float64) iter.Seq2[float64, float64] {
	const spacing, nodes = 0.1, 8
	return func(yield func(float64, float64) bool) {
		if t == 0 {
			yield(0, 1)
			return
		}
		x := math.Log(t) / spacing
		first := math.Floor(x) - (nodes/2 - 1)
		for i := range nodes {
			above, below := 1.0, 1.0
			for j := range nodes {
				if j != i {
					above *= x - first - float64(j)
					below *= float64(i - j)
				}
			}
			if !yield(math.Exp((first+float64(i))*spacing), above/below) {
				return
			}
		}
	}
}

// Stats returns the statistics that the counts imply under the given rates,
// and the log probability of the counts.
func (b TimeBins) Stats(r tkf.Rates) (s tkf.Stats, logProb float64, err error) {
	for _, t := range slices.Sorted(maps.Keys(b)) {
		branch, err := r.At(t)
		if err != nil {
			return s, 0, err
		}
		hmm, err := branch.PairHMM()
		if err != nil {
			return s, 0, err
		}
		s.AddScaled(1, branch.Stats(b[t]))
		// On a very long branch a match underflows, while its count may not.
		for from := range hmm {
			for to, p := range hmm[from] {
				if t > 0 {
					hmm[from][to] = max(p, math.SmallestNonzeroFloat64)
				}
			}
		}
		logProb += b[t].LogProb(&hmm)
	}
	return s, logProb, nil
}

// FitIndel returns the rates that best explain counts of transitions, by EM
// over the hidden fragment boundaries, births and deaths. TKF91 stays TKF91.
// All of the counts together are one data item to opt.Tol.
func FitIndel(ctx context.Context, start tkf.Rates, counts TimeBins, prior IndelPrior, opt Options) (Result[tkf.Rates], error) {
	return Fit(ctx, indelLearner{prior}, start, []TimeBins{counts}, opt)
}

type indelLearner struct{ prior IndelPrior }

func (indelLearner) Expect(_ context.Context, r tkf.Rates, data []TimeBins) (tkf.Stats, float64, error) {
	return data[0].Stats(r)
}

func (l indelLearner) Maximize(_ context.Context, r tkf.Rates, s tkf.Stats) (tkf.Rates, error) {
	return MaximizeIndel(r, s, l.prior)
}

func (l indelLearner) LogPrior(r tkf.Rates) float64 { return l.prior.LogDensity(r) }

func (indelLearner) Pack(r tkf.Rates, _ []TimeBins) []float64 { return appendRates(nil, r) }

func (indelLearner) Unpack(x []float64, like tkf.Rates, _ []TimeBins) (tkf.Rates, error) {
	r, _ := cutRates(x, like)
	return r, r.Validate()
}
