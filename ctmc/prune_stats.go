package ctmc

import (
	"context"

	"gonum.org/v1/gonum/floats"
)

// TreeStats holds what is expected of the substitution histories on a tree,
// given its tips: the E-step of EM.
type TreeStats struct {
	LogLikelihood float64

	// Classes holds the statistics of each class. Start counts states at the
	// root, so its sum is the expected number of sites in the class. Dwell is in
	// the class's own time, branch length × rate, so the statistics of classes
	// that share a model can be added.
	Classes []Stats

	// Substitutions is the expected number of changes on the branch above each
	// node, over all sites.
	Substitutions []float64

	mixture *Mixture
	nodes   int
	dwell   []float64 // by class, node and state
}

// Expect returns the expected statistics of the histories. It costs about three
// times as much as [Pruner.LogLikelihood].
func (p *Pruner) Expect(ctx context.Context, m *Mixture, lengths []float64) (*TreeStats, error) {
	e, err := p.evaluate(ctx, m, lengths, true)
	if err != nil {
		return nil, err
	}
	s := &TreeStats{mixture: m, nodes: len(e.lengths)}
	if s.LogLikelihood, err = e.eachBlock(ctx, func(w *worker) { w.down(nil) }, p.gatherSums); err != nil {
		return nil, err
	}
	for k := range m.classes {
		s.Classes = append(s.Classes, NewStats(e.size))
		copy(s.Classes[k].Start, p.total.starts[k*e.size:])
	}
	s.dwell = make([]float64, m.Len()*s.nodes*e.size)
	jumps := make([]float64, m.Len()*s.nodes)
	byRun := make([]Stats, m.Len()*e.runsPerClass())
	err = e.eachBranchRun(ctx, func(w *worker, run branchRun) {
		byRun[run.index] = e.bridgeRun(w, run, s, jumps[run.class*s.nodes:])
	})
	if err != nil {
		return nil, err
	}
	for i, stats := range byRun {
		if stats.Start != nil {
			s.Classes[i/e.runsPerClass()].Add(stats)
		}
	}
	s.Substitutions = make([]float64, s.nodes)
	for k := range m.classes {
		floats.Add(s.Substitutions, jumps[k*s.nodes:][:s.nodes])
	}
	return s, nil
}

func (p *Pruner) gatherSums(w *worker) {
	if w.block.first == 0 {
		p.total, w.sums = w.sums, p.total
		return
	}
	floats.Add(p.total.ends, w.sums.ends)
	floats.Add(p.total.starts, w.sums.starts)
}

// bridgeRun turns the states at the ends of some branches into what happened
// between them. It fills their part of s.dwell and jumps, and returns their sum.
func (e *evaluation) bridgeRun(w *worker, run branchRun, s *TreeStats, jumps []float64) Stats {
	c, n := e.classes[run.class], e.size
	if w.bridge == nil {
		w.bridge, w.branchStats = NewBridge(c.Model), NewStats(n)
	}
	w.bridge.model = c.Model
	sum, sites := NewStats(n), floats.Sum(s.Classes[run.class].Start)
	for branch := run.from; branch < run.to; branch++ {
		ends := e.matrix(e.total.ends, run.class, branch)
		for a, f := range c.freqs {
			row := w.square[a*n:][:n]
			for b := range row {
				row[b] = f * ends[b*e.stride+a]
			}
		}
		w.bridge.Reset()
		w.bridge.AddRatios(w.square, sites, e.time(run.class, branch))
		w.branchStats.Reset()
		w.bridge.AddTo(&w.branchStats)
		v := e.plan.branches[branch]
		copy(s.dwell[(run.class*s.nodes+v)*n:], w.branchStats.Dwell)
		jumps[v] = floats.Sum(w.branchStats.Jumps)
		sum.Add(w.branchStats)
	}
	return sum
}

// Exposures returns, for the branch above each node, the number of changes that
// m would make in the time that the histories spend in each state. The classes
// of m must correspond to those that s came from. The exact M-step for a branch
// multiplies its length by Substitutions/Exposures.
func (s *TreeStats) Exposures(m *Mixture) []float64 {
	exposures, n := make([]float64, s.nodes), m.Alphabet().Size()
	leaving := make([]float64, n)
	for k, c := range m.classes {
		before := s.mixture.classes[k].Rate
		if before == 0 {
			continue
		}
		for i := range leaving {
			leaving[i] = -c.Model.rates[i*n+i] * c.Rate / before
		}
		for v := range exposures {
			exposures[v] += floats.Dot(leaving, s.dwell[(k*s.nodes+v)*n:][:n])
		}
	}
	return exposures
}

// LengthGradient returns the exact derivative of the log-likelihood in the
// logarithm of the length above each node. For the derivatives in a class's
// model and rate, see [Stats.Gradient].
func (s *TreeStats) LengthGradient() []float64 {
	gradient := s.Exposures(s.mixture)
	return floats.SubTo(gradient, s.Substitutions, gradient)
}
