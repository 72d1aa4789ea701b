package mcmc

import (
	"math"
	"slices"
)

// A treeSampler runs the fast cycle, which goes back and forth between two views
// of the genealogy. As a timed tree, with the places of the mutations summed out,
// nodes can pass many mutations at once. As a path, topology, sizes and interval
// lengths can be drawn nearly afresh.
//
// Its own moves leave the sorted times alone, so they hold under any history of
// population size and for tips of any age. The others are the pacer's.
type treeSampler struct {
	tree      *timedTree
	path      *unfolding
	mutations []int32 // by interval
	pacer     pacer
}

// A pacer moves the sorted times of a tree, and what they depend on.
type pacer interface {
	slide()    // with the places of the mutations summed out
	movePath() // while the topology is stale
	moveSizesAndTimes(mutations []int32)
	describe(to *Draw)
	save(to *chainState)
}

func (s *treeSampler) cycle() {
	s.tree.exchangeTimes()
	s.pacer.slide()
	if !s.tree.rooted {
		s.tree.reroot()
	}

	s.path.placeMutations(s.mutations)
	s.path.findPatches()
	s.path.findWindows()
	for range 3 {
		s.path.shuffle()
	}
	s.pacer.movePath()
	s.path.fold()

	s.pacer.moveSizesAndTimes(s.mutations)
}

func (s *treeSampler) describe(to *Draw) {
	to.Genealogy = s.tree.genealogy()
	s.pacer.describe(to)
}

func (s *treeSampler) save(to *chainState) {
	to.Tree, to.ByRank, to.Branch = s.tree.genealogy(), s.tree.byRank, s.tree.branch
	s.pacer.save(to)
}

// slidingNodes is how many of the oldest nodes slide in groups.
func slidingNodes(t *timedTree) int { return int(max(3*math.Sqrt(float64(len(t.branch))), 6)) }

// An intervalPacer is the pacer for tips of one age and sizes that change only at
// coalescences. The lengths of the intervals are then Gamma given the path, and
// the sizes can move with them integrated out.
type intervalPacer struct {
	*intervals
	tree   *timedTree
	slider *slider

	// These are nil if the sizes are fixed.
	skyline *skyline
	warper  *warper
	carrier *carrier // only with a size for each interval
	hopper  *hopper  // likewise

	lengths, waits []float64
}

func newIntervalPacer(path *unfolding, iv *intervals, sky *skyline) *intervalPacer {
	t := path.timedTree
	p := &intervalPacer{
		intervals: iv, tree: t, skyline: sky,
		lengths: make([]float64, len(t.times)),
		waits:   make([]float64, len(t.times)+len(t.branch)+1),
	}
	sliding := slidingNodes(t)
	if sky != nil {
		sliding /= 2
		p.warper = newWarper(sky, t)
		if sky.numGroups() == len(t.times) && len(t.times) >= 4 {
			p.carrier = newCarrier(iv, path)
			p.hopper = newHopper(iv, t, sliding)
		}
	}
	p.slider = newSlider(t, sliding)
	return p
}

// stiffestRate is the event rate past which an interval is too short for its
// length to be recovered from the times.
const stiffestRate = 1e9

func (p *intervalPacer) slide() {
	if slices.Max(p.rates[p.slider.lowest:]) <= stiffestRate {
		p.slider.sweep(p, 1)
	}
	if p.hopper != nil {
		p.hopper.run()
	}
}

// move implements mover. The cost is the change in the sum of rate × length.
func (p *intervalPacer) move(v int32, to float64) (cost float64) {
	times, rates := p.tree.times, p.rates
	j, at := p.tree.nodes[v].rank, p.tree.nodes[v].time
	for ; times[j+1] < to; j++ {
		cost, at = cost+(rates[j]-rates[j+1])*(times[j+1]-at), times[j+1]
	}
	for ; to < at && j > 0 && times[j-1] > to; j-- {
		cost, at = cost+(rates[j]-rates[j+1])*(times[j-1]-at), times[j-1]
	}
	p.tree.reposition(v, j, to)
	return cost + (rates[j]-rates[j+1])*(to-at)
}

func (p *intervalPacer) movePath() {
	if p.carrier != nil {
		p.carrier.sweep(3 * p.tips)
	}
}

func (p *intervalPacer) moveSizesAndTimes([]int32) {
	if p.skyline != nil {
		p.skyline.tents()
		p.skyline.singles()
		p.updateRates()
	}
	p.drawLengths(p.tree.rng.rand(), p.lengths, p.waits)
	if p.skyline != nil {
		p.warper.sweep(p.lengths)
		p.updateRates()
	}
	p.tree.setLengths(p.lengths)
}
