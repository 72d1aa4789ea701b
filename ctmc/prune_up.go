package ctmc

import (
	"math"
	"math/bits"
	"slices"

	"github.com/ramus-phylo/ramus/internal/reuse"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/internal/prune"
)

// A row whose peak is below vanishing counts as impossible, because undoing its
// scale on the way down could overflow.
const vanishing = 0x1p-900

// A worker holds the scratch memory for one block of patterns.
type worker struct {
	*evaluation
	block *block

	// A step's message is P·u, where u holds the likelihoods of the tips below
	// given each state. Row r stands for its entries times 2^exponents[r].
	messages  []float64 // by class, then table row
	exponents []int32   // by table row, for the class at hand
	scaled    []bool    // by step: whether any of its exponents is not 0

	product, above []float64 // one table each
	shifts         []int32   // the powers of two taken out of product's rows
	stateShifts    []int32

	// By class, then pattern.
	classLikelihoods []float64
	classExponents   []int32
	posteriors       []float64
	logLikelihoods   []float64 // by pattern

	adjoints []float64 // one table for each slot
	sums     blockSums

	// For work on one branch.
	square      []float64
	bridge      *Bridge
	branchStats Stats
}

func (w *worker) start(e *evaluation, b *block) {
	w.evaluation, w.block = e, b
	classes, rows := len(e.classes), prune.Pad(e.plan.blockSize)
	w.messages = reuse.Sized(w.messages, classes*e.plan.maxRows*e.stride)
	w.exponents = reuse.Sized(w.exponents, e.plan.maxRows)
	w.scaled = reuse.Sized(w.scaled, len(e.plan.steps))
	w.product, w.above = reuse.Sized(w.product, rows*e.stride), reuse.Sized(w.above, rows*e.stride)
	w.shifts, w.stateShifts = reuse.Sized(w.shifts, rows), reuse.Sized(w.stateShifts, rows*e.stride)
	w.classLikelihoods = reuse.Sized(w.classLikelihoods, classes*b.size)
	w.classExponents = reuse.Sized(w.classExponents, classes*b.size)
	w.posteriors = reuse.Sized(w.posteriors, classes*b.size)
	w.logLikelihoods = reuse.Sized(w.logLikelihoods, b.size)
}

// rowsIn returns the part of a buffer that belongs to a step.
func (w *worker) rowsIn(buffer []float64, step int) []float64 {
	t := &w.block.tables[step]
	return buffer[t.offset*w.stride:][:t.rows*w.stride]
}

func (w *worker) messagesOf(class int) []float64 {
	return w.messages[class*w.plan.maxRows*w.stride:]
}

// up computes the likelihood of each pattern and the posteriors of its classes.
func (w *worker) up() {
	b, root := w.block, len(w.plan.steps)-1
	for k, c := range w.classes {
		likelihoods, exponents := w.classLikelihoods[k*b.size:][:b.size], w.classExponents[k*b.size:][:b.size]
		clear(exponents)
		if c.Rate == 0 {
			for i := range likelihoods {
				likelihoods[i] = massOf(c.freqs, w.shared[b.first+i])
			}
			continue
		}
		w.pruneClass(k)
		top := w.rowsIn(w.messagesOf(k), root)
		for i, r := range b.rootRows {
			likelihoods[i] = floats.Dot(c.freqs, top[int(r)*w.stride:][:w.size])
			if w.scaled[root] {
				exponents[i] = w.exponents[b.tables[root].offset+int(r)]
			}
		}
	}
	for i := range b.size {
		w.mixClasses(i)
	}
}

func (w *worker) mixClasses(pattern int) {
	n, top := w.block.size, int32(math.MinInt32)
	for k := range w.classes {
		at := k*n + pattern
		if w.posteriors[at] = w.classes[k].Weight * w.classLikelihoods[at]; w.posteriors[at] > 0 {
			top = max(top, w.classExponents[at])
		}
	}
	sum := 0.0
	for at := pattern; at < len(w.posteriors); at += n {
		if e := w.classExponents[at]; e != top {
			w.posteriors[at] = math.Ldexp(w.posteriors[at], int(e)-int(top))
		}
		sum += w.posteriors[at]
	}
	w.logLikelihoods[pattern] = math.Log(sum) + float64(top)*math.Ln2
	for at := pattern; at < len(w.posteriors); at += n {
		w.posteriors[at] /= sum
	}
}

