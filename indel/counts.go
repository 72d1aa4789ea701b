package indel

import (
	"math"
	"math/bits"

	"github.com/ramus-phylo/ramus/tkf"
)

// The probability of a history is the product of the pair HMM's paths on all
// branches, times the root's probability at equilibrium, divided by that of each
// branch's parent, which the pair HMM generates too.

// counts are the sufficient statistics of a history, or their expectations.
type counts struct {
	branches []tkf.Transitions // by the node below
	// root and parents describe the sequences whose equilibrium probabilities
	// multiply and divide.
	root, parents lengthTotals
}

type lengthTotals struct{ sequences, residues, empty float64 }

func (t *lengthTotals) addScaled(weight float64, other lengthTotals) {
	t.sequences += weight * other.sequences
	t.residues += weight * other.residues
	t.empty += weight * other.empty
}

func (g *Gaps) newCounts() *counts {
	return &counts{branches: make([]tkf.Transitions, len(g.parents))}
}

// addLength adds weight times the length of node v to c.
func (g *Gaps) addLength(c *counts, weight float64, v int, length lengthTotals) {
	if v == g.tree.Root {
		c.root.addScaled(weight, length)
	}
	c.parents.addScaled(weight*float64(len(g.tree.Nodes[v].Children)), length)
}

// exponent returns the power of node v's equilibrium probability.
func (g *Gaps) exponent(v int) float64 {
	k := -float64(len(g.tree.Nodes[v].Children))
	if v == g.tree.Root {
		k++
	}
	return k
}

func (c *counts) netLengths() lengthTotals {
	net := c.root
	net.addScaled(-1, c.parents)
	return net
}

func (c *counts) transitions() (sum tkf.Transitions) {
	for v := range c.branches {
		sum.AddScaled(1, &c.branches[v])
	}
	return sum
}

func (g *Gaps) count(h history) *counts {
	c := g.newCounts()
	g.addHistory(c, 1, h)
	return c
}

func (g *Gaps) addHistory(c *counts, weight float64, h history) {
	for v, row := range h {
		if parent := g.parents[v]; parent >= 0 {
			addPath(&c.branches[v], weight, h[parent], row)
		}
		if !g.tree.Nodes[v].IsTip() {
			length := lengthTotals{sequences: 1, residues: float64(row.count())}
			if length.residues == 0 {
				length.empty = 1
			}
			g.addLength(c, weight, v, length)
		}
	}
}

// addPath counts the transitions between two rows, a run of matches at a time.
func addPath(n *tkf.Transitions, weight float64, parent, child bitRow) {
	last, matches := tkf.Start, 0
	step := func(next tkf.State) {
		if matches > 0 {
			n[last][tkf.Match] += weight
			n[tkf.Match][tkf.Match] += weight * float64(matches-1)
			last, matches = tkf.Match, 0
		}
		n[last][next] += weight
		last = next
	}
	for i, word := range parent {
		both := word & child[i]
		for differ := word ^ child[i]; differ != 0; differ &= differ - 1 {
			bit := differ & -differ
			matches += bits.OnesCount64(both & (bit - 1))
			both &^= bit - 1
			if word&bit != 0 {
				step(tkf.Delete)
			} else {
				step(tkf.Insert)
			}
		}
		matches += bits.OnesCount64(both)
	}
	step(tkf.End)
}

// lengthWeights give the log probability of a length n at equilibrium as
// sequence + n·residue + [n = 0]·empty.
type lengthWeights struct{ sequence, residue, empty float64 }

func newLengthWeights(r tkf.Rates) lengthWeights {
	residue := math.Log1p(-(1 - r.R) * (r.Mu - r.Lambda) / r.Mu)
	sequence := r.LogLength(1) - residue
	return lengthWeights{sequence, residue, r.LogLength(0) - sequence}
}

func (w lengthWeights) logProb(t lengthTotals) float64 {
	return w.sequence*t.sequences + w.residue*t.residues + w.empty*t.empty
}

// weights are the logarithms that go with counts, under one set of rates.
type weights struct {
	rates    tkf.Rates
	branches []tkf.Transitions
	length   lengthWeights
}

func (g *Gaps) weigh(rates tkf.Rates) (*weights, error) {
	if err := rates.Validate(); err != nil {
		return nil, err
	}
	w := &weights{rates: rates, branches: make([]tkf.Transitions, len(g.times)), length: newLengthWeights(rates)}
	for v, t := range g.times {
		var err error
		if w.branches[v], err = logPairHMM(rates, t); err != nil {
			return nil, err
		}
	}
	return w, nil
}

func (w *weights) logProb(c *counts) float64 {
	sum := w.length.logProb(c.netLengths())
	for v := range c.branches {
		for from, row := range &c.branches[v] {
			for to, n := range row {
				sum += n * w.branches[v][from][to]
			}
		}
	}
	return sum
}

// logPairHMM returns the logarithms of the transitions at time t, all finite.
func logPairHMM(rates tkf.Rates, t float64) (logs tkf.Transitions, err error) {
	branch, err := rates.At(t)
	if err != nil {
		return logs, err
	}
	hmm, err := branch.PairHMM()
	for from := tkf.Start; from < tkf.End; from++ {
		for to := tkf.Match; to <= tkf.End; to++ {
			logs[from][to] = finiteLog(hmm[from][to])
		}
	}
	return logs, err
}

func finiteLog(p float64) float64 { return math.Log(max(p, 1e-300)) }

var logZero = math.Inf(-1)

// logShare returns log(eˣ + eʸ), and the share of eˣ in the sum.
func logShare(x, y float64) (sum, share float64) {
	const negligible = -37 // e⁻³⁷ is lost beside 1
	switch {
	case x == logZero || x-y < negligible:
		return y, 0
	case y-x < negligible:
		return x, 1
	}
	ratio := 1 + math.Exp(y-x)
	return x + math.Log(ratio), 1 / ratio
}
