package optimize

import (
	"fmt"
	"math"
	"slices"
)

// Differentiate gives f a gradient by central differences, at the cost of two
// more calls per variable. Next to a point where f is not finite the difference
// is one-sided. Steps are 6e-6·max(1, |x|), so variables should not be far
// smaller than 1; [Options.NoGradient] differences the scores, which seldom
// are. The result is not safe for concurrent use.
func Differentiate(f func(x []float64) float64) Func {
	var moved []float64
	return func(grad, x []float64) float64 {
		value := f(x)
		if grad == nil || !finite(value) {
			return value
		}
		moved = append(moved[:0], x...)
		for i := range grad {
			grad[i] = difference(f, moved, i, value, differenceStep*max(1, math.Abs(x[i])))
		}
		return value
	}
}

// differenceStep is the cube root of the machine precision, which balances
// truncation against rounding.
const differenceStep = 6e-6

// difference estimates ∂f/∂x[i] where f is value. It restores x.
func difference(f func([]float64) float64, x []float64, i int, value, step float64) float64 {
	center := x[i]
	side := func(at float64) (float64, float64) {
		x[i] = at
		v := f(x)
		x[i] = center
		if !finite(v) {
			return center, value
		}
		return at, v
	}
	left, below := side(center - step)
	right, above := side(center + step)
	return (above - below) / (right - left)
}

// CheckGradient compares f's gradient at x with finite differences. It returns
// an error naming the first element that is off by more than tol times its own
// size, beyond what rounding in f explains. A tol of 0 means 1e-5.
func CheckGradient(f Func, x []float64, tol float64) error {
	if tol == 0 {
		tol = 1e-5
	}
	grad, ignored := make([]float64, len(x)), make([]float64, len(x))
	value := f(grad, x)
	if !finite(value) {
		return fmt.Errorf("optimize: f is not finite (%g) where its gradient is to be checked", value)
	}
	valueOnly := func(x []float64) float64 { return f(ignored, x) }
	moved := slices.Clone(x)
	for i, g := range grad {
		agrees := func(scale float64) (float64, bool) {
			step := differenceStep * scale
			d := difference(valueOnly, moved, i, value, step)
			rounding := 16 * 0x1p-52 * math.Abs(value) / step
			return d, math.Abs(g-d) <= tol*math.Abs(d)+rounding+differenceStep*differenceStep
		}
		// A small variable may be a rate that needs a step of its own size.
		// Such a step is too short to judge one that merely lies near 0.
		size := math.Abs(x[i])
		d, ok := agrees(max(1, size))
		if !ok && 1e-9 < size && size < 1 {
			d, ok = agrees(size)
		}
		if !ok {
			return fmt.Errorf("optimize: element %d of the gradient is %g, but finite differences give %g", i, g, d)
		}
	}
	return nil
}
