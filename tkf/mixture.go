package tkf

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

// MaxComponents is the most components that a [Mixture] may have, and the most
// site classes of a [MixDom].
const MaxComponents = 256

// Mixture is a weighted set of TKF91 or TKF92 models, each with its own rates
// and substitution model (Holmes and Large, Appendix B.4.2). A whole pair, or a
// whole family, evolves under one of them:
//
//	P(x, y) = Σ_k weight_k · P(x, y | component k).
//
// It is immutable, and safe to share between goroutines.
type Mixture struct {
	weights    []float64
	components []*Model
}

// NewMixture returns the mixture of components that share an alphabet. The
// weights must sum to 1, and some may be 0; nil makes them equal.
func NewMixture(weights []float64, components []*Model) (*Mixture, error) {
	n := len(components)
	if n == 0 || n > MaxComponents {
		return nil, fmt.Errorf("tkf: a mixture has %d components, want 1 to %d", n, MaxComponents)
	}
	if slices.Contains(components, nil) {
		return nil, errors.New("tkf: a component of the mixture is nil")
	}
	for _, c := range components {
		if first := components[0].Alphabet(); !c.Alphabet().Equal(first) {
			return nil, fmt.Errorf("tkf: the components mix the %s and %s alphabets", first.Name(), c.Alphabet().Name())
		}
	}
	weights, err := distribution("the components' weights", weights, n)
	if err != nil {
		return nil, err
	}
	return &Mixture{weights: weights, components: slices.Clone(components)}, nil
}

// distribution returns a checked copy of n probabilities, or equal ones for nil.
// It makes up for rounding in a typed file, and leaves an exact copy alone.
func distribution(what string, p []float64, n int) ([]float64, error) {
	if p == nil {
		return slices.Repeat([]float64{1 / float64(n)}, n), nil
	}
	if len(p) != n {
		return nil, fmt.Errorf("tkf: %s are %d numbers, want %d", what, len(p), n)
	}
	sum := floats.Sum(p)
	if !(math.Abs(sum-1) < 0.011) || slices.Min(p) < 0 {
		return nil, fmt.Errorf("tkf: %s, %v, must be at least 0 and sum to 1", what, p)
	}
	p = slices.Clone(p)
	if math.Abs(sum-1) > 1e-13 {
		floats.Scale(1/sum, p)
	}
	return p, nil
}

// Weights returns a copy of the components' weights.
func (m *Mixture) Weights() []float64 { return slices.Clone(m.weights) }

// Components returns the components, in the order of their weights.
func (m *Mixture) Components() []*Model { return slices.Clone(m.components) }

// Alphabet returns the alphabet of the components.
func (m *Mixture) Alphabet() *seq.Alphabet { return m.components[0].Alphabet() }

// Name returns "TKF92 mixture", or "TKF91 mixture" if every r is 0.
func (m *Mixture) Name() string {
	if slices.ContainsFunc(m.components, func(c *Model) bool { return c.rates.R > 0 }) {
		return "TKF92 mixture"
	}
	return "TKF91 mixture"
}

// MeanLength returns the mean number of residues at equilibrium.
func (m *Mixture) MeanLength() float64 {
	sum := 0.0
	for k, c := range m.components {
		sum += m.weights[k] * c.MeanLength()
	}
	return sum
}

// LogSinglet returns log P(x), the probability of a sequence at equilibrium.
func (m *Mixture) LogSinglet(x []seq.Symbol) (float64, error) {
	return m.weigh(make([]float64, len(m.weights)), func(k int) (float64, error) {
		return m.components[k].LogSinglet(x)
	})
}

// weigh returns the log of the weighted sum of the components' probabilities,
// and sets each component's share of it. That one component cannot explain the
// data is an error only if none can.
func (m *Mixture) weigh(shares []float64, logProb func(k int) (float64, error)) (float64, error) {
	var impossible error
	for k, weight := range m.weights {
		shares[k] = math.Inf(-1)
		if weight == 0 {
			continue
		}
		switch score, err := logProb(k); {
		case errors.Is(err, ErrImpossible):
			impossible = err
		case err != nil:
			return 0, err
		default:
			shares[k] = math.Log(weight) + score
		}
	}
	total := floats.LogSumExp(shares)
	if math.IsInf(total, -1) {
		clear(shares)
		return total, impossible
	}
	for k, score := range shares {
		shares[k] = math.Exp(score - total)
	}
	return total, nil
}

// NewScorer returns [NewMixtureAligner](m).
func (m *Mixture) NewScorer() Scorer { return NewMixtureAligner(m) }

// SimulatePair draws a component, and then a pair from it.
func (m *Mixture) SimulatePair(rng *rand.Rand, t float64) (Pair, Path, error) {
	return m.components[draw(rng, m.weights)].SimulatePair(rng, t)
}

// SimulateTree draws a component, and then a whole family from it.
func (m *Mixture) SimulateTree(rng *rand.Rand, t *tree.Tree) (History, error) {
	return m.components[draw(rng, m.weights)].SimulateTree(rng, t)
}

// draw returns an index with the given probabilities, and never one that has
// none. A single choice takes no random number.
func draw(rng *rand.Rand, probs []float64) (index int) {
	if len(probs) == 1 {
		return 0
	}
	u := rng.Float64()
	for k, p := range probs {
		if p > 0 && u >= 0 {
			index, u = k, u-p
		}
	}
	return index
}
