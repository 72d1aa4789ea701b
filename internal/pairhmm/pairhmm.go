// Package pairhmm does the dynamic programming of a pair hidden Markov model
// with one match, one insert and one delete state.
//
// Emissions are given as odds: a match weighs Odds, an insertion or deletion 1.
// The matrix is filled a row (a residue of x) at a time by a kernel. The fast
// kernels work on plain numbers with one scale per column, which stays exact
// where a scale per row or diagonal silently loses the true path. The vector
// kernel stripes each row over its lanes. Models too extreme to be scaled fall
// back to logarithms. Large matrices are checkpointed, so memory grows as
// len(y)·√len(x).
package pairhmm

import (
	"math"
	"math/rand/v2"
	"slices"
)

// The states, as indices of a [Table].
const (
	S = iota // start
	M        // match
	I        // insert: a residue of y
	D        // delete: a residue of x
	E        // end
)

// Table holds a weight or a count for each transition, indexed [from][to].
type Table = [5][5]float64

// Problem is a model together with a pair of sequences.
type Problem struct {
	Trans   Table
	Letters int       // the size of the alphabet
	Odds    []float64 // of a match, at [letter of x * Letters + letter of y]
	X, Y    []int32
}

// Counts are the expected uses of each transition and emission.
type Counts struct {
	Trans   Table
	Matches []float64 // laid out as Problem.Odds
	Inserts []float64 // by letter of y
}

// Workspace is scratch memory that serves one goroutine. The zero value is
// ready, and allocates only when it meets a larger problem than before.
type Workspace struct {
	// Portable forces the Go kernel where the vector one is available.
	Portable bool

	grid
	back, matches, inserts []float64
	edge                   weights
	innerSums, edgeSums    laneSums
}

// Forward returns the log of the total weight of all alignments.
func (w *Workspace) Forward(p *Problem) float64 {
	w.prepare(p, w.summingKernel(p))
	return w.fill(false)
}

// Expect is like Forward, and also sets c to the posterior expected counts.
// They are all zero if no alignment has any weight.
func (w *Workspace) Expect(p *Problem, c *Counts) float64 {
	return w.expect(p, w.summingKernel(p), c)
}

func (w *Workspace) expect(p *Problem, k *kernel, c *Counts) float64 {
	c.Trans = Table{}
	c.Matches, c.Inserts = zeroed(c.Matches, p.Letters*p.Letters), zeroed(c.Inserts, p.Letters)
	w.prepare(p, k)
	total := w.fill(true)
	if math.IsInf(total, -1) {
		return total
	}
	w.matches = zeroed(w.matches, w.slots*w.width)
	c.Trans = w.backward(func(i int) []float64 { return w.slotOf(w.matches, i) }, nil)

	for j, y := range p.Y {
		c.Inserts[y] += w.inserts[w.place[j+1]]
	}
	for x, slot := range w.slot {
		if slot < 0 {
			continue
		}
		sums, row := c.Matches[x*p.Letters:][:p.Letters], w.matches[slot*w.width:][:w.width]
		for k, y := range w.letters[:len(row)] {
			if y >= 0 {
				sums[y] += row[k]
			}
		}
	}
	return total
}

// Posteriors is like Forward, and also calls visit for each pair of residues
// x[i], y[j] that is matched with probability at least least, in decreasing
// order of i and then j.
func (w *Workspace) Posteriors(p *Problem, least float64, visit func(i, j int, prob float64)) float64 {
	w.prepare(p, w.summingKernel(p))
	total := w.fill(true)
	if math.IsInf(total, -1) {
		return total
	}
	w.matches = zeroed(w.matches, w.width)
	w.backward(func(int) []float64 { return w.matches }, func(i int) {
		for j := len(p.Y); j > 0; j-- {
			if prob := w.matches[w.place[j]]; prob >= least {
				visit(i-1, j-1, min(prob, 1))
			}
		}
		clear(w.matches)
	})
	return total
}

// Viterbi returns the states of the best alignment and the log of its weight.
// The path is nil if no alignment has any weight.
func (w *Workspace) Viterbi(p *Problem) ([]uint8, float64) {
	w.prepare(p, &viterbiKernel)
	best := w.fill(true)
	if math.IsInf(best, -1) {
		return nil, best
	}
	return w.trace(1, func(weights [3]float64) int {
		return slices.Index(weights[:], max(weights[0], weights[1], weights[2]))
	})[0], best
}

// Sample draws n alignments in proportion to their weights, and returns them
// with the log of the total weight. There are none if that is zero.
func (w *Workspace) Sample(p *Problem, rng *rand.Rand, n int) ([][]uint8, float64) {
	w.prepare(p, w.summingKernel(p))
	total := w.fill(true)
	if math.IsInf(total, -1) {
		return nil, total
	}
	return w.trace(n, func(weights [3]float64) int {
		if w.kernel.logs {
			top := max(weights[0], weights[1], weights[2])
			for k := range weights {
				weights[k] = math.Exp(weights[k] - top)
			}
		}
		u := rng.Float64() * (weights[0] + weights[1] + weights[2])
		switch {
		case u < weights[0]:
			return 0
		case u < weights[0]+weights[1]:
			return 1
		}
		return 2
	}), total
}

// summingKernel returns the fastest kernel that is exact for p.
func (w *Workspace) summingKernel(p *Problem) *kernel {
	switch {
	case blockRows(p) < 2:
		return &logKernel
	case vectorKernel != nil && !w.Portable:
		return vectorKernel
	}
	return &scalarKernel
}

// sized returns s with length n and unspecified content.
func sized[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n)
	}
	return s[:n]
}

func zeroed(s []float64, n int) []float64 {
	s = sized(s, n)
	clear(s)
	return s
}
