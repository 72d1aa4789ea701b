package mcmc

import (
	"math"
	"math/bits"
)

// A carrier takes a run of intervals without mutations out of the sequence, with
// the coalescences that end them, and puts it back elsewhere. That changes the
// rank at which a feature of the size history lies, which no move of the sizes
// alone can do. It needs a size for each interval, and integrates the lengths out.
//
// The first interval and those with mutations are pins: they keep their order, and
// windows begin and end at them. The end of the last interval is one more pin.
type carrier struct {
	*intervals
	path   *unfolding
	reach  int32 // the most intervals that a run passes
	scales int32 // runs have fewer than 2^scales intervals
	pins   []pin
	pinAt  []int32 // by rank at the start of the sweep
	run    [1 << maxRunScales]struct {
		window
		size float64
	}
}

type pin struct{ rank, mutations int32 }

const maxRunScales = 6

func newCarrier(iv *intervals, path *unfolding) *carrier {
	return &carrier{
		intervals: iv, path: path,
		reach:  int32(min(4*math.Sqrt(float64(iv.tips)), float64(iv.tips)/3)),
		scales: int32(min(max(bits.Len(uint(iv.tips))-3, 2), maxRunScales)),
		pins:   make([]pin, iv.tips),
		pinAt:  make([]int32, iv.tips),
	}
}

// sweep makes a number of proposals. The first and last intervals stay put.
func (c *carrier) sweep(proposals int) {
	pins := c.findPins()
	windows, rng := c.path.windows, c.path.rng
	last := int32(len(windows) - 1)
	for range proposals {
		a, word := pick(rng.Uint64(), c.scales)
		b, word := pick(word, c.scales)
		scale := min(a, b) // short runs are tried most
		count, word := pick(word, 1<<scale)
		from, word := pick(word, last-1)
		jump, _ := pick(word, 2*c.reach)
		count, from, jump = count+1<<scale, from+1, jump-c.reach
		to := from + jump + 1 + jump>>31 // any but from itself
		if to > 0 && max(from, to)+count <= last && windows[from].nextPin == windows[from+count].nextPin {
			c.carry(int(from), int(to), int(count))
		}
	}
	clear(c.mutations)
	for _, p := range pins {
		c.mutations[p.rank] = p.mutations
	}
	for v, j := range c.path.entry {
		c.path.entry[v] = c.pins[c.pinAt[j]].rank
	}
}

// findPins returns the pins that are intervals.
func (c *carrier) findPins() []pin {
	count := int32(0)
	for j, m := range c.mutations {
		c.pins[count], c.pinAt[j], c.path.windows[j].nextPin = pin{int32(j), m}, count, count
		count = max(count+min(m, 1), 1)
	}
	c.pins[count], c.pinAt[c.tips-1] = pin{rank: int32(c.tips - 1)}, count
	return c.pins[:count]
}

// carry proposes to move count intervals so that they start at the rank to. Their
// sizes keep their ratios to the geometric mean of the two neighbors.
//
// The prior and the rest are accepted in turn (Christen and Fox 2005): the prior
// takes a few operations and refuses most of what will be refused.
func (c *carrier) carry(from, to, count int) {
	sizes, windows, rng := c.sizes, c.path.windows, c.path.rng
	// It passes the intervals from lo to hi, which move by shift, and lands just
	// before the interval called older.
	lo, hi, shift, older := from+count, to+count, -count, to+count
	if to < from {
		lo, hi, shift, older = to, from, count, to
	}
	before, first, last, after := sizes[from-1], sizes[from], sizes[from+count-1], sizes[from+count]
	oldGap, newGap := after/before, sizes[older]/sizes[older-1]
	stretch := math.Sqrt(newGap / oldGap) // of the steps into and out of the run
	if !rng.accept(odds{1, (stretch-1)*(first/before+after/last) + oldGap - newGap}) {
		return
	}

	f := stretch * sizes[older-1] / before
	ratio := 1.0
	for i, w := range windows[from : from+count] {
		entry, exit := c.pins[c.pinAt[w.lo]].rank, c.pins[c.pinAt[w.lo+w.width]].rank
		size := sizes[from+i]
		if int(entry) >= to || int(exit) < to+count || !allowed(f*size) {
			return
		}
		ratio *= (size + c.half(from+i)) / (f*size + c.half(to+i))
	}
	// An interval weighs λ^−a / (k (N + (k−1)/2)), and the set of k does not change.
	half, moved := c.half(lo), c.half(lo+shift)
	for _, size := range sizes[lo:hi] {
		ratio *= (size + half) / (size + moved)
		half, moved = half-0.5, moved-0.5
	}
	passed := c.pins[windows[lo].nextPin:windows[hi].nextPin]
	for _, p := range passed {
		size, half, moved := sizes[p.rank], c.half(int(p.rank)), c.half(int(p.rank)+shift)
		ratio *= power((half+0.5)*(size+half)/((moved+0.5)*(size+moved)), p.mutations)
	}
	if !below(rng.uniform(), ratio) {
		return
	}

	run := &c.run
	for i := range count {
		run[i].window, run[i].size = windows[from+i], f*sizes[from+i]
		run[i].nextPin = windows[older].nextPin
	}
	copy(windows[lo+shift:], windows[lo:hi])
	copy(sizes[lo+shift:], sizes[lo:hi])
	for i := range count {
		windows[to+i], sizes[to+i] = run[i].window, run[i].size
	}
	for i := range passed {
		passed[i].rank += int32(shift)
	}
}
