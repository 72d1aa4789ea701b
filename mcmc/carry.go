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
		reach: int32(tune("reach", 2) * math.Sqrt(float64(iv.tips))),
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
	// It passes the intervals from lo to hi, and lands after the one called younger.
	step, lo, hi, younger := 1, from+1, to+1, to
	if to < from {
		step, lo, hi, younger = -1, to, from, to-1
	}
	// The size is drawn around the geometric mean of its new neighbors: its
	// squared ratio to that mean has the odds of a uniform draw.
	oldUp, oldDown := sizes[from]/sizes[from-1], sizes[from+1]/sizes[from]
	gap := sizes[younger+1] / sizes[younger]
	u := rng.uniform()
	newUp := math.Sqrt(gap * u / (1 - u))
	size := sizes[younger] * newUp
	back := oldUp / (oldUp + oldDown)

	// weight is 2Nλ for an interval with k lineages.
	weight := func(k, size float64) float64 { return k * (2*size + k - 1) }
	o := odds{
		factor: back * (1 - back) * weight(float64(c.tips-from), sizes[from]) / (u * (1 - u) * weight(float64(c.tips-to), size)),
		cost:   newUp + gap/newUp - gap - (oldUp + oldDown - oldUp*oldDown),
	}
	// The intervals passed gain or lose a lineage. Their factors all lie on one
	// side of 1, so overflow does no harm.
	k, gain := float64(c.tips-lo), float64(step)
	mutations := c.mutations[lo:hi]
	for j, passed := range sizes[lo:hi] {
		o.factor *= power(weight(k, passed)/weight(k+gain, passed), mutations[j]+1)
		k--
	}
	if !rng.accept(o) || !allowed(size) {
		return
	}
	windows := c.path.windows
	carried := windows[from]
	copy(windows[lo-step:], windows[lo:hi])
	copy(sizes[lo-step:], sizes[lo:hi])
	copy(c.mutations[lo-step:], mutations)
	windows[to], sizes[to], c.mutations[to] = carried, size, 0
	for i, w := range windows[lo-step : hi-step] {
		c.place[w.interval] = int32(lo - step + i)
	}
	c.place[carried.interval] = int32(to)
}
