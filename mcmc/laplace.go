package mcmc

import (
	"math"
	"math/rand/v2"
)

// A concave is a strictly concave log density with a tridiagonal Hessian.
type concave interface {
	logDensity(q []float64) float64
	// derivatives writes the gradient and the negated Hessian, whose entry
	// between i−1 and i is off[i].
	derivatives(gradient, diagonal, off, q []float64)
}

// A laplace proposes from the Gaussian that matches a density at its mode.
type laplace struct {
	mode, trial, gradient, step []float64

	// The negated Hessian and then, in place, its bidiagonal Cholesky factor L.
	diagonal, off []float64
}

func newLaplace(size int) *laplace {
	l := &laplace{}
	for _, v := range []*[]float64{&l.mode, &l.trial, &l.gradient, &l.step, &l.diagonal, &l.off} {
		*v = make([]float64, size)
	}
	return l
}

// propose returns a new point, valid until the next call, and its odds against q.
// The odds are 0 if the mode cannot be found.
func (l *laplace) propose(rng *rand.Rand, f concave, q []float64) ([]float64, odds) {
	if !l.findMode(f, q) {
		return q, odds{}
	}
	p := l.draw(rng)
	return p, odds{factor: 1, cost: f.logDensity(q) - l.logDensity(q) - f.logDensity(p) + l.logDensity(p)}
}

// draw returns a point of the Gaussian at the mode, valid until the next call.
func (l *laplace) draw(rng *rand.Rand) []float64 {
	for i := range l.step {
		l.step[i] = rng.NormFloat64()
	}
	l.solveUpper(l.step)
	l.stepBy(1)
	return l.trial
}

// logDensity is that of the Gaussian at the mode, but for the powers of 2π.
func (l *laplace) logDensity(q []float64) float64 {
	determinant := odds{factor: 1}
	for i := range q {
		z := l.diagonal[i] * (q[i] - l.mode[i])
		if i+1 < len(q) {
			z += l.off[i+1] * (q[i+1] - l.mode[i+1])
		}
		determinant = determinant.times(l.diagonal[i], 1)
		determinant.cost += z * z / 2
	}
	return math.Log(determinant.factor) - determinant.cost
}

// findMode runs Newton's method, far enough for the start not to matter, and
// leaves the Hessian at the mode factored.
func (l *laplace) findMode(f concave, start []float64) bool {
	const (
		maxSteps = 200
		// Bounds on the squared Newton decrement, about twice the gain in reach.
		converged = 1e-18
		quadratic = 1e-4 // below it a full step is safe, and its gain may drown in rounding
	)
	copy(l.mode, start)
	for range maxSteps {
		f.derivatives(l.gradient, l.diagonal, l.off, l.mode)
		l.factor()
		decrement := 0.0
		for i, g := range l.gradient {
			if i > 0 {
				g -= l.off[i] * l.step[i-1]
			}
			l.step[i] = g / l.diagonal[i]
			decrement += l.step[i] * l.step[i]
		}
		if !(decrement > converged) {
			return decrement >= 0
		}
		l.solveUpper(l.step)
		if decrement < quadratic {
			l.stepBy(1)
		} else if !l.search(f, decrement) {
			return false
		}
		l.mode, l.trial = l.trial, l.mode
	}
	return false
}

func (l *laplace) stepBy(size float64) {
	for i, d := range l.step {
		l.trial[i] = l.mode[i] + size*d
	}
}

// search halves the step until the density rises by a share of what it promises.
func (l *laplace) search(f concave, decrement float64) bool {
	here := f.logDensity(l.mode)
	for size := 1.0; size > 1e-30; size /= 2 {
		if l.stepBy(size); f.logDensity(l.trial) >= here+0.1*size*decrement {
			return true
		}
	}
	return false
}

func (l *laplace) factor() {
	for i, d := range l.diagonal {
		if i > 0 {
			l.off[i] /= l.diagonal[i-1]
			d -= l.off[i] * l.off[i]
		}
		l.diagonal[i] = math.Sqrt(d)
	}
}

// solveUpper replaces x with L⁻ᵀx.
func (l *laplace) solveUpper(x []float64) {
	for i := len(x) - 1; i >= 0; i-- {
		if i+1 < len(x) {
			x[i] -= l.off[i+1] * x[i+1]
		}
		x[i] /= l.diagonal[i]
	}
}
