package em

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/optimize"
)

const (
	// EM gains fast at first and then crawls, so it hands over early.
	emSteps, emTol = 10, 1.0

	// Parameters are lifted this many expected events off a bound before a
	// search, since its coordinates make every bound a stationary point.
	liftEvents = 0.02
	// A pull on a parameter, per expected event, that is not just rounding.
	clearPull = 0.01

	maxRounds, roundSteps, maxShifts = 50, 200, 5
)

var errOutOfSteps = errors.New("em: out of steps")

// A scored point has been through an E-step.
type scored struct {
	*treePoint
	stats *ctmc.TreeStats
}

// treeSearch maximizes the likelihood over a family.
type treeSearch struct {
	*family
	pruner *ctmc.Pruner
	opt    TreeOptions
	steps  int

	best      scored // of all starts
	local     scored // of this start
	converged bool   // the search that found best
}

// expect is the one way to an E-step: it counts them and remembers the best.
func (s *treeSearch) expect(ctx context.Context, p *treePoint) (*ctmc.TreeStats, error) {
	if s.steps >= s.opt.MaxIter {
		return nil, errOutOfSteps
	}
	stats, err := s.pruner.Expect(ctx, p.mixture, s.lengths.of(p.x))
	if err != nil {
		return nil, err
	}
	s.steps++
	if s.local.stats == nil || stats.LogLikelihood > s.local.stats.LogLikelihood {
		s.local = scored{p, stats}
	}
	if s.best.stats == nil || stats.LogLikelihood > s.best.stats.LogLikelihood {
		if s.best = s.local; s.opt.Progress != nil {
			s.opt.Progress(Step{Iteration: s.steps, LogLikelihood: stats.LogLikelihood, Objective: stats.LogLikelihood})
		}
	}
	return stats, nil
}

func (s *treeSearch) score(ctx context.Context, x []float64) (scored, error) {
	p, err := s.point(x)
	if err != nil {
		return scored{}, err
	}
	stats, err := s.expect(ctx, p)
	return scored{p, stats}, err
}

// run searches from each start.
func (s *treeSearch) run(ctx context.Context) error {
	x, err := s.startWithoutRates(ctx)
	if err != nil {
		return err
	}
	guesses, err := s.guessRates(ctx, x)
	if err != nil {
		return err
	}
	for _, guess := range guesses {
		if x, err = s.withRates(x, guess); err == nil {
			err = s.searchFrom(ctx, x)
		}
		if err != nil {
			return err
		}
		x = s.best.x
	}
	for range maxShifts {
		if x, err = s.shiftClasses(ctx); err == nil && x != nil {
			err = s.searchFrom(ctx, x)
		}
		if err != nil {
			return err
		} else if x == nil {
			break
		}
	}
	return s.settle(ctx)
}

func (s *treeSearch) searchFrom(ctx context.Context, x []float64) error {
	before := math.Inf(-1)
	if s.local = (scored{}); s.best.stats != nil {
		before = s.best.stats.LogLikelihood
	}
	if err := s.runEM(ctx, x); err != nil {
		return err
	}
	converged, err := s.polish(ctx)
	if s.best.stats.LogLikelihood > before+s.opt.Tol {
		s.converged = converged
	}
	return err
}

func (s *treeSearch) runEM(ctx context.Context, x []float64) error {
	p, err := s.point(x)
	if err != nil {
		return err
	}
	if s.opt.FixLengths {
		_, err = s.expect(ctx, p)
		return err
	}
	_, err = Fit(ctx, treeLearner{s.family, s.expect}, p, []wholeAlignment{{}}, Options{MaxIter: emSteps, Tol: emTol})
	if errors.Is(err, ErrDescent) { // clipping to the bounds can cost a little
		return nil
	}
	return err
}

// A coordinate maps an unbounded score to a parameter between its bounds,
//
//	lower + (upper - lower)·sin²(score/scale).
//
// Near the lower bound the score is twice the square root of the parameter's
// expected number of events. That makes the Hessian of known histories the
// identity, so the search starts out as EM would go on, and it turns a maximum
// on a bound into an ordinary smooth one.
type coordinate struct {
	index               int
	lower, width, scale float64
}

func (c coordinate) score(v float64) float64 {
	return c.scale * math.Asin(math.Sqrt(min(max((v-c.lower)/c.width, 0), 1)))
}

func (c coordinate) value(score float64) (v, slope float64) {
	sin, cos := math.Sincos(score / c.scale)
	return c.lower + c.width*sin*sin, 2 * c.width * sin * cos / c.scale
}

// A position says how a parameter stands to its bounds, in expected events.
type position struct {
	perUnit      float64 // events for each unit of the parameter
	below, above float64 // events between it and the bounds
	pull         float64 // the gain for each event added
}

func (s *treeSearch) positions(at scored) ([]position, error) {
	gradient, events, err := s.derivatives(at.treePoint, at.stats)
	positions := make([]position, len(gradient))
	for i, v := range at.x {
		if s.free(i) {
			const uninformed = 1e-3
			perUnit := max(events[i]/v, uninformed/max(v, 1))
			positions[i] = position{perUnit, (v - s.lower[i]) * perUnit, (s.upper[i] - v) * perUnit, gradient[i] / v / perUnit}
		}
	}
	return positions, err
}

// stuck reports whether the parameter is on a bound that it would rather leave.
func (p position) stuck() bool {
	return p.below < liftEvents/2 && p.pull > clearPull || p.above < liftEvents/2 && p.pull < -clearPull
}

