package em

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
)

// heldPair labels a pair of states that a factor leaves alone.
const heldPair = -1

// factors expresses the rule for exchangeabilities as labelings, from 0 up, of
// the pairs of states. In each, the pairs with one label may be scaled together.
func (c Constraint) factors(a *seq.Alphabet) [][]int {
	labels := make([]int, a.Size()*(a.Size()-1)/2)
	split := func(kind ctmc.Change, others int) []int {
		split := slices.Repeat([]int{others}, len(labels))
		for pair, change := range ctmc.Changes(a) {
			if change&kind != 0 {
				split[pair] = 1
			}
		}
		return split
	}
	switch c.Exchange {
	case FixedExchange:
		return nil
	case KappaExchange:
		labels = split(ctmc.Transition, 0)
	case CodonExchange:
		return [][]int{split(ctmc.Transition, 0), split(ctmc.Nonsynonymous, 0)}
	case CodonRatioExchange:
		return [][]int{split(ctmc.Transition, heldPair), split(ctmc.Nonsynonymous, heldPair)}
	case FreeExchange:
		for pair := range labels {
			labels[pair] = pair
		}
	case GroupedExchange:
		for pair, group := range c.Groups {
			labels[pair] = slices.Index(c.Groups, group)
		}
	}
	return [][]int{labels}
}

// startExchange returns exchangeabilities for each class that obey the
// constraint, which scaling by its factors then preserves. They are the current
// ones if those obey it.
func (c Constraint) startExchange(current []*ctmc.Model, jumps [][]float64, factors [][]int) [][]float64 {
	start := make([][]float64, len(current))
	for k, m := range current {
		start[k] = m.Exchange()
	}
	switch {
	case c.Exchange == FixedExchange || c.Exchange == ScaledExchange:
	case c.SharedExchange:
		pooled := make([]float64, len(jumps[0]))
		for _, j := range jumps {
			floats.Add(pooled, j)
		}
		shape, first := c.conform(current[0], pooled, factors), floats.Sum(start[0])
		for _, exchange := range start {
			ratio := 1.0
			if first > 0 {
				ratio = floats.Sum(exchange) / first
			}
			floats.ScaleTo(exchange, ratio, shape)
		}
	default:
		for k, m := range current {
			start[k] = c.conform(m, jumps[k], factors)
		}
	}
	return start
}

// conform gives m's exchangeabilities the form of the rule. Scaling cannot move
// a 0, so a group that has jumps, as from a prior, starts above it.
func (c Constraint) conform(m *ctmc.Model, jumps []float64, factors [][]int) []float64 {
	if c.Exchange == CodonExchange || c.Exchange == CodonRatioExchange {
		return conformCodons(m)
	}
	exchange, labels := m.Exchange(), factors[0]
	groups := make([]struct{ sum, size, jumps float64 }, slices.Max(labels)+1)
	for pair, label := range labels {
		groups[label].sum += exchange[pair]
		groups[label].size++
		groups[label].jumps += jumps[pair]
	}
	for pair, label := range labels {
		g := groups[label]
		exchange[pair] = g.sum / g.size
		if g.sum == 0 && g.jumps > 0 {
			exchange[pair] = minSubstExchange
		}
	}
	return exchange
}

func conformCodons(m *ctmc.Model) []float64 {
	positive := func(x float64, ok bool) float64 {
		if !ok || x == 0 {
			return 1
		}
		return x
	}
	exchange, changes := m.Exchange(), ctmc.Changes(m.Alphabet())
	scale := positive(exchange[slices.Index(changes, 0)], true)
	kappa, omega := positive(m.Kappa()), positive(m.Omega())
	byChange := map[ctmc.Change]float64{
		0:                                    scale,
		ctmc.Transition:                      scale * kappa,
		ctmc.Nonsynonymous:                   scale * omega,
		ctmc.Transition | ctmc.Nonsynonymous: scale * kappa * omega,
	}
	for pair, change := range changes {
		exchange[pair] = byChange[change]
	}
	return exchange
}
