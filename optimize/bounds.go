package optimize

import (
	"fmt"
	"math"
)

// Free leaves n parameters unconstrained.
func Free(n int) Transform { return free(n) }

type free int

func (n free) Dims() (params, scores int) { return int(n), int(n) }
func (free) Params(x, s []float64)        { copy(x, s) }
func (free) Chain(ds, dx, _ []float64)    { copy(ds, dx) }

func (free) Scores(s, x []float64) error {
	copy(s, x)
	return checkInside(x, math.Inf(-1), math.Inf(1))
}

// Positive keeps n parameters above 0, as x = exp(s).
func Positive(n int) Transform { return Interval(n, 0, math.Inf(1)) }

// Interval keeps n parameters strictly between lo and hi, as
// x = lo + (hi − lo)/(1 + exp(−s)). If hi is +Inf, x = lo + exp(s); if lo is
// −Inf, x = hi − exp(−s).
func Interval(n int, lo, hi float64) Transform { return each[open]{n, open{lo, hi}} }

// NonNegative keeps n parameters at or above 0, as x = s².
func NonNegative(n int) Transform { return ClosedInterval(n, 0, math.Inf(1)) }

// ClosedInterval keeps n parameters in [lo, hi], as x = lo + (hi − lo)·sin²(s).
// If hi is +Inf, x = lo + s². lo must be finite.
func ClosedInterval(n int, lo, hi float64) Transform { return each[closed]{n, closed{lo, hi}} }

// link maps one score to one parameter.
type link interface {
	bounds() (lo, hi float64)
	param(s float64) (x, derivative float64)
	score(x float64) float64
}

// each applies a link to n parameters.
type each[L link] struct {
	n    int
	link L
}

func (e each[L]) Dims() (params, scores int) { return e.n, e.n }

func (e each[L]) Params(x, s []float64) {
	for i := range s {
		x[i], _ = e.link.param(s[i])
	}
}

func (e each[L]) Scores(s, x []float64) error {
	lo, hi := e.link.bounds()
	if err := checkInside(x, lo, hi); err != nil {
		return err
	}
	for i := range x {
		if s[i] = e.link.score(x[i]); !finite(s[i]) {
			return fmt.Errorf("%g has no score between %g and %g", x[i], lo, hi)
		}
	}
	return nil
}

func (e each[L]) Chain(ds, dx, s []float64) {
	for i := range s {
		_, derivative := e.link.param(s[i])
		ds[i] = dx[i] * derivative
	}
}

func checkInside(x []float64, lo, hi float64) error {
	for _, v := range x {
		if inside := lo < v && v < hi; !inside {
			return fmt.Errorf("%g is not strictly between %g and %g", v, lo, hi)
		}
	}
	return nil
}

type open struct{ lo, hi float64 }

func (o open) bounds() (lo, hi float64) { return o.lo, o.hi }

func (o open) param(s float64) (x, derivative float64) {
	switch {
	case finite(o.lo) && finite(o.hi):
		p, q := logistic(s), logistic(-s)
		x, derivative = o.lo*q+o.hi*p, (o.hi-o.lo)*p*q
	case finite(o.lo):
		derivative = exp(s)
		x = o.lo + derivative
	case finite(o.hi):
		derivative = exp(-s)
		x = o.hi - derivative
	default:
		return s, 1
	}
	// Rounding must not put x on a bound.
	return min(max(x, math.Nextafter(o.lo, o.hi)), math.Nextafter(o.hi, o.lo)), derivative
}

func (o open) score(x float64) float64 {
	if !finite(o.lo) && !finite(o.hi) {
		return x
	}
	s := 0.0
	if finite(o.lo) {
		s += math.Log(x - o.lo)
	}
	if finite(o.hi) {
		s -= math.Log(o.hi - x)
	}
	return s
}

type closed struct{ lo, hi float64 }

func (c closed) bounds() (lo, hi float64) { return c.lo, c.hi }

func (c closed) param(s float64) (x, derivative float64) {
	if !finite(c.hi) {
		return c.lo + s*s, 2 * s
	}
	sin, cos := math.Sincos(s)
	return min(c.lo+(c.hi-c.lo)*sin*sin, c.hi), 2 * (c.hi - c.lo) * sin * cos
}

func (c closed) score(x float64) float64 {
	if !finite(c.hi) {
		return math.Sqrt(x - c.lo)
	}
	return math.Asin(math.Sqrt((x - c.lo) / (c.hi - c.lo)))
}

// exp is math.Exp kept clear of 0 and +Inf, with room for sums and reciprocals.
func exp(s float64) float64 { return math.Exp(min(max(s, -690), 690)) }

func logistic(s float64) float64 { return 1 / (1 + exp(-s)) }

// Ordered keeps n parameters in the order lo < x[0] ≤ x[1] ≤ ... < hi, with
// ties only by rounding. Each is placed as by [Interval] between the one before
// it and hi, so if hi is +Inf the scores are the logarithms of the gaps.
func Ordered(n int, lo, hi float64) Transform { return ordered{n, lo, hi} }

type ordered struct {
	n      int
	lo, hi float64
}

func (o ordered) Dims() (params, scores int) { return o.n, o.n }

func (o ordered) Params(x, s []float64) {
	previous := o.lo
	for i := range s {
		x[i], _ = open{previous, o.hi}.param(s[i])
		previous = x[i]
	}
}

func (o ordered) Scores(s, x []float64) error {
	previous := o.lo
	for i := range x {
		if err := checkInside(x[i:i+1], previous, o.hi); err != nil {
			return fmt.Errorf("out of order: %w", err)
		}
		s[i] = open{previous, o.hi}.score(x[i])
		previous = x[i]
	}
	return nil
}

func (o ordered) Chain(ds, dx, s []float64) {
	previous := o.lo
	for i := range s {
		previous, ds[i] = open{previous, o.hi}.param(s[i])
	}
	carried := 0.0 // what the later parameters add to the gradient by x[i]
	for i := len(s) - 1; i >= 0; i-- {
		carried += dx[i]
		ds[i] *= carried
		if finite(o.hi) {
			carried *= logistic(-s[i])
		}
	}
}