// polish runs quasi-Newton searches from the best point of this start, each in
// coordinates made afresh, until the gradient vanishes and no bound holds a
// parameter back.
func (s *treeSearch) polish(ctx context.Context) (converged bool, err error) {
	for round := range maxRounds {
		from := s.local
		positions, err := s.positions(from)
		if err != nil {
			return false, err
		}
		if converged && !slices.ContainsFunc(positions, position.stuck) {
			return true, nil
		}
		var coordinates []coordinate
		var scores []float64
		for i, p := range positions {
			if !s.free(i) {
				continue
			}
			width, v := s.upper[i]-s.lower[i], from.x[i]
			if round == 0 || p.stuck() {
				lift := min(liftEvents/p.perUnit, liftEvents*min(width, 1))
				v = min(max(v, s.lower[i]+lift), s.upper[i]-lift)
			}
			c := coordinate{i, s.lower[i], width, 2 * math.Sqrt(p.perUnit*width)}
			coordinates, scores = append(coordinates, c), append(scores, c.score(v))
		}
		if len(coordinates) == 0 {
			return true, nil
		}
		if converged, err = s.quasiNewton(ctx, coordinates, scores); err != nil {
			return false, err
		}
		if converged && round > 0 && s.local.stats.LogLikelihood < from.stats.LogLikelihood+s.opt.Tol {
			return true, nil
		}
	}
	return false, nil
}

func (s *treeSearch) quasiNewton(ctx context.Context, coordinates []coordinate, scores []float64) (bool, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	fixed, slopes := s.local.x, make([]float64, len(scores))
	loss := func(grad, scores []float64) float64 {
		x := slices.Clone(fixed)
		for k, c := range coordinates {
			x[c.index], slopes[k] = c.value(scores[k])
		}
		at, err := s.score(ctx, s.clip(x))
		var gradient []float64
		if err == nil {
			gradient, _, err = s.derivatives(at.treePoint, at.stats)
		}
		if err != nil {
			if !errors.Is(err, ctmc.ErrImpossible) {
				stop(err)
			}
			return math.Inf(1)
		}
		for k, c := range coordinates {
			grad[k] = -gradient[c.index] / x[c.index] * slopes[k]
		}
		return -at.stats.LogLikelihood
	}
	// What is left to gain is about g²/2 over the share of the histories'
	// information that the tips hold. That can be a hundredth, and it decays
	// along long branches.
	tolerance := math.Sqrt(s.opt.Tol) / 10 * max(math.Exp(-slices.Max(s.lengths.of(fixed))), 0.01)
	result, err := optimize.Minimize(ctx, loss, scores, optimize.Options{
		Method: optimize.LBFGS, Memory: 50, MaxIter: roundSteps, Tol: tolerance,
		InverseHessian: slices.Repeat([]float64{1}, len(scores)),
	})
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	return result.Converged, err
}

// settle puts the parameters that tend to a bound on it, so that they can be
// reported as such.
func (s *treeSearch) settle(ctx context.Context) error {
	positions, err := s.positions(s.best)
	if err != nil {
		return err
	}
	x := slices.Clone(s.best.x)
	s.keepRoot(x)
	var plateaus []int
	for i, p := range positions {
		const touching = 1e-4
		switch {
		case !s.free(i):
		case p.below < liftEvents && p.pull < -clearPull || p.below < touching && p.pull < -touching:
			x[i] = s.lower[i]
		case p.above < liftEvents && p.pull > 0:
			x[i] = s.upper[i]
		case s.mayBeInfinite(i, x[i]):
			plateaus = append(plateaus, i)
		}
	}
	if err := s.try(ctx, x); err != nil {
		return err
	}
	// Toward these bounds the likelihood levels off, and the search stops short.
	const maxProbes = 32
	for _, i := range plateaus[:min(len(plateaus), maxProbes)] {
		x = slices.Clone(s.best.x)
		x[i] = s.upper[i]
		if err := s.try(ctx, x); err != nil {
			return err
		}
	}
	return nil
}

func (f *family) mayBeInfinite(i int, v float64) bool {
	const longBranch, greatVariance, greatRatio = 3, 8, 50
	return f.lengths.has(i) && v > longBranch || f.variance.has(i) && v > greatVariance ||
		f.exchange.has(i) && f.spec.exchange == CodonExchange && v > greatRatio
}

// keepRoot shares the path through a root of two children as the given tree did.
// The data say nothing about where on it the root lies.
func (f *family) keepRoot(x []float64) {
	kids := f.tree.Nodes[f.tree.Root].Children
	if len(kids) != 2 {
		return
	}
	left, right, lengths := f.tree.Nodes[kids[0]], f.tree.Nodes[kids[1]], f.lengths.of(x)
	share := 0.5
	if left.HasLength && right.HasLength && left.Length+right.Length > 0 {
		share = left.Length / (left.Length + right.Length)
	}
	path := lengths[kids[0]] + lengths[kids[1]]
	lengths[kids[0]], lengths[kids[1]] = share*path, (1-share)*path
	f.clip(x)
}

// try makes x the best point unless it is clearly worse.
func (s *treeSearch) try(ctx context.Context, x []float64) error {
	if slices.Equal(x, s.best.x) {
		return nil
	}
	at, err := s.score(ctx, x)
	if err == nil && at.stats.LogLikelihood > s.best.stats.LogLikelihood-s.opt.Tol/10 {
		s.best = at
	}
	if errors.Is(err, ctmc.ErrImpossible) {
		return nil
	}
	return err
}
