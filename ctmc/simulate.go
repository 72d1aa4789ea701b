package ctmc

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

// maxSimulated limits sites × nodes, to 4 GiB of sequences.
const maxSimulated = math.MaxInt32

// Draw returns a state drawn from the equilibrium frequencies.
func (m *Model) Draw(rng *rand.Rand) seq.Symbol { return drawState(rng, m.freqs) }

// Evolve sets dst[i] to a random descendant of src[i] after a time t. The
// slices may be the same, and dst must be at least as long as src. Gaps and
// ambiguity codes are copied unchanged. Where [Model.Transition] gives NaN, for
// a t that is negative or NaN, every state becomes the alphabet's unknown.
//
// Each call computes P(t), so evolve a whole sequence at once.
func (m *Model) Evolve(rng *rand.Rand, dst, src []seq.Symbol, t float64) {
	n := m.size
	var scratch [maxStates * maxStates]float64
	p := m.Transition(scratch[:], t)
	for i, s := range src {
		switch {
		case int(s) >= n:
			dst[i] = s
		case t >= 0:
			dst[i] = drawState(rng, p[int(s)*n:][:n])
		default:
			dst[i] = m.alphabet.Unknown()
		}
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

// Simulate evolves independent sites down a tree from a root at equilibrium, and
// returns the sequence of every node, in the order of the tree's Nodes. Every
// branch needs a length. The sequences have no gaps: package tkf adds insertions
// and deletions.
func (m *Model) Simulate(rng *rand.Rand, t *tree.Tree, sites int) ([][]seq.Symbol, error) {
	if err := checkSimulation(t, sites); err != nil {
		return nil, err
	}
	rows := make([][]seq.Symbol, len(t.Nodes))
	rows[t.Root] = make([]seq.Symbol, sites)
	for i := range sites {
		rows[t.Root][i] = m.Draw(rng)
	}
	for _, parent := range t.Preorder() {
		for _, child := range t.Nodes[parent].Children {
			rows[child] = make([]seq.Symbol, sites)
			m.Evolve(rng, rows[child], rows[parent], t.Nodes[child].Length)
		}
	}
	return rows, nil
}

// Simulate is like [Model.Simulate], with a class drawn for each site.
func (m *Mixture) Simulate(rng *rand.Rand, t *tree.Tree, sites int) ([][]seq.Symbol, error) {
	if err := checkSimulation(t, sites); err != nil {
		return nil, err
	}
	weights, sitesOf := make([]float64, m.Len()), make([][]int, m.Len())
	for k, c := range m.classes {
		weights[k] = c.Weight
	}
	for site := range sites {
		k := drawState(rng, weights)
		sitesOf[k] = append(sitesOf[k], site)
	}
	rows := make([][]seq.Symbol, len(t.Nodes))
	for v := range rows {
		rows[v] = make([]seq.Symbol, sites)
	}
	for k, c := range m.classes {
		model, err := c.Model.Scaled(c.Rate)
		if err != nil {
			return nil, err
		}
		parts, err := model.Simulate(rng, t, len(sitesOf[k]))
		if err != nil {
			return nil, err
		}
		for v, part := range parts {
			for i, site := range sitesOf[k] {
				rows[v][site] = part[i]
			}
		}
	}
	return rows, nil
}

func checkSimulation(t *tree.Tree, sites int) error {
	if err := t.Validate(); err != nil {
		return fmt.Errorf("ctmc: %w", err)
	}
	if err := t.CheckLengths(); err != nil {
		return fmt.Errorf("ctmc: %w", err)
	}
	if limit := maxSimulated / len(t.Nodes); sites < 0 || sites > limit {
		return fmt.Errorf("ctmc: cannot simulate %d sites on %d nodes, want 0 to %d", sites, len(t.Nodes), limit)
	}
	return nil
}