func (w *worker) pruneClass(class int) {
	messages := w.messagesOf(class)
	for s := range w.plan.steps {
		st, message := &w.plan.steps[s], w.rowsIn(messages, s)
		switch {
		case len(st.kids) == 0:
			w.tipMessage(message, w.block.tables[s].sets, class, st.branch)
			w.scaled[s] = false
		case st.branch < 0:
			w.addExponents(s, w.multiplyKids(message, messages, s))
		default:
			u := w.product[:len(message)]
			w.addExponents(s, w.multiplyKids(u, messages, s))
			prune.Mul(message, u, w.matrix(w.transitions, class, st.branch), w.stride)
		}
	}
}

// tipMessage sums the columns of P over the states that each row allows.
func (w *worker) tipMessage(message []float64, sets []uint64, class, branch int) {
	var columns []float64 // nil if the tip is the whole tree
	if branch >= 0 {
		columns = w.matrix(w.transitions, class, branch)
	}
	clear(message)
	for r, set := range sets {
		row := message[r*w.stride:][:w.stride]
		direct := columns == nil || bits.OnesCount64(set) == w.size // a gap gives exactly 1
		for set &= w.classes[class].support; set != 0; set &= set - 1 {
			if state := bits.TrailingZeros64(set); direct {
				row[state] = 1
			} else {
				addRow(row, columns[state*w.stride:][:w.stride])
			}
		}
	}
}

// addRow adds row to the start of dst. For DNA a call into vector code would
// cost more than the sums.
func addRow(dst, row []float64) {
	if len(row) != 4 {
		floats.Add(dst[:len(row)], row)
		return
	}
	d := (*[4]float64)(dst)
	d[0], d[1], d[2], d[3] = d[0]+row[0], d[1]+row[1], d[2]+row[2], d[3]+row[3]
}

// multiplyKids sets u to the product of the messages of a step's kids. It
// reports whether it rescaled u, leaving the exponents in w.shifts.
func (w *worker) multiplyKids(u, messages []float64, step int) bool {
	kids, picks := w.plan.steps[step].kids, w.block.tables[step].picks
	if len(kids) != 2 {
		w.multiplyMany(u, messages, kids, picks)
		return true
	}
	if !prune.Join(u, w.rowsIn(messages, kids[0]), w.rowsIn(messages, kids[1]), picks[0], picks[1], w.stride) {
		return false
	}
	for r := range picks[0] {
		row := u[r*w.stride:][:w.stride]
		w.shifts[r] = 0
		if row[0] >= prune.Low {
			continue
		}
		// Rows that are only near the limit are lifted too, so that this slow
		// loop runs at few nodes.
		const near = prune.Low * 0x1p64
		if peak := slices.Max(row); peak < vanishing {
			clear(row)
		} else if peak < near {
			_, e := math.Frexp(peak)
			floats.Scale(powerOfTwo(int32(-e)), row)
			w.shifts[r] = int32(e)
		}
	}
	return true
}

func powerOfTwo(e int32) float64 { return math.Float64frombits(uint64(1023+e) << 52) }

// multiplyMany keeps an exponent for each state until the product is whole.
func (w *worker) multiplyMany(u, messages []float64, kids []int, picks [][]uint16) {
	const step = 256
	shifts := w.stateShifts[:len(u)]
	clear(shifts)
	for i := range u {
		u[i] = 1
	}
	for c, kid := range kids {
		message := w.rowsIn(messages, kid)
		for r, pick := range picks[c] {
			row := u[r*w.stride:][:w.stride]
			for a, x := range message[int(pick)*w.stride:][:w.stride] {
				for row[a] *= x; row[a] < powerOfTwo(-step) && row[a] > 0; row[a] *= powerOfTwo(step) {
					shifts[r*w.stride+a] -= step
				}
			}
		}
	}
	for r := range picks[0] {
		row, rowShifts := u[r*w.stride:][:w.stride], shifts[r*w.stride:][:w.stride]
		top, possible := 0, false
		for a, x := range row {
			if _, e := math.Frexp(x); x > 0 && (!possible || e+int(rowShifts[a]) > top) {
				top, possible = e+int(rowShifts[a]), true
			}
		}
		for a, x := range row {
			row[a] = math.Ldexp(x, int(rowShifts[a])-top)
		}
		w.shifts[r] = int32(top)
	}
}

// addExponents gives a step the exponents of its kids, plus w.shifts if shifted.
func (w *worker) addExponents(step int, shifted bool) {
	t := &w.block.tables[step]
	exponents, scaled := w.exponents[t.offset:][:t.rows], shifted
	if shifted {
		copy(exponents, w.shifts)
	}
	for c, kid := range w.plan.steps[step].kids {
		if !w.scaled[kid] {
			continue
		}
		if !scaled {
			clear(exponents)
			scaled = true
		}
		below := w.exponents[w.block.tables[kid].offset:]
		for r, pick := range t.picks[c] {
			exponents[r] += below[pick]
		}
	}
	w.scaled[step] = scaled
}
