package mcmc

import (
	"cmp"
	"math"
	"slices"

	"github.com/ramus-phylo/ramus/coalescent"
)

// A dater is the pacer for dated tips and for any prior on the sizes. The lengths
// of the intervals cannot be integrated out here, so it works with explicit times.
type dater struct {
	*timedTree
	model
	slider *slider
	field  *field // nil unless the prior is a Skyline or a Skygrid of unknown sizes

	x    []float64 // the parameters of the prior
	rate float64   // of mutation, for a whole sequence
	line *timeline

	byAge []int32 // the tips

	// Room for proposals.
	otherX     []float64
	otherLine  *timeline
	otherTimes []float64 // by rank
	stretcher  stretcher
}

func newDater(t *timedTree, m model, x []float64, rate float64) (*dater, error) {
	d := &dater{
		timedTree: t, model: m, x: slices.Clone(x), rate: rate, slider: newSlider(t, slidingNodes(t)/2),
		otherX: make([]float64, len(x)), otherTimes: make([]float64, len(t.times)), stretcher: newStretcher(t),
	}
	var ages []float64
	for tip := range t.tips {
		d.byAge, ages = append(d.byAge, tip), append(ages, t.nodes[tip].time)
	}
	ages = append(ages, math.Inf(1))
	slices.Sort(ages)
	d.line, d.otherLine = newTimeline(ages), newTimeline(ages)
	if !m.fixed {
		d.field = newField(t.rng, m)
	}
	d.sortTips()
	d.rankTips()
	return d, d.line.load(d.prior, d.x)
}

// slide moves the tips whose ages are in doubt, and then every coalescence.
func (d *dater) slide() {
	d.moveTips()
	d.line.build(d.times)
	d.slideSingles()
	d.slideSingles()
	d.slider.sweep(d, 1/d.rate)
	d.slideRoot()
	d.rankTips()
}

func (d *dater) movePath() {}

func (d *dater) moveSizesAndTimes(mutations []int32) {
	d.redraw(mutations)
	d.stretch()
	if d.field != nil && d.field.skyline != nil {
		for range min(d.numSizes-1, datedGroups) {
			d.warp(d.field.skyline)
		}
	}
	d.moveRate()
	switch {
	case d.field != nil:
		d.field.update(d.line, d.x)
		_ = d.line.load(d.prior, d.x) // a field keeps to the sizes that are allowed
	case !d.fixed:
		d.moveParameters()
		if _, exponential := d.prior.(coalescent.ExponentialGrowth); exponential {
			d.moveGrowth()
			d.moveGrowth()
		}
	}
}

func (d *dater) save(to *chainState) { to.Parameters, to.Rate = d.x, d.rate }

func (d *dater) sortTips() {
	slices.SortFunc(d.byAge, func(a, b int32) int { return cmp.Compare(d.nodes[a].time, d.nodes[b].time) })
}

// rankTips must follow a change in the order of tips and coalescences.
func (d *dater) rankTips() {
	j := int32(0)
	for _, tip := range d.byAge {
		x := &d.nodes[tip]
		for d.times[j] < x.time {
			j++
		}
		x.rank = j - 1
	}
}

// moveTips offers each tip of uncertain age any other below its parent.
func (d *dater) moveTips() {
	moved := false
	for tip, age := range d.ages {
		if age.least == age.most {
			continue
		}
		x := &d.nodes[tip]
		above := d.nodes[x.parent].time
		to := age.least + d.rng.uniform()*(min(age.most, above)-age.least)
		o := odds{1, d.line.tipCost(d.times, x.time, to) + d.rate*(x.time-to)}
		if to < above && d.rng.accept(o.times((above-to)/(above-x.time), x.mutations)) {
			d.line.moveTip(x.time, to)
			x.time, moved = to, true
		}
	}
	if moved {
		d.sortTips()
	}
}

