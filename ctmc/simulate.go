package ctmc

import (
	"fmt"
	"math/rand/v2"

	"github.com/ramus-phylo/ramus/seq"
)

// Draw returns a state drawn from the equilibrium frequencies.
func (m *Model) Draw(rng *rand.Rand) seq.Symbol { return drawState(rng, m.freqs) }

// Evolve sets dst[i] to a random descendant of src[i] after a time t. The
// slices may be the same, and dst must be at least as long as src. Gaps and
// ambiguity codes are copied unchanged. Evolve panics unless t ≥ 0.
//
// Each call computes P(t), so evolve a whole sequence at once.
func (m *Model) Evolve(rng *rand.Rand, dst, src []seq.Symbol, t float64) {
	if !(t >= 0) {
		panic(fmt.Sprintf("ctmc: Evolve over time %g", t))
	}
	n := m.size
	var scratch [maxStates * maxStates]float64
	p := m.Transition(scratch[:], t)
	for i, s := range src {
		if int(s) < n {
			s = drawState(rng, p[int(s)*n:][:n])
		}
		dst[i] = s
	}
}

// drawState never returns a state of probability 0, even if rounding leaves the
// total short of 1.
func drawState(rng *rand.Rand, probs []float64) seq.Symbol {
	u, state := rng.Float64(), 0
	for i, p := range probs {
		if p > 0 {
			state = i
			if u -= p; u < 0 {
				break
			}
		}
	}
	return seq.Symbol(state)
}
