package em

import (
	"context"
	"errors"
	"fmt"
	"math"
)

// Options tunes [Fit]. The zero value suits most data.
type Options struct {
	// MaxIter limits the number of E-steps. 0 means 500.
	MaxIter int
	// Tol ends the fit when the objective has less than Tol nats per data
	// item left to gain, judged from its last two gains. 0 means 1e-6.
	Tol float64
	// NoAcceleration turns SQUAREM off.
	NoAcceleration bool
	// Progress is called with the start and with each better model.
	Progress func(Step)
}

// Step reports the progress of a fit.
type Step struct {
	Iteration     int     // E-steps so far
	LogLikelihood float64 // of the data
	Objective     float64 // log-likelihood plus log prior; it never falls
}

// Result is the outcome of a fit.
type Result[M any] struct {
	Model         M
	LogLikelihood float64 // of the data under Model
	Objective     float64 // log-likelihood plus log prior
	Iterations    int     // E-steps taken
	Converged     bool    // false if the fit was stopped by MaxIter or an error
}

// ErrDescent reports that an EM step lowered the objective by more than
// rounding explains, which means that a [Learner]'s two steps do not match.
var ErrDescent = errors.New("em: a step lowered the objective")

// Fit maximizes the likelihood of data from the given start, or the posterior
// density if l is a [Penalizer]. If l is an [Accelerator] it extrapolates by
// SQUAREM (Varadhan and Roland 2008), keeping only the jumps that gain, and
// leaves in data the item state that goes with the result.
//
// If ctx ends or a step fails, Fit returns the best model so far with the
// error. Iterations is 0 if not even the start was scored.
func Fit[M, D, S any](ctx context.Context, l Learner[M, D, S], start M, data []D, opt Options) (Result[M], error) {
	return Resume(ctx, l, State[M, S]{Result: Result[M]{Model: start}}, data, opt, nil)
}

// State is where a fit stands between two steps. With the item state that the
// data hold at that moment, it is all that [Resume] needs.
type State[M, S any] struct {
	Result[M]
	Stats    S         // expected under Model; for the caller alone
	Next     M         // one EM step from Model
	X, NextX []float64 // Model and Next packed, if there is an [Accelerator]
	Reach    float64   // the longest SQUAREM step allowed
	LastGain float64   // of the objective, for the stopping rule
}

// Resume is [Fit] for those who watch or save a run. Unless each is nil, it is
// called with every state from which the fit could go on, and its error ends the
// fit. Continuing from such a state gives the same result as an unbroken run. A
// state that has only a Model is the start.
func Resume[M, D, S any](ctx context.Context, l Learner[M, D, S], from State[M, S], data []D, opt Options, each func(State[M, S]) error) (Result[M], error) {
	f := fitter[M, D, S]{
		learner: l, data: data, opt: opt, each: each,
		iterations: from.Iterations, converged: from.Converged, reach: from.Reach, lastGain: from.LastGain,
		best: iterate[M, S]{
			model: from.Model, next: from.Next, x: from.X, nextX: from.NextX,
			logLikelihood: from.LogLikelihood, objective: from.Objective,
		},
	}
	switch {
	case len(data) == 0:
		return f.result(), errors.New("em: no data")
	case opt.MaxIter < 0 || !(opt.Tol >= 0) || math.IsInf(opt.Tol, 1):
		return f.result(), fmt.Errorf("em: MaxIter %d and Tol %g must be finite and not negative", opt.MaxIter, opt.Tol)
	}
	if opt.MaxIter == 0 {
		f.opt.MaxIter = 500
	}
	if opt.Tol == 0 {
		f.opt.Tol = 1e-6
	}
	f.accelerator, _ = l.(Accelerator[M, D])
	err := f.run(ctx)
	if f.best.x != nil {
		err = errors.Join(err, f.restore(f.best.x))
	}
	return f.result(), err
}

// An iterate is a scored model together with the EM step from it.
type iterate[M, S any] struct {
	stats                    S
	model, next              M
	x, nextX                 []float64 // the two packed, if there is an Accelerator
	logLikelihood, objective float64
}

