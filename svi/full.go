package svi

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/optimize"
)

var errDone = errors.New("svi: the run is over")

// observePass describes a step of a method that takes all the data at once.
func (t *trainer[M, D]) observePass(m M, stats em.Tally, logLikelihood float64, passes int) Step {
	n := float64(len(t.Items))
	step := t.observe(m, scaled(1/n, stats), n)
	step.Iteration, step.Visits, step.LogLikelihood = passes, passes*len(t.Items), logLikelihood/n
	step.StepSize, step.ESS = 1, 1
	return step
}

// emState is an [em.State] without the models, which a Storer must write.
type emState = em.State[bool, bool]

func convertState[M, S, FromM, FromS any](s em.State[FromM, FromS], model, next M) em.State[M, S] {
	return em.State[M, S]{
		Result: em.Result[M]{Model: model, LogLikelihood: s.LogLikelihood, Objective: s.Objective, Iterations: s.Iterations, Converged: s.Converged},
		Next:   next, X: s.X, NextX: s.NextX, Reach: s.Reach, LastGain: s.LastGain,
	}
}

func (t *trainer[M, D]) runEM(ctx context.Context) error {
	from, opt := convertState[M, em.Tally](t.EM, t.model, t.next), em.Options{MaxIter: t.opt.MaxIter, Tol: t.opt.Tol}
	from.Converged = from.Converged || t.stoppedEarly()
	fit, err := em.Resume(ctx, t.Learner, from, t.Items, opt, func(s em.State[M, em.Tally]) error {
		t.model, t.next, t.EM, t.Converged = s.Model, s.Next, convertState[bool, bool](s, false, false), s.Converged
		step := t.observePass(s.Model, s.Stats, s.LogLikelihood, s.Iterations)
		if err := t.finish(ctx, step, func() (M, error) { return s.Model, nil }); err != nil || !t.stoppedEarly() {
			return err
		}
		return errDone
	})
	t.result.Model, t.result.LogLikelihood = fit.Model, fit.LogLikelihood
	if t.stoppedEarly() && (err == nil || errors.Is(err, errDone)) {
		return t.conclude(ctx, t.best)
	}
	return err
}

// An evaluation is what one pass over the data told BFGS. The search is
// deterministic, so a resumed run replays these in place of its inner state.
type evaluation struct {
	F        float64
	Gradient []float64
}

func (t *trainer[M, D]) runBFGS(ctx context.Context) error {
	o := t.objective()
	origin, err := o.origin()
	if err != nil {
		return err
	}
	search, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	calls := 0
	fit, err := optimize.Minimize(search, func(grad, x []float64) float64 {
		if calls == len(t.Evaluations) && search.Err() == nil {
			if err := t.evaluate(ctx, o, x); err != nil {
				stop(err)
			}
		}
		if calls == len(t.Evaluations) {
			return math.NaN()
		}
		e := t.Evaluations[calls]
		calls++
		copy(grad, e.Gradient)
		return e.F
	}, origin, optimize.Options{Tol: t.opt.Tol, MaxIter: math.MaxInt})
	t.result.Model, t.result.LogLikelihood = t.model, t.Last.LogLikelihood*float64(len(t.Items))
	if search.Err() != nil {
		err = context.Cause(search)
	}
	if err != nil && !errors.Is(err, errDone) {
		return err
	}
	t.Converged = err == nil && fit.Converged
	return t.conclude(ctx, t.model)
}

// evaluate makes a pass over the data at x, as one step. The step describes the
// best model so far, since a line search also tries poor ones.
func (t *trainer[M, D]) evaluate(ctx context.Context, o objective[M], x []float64) error {
	if t.done() {
		return errDone
	}
	e, step := evaluation{F: math.NaN(), Gradient: make([]float64, len(x))}, t.Last
	m, err := o.Move(t.Start, x)
	var stats em.Tally
	var logLikelihood float64
	if err == nil {
		stats, logLikelihood, err = expect(ctx, t.Learner, m, t.Items, exactly)
	}
	if err == nil {
		err = o.gradient(e.Gradient, m, stats, len(t.Items))
	}
	// A trial may land anywhere, so a failure there only makes the search retreat.
	if err != nil && (t.Steps == 0 || ctx.Err() != nil) {
		return err
	} else if err == nil {
		e.F = o.value(m, logLikelihood, len(t.Items))
	}
	if err == nil && !slices.ContainsFunc(t.Evaluations, func(old evaluation) bool { return old.F <= e.F }) {
		t.model, step = m, t.observePass(m, stats, logLikelihood, 0)
	}
	t.Evaluations = append(t.Evaluations, e)
	step.Iteration, step.Visits = len(t.Evaluations), len(t.Evaluations)*len(t.Items)
	return t.finish(ctx, step, func() (M, error) { return t.model, nil })
}
