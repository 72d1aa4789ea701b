package ctmc

import (
	"math/bits"

	"github.com/ramus-phylo/ramus/internal/reuse"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/internal/prune"
)

// A class with less than this share of a pattern is left out of the pass down,
// where it would add nothing but slow subnormal numbers.
const negligibleShare = 1e-100

// blockSums is what the pass down adds up over patterns.
type blockSums struct {
	// ends holds a matrix for each class and branch. Its entry (b, a), times
	// π_a·P_ab, is the expected number of sites with a above and b below.
	ends   []float64
	starts []float64 // by class, then state at the root
}

// down walks from the root to the tips for each class. It either fills w.sums,
// or adds each inner node's posterior states to marginals if that is not nil.
//
// A step's adjoint is the derivative of the log-likelihood in its message,
// divided by π. For a reversible model that quotient travels down a branch by
// the same matrix that carries messages up it.
func (w *worker) down(marginals [][]float64) {
	w.adjoints = reuse.Sized(w.adjoints, w.plan.slots*len(w.product))
	w.sums.starts = reuse.Sized(w.sums.starts, len(w.classes)*w.size)
	clear(w.sums.starts)
	if marginals == nil {
		w.sums.ends = reuse.Sized(w.sums.ends, len(w.transitions))
		clear(w.sums.ends)
	}
	for k, c := range w.classes {
		if c.Rate == 0 {
			w.downInvariant(k, marginals)
			continue
		}
		w.seedRoot(k, marginals == nil)
		for s := len(w.plan.steps) - 1; s >= 0; s-- {
			if st := &w.plan.steps[s]; len(st.kids) > 0 {
				w.downInner(k, s, marginals)
			} else if st.branch >= 0 && marginals == nil {
				w.downTip(k, s)
			}
		}
	}
}

func (w *worker) adjoint(step int) []float64 {
	return w.adjoints[w.plan.steps[step].slot*len(w.product):][:w.block.tables[step].rows*w.stride]
}

func (w *worker) seedRoot(class int, counted bool) {
	b, root := w.block, len(w.plan.steps)-1
	adjoint, top := w.adjoint(root), w.rowsIn(w.messagesOf(class), root)
	starts := w.sums.starts[class*w.size:][:w.size]
	clear(adjoint)
	for i, r := range b.rootRows {
		share := w.posteriors[class*b.size+i]
		if share < negligibleShare {
			continue
		}
		if counted {
			share *= w.data.counts[b.first+i]
		}
		share /= w.classLikelihoods[class*b.size+i]
		row, u := adjoint[int(r)*w.stride:][:w.size], top[int(r)*w.stride:][:w.size]
		for a := range row {
			row[a] += share
			starts[a] += share * u[a]
		}
	}
	floats.Mul(starts, w.classes[class].freqs)
}

func (w *worker) downTip(class, step int) {
	adjoint, ends := w.adjoint(step), w.matrix(w.sums.ends, class, w.plan.steps[step].branch)
	for r, set := range w.block.tables[step].sets {
		for set &= w.classes[class].support; set != 0; set &= set - 1 {
			addRow(ends[bits.TrailingZeros64(set)*w.stride:], adjoint[r*w.stride:][:w.stride])
		}
	}
}

func (w *worker) downInner(class, step int, marginals [][]float64) {
	st, picks := &w.plan.steps[step], w.block.tables[step].picks
	messages, above := w.messagesOf(class), w.adjoint(step)
	u := w.product[:len(above)] // cheaper to redo than to fetch from memory
	shifted := w.multiplyKids(u, messages, step)
	if st.branch >= 0 {
		if marginals == nil {
			prune.AddOuter(w.matrix(w.sums.ends, class, st.branch), u, above, w.stride)
		}
		prune.Mul(w.above, above, w.matrix(w.transitions, class, st.branch), w.stride)
		above = w.above[:len(u)]
	}
	if marginals != nil && st.node >= 0 {
		for i := range w.block.size {
			posterior := marginals[step][(w.block.first+i)*w.size:][:w.size]
			for a, f := range w.classes[class].freqs {
				posterior[a] += f * above[i*w.stride+a] * u[i*w.stride+a]
			}
		}
	}
	for _, kid := range st.kids {
		clear(w.adjoint(kid))
	}
	if len(st.kids) != 2 {
		floats.Mul(u, above)
		w.splitMany(u, messages, st.kids, picks)
		return
	}
	if shifted {
		for r, e := range w.shifts[:len(picks[0])] {
			if e != 0 {
				floats.Scale(powerOfTwo(-e), above[r*w.stride:][:w.stride])
			}
		}
	}
	left, right := st.kids[0], st.kids[1]
	prune.Split(w.adjoint(left), w.adjoint(right), above,
		w.rowsIn(messages, left), w.rowsIn(messages, right), picks[0], picks[1], w.stride)
}

// splitMany divides each kid's message out of the whole product. Where the
// message is 0 the state is impossible, and its adjoint adds to no expectation.
func (w *worker) splitMany(whole, messages []float64, kids []int, picks [][]uint16) {
	for c, kid := range kids {
		adjoint, message := w.adjoint(kid), w.rowsIn(messages, kid)
		for r, pick := range picks[c] {
			addRow(adjoint[int(pick)*w.stride:], whole[r*w.stride:][:w.stride])
		}
		for i, x := range message {
			if x > 0 {
				adjoint[i] /= x
			}
		}
	}
}

// downInvariant needs no walk: every node has the state of the tips.
func (w *worker) downInvariant(class int, marginals [][]float64) {
	b, freqs := w.block, w.classes[class].freqs
	for i, share := range w.posteriors[class*b.size:][:b.size] {
		if share == 0 {
			continue
		}
		pattern := b.first + i
		spread(w.sums.starts[class*w.size:], freqs, w.shared[pattern], share*w.data.counts[pattern])
		for _, posteriors := range marginals {
			if posteriors != nil {
				spread(posteriors[pattern*w.size:], freqs, w.shared[pattern], share)
			}
		}
	}
}
