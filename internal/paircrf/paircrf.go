// Package paircrf finds the probability that two residues are aligned, under a
// conditional random field with short gaps, long gaps and overhangs.
//
// An alignment is a chain of one or more matches. Its weight is the product of
// the odds of each match, a weight for each gap between two matches, and one for
// the overhang at each end. A gap or an overhang skips residues of one sequence
// only. Odds and gap weights may depend on the residues nearby.
//
// The forward pass keeps only the ratios between the weights of neighboring
// cells, which are bounded however long or unlike the sequences are. The
// backward pass then hands probabilities from cell to cell. So single precision
// suffices, with no logarithms and no rescaling that could lose a path. Large
// matrices are checkpointed, so memory grows as length^1.5.
package paircrf

import (
	"context"
	"math"
	"math/bits"
	"slices"
)

// A Gap gives a run of k skipped residues the weight Open·Extend^(k−1). Open
// should lie between 1e-6 and 1, and Extend between 1e-3 and 1.
type Gap struct{ Open, Extend float64 }

// MaxOdds bounds the odds of a match, and its inverse bounds them from below.
const MaxOdds = 1 << 14

// Weights are the parts of a model that do not depend on position.
type Weights struct {
	Letters   int
	Odds      []float32 // of a match, at [letter of x * Letters + letter of y]
	Gaps      [2]Gap    // their weights add
	Overhangs [2]Gap    // likewise
}

// A Sequence holds what the model sees at each position. The odds of matching
// x[i] and y[j] are multiplied by x.Bias[i]·y.Bias[j], and the weight of a gap
// after that match by x.Flex[i]·y.Flex[j]. Either may be nil, for all 1.
type Sequence struct {
	Letters    []int32
	Bias, Flex []float32
}

// A Match is the probability that x[I] is aligned with y[J].
type Match struct {
	I, J int32
	Prob float32
}

// Workspace is scratch memory that serves one goroutine. The zero value is ready.
type Workspace struct {
	// Portable forces the Go kernel where the vector one is available.
	Portable bool

	tapeLimit int // in floats; 0 suits the pair

	kernel       *kernel
	weights      *Weights
	gaps         [2][2]float32
	n, m, stride int
	x, y         []float32 // planes
	tape         []float32
	saved        []float32    // the carriers at the start of each stretch
	stretches    []int        // runs of antidiagonals that fit on the tape, by their first
	growth       [2][]float64 // at the start and the end
	lastCol      []end        // by i
	lastRow      []end        // by j
	probs        [2][]float32
	hits         []byte
}

// An end is a cell whose match may be the last one.
type end struct {
	prob float64 // the match's share of the cell's weight, and later that it is last
	link float64 // the cell's weight over that of the one before it on the border
}

// Posteriors appends to dst the matches with a probability of at least least,
// in decreasing order of I+J. The only error is that of ctx.
//
// It takes the given anchors, which must rise in I and J, as certain, and does only
// the rectangles between them. Each rectangle is taken to hold a match.
func (w *Workspace) Posteriors(ctx context.Context, dst []Match, weights *Weights, x, y *Sequence, anchors []Match, least float32) (_ []Match, err error) {
	to := Match{I: int32(len(x.Letters)), J: int32(len(y.Letters))}
	for k := len(anchors); k >= 0 && err == nil; k-- {
		from, ends := Match{I: -1, J: -1}, [2][2]Gap{weights.Overhangs, weights.Overhangs}
		if k > 0 {
			from, ends[0] = anchors[k-1], weights.Gaps
		}
		if k < len(anchors) {
			dst, ends[1] = append(dst, to), weights.Gaps
		}
		known := len(dst)
		dst, err = w.rectangle(ctx, dst, weights, x.slice(from.I+1, to.I), y.slice(from.J+1, to.J), ends, least)
		for m := known; m < len(dst); m++ {
			dst[m].I, dst[m].J = dst[m].I+from.I+1, dst[m].J+from.J+1
		}
		to = from
	}
	return dst, err
}

func (s *Sequence) slice(from, to int32) Sequence {
	part := Sequence{Letters: s.Letters[from:to]}
	if s.Bias != nil {
		part.Bias = s.Bias[from:to]
	}
	if s.Flex != nil {
		part.Flex = s.Flex[from:to]
	}
	return part
}

