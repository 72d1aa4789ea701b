// Package sparsehmm does the dynamic programming of a pair hidden Markov model
// with many states, whose transitions pass through a sparse network of silent
// nodes. A cell of the matrix costs one multiplication for each edge of the
// network, not one for each pair of states.
//
// The matrix is filled by anti-diagonals. Their cells do not depend on each
// other, so a kernel works on a tile of them at once, whatever the network's
// shape. Each cell has a power-of-two scale of its own, which keeps the sums
// exact however far the true path runs from the best cell of its row.
//
// The backward pass follows the posterior, and leaves out the cells that hold
// less than 2⁻⁷⁰ of it. Forward values are computed again from nested
// checkpoints, and only as far as that pass needs them. So an E-step on related
// sequences costs little more than the forward pass, and memory grows about as
// their length.
package sparsehmm

import (
	"math"
	"slices"

	"github.com/ramus-phylo/ramus/internal/reuse"
)

// Kind says what a state emits.
type Kind uint8

// The kinds of state.
const (
	Match  Kind = iota // a residue of each sequence
	Insert             // a residue of y
	Delete             // a residue of x
)

// Problem is a model together with a pair of sequences.
//
// The states come in groups of one kind, and the k-th state of every group has
// the k-th emission probabilities. They are the first nodes of the network. The
// start follows, then the silent nodes, and the end is last.
type Problem struct {
	Kinds []Kind // of each group
	Group int    // states in a group
	Nodes int
	Edges []Edge

	Letters int       // the size of the alphabet
	Matches []float64 // at [(letter of x * Letters + letter of y) * Group + k]
	Singles []float64 // inserted or deleted, at [letter * Group + k]
	X, Y    []int32
}

// Edge is a weighted step of the network. It leads to a state or to a node of a
// higher number.
type Edge struct {
	From, To int
	Weight   float64
}

// Start returns the start node, which is also the number of states.
func (p *Problem) Start() int { return len(p.Kinds) * p.Group }

// End returns the end node.
func (p *Problem) End() int { return p.Nodes - 1 }

// Counts are the expected uses of each edge and emission, laid out as in the
// [Problem].
type Counts struct {
	Edges, Matches, Singles []float64
}

// Workspace is scratch memory that serves one goroutine. The zero value is
// ready, and allocates only when it meets a larger problem than before.
type Workspace struct {
	// Portable forces the Go kernel where the vector one is available.
	Portable bool

	grid
	back backward
}

func (w *Workspace) kernel() kernel {
	if vectorKernel != nil && !w.Portable {
		return *vectorKernel
	}
	return portableKernel
}

// Forward returns the log of the total weight of all paths.
func (w *Workspace) Forward(p *Problem) float64 {
	w.prepare(p, w.kernel())
	last, before := len(p.X)+len(p.Y), w.origin()
	for d := range last {
		before = w.advance(before, d, &w.passing[d%3])
	}
	w.loadTile(before, last, len(p.Y))
	return w.logTotal()
}

// Expect is like Forward, and also sets c to the posterior expected counts.
// They are all zero if no path has any weight.
func (w *Workspace) Expect(p *Problem, c *Counts) float64 {
	w.prepare(p, w.kernel())
	c.Matches = reuse.Zeroed(c.Matches, len(p.Matches))
	total := w.back.run(&w.grid, func(i, j int, posteriors []float64) {
		sums := c.Matches[(int(p.X[i])*p.Letters+int(p.Y[j]))*p.Group:][:p.Group]
		for k := range sums {
			sums[k] += posteriors[k*tile]
		}
	})
	w.back.collect(c)
	return total
}

// Posteriors is like Forward, and also calls visit, in no useful order, for each
// pair of residues x[i], y[j] that is matched with probability at least least
// and more than the 2⁻⁷⁰ that the backward pass neglects.
func (w *Workspace) Posteriors(p *Problem, least float64, visit func(i, j int, prob float64)) float64 {
	w.prepare(p, w.kernel())
	return w.back.run(&w.grid, func(i, j int, posteriors []float64) {
		prob := 0.0
		for k := range p.Group {
			prob += posteriors[k*tile]
		}
		if prob >= least && prob > negligible {
			visit(i, j, min(prob, 1))
		}
	})
}

// Viterbi returns the states on the best path through the network and the log
// of its weight. The path is nil if none has any weight.
func (w *Workspace) Viterbi(p *Problem) (states []int, best float64) {
	k := w.kernel()
	k.sum = k.best
	w.prepare(p, k)
	node := p.End()
	w.unwind(func(before history, d int) bool {
		if d != w.rows+w.columns {
			return true // a match stepped over this diagonal
		}
		w.loadTile(before, d, w.columns)
		if node == p.End() {
			if best = w.logTotal(); math.IsInf(best, -1) {
				return false
			}
		}
		for node = w.bestSource(node); node > p.Start(); {
			node = w.bestSource(node)
		}
		if node == p.Start() {
			return false
		}
		states = append(states, node)
		kind := p.Kinds[node/p.Group]
		if kind != Insert {
			w.rows--
		}
		if kind != Delete {
			w.columns--
		}
		return true
	})
	slices.Reverse(states)
	return states, best
}

// bestSource returns the node that sends most to the given one, in the first
// cell of the tile.
func (g *grid) bestSource(to int) (from int) {
	best := 0.0
	for _, t := range g.incoming.of(g.target(to)) {
		if v := t.weight * g.nodes[t.at]; v > best {
			best, from = v, int(t.at)/tile
		}
	}
	return from
}
