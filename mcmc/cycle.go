package mcmc

import (
	"math"

	"github.com/ramus-phylo/ramus/coalescent"
)

// A treeSampler runs the fast cycle, which goes back and forth between two views
// of the genealogy. As a timed tree, with the places of the mutations summed out,
// nodes can pass many mutations at once. As a path, with the times integrated
// out, topology, sizes and interval lengths can be drawn nearly afresh.
type treeSampler struct {
	*intervals
	tree   *timedTree
	path   *unfolding
	slider *slider

	// These are nil if the sizes are fixed.
	skyline *skyline
	warper  *warper
	carrier *carrier // only with a size for each interval

	lengths, waits []float64
}

func newTreeSampler(t *timedTree, iv *intervals, sky *skyline) *treeSampler {
	s := &treeSampler{
		intervals: iv, tree: t, path: newUnfolding(t), skyline: sky,
		lengths: make([]float64, len(t.times)),
		waits:   make([]float64, len(t.times)+len(t.branch)+1),
	}
	sliding := max(3*math.Sqrt(float64(len(t.branch))), 6)
	if sky != nil {
		sliding /= 2
		s.warper = newWarper(sky, t)
		if sky.numGroups() == len(t.times) && len(t.times) >= 4 {
			s.carrier = newCarrier(iv, s.path)
		}
	}
	s.slider = newSlider(t, int(sliding))
	return s
}

func (s *treeSampler) cycle() {
	s.moveTree()
	s.unfold()
	if s.carrier != nil {
		s.carrier.sweep(4 * s.tips)
	}
	s.path.fold()
	s.moveSizesAndTimes()
}

// moveTree works on the timed tree. Only the slide depends on the sizes.
func (s *treeSampler) moveTree() {
	s.tree.exchangeTimes()
	s.slider.sweep(s.rates)
	if !s.tree.rooted {
		s.tree.reroot()
	}
}

// unfold draws the path and reorders its coalescences, under any sizes. The
// topology is stale until the path is folded again.
func (s *treeSampler) unfold() {
	s.path.placeMutations(s.mutations)
	s.path.findPatches()
	s.path.findWindows()
	for range 3 {
		s.path.shuffle()
	}
}

// moveSizesAndTimes relies on sizes that change only at coalescences, and on tips
// of one age: then the lengths of the intervals are Gamma given the path.
func (s *treeSampler) moveSizesAndTimes() {
	if s.skyline != nil {
		s.skyline.tents()
		s.skyline.singles()
		s.updateRates()
	}
	s.drawLengths(s.tree.rng.rand(), s.lengths, s.waits)
	if s.skyline != nil {
		s.warper.sweep(s.lengths)
		s.updateRates()
	}
	s.tree.setLengths(s.lengths)
}

func (s *treeSampler) genealogy() *coalescent.Genealogy { return s.tree.genealogy() }

func (s *treeSampler) save(to *chainState) {
	to.Tree, to.ByRank, to.Branch = s.genealogy(), s.tree.byRank, s.tree.branch
}