// rectangle is Posteriors without anchors. ends weighs the residues that are
// skipped before the first match and after the last.
func (w *Workspace) rectangle(ctx context.Context, dst []Match, weights *Weights, x, y Sequence, ends [2][2]Gap, least float32) ([]Match, error) {
	if len(x.Letters) == 0 || len(y.Letters) == 0 {
		return dst, nil
	}
	w.load(weights, &x, &y)
	for k, gaps := range ends {
		w.growth[k] = growthOf(resize(w.growth[k], max(w.n, w.m)), gaps[0], gaps[1])
	}
	w.divide()
	last, size := len(w.stretches)-2, flexPlane*w.stride
	w.saved = resize(w.saved, 2*size*last)
	for s := range last + 1 {
		if err := ctx.Err(); err != nil {
			return dst, err
		}
		if s < last {
			copy(w.saved[2*s*size:], w.x[:size])
			copy(w.saved[(2*s+1)*size:], w.y[:size])
		}
		w.forward(w.stretches[s], w.stretches[s+1], true)
	}
	w.weighEnds()
	for s := last; s >= 0; s-- {
		if s < last {
			if err := ctx.Err(); err != nil {
				return dst, err
			}
			w.swapCarriers(s)
			w.forward(w.stretches[s], w.stretches[s+1], false)
			w.swapCarriers(s)
		}
		dst = w.backward(dst, w.stretches[s], w.stretches[s+1], least)
	}
	return dst, nil
}

func (w *Workspace) load(weights *Weights, x, y *Sequence) {
	if w.kernel = vectorKernel; w.kernel == nil || w.Portable {
		w.kernel = portableKernel
	}
	w.weights, w.n, w.m = weights, len(x.Letters), len(y.Letters)
	w.stride = (max(w.n, w.m)/lanes + 2) * lanes
	w.x, w.y = w.layOut(w.x, x, weights.Letters), w.layOut(w.y, y, 1)
	for p := flexPlane; p < planes; p++ {
		slices.Reverse(w.y[p*w.stride:][:w.m])
	}
	for c, g := range weights.Gaps {
		w.gaps[c] = [2]float32{float32(g.Open), float32(g.Extend)}
	}

	w.lastCol, w.lastRow = resize(w.lastCol, w.n), resize(w.lastRow, w.m)
	for k := range w.probs {
		w.probs[k] = resize(w.probs[k], w.n+w.m+lanes)
	}
	w.hits = resize(w.hits, w.stride/lanes)
}

// growthOf sets dst[k] to the weight of skipping k+1 residues over that of k.
func growthOf(dst []float64, a, b Gap) []float64 {
	dst[0] = a.Open + b.Open
	share := a.Open / dst[0]
	for k := 1; k < len(dst); k++ {
		dst[k] = share*a.Extend + (1-share)*b.Extend
		share = max(share*a.Extend/dst[k], negligible)
	}
	return dst
}

// layOut fills the planes of a sequence, padded with harmless values.
func (w *Workspace) layOut(dst []float32, s *Sequence, letterScale int) []float32 {
	dst = resize(dst, planes*w.stride)
	clear(dst)
	for i := range w.stride {
		dst[linkPlane*w.stride+i], dst[flexPlane*w.stride+i], dst[biasPlane*w.stride+i] = 1, 1, 1
	}
	for i, letter := range s.Letters {
		dst[letterPlane*w.stride+i] = float32(int(letter) * letterScale)
	}
	copy(dst[flexPlane*w.stride:], s.Flex)
	copy(dst[biasPlane*w.stride:], s.Bias)
	return dst
}

// span returns the first and last i on antidiagonal i+j = d, and its length on tape.
func (w *Workspace) span(d int) (first, last, taped int) {
	first, last = max(0, d-w.m+1), min(d, w.n-1)
	return first, last, (last - first + lanes) / lanes * block
}

// smallTape is the length of tape that is always allowed. Past it, repeating the
// forward pass costs less than fresh memory does.
const smallTape = 1 << 19

// divide cuts the matrix into stretches, so that the tape takes about as much
// memory as the checkpoints.
func (w *Workspace) divide() {
	limit := w.tapeLimit
	if limit == 0 {
		whole := float64(w.n) * float64(w.m) * block / lanes
		limit = max(smallTape, int(math.Sqrt(whole*2*flexPlane*float64(w.stride))))
	}
	w.stretches = append(w.stretches[:0], 0)
	used, most := 0, 0
	for d := range w.n + w.m - 1 {
		_, _, taped := w.span(d)
		if used > 0 && used+taped > limit {
			w.stretches, used = append(w.stretches, d), 0
		}
		used += taped
		most = max(most, used)
	}
	w.stretches, w.tape = append(w.stretches, w.n+w.m-1), resize(w.tape, most)
}

