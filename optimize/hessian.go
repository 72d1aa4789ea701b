package optimize

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// inverseHessian is a running estimate H of the inverse Hessian.
type inverseHessian interface {
	// descend sets dir to −H·grad.
	descend(dir, grad []float64)
	// update learns from a step s that changed the gradient by y; y·s > 0.
	update(s, y []float64, ys float64)
	// reset makes H the identity.
	reset()
}

func newInverseHessian(n int, opt Options) (inverseHessian, error) {
	guess := opt.InverseHessian
	full := opt.fullMatrix(n)
	if guess != nil && len(guess) != n && (!full || len(guess) != n*n) {
		return nil, fmt.Errorf("optimize: InverseHessian has %d elements for %d scores", len(guess), n)
	}
	if !full {
		return newLimited(n, opt.Memory, guess), nil
	}
	d := &dense{h: make([]float64, n*n), hy: make([]float64, n)}
	d.reset()
	if len(guess) == n*n {
		copy(d.h, guess)
	} else {
		for i, v := range guess {
			d.h[i*n+i] = v
		}
	}
	return d, nil
}

// dense is the BFGS estimate, a full row-major matrix.
type dense struct{ h, hy []float64 }

func (d *dense) row(i int) []float64 { return d.h[i*len(d.hy):][:len(d.hy)] }

func (d *dense) reset() {
	clear(d.h)
	for i := range d.hy {
		d.row(i)[i] = 1
	}
}

func (d *dense) descend(dir, grad []float64) {
	for i := range dir {
		dir[i] = -floats.Dot(d.row(i), grad)
	}
}

// update sets H to (I − ρsyᵀ)·H·(I − ρysᵀ) + ρssᵀ with ρ = 1/(y·s), multiplied
// out so that it costs n².
func (d *dense) update(s, y []float64, ys float64) {
	for i := range d.hy {
		d.hy[i] = floats.Dot(d.row(i), y) / ys
	}
	c := (1 + floats.Dot(y, d.hy)) / ys
	for i := range s {
		floats.AddScaled(d.row(i), c*s[i]-d.hy[i], s)
		floats.AddScaled(d.row(i), -s[i], d.hy)
	}
}

// limited is the L-BFGS estimate: a scaled diagonal and the last few steps
// (Nocedal and Wright 2006, algorithm 7.4).
type limited struct {
	diagonal []float64
	scale    float64
	pairs    []correction // oldest first; the spare capacity holds storage
}

type correction struct {
	s, y      []float64
	ys, alpha float64
}

func newLimited(n, memory int, diagonal []float64) *limited {
	l := &limited{diagonal: make([]float64, n), pairs: make([]correction, memory)}
	for i := range l.pairs {
		l.pairs[i] = correction{s: make([]float64, n), y: make([]float64, n)}
	}
	l.reset()
	copy(l.diagonal, diagonal)
	return l
}

func (l *limited) reset() {
	l.pairs, l.scale = l.pairs[:0], 1
	for i := range l.diagonal {
		l.diagonal[i] = 1
	}
}

func (l *limited) descend(dir, grad []float64) {
	floats.ScaleTo(dir, -1, grad)
	for i, p := range slices.Backward(l.pairs) {
		l.pairs[i].alpha = floats.Dot(p.s, dir) / p.ys
		floats.AddScaled(dir, -l.pairs[i].alpha, p.y)
	}
	for i, d := range l.diagonal {
		dir[i] *= l.scale * d
	}
	for _, p := range l.pairs {
		floats.AddScaled(dir, p.alpha-floats.Dot(p.y, dir)/p.ys, p.s)
	}
}

func (l *limited) update(s, y []float64, ys float64) {
	if n := len(l.pairs); n < cap(l.pairs) {
		l.pairs = l.pairs[:n+1]
	} else {
		oldest := l.pairs[0]
		copy(l.pairs, l.pairs[1:])
		l.pairs[n-1] = oldest
	}
	p := &l.pairs[len(l.pairs)-1]
	copy(p.s, s)
	copy(p.y, y)
	p.ys = ys
	ydy := 0.0
	for i, d := range l.diagonal {
		ydy += y[i] * d * y[i]
	}
	l.scale = ys / ydy
}