type fitter[M, D, S any] struct {
	learner     Learner[M, D, S]
	accelerator Accelerator[M, D] // may be nil
	data        []D
	opt         Options
	each        func(State[M, S]) error // may be nil

	best            iterate[M, S]
	iterations      int
	converged       bool
	reach, lastGain float64
}

func (f *fitter[M, D, S]) run(ctx context.Context) error {
	for !f.converged && f.iterations < f.opt.MaxIter {
		if err := f.advance(ctx); err != nil {
			return err
		}
		if f.each == nil {
			continue
		}
		err := f.each(State[M, S]{
			Result: f.result(), Stats: f.best.stats, Next: f.best.next,
			X: f.best.x, NextX: f.best.nextX, Reach: f.reach, LastGain: f.lastGain,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// advance scores the start, or else takes an EM step and tries a jump from it.
func (f *fitter[M, D, S]) advance(ctx context.Context) error {
	from := f.best
	if f.iterations == 0 {
		first, err := f.step(ctx, from.model)
		if err == nil {
			f.reach, f.lastGain = firstReach, math.Inf(1)
			f.accept(first)
		}
		return err
	}
	to, err := f.step(ctx, from.next)
	if err != nil {
		return err
	}
	gain, size := to.objective-from.objective, 1+math.Abs(from.objective)
	if gain < -1e-8*size {
		return fmt.Errorf("%w from %v to %v", ErrDescent, from.objective, to.objective)
	}
	if gain >= 0 {
		f.accept(to)
	}
	// Gains shrink geometrically, so the sum of those to come is known.
	tol := f.opt.Tol * float64(len(f.data))
	if gain <= 1e-15*size || f.lastGain < tol && gain < tol*(1-gain/f.lastGain) {
		f.converged = true
		return nil
	}
	f.lastGain = gain
	if f.accelerator != nil && !f.opt.NoAcceleration && f.iterations+2 <= f.opt.MaxIter {
		if err := f.jump(ctx, from); err != nil {
			return err
		}
		f.lastGain = max(gain, f.best.objective-to.objective)
	}
	return nil
}

// step scores m and takes one EM step from it.
func (f *fitter[M, D, S]) step(ctx context.Context, m M) (iterate[M, S], error) {
	it := iterate[M, S]{model: m, x: f.pack(m)}
	if err := ctx.Err(); err != nil {
		return it, err
	}
	stats, logLikelihood, err := f.learner.Expect(ctx, m, f.data)
	if err != nil {
		return it, err
	}
	it.stats, it.logLikelihood, it.objective = stats, logLikelihood, logLikelihood
	if p, ok := f.learner.(Penalizer[M]); ok {
		it.objective += p.LogPrior(m)
	}
	if math.IsNaN(it.objective) || math.IsInf(it.objective, 0) {
		return it, fmt.Errorf("em: the objective is %v at iteration %d", it.objective, f.iterations+1)
	}
	if it.next, err = f.learner.Maximize(ctx, m, stats); err != nil {
		return it, err
	}
	it.nextX = f.pack(it.next)
	f.iterations++
	return it, nil
}

func (f *fitter[M, D, S]) pack(m M) []float64 {
	if f.accelerator == nil {
		return nil
	}
	return f.accelerator.Pack(m, f.data)
}

// restore puts back the item state that was packed in x.
func (f *fitter[M, D, S]) restore(x []float64) error {
	_, err := f.accelerator.Unpack(x, f.best.model, f.data)
	return err
}

func (f *fitter[M, D, S]) accept(it iterate[M, S]) {
	f.best = it
	if f.opt.Progress != nil {
		f.opt.Progress(Step{Iteration: f.iterations, LogLikelihood: it.logLikelihood, Objective: it.objective})
	}
}

func (f *fitter[M, D, S]) result() Result[M] {
	return Result[M]{
		Model:         f.best.model,
		LogLikelihood: f.best.logLikelihood,
		Objective:     f.best.objective,
		Iterations:    f.iterations,
		Converged:     f.converged,
	}
}