// slideSingles offers each coalescence but the root any other time between its
// higher child and its parent. A move costs in proportion to the ranks that it
// passes, so one that would pass very many is refused unseen.
func (d *dater) slideSingles() {
	nodes, reach := d.nodes, int32(max(48, 2*math.Sqrt(float64(d.tips))))
	for v := d.tips; int(v) < len(nodes); v++ {
		x := &nodes[v]
		if x.parent < 0 {
			continue
		}
		a, b, ceiling := &nodes[x.child[0]], &nodes[x.child[1]], nodes[x.parent].time
		floor := max(a.time, b.time)
		to := floor + d.rng.uniform()*(ceiling-floor)
		lowest, highest := d.line.spans[max(x.rank-reach, 0)].start.time, d.times[min(x.rank+reach+1, d.tips-2)]
		if !(to > max(floor, lowest) && to < min(ceiling, highest)) {
			continue
		}
		cost, rank := d.line.tryMove(int(x.rank), to)
		o := odds{1, cost + d.rate*(to-x.time)}.times((ceiling-to)/(ceiling-x.time), x.mutations)
		if d.rng.accept(o.times((to-a.time)/(x.time-a.time), a.mutations).times((to-b.time)/(x.time-b.time), b.mutations)) {
			d.line.commit()
			d.reposition(v, int32(rank), to)
		}
	}
}

// move implements mover.
func (d *dater) move(v int32, to float64) float64 {
	x := &d.nodes[v]
	cost, rank := d.line.tryMove(int(x.rank), to)
	cost += d.rate * (to - x.time)
	d.line.commit()
	d.reposition(v, int32(rank), to)
	return cost
}

// slideRoot multiplies the height of the root above its higher child.
func (d *dater) slideRoot() {
	x := &d.nodes[d.root()]
	a, b := &d.nodes[x.child[0]], &d.nodes[x.child[1]]
	floor := max(a.time, b.time)
	f := math.Exp(2.5 * d.rng.symmetric() / math.Sqrt(1+float64(min(a.mutations, b.mutations))))
	to := floor + f*(x.time-floor)
	o := odds{factor: f}.times((to-a.time)/(x.time-a.time), a.mutations).times((to-b.time)/(x.time-b.time), b.mutations)
	d.otherTimes[x.rank] = to
	if to > floor && to < maxTime {
		d.retime(int(x.rank), int(x.rank)+1, func() odds { return o })
	}
}

// maxTime keeps sums of times finite.
const maxTime = 1e290

// retime proposes otherTimes for the ranks from lo up to but not including hi.
// rest gives the odds of all but the timeline and the tree's length, and may look
// at the timeline's trial.
func (d *dater) retime(lo, hi int, rest func() odds) {
	times := d.otherTimes[lo:hi]
	cost := d.line.tryTimes(lo, times)
	for i, t := range times {
		cost += d.rate * (t - d.times[lo+i])
	}
	if hi == len(d.times) {
		cost += d.rate * (d.otherTimes[hi-1] - d.times[hi-1]) // no branch above the root gets shorter
	}
	o := rest()
	if o.cost += cost; !d.rng.accept(o) {
		return
	}
	d.line.commit()
	d.setTimes(lo, hi)
}

// setTimes adopts otherTimes for the ranks from lo up to but not including hi.
func (d *dater) setTimes(lo, hi int) {
	for j := lo; j < hi; j++ {
		d.times[j], d.nodes[d.byRank[j]].time = d.otherTimes[j], d.otherTimes[j]
	}
}

// length returns the sum of the branch lengths under the given sorted times.
func (d *dater) length(times []float64) float64 {
	sum := times[len(times)-1]
	for j, t := range times {
		sum += t - d.line.ages[j+1]
	}
	return sum - d.line.ages[0]
}

func (d *dater) describe(to *Draw) {
	sizes, _ := d.prior.Parameters()
	for _, q := range d.x[:sizes] {
		to.Sizes = append(to.Sizes, math.Exp(q))
	}
	to.Others = append(to.Others, d.x[sizes:]...)
	if d.ages != nil {
		to.Rate = d.rate / d.sites
	}
}
