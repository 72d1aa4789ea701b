package geneflow

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/optimize"
)

// flowScores are aphid's scores for n ≤ 3 probabilities of flow: the logit of
// their sum as a share of room, then their log ratios to the first.
type flowScores struct {
	n    int
	room float64
}

func (t flowScores) Dims() (params, scores int) { return t.n, t.n }

func (t flowScores) sum() optimize.Transform { return optimize.Interval(1, 0, t.room) }

func (t flowScores) Params(x, s []float64) {
	t.sum().Params(x[:1], s[:1])
	optimize.Simplex(t.n, x[0]).Params(x, s[1:])
}

func (t flowScores) Scores(s, x []float64) error {
	sum := floats.Sum(x)
	if err := t.sum().Scores(s[:1], []float64{sum}); err != nil {
		return err
	}
	return optimize.Simplex(t.n, sum).Scores(s[1:], x)
}

func (t flowScores) Chain(ds, dx, s []float64) {
	x := make([]float64, t.n)
	optimize.Simplex(t.n, 1).Params(x, s[1:])
	dSum := floats.Dot(x, dx)
	t.sum().Params(x[:1], s[:1])
	t.sum().Chain(ds[:1], []float64{dSum}, s[:1])
	optimize.Simplex(t.n, x[0]).Chain(ds[1:], dx, s[1:])
}

func aphidTransform(opt Options) optimize.Transform {
	heldFlows, flows := heldValues(opt.Hold, PAB, PAC, PBC), optimize.Free(0)
	if n := 3 - len(heldFlows); n > 0 {
		flows = flowScores{n, opt.flowRoom()}
	}
	heldOld, heldLags := heldValues(opt.Hold, POld), map[int]float64{}
	for k, g := range opt.Times {
		if !opt.FitTimes {
			heldLags[k] = 1 - g
		}
	}
	return optimize.Join(
		speciesTransform(opt.Hold),
		optimize.Hold(heldFlows, flows),
		optimize.Hold(heldOld, optimize.Interval(1-len(heldOld), 0, 1)),
		optimize.Hold(heldLags, optimize.Ordered(len(opt.Times)-len(heldLags), 0, 1)),
	)
}

// aphidStart is aphid's heuristic, which matches the mean lengths and the
// discordant topologies at a given θ. Its floors and clamps keep the start
// where it has scores.
func (f *fitter) aphidStart(theta float64) []float64 {
	or := func(q Quantity, guess float64) float64 {
		if v, held := f.Hold[q]; held {
			return v
		}
		return guess
	}
	theta = or(Theta, theta)
	tau1 := or(Tau1, max(f.meanSister()-theta/2, f.meanSister()/10))
	x := []float64{iTau1: tau1, iTau2: (f.means[2] + f.means[3] + tau1 - theta) / 2, iTheta: theta, iPOld: 0}
	placeSpecies(x, f.Hold)
	n := f.res.Topologies
	ils := math.Exp(-2 * (x[iTau2] - x[iTau1]) / theta)
	excess := func(t Topology) float64 {
		return min(max(float64(n[t])/float64(max(n[AB]+n[AC]+n[BC], 1))-ils/3, 0.01), 0.2)
	}
	x[iPAB], x[iPAC], x[iPBC] = (excess(AC)+excess(BC))/2, excess(AC), excess(BC)
	x[iPOld] = 1 / float64(max(len(f.Times), 2))
	for _, g := range f.Times {
		x = append(x, 1-g)
	}
	return f.aphidInside(x)
}

// aphidInside returns a copy of x that obeys the held quantities and is clear
// of every bound.
func (f *fitter) aphidInside(x []float64) []float64 {
	x = slices.Clone(x)
	placeSpecies(x, f.Hold)
	placeFlows(x, f.aphidFreeFlows(), 0.01, f.flowRoom())
	x[iPOld] = min(max(x[iPOld], 0.05), 0.95)
	for i, v := range heldValues(f.Hold, Aphid.holdable()...) {
		x[i] = v
	}
	previous := 1.0
	for k := iLags; k < len(x) && f.FitTimes; k++ {
		previous = min(max(1-x[k], 0.05*previous), 0.95*previous)
		x[k] = 1 - previous
	}
	return x
}

func (f *fitter) aphidFreeFlows() (free []int) {
	for i, q := range []Quantity{PAB, PAC, PBC} {
		if _, held := f.Hold[q]; !held {
			free = append(free, iPAB+i)
		}
	}
	return free
}

// saturated reports whether a score has run so far that it has no gradient
// left, which can stop a search far short of the optimum.
func (f *fitter) saturated(x []float64) bool {
	const tiny = 1e-4
	_, oldHeld := f.Hold[POld]
	return slices.ContainsFunc(f.aphidFreeFlows(), func(i int) bool { return x[i] < tiny }) ||
		!oldHeld && min(x[iPOld], 1-x[iPOld]) < tiny || x[iTau2]-x[iTau1] < tiny*x[iTau1]
}

func (f *fitter) fitAphid(ctx context.Context) error {
	m := newAphid(f.data, len(f.Times))
	p := problem{m.logLikelihood, aphidTransform(f.Options)}
	var best optimize.Result
	var err error
	for i, scale := range []float64{0.03, 0.3, 1, 2} {
		var fit optimize.Result
		if fit, _, err = f.search(ctx, "fit", p, f.aphidStart(scale*f.meanSister())); err == nil && f.saturated(fit.X) {
			var again optimize.Result
			if again, _, err = f.search(ctx, "fit", p, f.aphidInside(fit.X)); again.F < fit.F {
				fit = again
			}
		}
		if i == 0 || fit.F < best.F {
			best = fit
		}
		if err != nil {
			break
		}
		f.res.Starts = append(f.res.Starts, f.logLikelihood(fit.F))
	}
	m.describe(&f.res, best.X)
	f.res.Converged = best.Converged
	f.warnf("aphid's model overstates gene flow and finds it where there is none; its p_ab is no evidence of flow.")
	if len(f.aphidFreeFlows()) > 0 && floats.Sum(best.X[iPAB:iPOld]) > f.MaxFlow-1e-3 {
		f.warnf("p_ab + p_ac + p_bc lies on its bound of %g, a sign of the spurious optimum that has no ILS.", f.MaxFlow)
	}
	if err != nil || !f.Intervals {
		return err
	}
	restarts := [][]float64{f.aphidInside(best.X)} // a score may saturate on the way, too
	for i, q := range Aphid.holdable() {
		r, err := f.profile(ctx, q, optimize.Coordinate(i), p, best, restarts)
		if err != nil {
			return err
		}
		if q == Theta && r.Converged {
			_, low := m.sources(r.Low.X)
			_, high := m.sources(r.High.X)
			lowILS, lowFlow := conflicts(low)
			highILS, highFlow := conflicts(high)
			f.setInterval(ConflictILS, lowILS, highILS)
			f.setInterval(ConflictGF, lowFlow, highFlow)
		}
	}
	return nil
}
