package mcmc

import (
	"cmp"
	"math"
	"slices"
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
	for range Tune[0] {
		d.slideSingles()
	}
	if Tune[1] > 0 {
		d.slider.sweep(d, 1/d.rate)
	}
	d.slideRoot()
	d.rankTips()
}

func (d *dater) movePath() {}

func (d *dater) moveSizesAndTimes(mutations []int32) {
	if Tune[2] > 0 {
		d.redraw(mutations)
	}
	for range Tune[3] {
		d.stretch()
	}
	d.moveRate()
	switch {
	case d.field != nil:
		d.field.update(d.line, d.x)
		_ = d.line.load(d.prior, d.x) // a field keeps to the sizes that are allowed
	case !d.fixed:
		d.moveParameters()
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
// higher child and its parent.
func (d *dater) slideSingles() {
	nodes := d.nodes
	for v := d.tips; int(v) < len(nodes); v++ {
		x := &nodes[v]
		if x.parent < 0 {
			continue
		}
		a, b, ceiling := &nodes[x.child[0]], &nodes[x.child[1]], nodes[x.parent].time
		floor := max(a.time, b.time)
		to := floor + d.rng.uniform()*(ceiling-floor)
		if !(to > floor && to < ceiling) {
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
	for i, t := range times {
		d.times[lo+i], d.nodes[d.byRank[lo+i]].time = t, t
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

func (d *dater) moveRate() {
	if d.knownRate > 0 {
		return
	}
	sites, length := float64(len(d.branch)), d.length(d.times)
	for range 3 {
		step := 3 * d.rng.symmetric() / math.Sqrt(sites+d.ratePrior.precision())
		to := d.rate * math.Exp(step)
		if d.rng.accept(odds{1, (to-d.rate)*length - sites*step + d.ratePrior.cost(math.Log(d.rate), step)}) {
			d.rate = to
		}
	}
}

// anyStep returns a step that suits, now and then, a direction with any amount of
// information from none to that of all the coalescences.
func (d *dater) anyStep() float64 {
	return 4 * d.rng.symmetric() * math.Pow(float64(d.tips), -d.rng.uniform()/2)
}

// moveParameters serves any prior: it steps along each axis, and along all at once.
func (d *dater) moveParameters() {
	exposure, logSizes := d.line.energy()
	for range Tune[5] {
		for axis := -1; axis < len(d.x); axis++ {
			step := d.anyStep()
			for i, x := range d.x {
				if d.otherX[i] = x; axis < 0 || axis == i {
					d.otherX[i] += step
				}
			}
			if d.otherLine.load(d.prior, d.otherX) != nil {
				continue
			}
			d.otherLine.build(d.times)
			newExposure, newLogSizes := d.otherLine.energy()
			if d.rng.accept(odds{1, newExposure + newLogSizes - exposure - logSizes + d.priorCost()}) {
				d.adoptOther()
				exposure, logSizes = newExposure, newLogSizes
			}
		}
	}
}

// priorCost is that of going from x to otherX.
func (d *dater) priorCost() float64 {
	if d.fixed {
		return 0
	}
	return d.prior.LogPrior(d.x) - d.prior.LogPrior(d.otherX) + d.sizePrior.cost(d.x[0], d.otherX[0]-d.x[0])
}

func (d *dater) adoptOther() {
	d.x, d.otherX, d.line, d.otherLine = d.otherX, d.x, d.otherLine, d.line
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

var Tune = [...]int{1, 1, 1, 1, 20, 2, 1, 1, 1, 1}
