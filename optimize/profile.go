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
	// means the start of the fit.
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

const (
	maxRefits = 60
	// riseTol is the relative error in the rise at which an end is accepted.
	// One more Newton step, which needs no refit, then removes most of it.
	riseTol = 0.01
	// far is the distance, in first steps, past which a walk that can go no
	// further has shown the profile to stay low for good.
	far = 1e5
)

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

// station is a point of the profile. Its distance is counted outward from the
// estimate, and its height above the optimum is in units of Rise, so that an
// end has height 1.
type station struct {
	distance, height, slope float64
	cost                    float64 // height plus the penalty
	scores, inverseHessian  []float64
}

// next extrapolates to height 1, taking the height for a power of the distance:
// the second near an inner optimum, the first near one on a bound.
func (s station) next() float64 {
	if s.height > 0 && s.slope > 0 && s.distance > 0 {
		power := min(max(s.slope*s.distance/s.height, 1), 2)
		root := math.Pow(s.height, 1/power)
		return s.distance + (1-root)*power*s.height/(root*s.slope)
	}
	return math.Inf(1)
}

// pin is the penalty ((distance − target)/width)² on one side of the estimate.
type pin struct{ sign, target, width float64 }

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

// walk finds the end on one side.
func (p *profiler) walk(ctx context.Context, sign, bound, width float64) (end End, found bool, err error) {
	room := sign * (bound - p.estimate)
	inner := station{scores: p.fit.Scores}
	if room <= 1e-3*width && room <= 1e-6 {
		return p.end(inner, bound, true), true, nil
	}
	outer := math.Inf(1) // the least distance known to be too high
	aim, slope := min(width, room), 0.0
	for range maxRefits {
		// A narrow bracket gets a stiff penalty, to reach where the profile is
		// concave. The target lies beyond the aim by what the slope will yield.
		w := min(aim/10, (outer-inner.distance)/4)
		at := pin{sign, aim + slope*w*w/2, w}
		s, err := p.refit(ctx, at, inner.scores, inner.inverseHessian)
		if err != nil {
			return p.end(inner, p.estimate+sign*inner.distance, false), false, err
		}
		stuck := func() bool {
			return s.height < 1 && s.distance-inner.distance < (aim-inner.distance)/50 && s.height-inner.height < riseTol/10
		}
		crossed := func() bool { return math.Abs(s.height-1) < riseTol || outer-inner.distance < 1e-4*aim }
		if stuck() || crossed() {
			better, err := p.challenge(ctx, at, s)
			if err != nil {
				return p.end(inner, p.estimate+sign*inner.distance, false), false, err
			}
			if better.cost < s.cost-riseTol/2 {
				s, outer = better, math.Inf(1)
			}
		}
		switch {
		case s.height < 1 && s.distance >= (1-1e-3)*room:
			return p.end(s, bound, true), true, nil
		case crossed():
			distance := min(max(s.next(), 0.98*s.distance), 1.02*s.distance, outer, room)
			return p.end(s, p.estimate+sign*distance, false), true, nil
		case stuck() && (room-s.distance < 1e-3*width || s.distance > far*width):
			return p.end(s, bound, true), true, nil
		case stuck():
			return p.end(s, p.estimate+sign*max(s.distance, inner.distance), true), true, nil
		case s.height < 1:
			inner = s
		default:
			outer = max(s.distance, inner.distance)
		}
		slope, aim = max(s.slope, 0), s.next()
		if !finite(outer) {
			aim = min(aim, 8*max(inner.distance, width), room)
		} else if inside := inner.distance < aim && aim < outer; !inside {
			aim = (inner.distance + outer) / 2
		}
	}
	if !finite(outer) && inner.distance > far*width {
		return p.end(inner, bound, true), true, nil
	}
	return p.end(inner, p.estimate+sign*inner.distance, false), false, nil
}

func (p *profiler) end(s station, value float64, atBound bool) End {
	x := make([]float64, len(p.fit.X))
	p.transform.Params(x, s.scores)
	return End{Value: value, X: x, AtBound: atBound}
}

// challenge returns the best of s and the refits from every start.
func (p *profiler) challenge(ctx context.Context, at pin, s station) (station, error) {
	for _, start := range p.starts {
		rival, err := p.refit(ctx, at, start, nil)
		if err != nil {
			return s, err
		}
		if rival.cost < s.cost {
			s = rival
		}
	}
	return s, nil
}

// refit minimizes f plus the penalty.
func (p *profiler) refit(ctx context.Context, at pin, start, inverseHessian []float64) (station, error) {
	excess := func(s []float64) float64 {
		return (at.sign*(p.quantity(p.dq, s)-p.estimate) - at.target) / at.width
	}
	opt := p.opt
	opt.InverseHessian = inverseHessian
	res, err := Minimize(ctx, func(grad, s []float64) float64 {
		f, e := p.f(grad, s), excess(s)
		floats.AddScaled(grad, 2*p.rise*e*at.sign/at.width, p.dq)
		return f + p.rise*e*e
	}, start, opt)
	p.evals += res.Evaluations
	if err != nil {
		return station{}, err
	}
	e := excess(res.X)
	p.lowest = min(p.lowest, res.F-p.rise*e*e)
	cost := (res.F - p.fit.F) / p.rise
	return station{
		distance: at.target + e*at.width, height: cost - e*e, slope: -2 * e / at.width,
		cost: cost, scores: res.X, inverseHessian: res.InverseHessian,
	}, nil
}
