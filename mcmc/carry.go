package mcmc

import "math"

// A carrier takes an interval without mutations out of the sequence, with the
// coalescence that ends it, and puts it back elsewhere with a fresh size. That
// changes the rank at which a feature of the size history lies, which no move of
// the sizes alone can do. It needs a size for each interval, and integrates the
// lengths out.
type carrier struct {
	*intervals
	path  *unfolding
	place []int32 // the present rank of each interval
	reach int32
}

func newCarrier(iv *intervals, path *unfolding) *carrier {
	return &carrier{
		intervals: iv, path: path,
		place: make([]int32, iv.tips),
		reach: int32(2 * math.Sqrt(float64(iv.tips))),
	}
}

// sweep makes a number of proposals. The first and last intervals stay put.
func (c *carrier) sweep(proposals int) {
	windows, place, rng := c.path.windows, c.place, c.path.rng
	last := int32(len(windows) - 1)
	for j := range last + 1 {
		windows[j].interval, place[j] = j, j
	}
	place[last+1] = last + 1
	for range proposals {
		from, rest := pick(rng.Uint64(), last-1)
		from++
		jump, _ := pick(rest, 2*c.reach)
		jump -= c.reach
		to := from + jump + 1 + jump>>31 // any but from itself
		w := &windows[from]
		if min(-c.mutations[from], to-place[w.lo]-1, place[w.lo+w.width]-to-1, last-to-1) == 0 {
			c.carry(int(from), int(to))
		}
	}
	for v, j := range c.path.entry {
		c.path.entry[v] = place[j]
	}
}

func (c *carrier) carry(from, to int) {
	sizes, rng := c.sizes, c.path.rng
	step, younger := 1, to
	if to < from {
		step, younger = -1, to-1
	}
	// The size is drawn around the geometric mean of its new neighbors: its
	// squared ratio to that mean has the odds of a uniform draw.
	oldUp, oldDown := sizes[from]/sizes[from-1], sizes[from+1]/sizes[from]
	gap := sizes[younger+1] / sizes[younger]
	u := rng.uniform()
	newUp := math.Sqrt(gap * u / (1 - u))
	size := sizes[younger] * newUp
	back := oldUp / (oldUp + oldDown)

	// weight is 2Nλ for an interval of the given rank.
	weight := func(j int, size float64) float64 {
		k := float64(c.tips - j)
		return k * (2*size + k - 1)
	}
	o := odds{
		factor: back * (1 - back) * weight(from, sizes[from]) / (u * (1 - u) * weight(to, size)),
		cost:   newUp + gap/newUp - gap - (oldUp + oldDown - oldUp*oldDown),
	}
	// These factors all lie on one side of 1, so overflow does no harm.
	for j := from + step; j != to+step; j += step {
		o.factor *= power(weight(j, sizes[j])/weight(j-step, sizes[j]), c.mutations[j]+1)
	}
	if !rng.accept(o) || !allowed(size) {
		return
	}
	windows, mutations := c.path.windows, c.mutations
	carried := windows[from]
	for j := from; j != to; j += step {
		windows[j], sizes[j], mutations[j] = windows[j+step], sizes[j+step], mutations[j+step]
		c.place[windows[j].interval] = int32(j)
	}
	windows[to], sizes[to], mutations[to] = carried, size, 0
	c.place[carried.interval] = int32(to)
}
