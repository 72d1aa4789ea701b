package optimize

import (
	"cmp"
	"fmt"
	"math"
)

// LineSearch tunes the search for a step α along a descent direction P that
// meets the strong Wolfe conditions on φ(α) = f(X + αP):
//
//	φ(α) ≤ φ(0) + C1·α·φ'(0)    and    |φ'(α)| ≤ C2·|φ'(0)|.
//
// It has three phases. Reduction shrinks α until φ is finite. Bracketing grows
// α, staying short of the nearest step known not to be finite, until an
// interval must hold an answer. Zoom narrows that interval by cubic
// interpolation. These are algorithms 3.5 and 3.6 of Nocedal and Wright (2006)
// with aphid's treatment of values that are not finite.
type LineSearch struct {
	C1, C2   float64 // 0 < C1 < C2 < 1; 0 means 1e-4 and 0.9 (aphid's C2 is 0.1)
	Decrease float64 // factor of the reduction, in (0, 1); 0 means 0.1
	Increase float64 // factor of the bracketing, above 1; 0 means 10
	// Bisection is the share of the interval, at either end, where a cubic step
	// gives way to the midpoint. It is at most 0.5; 0 means 0.1.
	Bisection    float64
	FlatGradient float64 // |φ'| below which φ counts as level; 0 means 1e-12
	MaxEvals     int     // evaluations after the reduction; 0 means 100
}

func (c LineSearch) withDefaults() (LineSearch, error) {
	c = LineSearch{
		C1: cmp.Or(c.C1, 1e-4), C2: cmp.Or(c.C2, 0.9),
		Decrease: cmp.Or(c.Decrease, 0.1), Increase: cmp.Or(c.Increase, 10),
		Bisection:    cmp.Or(c.Bisection, 0.1),
		FlatGradient: cmp.Or(c.FlatGradient, 1e-12),
		MaxEvals:     cmp.Or(c.MaxEvals, 100),
	}
	wolfe := 0 < c.C1 && c.C1 < c.C2 && c.C2 < 1
	factors := 0 < c.Decrease && c.Decrease < 1 && c.Increase > 1
	bisection := 0 < c.Bisection && c.Bisection <= 0.5
	switch {
	case !wolfe:
		return c, fmt.Errorf("optimize: the line search needs 0 < C1 < C2 < 1, not %g and %g", c.C1, c.C2)
	case !factors:
		return c, fmt.Errorf("optimize: the line search needs 0 < Decrease < 1 < Increase, not %g and %g", c.Decrease, c.Increase)
	case !bisection:
		return c, fmt.Errorf("optimize: the line search needs Bisection in (0, 0.5], not %g", c.Bisection)
	case c.MaxEvals < 0:
		return c, fmt.Errorf("optimize: the line search needs a positive MaxEvals, not %d", c.MaxEvals)
	}
	return c, nil
}

// sample is a step with φ and φ' there.
type sample struct{ step, f, slope float64 }

type phase int

const (
	reducing phase = iota
	bracketing
	zooming
)

// maxBlind is how many samples zoom takes in an interval over which φ cannot
// change by more than its rounding error. They may still meet the curvature
// condition, but comparing their values means nothing.
const maxBlind = 3

// search is a line search in progress. Its owner evaluates φ at step and calls
// advance, until status is no longer Running; step is then the answer. That
// way round, it can serve gonum's Linesearcher interface too.
type search struct {
	LineSearch
	same func(a, b float64) bool // whether two steps reach the same point

	step   float64
	status Status

	phase          phase
	horizon        float64 // the shortest step known not to be finite
	origin, lo, hi sample  // lo is the lowest sample with sufficient decrease
	lowest         sample
	evals, blind   int
}

func (s *search) begin(f, slope, step float64) {
	origin := sample{0, f, slope}
	*s = search{
		LineSearch: s.LineSearch, same: s.same,
		step: step, horizon: math.Inf(1), origin: origin, lo: origin, lowest: origin,
	}
}

func (s *search) advance(f, slope float64) {
	t := sample{s.step, f, slope}
	switch {
	case !finite(f):
		s.retreat()
	case !finite(slope):
		s.end(BadGradient, s.lowest)
	default:
		if f < s.lowest.f {
			s.lowest = t
		}
		if s.phase == zooming {
			s.zoom(t)
		} else {
			s.bracket(t)
		}
	}
	if s.status == Running && s.phase != reducing {
		if s.evals++; s.evals > s.MaxEvals {
			s.end(Budget, s.lowest)
		}
	}
}

func (s *search) end(status Status, at sample) { s.status, s.step = status, at.step }

func (s *search) decreased(t sample) bool {
	return t.f <= s.origin.f+s.C1*t.step*s.origin.slope
}

func (s *search) curved(t sample) bool { return math.Abs(t.slope) <= -s.C2*s.origin.slope }

// retreat responds to a value that is not finite.
func (s *search) retreat() {
	s.horizon = s.step
	switch s.phase {
	case reducing:
		// A subnormal step times a factor near 1 rounds to itself.
		if s.step *= s.Decrease; s.step == s.horizon || s.same(s.step, 0) {
			s.end(NoFiniteStep, s.lowest)
		}
	case bracketing:
		s.extend()
	case zooming:
		s.end(Hole, s.lowest)
	}
}

func (s *search) bracket(t sample) {
	s.phase = bracketing
	switch {
	case !s.decreased(t) || s.lo.step > 0 && t.f >= s.lo.f:
		s.hi = t
		s.interpolate()
	case s.curved(t):
		s.end(Wolfe, t)
	case t.slope >= 0:
		s.hi, s.lo = s.lo, t
		s.interpolate()
	default:
		s.lo = t
		s.extend()
	}
}

// extend chooses a step between lo and the horizon.
func (s *search) extend() {
	s.step = s.Increase * s.lo.step
	if s.step >= s.horizon {
		s.step = (s.lo.step + s.horizon) / 2
	}
	if finite(s.horizon) && (s.same(s.step, s.lo.step) || s.same(s.step, s.horizon)) {
		s.end(Collapsed, s.lo)
	}
}

func (s *search) zoom(t sample) {
	switch {
	case s.decreased(t) && s.curved(t):
		s.end(Wolfe, t)
		return
	case t.f == s.lo.f && t.slope == s.lo.slope && math.Abs(t.slope) < s.FlatGradient:
		// Only lo counts: to match hi may be to match a distant plateau.
		s.end(Flat, s.lo)
		return
	case !s.decreased(t) || t.f >= s.lo.f:
		s.hi = t
	case t.slope*(s.hi.step-s.lo.step) >= 0:
		s.hi, s.lo = s.lo, t
	default:
		s.lo = t
	}
	s.interpolate()
}

// interpolate chooses the minimum of the cubic through lo and hi, or their
// midpoint if that minimum is near an end or undefined.
func (s *search) interpolate() {
	s.phase = zooming
	u, v := s.lo, s.hi
	if u.step > v.step {
		u, v = v, u
	}
	width := v.step - u.step
	d1 := u.slope + v.slope - 3*(v.f-u.f)/width
	d2 := math.Sqrt(d1*d1 - u.slope*v.slope)
	s.step = v.step - width*(v.slope+d2-d1)/(v.slope-u.slope+2*d2)
	margin := s.Bisection * width
	if inside := u.step+margin <= s.step && s.step <= v.step-margin; !inside {
		s.step = u.step + width/2
	}
	if s.lo.f+width*s.lo.slope == s.lo.f {
		s.blind++
	}
	if s.blind > maxBlind || s.same(s.step, u.step) || s.same(s.step, v.step) {
		s.end(Collapsed, s.lo)
	}
}
