package optimize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
)

// Coordinate returns the function x[i], for the [Profile] of one parameter.
func Coordinate(i int) Func {
	return func(grad, x []float64) float64 {
		if grad != nil {
			clear(grad)
			grad[i] = 1
		}
		return x[i]
	}
}

// ProfileOptions tunes [Profile].
type ProfileOptions struct {
	// Options governs the refits. Its Transform must be that of the fit.
	Options
	// Rise is how far f may exceed its minimum. 0 means 1.92, which gives a 95%
	// interval if f is a negative log-likelihood.
	Rise float64
	// Min and Max bound the quantity; if both are 0 it is unbounded.
	Min, Max float64
	// Starts are parameters from which each end is fitted afresh, in case the
	// path from the optimum stuck on a bound or missed a lower valley. Nil
	// means the start of the fit, and an empty slice none.
	Starts [][]float64
}

// Range is a profile-likelihood interval.
type Range struct {
	Estimate  float64 // the quantity at the optimum
	Low, High End
	// Lowest is the least f that the refits met. If it is clearly below the
	// fit's, that was a local minimum and the interval errs on the wide side.
	Lowest      float64
	Converged   bool // both ends were located
	Evaluations int
}

// End is one end of a [Range].
type End struct {
	Value   float64
	X       []float64 // the best parameters at which the quantity is about Value
	AtBound bool      // the quantity ran out of room before f had risen enough
}

// Profile returns the values of a smooth quantity for which f, minimized over
// all else, stays within opt.Rise of fit.F. Both functions take parameters.
//
// It walks outward from the optimum, pinning the quantity with a quadratic
// penalty. Each refit gives a point of the profile and the slope there, so
// Newton's method finds an end in a few refits. If ctx ends first, the range
// holds the values reached so far.
func Profile(ctx context.Context, f, quantity Func, fit Result, opt ProfileOptions) (Range, error) {
	t := opt.Transform
	if t == nil {
		t = Free(len(fit.X))
	}
	opt.Rise = cmp.Or(opt.Rise, 1.92)
	if opt.Min == 0 && opt.Max == 0 {
		opt.Min, opt.Max = math.Inf(-1), math.Inf(1)
	}
	if params, scores := t.Dims(); params != len(fit.X) || scores != len(fit.Scores) || !finite(fit.F) {
		return Range{}, errors.New("optimize: a profile needs the result of a search with the same transform")
	}
	if valid := opt.Rise > 0 && opt.Min < opt.Max; !valid {
		return Range{}, errors.New("optimize: a profile needs a positive Rise, and Min below Max")
	}
	var err error
	if opt.Options, err = opt.withDefaults(); err != nil {
		return Range{}, err
	}
	p := &profiler{
		f: inScores(f, t, opt.NoGradient), quantity: inScores(quantity, t, opt.NoGradient),
		transform: t, fit: fit, rise: opt.Rise, opt: opt.Options,
		dq: make([]float64, len(fit.Scores)), lowest: fit.F,
	}
	p.opt.Transform, p.opt.NoGradient = nil, false
	if p.estimate = p.quantity(p.dq, fit.Scores); !finite(p.estimate) {
		return Range{}, fmt.Errorf("optimize: the quantity to profile is not finite (%g) at the optimum", p.estimate)
	}
	if opt.Starts == nil {
		opt.Starts = [][]float64{fit.Start}
	}
	for i, x := range opt.Starts {
		s := make([]float64, len(fit.Scores))
		if len(x) != len(fit.X) {
			return Range{}, fmt.Errorf("%w: start %d has %d parameters, not %d", ErrBadStart, i, len(x), len(fit.X))
		}
		if err := t.Scores(s, x); err != nil {
			return Range{}, fmt.Errorf("%w: start %d: %w", ErrBadStart, i, err)
		}
		p.starts = append(p.starts, s)
	}
	width := p.guessWidth()
	low, lowFound, lowErr := p.walk(ctx, -1, opt.Min, width)
	high, highFound, highErr := p.walk(ctx, +1, opt.Max, width)
	return Range{
		Estimate: p.estimate, Low: low, High: high,
		Lowest: p.lowest, Converged: lowFound && highFound, Evaluations: p.evals,
	}, cmp.Or(lowErr, highErr)
}

type profiler struct {
	f, quantity    Func // of the scores
	transform      Transform
	fit            Result
	estimate, rise float64
	starts         [][]float64
	opt            Options
	dq             []float64
	lowest         float64
	evals          int
}

// guessWidth returns a rough half-width of the interval.
func (p *profiler) guessWidth() float64 {
	variance := 0.0
	if p.fit.InverseHessian != nil {
		h := dense{p.fit.InverseHessian, make([]float64, len(p.dq))}
		h.descend(h.hy, p.dq)
		variance = -floats.Dot(h.hy, p.dq)
	}
	width := math.Sqrt(2 * p.rise * max(variance, 0))
	// On a bound the quantity has no gradient; the starts then give its scale.
	for _, s := range p.starts {
		width = max(width, math.Abs(p.quantity(p.dq, s)-p.estimate)/100)
	}
	if width > 0 && finite(width) {
		return width
	}
	return max(math.Abs(p.estimate), 1) / 100
}
