package geneflow

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/ramus-phylo/ramus/optimize"
)

const (
	minSpread = 0.001 // so Shape is at most 1000, where rates are as good as equal
	minSize   = 0.05
	maxNodes  = 4 * baseNodes
	// quadratureTol is how far lnL may move when the nodes are doubled.
	quadratureTol = 0.1
)

// hypothesis is the integrated model under one set of held quantities.
type hypothesis struct {
	*fitter
	hold      map[Quantity]float64
	transform optimize.Transform
	freeFlows []int
	withC     bool // flow with C can happen
}

// newHypothesis uses closed transforms, as optima on a bound are the rule here.
func (f *fitter) newHypothesis(hold map[Quantity]float64) *hypothesis {
	h := &hypothesis{fitter: f, hold: hold}
	pair := func(q Quantity, first int) optimize.Transform {
		p, held := hold[q]
		h.withC = h.withC || !held || p > 0
		switch {
		case !held:
			h.freeFlows = append(h.freeFlows, first, first+1)
			return optimize.Free(0)
		case p == 0:
			return optimize.Hold(map[int]float64{0: 0, 1: 0}, optimize.Free(0))
		}
		return optimize.Simplex(2, p)
	}
	ac, bc := pair(PAC, iAtoC), pair(PBC, iBtoC)
	heldAB := map[int]float64{}
	if p, held := hold[PAB]; held {
		heldParams, _ := ac.Dims()
		heldAB[iAB-iAtoC-heldParams] = p
	} else {
		h.freeFlows = append(h.freeFlows, iAB)
	}
	h.transform = optimize.Join(
		speciesTransform(hold),
		optimize.ClosedInterval(1, minSpread, math.Inf(1)),
		optimize.ClosedInterval(1, 0, f.MaxTime),
		optimize.ClosedInterval(1, minSize, 1),
		ac, optimize.Hold(heldAB, optimize.Shares(len(h.freeFlows), f.flowRoom())), bc,
	)
	return h
}

// inside returns a copy of x that obeys the held quantities and is clear of
// every bound, with each free flow at least floor.
func (h *hypothesis) inside(x []float64, floor float64) []float64 {
	x = slices.Clone(x)
	placeSpecies(x, h.hold)
	x[iSpread] = max(x[iSpread], 2*minSpread)
	x[iTime] = min(max(x[iTime], 0.02*h.MaxTime), 0.98*h.MaxTime)
	x[iSize] = min(max(x[iSize], minSize+0.02), 0.98)
	for q, first := range map[Quantity]int{PAC: iAtoC, PBC: iBtoC} {
		if p, held := h.hold[q]; held {
			x[first], x[first+1] = p/2, p/2
		}
	}
	if p, held := h.hold[PAB]; held {
		x[iAB] = p
	}
	placeFlows(x, h.freeFlows, floor, h.flowRoom())
	return x
}

// starts returns an old pulse, a young one, and one with much flow between A
// and B.
func (h *hypothesis) starts() [][]float64 {
	var starts [][]float64
	m := h.meanSister()
	for _, s := range []struct{ time, size, ab float64 }{{0.8, 0.7, 0.02}, {0.3, 0.2, 0.02}, {0.9, 0.2, 0.2}} {
		starts = append(starts, h.inside([]float64{
			iTau1: 0.65 * m, iTau2: m, iTheta: 0.6 * m, iSpread: 0.2,
			iTime: s.time * h.MaxTime, iSize: s.size, iAB: s.ab, numParams - 1: 0,
		}, 0.02))
	}
	return starts
}

// solution is an optimum under one quadrature rule.
type solution struct {
	problem
	model *integrated
	fit   optimize.Result
}

func (h *hypothesis) pose(nodes int) solution {
	m := newIntegrated(h.data, nodes, h.withC)
	return solution{problem: problem{m.logLikelihood, h.transform}, model: m}
}

func (s solution) nodes() int { return len(s.model.first.x) }

// polish moves the optimum of s to that of the finer rule.
func (h *hypothesis) polish(ctx context.Context, s, finer solution) (solution, error) {
	// The search runs on the scores, which unlike parameters may start on a bound.
	opt := h.searchOptions("finer quadrature", s.problem)
	opt.Transform, opt.InverseHessian = nil, s.fit.InverseHessian
	fit, err := optimize.Minimize(ctx, optimize.Reparametrize(h.objective(finer.problem), h.transform), s.fit.Scores, opt)
	if fit.Status == optimize.BadStart {
		return s, err
	}
	fit.X, fit.Start = make([]float64, numParams), s.fit.Start
	h.transform.Params(fit.X, fit.Scores)
	finer.fit = fit
	return finer, err
}