func (w *Workspace) swapCarriers(stretch int) {
	size := flexPlane * w.stride
	for k, side := range [2][]float32{w.x[:size], w.y[:size]} {
		saved := w.saved[(2*stretch+k)*size:][:size]
		for i := range side {
			side[i], saved[i] = saved[i], side[i]
		}
	}
}

// enter starts a row or column at the given place of its side.
func (w *Workspace) enter(side []float32, at int, link float64) {
	side[linkPlane*w.stride+at], side[shortPlane*w.stride+at], side[longPlane*w.stride+at] = float32(link), 0, 0
}

// forward tapes the antidiagonals from ≤ d < to.
func (w *Workspace) forward(from, to int, noteEnds bool) {
	w.tape = w.tape[:0]
	for d := from; d < to; d++ {
		first, last, taped := w.span(d)
		if d < w.n {
			w.enter(w.x, d, w.growth[0][d])
		}
		if d < w.m {
			w.enter(w.y, w.m-1-d, w.growth[0][d])
		}
		w.tape = w.tape[:len(w.tape)+taped]
		tape, x, y := w.tape[len(w.tape)-taped:], w.x[first:], w.y[w.m-1-d+first:]
		w.kernel.forward(tape, x, y, w.stride, &w.gaps, w.weights.Odds)

		if noteEnds && d >= w.m-1 {
			w.lastCol[first] = end{float64(tape[tapedOdds] / tape[tapedTotal]), float64(x[0])}
		}
		if k := last - first; noteEnds && d >= w.n-1 {
			cell := tape[k/lanes*block+k%lanes:]
			w.lastRow[d-last] = end{float64(cell[tapedOdds] / cell[tapedTotal]), float64(y[k])}
		}
	}
}

// weighEnds finds the probability that each end is the last match.
func (w *Workspace) weighEnds() {
	borders, top := [2][]end{w.lastCol, w.lastRow}, 0.0
	for _, border := range borders {
		logWeight := 0.0 // of the cell with its overhang, over the corner's
		for k := range border {
			e := &border[len(border)-1-k]
			top = max(top, logWeight)
			e.link, logWeight = logWeight, logWeight+math.Log(w.growth[1][k]/e.link)
		}
	}
	w.lastRow[w.m-1].prob = 0 // the corner is on both borders
	total := 0.0
	for _, border := range borders {
		for k := range border {
			e := &border[k]
			if e.link < top-100 {
				e.prob = 0
				continue
			}
			e.prob *= math.Exp(e.link - top)
			total += e.prob
		}
	}
	for _, border := range borders {
		for k := range border {
			border[k].prob /= total
		}
	}
}

// backward reads the tape of the antidiagonals from ≤ d < to.
func (w *Workspace) backward(dst []Match, from, to int, least float32) []Match {
	for d := to - 1; d >= from; d-- {
		first, last, taped := w.span(d)
		rest, k := len(w.tape)-taped, last-first
		// A cell shares its place in probs with the others of its diagonal.
		x, y, probs := w.x[first:], w.y[w.m-1-d+first:], w.probs[d%2][first-d/2+w.m:]
		if d >= w.m-1 {
			w.enter(x, 0, 1)
			probs[0] = 0
		}
		if d >= w.n-1 {
			w.enter(y, k, 1)
			probs[k] = 0
		}
		hits := w.hits[:taped/block]
		w.kernel.backward(w.tape[rest:], x, y, w.stride, &w.gaps, probs, least, hits)
		w.tape = w.tape[:rest]

		finish := func(k int, e end) {
			if probs[k] += float32(e.prob); probs[k] >= least {
				hits[k/lanes] |= 1 << (k % lanes)
			}
		}
		if d >= w.m-1 {
			finish(0, w.lastCol[first])
		}
		if d >= w.n-1 {
			finish(k, w.lastRow[d-last])
		}
		hits[k/lanes] &= 0xff >> (lanes - 1 - k%lanes)
		for v, mask := range hits {
			for ; mask != 0; mask &= mask - 1 {
				at := v*lanes + bits.TrailingZeros8(mask)
				dst = append(dst, Match{int32(first + at), int32(d - first - at), probs[at]})
			}
		}
	}
	return dst
}

// resize returns a slice of length n and any content, in s's memory if it fits.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n, max(n, min(2*n, smallTape)))
	}
	return s[:n]
}
