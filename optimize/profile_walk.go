package optimize

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"
)

const (
	maxRefits = 60
	maxDoubts = 3
	// riseTol is the relative error in the rise at which an end is accepted.
	// One more Newton step, which needs no refit, then removes most of it.
	riseTol = 0.01
	// far is the distance, in first steps, past which a walk that can go no
	// further has shown the profile to stay low for good.
	far = 1e5
)

// station is a point of the profile. Its distance is counted outward from the
// estimate, and its height above the optimum is in units of Rise, so that an
// end has height 1.
type station struct {
	distance, height, slope float64
	cost                    float64 // height plus the penalty
	stiffness               float64 // the penalty's second derivative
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

// walker is the search for one end.
type walker struct {
	inner      station // the farthest known to be low enough
	outer      float64 // the least distance found too high
	aim, slope float64 // the distance to try next, and the slope expected there
	doubts     int     // how often outer has been dropped
}

// pin returns the penalty that should put a refit at the aim. A narrow bracket
// gets a stiff one, to reach where the profile is concave.
func (w *walker) pin(sign float64) pin {
	width := min(w.aim/10, (w.outer-w.inner.distance)/4)
	return pin{sign, w.aim + w.slope*width*width/2, width}
}

func (w *walker) stuck(s station) bool {
	return s.height < 1 && s.distance-w.inner.distance < (w.aim-w.inner.distance)/50 && s.height-w.inner.height < riseTol/10
}

func (w *walker) crossed(s station) bool {
	return math.Abs(s.height-1) < riseTol || w.outer-w.inner.distance < 1e-4*w.aim
}

// advance narrows the bracket with s and chooses an aim of at most limit.
func (w *walker) advance(s station, limit float64) {
	w.aim, w.slope = s.next(), max(s.slope, 0)
	if s.height >= 1 {
		w.outer = max(s.distance, w.inner.distance*(1+1e-6))
	} else if w.inner = s; w.aim > w.outer && w.outer < 1.1*s.distance && w.doubts < maxDoubts {
		// A refit that falls short of its optimum is too high, never too low.
		// That at outer is contradicted from close by.
		w.outer = math.Inf(1)
		w.doubts++
	}
	if !finite(w.outer) {
		w.aim = min(w.aim, limit)
	} else if inside := w.inner.distance < w.aim && w.aim < w.outer; !inside {
		w.aim = (w.inner.distance + w.outer) / 2
	}
}

// walk finds the end on one side.
func (p *profiler) walk(ctx context.Context, sign, bound, width float64) (end End, found bool, err error) {
	room := sign * (bound - p.estimate)
	at := func(distance float64) float64 { return p.estimate + sign*distance }
	w := walker{
		inner: station{scores: p.fit.Scores, inverseHessian: p.fit.InverseHessian},
		outer: math.Inf(1), aim: min(width, room),
	}
	if room <= 1e-3*width && room <= 1e-6 {
		return p.end(w.inner, bound, true), true, nil
	}
	for range maxRefits {
		var s station
		penalty := w.pin(sign)
		if s, err = p.refit(ctx, penalty, w.inner, p.opt.Tol); err == nil && (w.stuck(s) || w.crossed(s)) {
			cost := s.cost
			if s, err = p.challenge(ctx, penalty, s, !w.crossed(s)); s.cost < cost {
				w.outer = math.Inf(1)
			}
			if err == nil && w.stuck(s) {
				s, err = p.approach(ctx, sign, &w, s)
			}
		}
		if err != nil {
			break
		}
		switch {
		case s.height < 1 && s.distance >= (1-1e-3)*room:
			return p.end(s, bound, true), true, nil
		case w.crossed(s):
			distance := min(max(s.next(), 0.98*s.distance), 1.02*s.distance, room)
			return p.end(s, at(distance), false), true, nil
		case w.stuck(s) && (room-s.distance < 1e-3*width || s.distance > far*width):
			return p.end(s, bound, true), true, nil
		case w.stuck(s):
			return p.end(s, at(max(s.distance, w.inner.distance)), true), true, nil
		}
		w.advance(s, min(8*max(s.distance, width), room))
	}
	if err == nil && !finite(w.outer) && w.inner.distance > far*width {
		return p.end(w.inner, bound, true), true, nil
	}
	return p.end(w.inner, at(w.inner.distance), false), false, err
}

func (p *profiler) end(s station, value float64, atBound bool) End {
	x := make([]float64, len(p.fit.X))
	p.transform.Params(x, s.scores)
	return End{Value: value, X: x, AtBound: atBound}
}

// challenge refits from the starts, and returns s unless one does clearly better.
// If first is set, the first such will do. Most rivals lose, so they get a looser
// tolerance.
func (p *profiler) challenge(ctx context.Context, at pin, s station, first bool) (station, error) {
	for _, start := range p.starts {
		rival, err := p.refit(ctx, at, station{scores: start}, 5*p.opt.Tol)
		if errors.Is(err, ErrBadStart) {
			continue
		} else if err != nil {
			return s, err
		}
		if rival.cost < s.cost-riseTol/2 {
			if s = rival; first {
				break
			}
		}
	}
	return s, nil
}

// approach is the last resort of a walk that is stuck at s, as it is where an
// open transform has no gradient left. A start that lies farther out shows that
// there is room, but a pin far from it can fling the scores to where they stick
// again. So this walks inward from the start, to the first point that is low
// enough. It returns s if there is none.
func (p *profiler) approach(ctx context.Context, sign float64, w *walker, s station) (station, error) {
	for _, start := range p.starts {
		at, target := station{scores: start}, sign*(p.quantity(p.dq, start)-p.estimate)
		for ; finite(target) && target > max(w.inner.distance, w.aim/4); target /= 2 {
			var err error
			if at, err = p.refit(ctx, pin{sign, target, target / 10}, at, p.opt.Tol); errors.Is(err, ErrBadStart) {
				break
			} else if err != nil {
				return s, err
			}
			if at.height < 1 && !w.stuck(at) && at.distance > w.inner.distance {
				w.outer = math.Inf(1) // it came from a refit that was flung
				return at, nil
			}
		}
	}
	return s, nil
}

// stiffen returns the inverse Hessian of a station, allowing for a stiffer
// penalty by the Sherman–Morrison formula. It saves a refit most of its work.
func (p *profiler) stiffen(from station, stiffness float64) []float64 {
	n := len(p.dq)
	if !p.opt.fullMatrix(n) {
		return nil
	}
	h := dense{make([]float64, n*n), make([]float64, n)}
	h.reset()
	copy(h.h, from.inverseHessian)
	if added := stiffness - from.stiffness; added > 0 {
		p.quantity(p.dq, from.scores)
		h.descend(h.hy, p.dq)
		scale := 1/added - floats.Dot(h.hy, p.dq)
		for i, v := range h.hy {
			floats.AddScaled(h.row(i), -v/scale, h.hy)
		}
	}
	return h.h
}

// refit minimizes f plus the penalty.
func (p *profiler) refit(ctx context.Context, at pin, from station, tol float64) (station, error) {
	excess := func(s []float64) float64 {
		return (at.sign*(p.quantity(p.dq, s)-p.estimate) - at.target) / at.width
	}
	opt, stiffness := p.opt, 2*p.rise/(at.width*at.width)
	opt.Tol, opt.InverseHessian = tol, p.stiffen(from, stiffness)
	res, err := Minimize(ctx, func(grad, s []float64) float64 {
		f, e := p.f(grad, s), excess(s)
		floats.AddScaled(grad, 2*p.rise*e*at.sign/at.width, p.dq)
		return f + p.rise*e*e
	}, from.scores, opt)
	p.evals += res.Evaluations
	if err != nil {
		return station{}, err
	}
	e := excess(res.X)
	p.lowest = min(p.lowest, res.F-p.rise*e*e)
	cost := (res.F - p.fit.F) / p.rise
	return station{
		distance: at.target + e*at.width, height: cost - e*e, slope: -2 * e / at.width,
		cost: cost, stiffness: stiffness, scores: res.X, inverseHessian: res.InverseHessian,
	}, nil
}