// refine doubles the nodes until that no longer moves lnL. It also returns the
// coarsest solution that is within a tenth of a standard error of the last,
// which serves as well for intervals: with many loci, an error that hardly
// depends on the parameters still adds up.
func (h *hypothesis) refine(ctx context.Context, s solution) (fine, coarse solution, err error) {
	const tenthOfAnError = 0.1 * 0.1 / 2
	fine, coarse = s, s
	for err == nil && ctx.Err() == nil {
		finer := h.pose(2 * fine.nodes())
		before := finer.logLikelihood(make([]float64, numParams), fine.fit.X)
		shift := math.Abs(before - h.logLikelihood(fine.fit.F))
		if shift <= quadratureTol {
			break
		}
		if fine.nodes() == maxNodes {
			h.warnf("The loci have so many substitutions that the log-likelihood is accurate to only about %.1g.", shift)
			break
		}
		if fine, err = h.polish(ctx, fine, finer); h.logLikelihood(fine.fit.F)-before > tenthOfAnError {
			coarse = fine
		}
	}
	return fine, coarse, cmp.Or(err, ctx.Err())
}

func (f *fitter) fitIntegrated(ctx context.Context) error {
	h := f.newHypothesis(f.Hold)
	s := h.pose(baseNodes)
	var err error
	s.fit, f.res.Starts, err = f.search(ctx, "fit", s.problem, h.starts()...)
	if s.fit.Status == optimize.BadStart && ctx.Err() == nil {
		return err
	}
	var null *hypothesis
	var nullSolution solution
	if err == nil && h.withC && f.Hold[PAC] == 0 && f.Hold[PBC] == 0 {
		null, nullSolution, err = h.fitNull(ctx, &s)
	}
	fine, coarse := s, s
	if err == nil {
		fine, coarse, err = h.refine(ctx, s)
	}
	fine.model.describe(&f.res, fine.fit.X)
	f.res.Converged = fine.fit.Converged
	if err == nil && null != nil {
		err = null.test(ctx, nullSolution, fine.nodes())
	}
	if err != nil {
		return err
	}
	if f.res.Test.Verdict() == Evidence && f.res.Params.Time > 0.999*f.MaxTime {
		f.warnf("The pulse lies on its bound of %g times tau1, so its time is not estimated; it may be older.", f.MaxTime)
	}
	return h.intervals(ctx, coarse)
}

// fitNull fits the model without flow with C. If that does better than s, which
// contains it, s is improved from there.
func (h *hypothesis) fitNull(ctx context.Context, s *solution) (*hypothesis, solution, error) {
	hold := maps.Clone(h.hold)
	hold[PAC], hold[PBC] = 0, 0
	null := h.newHypothesis(hold)
	n := null.pose(baseNodes)
	var err error
	n.fit, _, err = h.search(ctx, "fit without flow", n.problem, append(null.starts(), null.inside(s.fit.X, 1e-3))...)
	if err != nil || h.logLikelihood(n.fit.F-s.fit.F) < 0.01 {
		return null, n, err
	}
	again, _, err := h.search(ctx, "fit", s.problem, h.inside(n.fit.X, 1e-4))
	if again.F < s.fit.F {
		s.fit = again
	}
	return null, n, err
}

// test compares the fit with s, the optimum of this null hypothesis, under the
// same quadrature rule.
func (h *hypothesis) test(ctx context.Context, s solution, nodes int) (err error) {
	if nodes != s.nodes() {
		if s, err = h.polish(ctx, s, h.pose(nodes)); err != nil {
			return err
		}
	}
	t := &h.res.Test
	t.NullLogLikelihood = h.logLikelihood(s.fit.F)
	t.LR, t.HasLR = max(0, 2*(h.res.LogLikelihood-t.NullLogLikelihood)), true
	h.res.Converged = h.res.Converged && s.fit.Converged
	return nil
}

func (h *hypothesis) intervals(ctx context.Context, s solution) error {
	quantities := []Quantity{PAB}
	if h.Intervals {
		quantities = Integrated.Quantities()
	}
	for _, q := range quantities {
		value := func(grad, x []float64) float64 {
			d := newHistory(x).quantity(q, x)
			copy(grad, d.grad[:])
			return d.value
		}
		if _, err := h.profile(ctx, q, value, s.problem, s.fit, h.starts()); err != nil {
			return err
		}
	}
	if ab := h.res.Estimates[PAB]; ab.High-ab.Low > 0.5 {
		h.warnf("p_ab may lie anywhere from %.2f to %.2f: these data cannot tell flow between A and B from a later split, so tau1 is uncertain too.", ab.Low, ab.High)
	}
	return nil
}
