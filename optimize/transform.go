package optimize

import (
	"fmt"
	"maps"
	"slices"
)

// Transform maps scores, which may be any real numbers, to parameters that obey
// a constraint. Those of this package are safe for concurrent use, and their
// Params and Chain do not allocate.
//
// [Positive], [Interval], [Ordered] and [Simplex] are open: a bound lies at an
// infinite score. An optimum there converges as the gradient fades, but a search
// that overshoots toward a bound can also stop there. [NonNegative],
// [ClosedInterval] and [Shares] reach their bounds at finite scores, and suit
// parameters that often end on one. No search can start on a bound.
type Transform interface {
	// Dims returns the numbers of parameters and of scores.
	Dims() (params, scores int)
	// Params sets x to the parameters of the scores s.
	Params(x, s []float64)
	// Scores sets s to scores of x, or fails if x is not inside the constraint.
	Scores(s, x []float64) error
	// Chain sets ds to the gradient by the scores at s, given the gradient dx
	// by the parameters. It may overwrite dx.
	Chain(ds, dx, s []float64)
}

// Reparametrize returns f as a function of t's scores. That is a Func like any
// other, so transforms can be nested. It is not safe for concurrent use.
func Reparametrize(f Func, t Transform) Func {
	n, _ := t.Dims()
	x, dx := make([]float64, n), make([]float64, n)
	return func(grad, s []float64) float64 {
		t.Params(x, s)
		if grad == nil {
			return f(nil, x)
		}
		value := f(dx, x)
		t.Chain(grad, dx, s)
		return value
	}
}

// Join sets transforms side by side: the first governs the first parameters,
// the second the next ones, and so on.
func Join(parts ...Transform) Transform {
	var j joined
	for _, t := range parts {
		params, scores := t.Dims()
		j.parts = append(j.parts, part{t, j.params, j.params + params, j.scores, j.scores + scores})
		j.params += params
		j.scores += scores
	}
	return j
}

type joined struct {
	parts          []part
	params, scores int
}

// part governs the parameters [x0, x1) by the scores [s0, s1).
type part struct {
	Transform
	x0, x1, s0, s1 int
}

func (j joined) Dims() (params, scores int) { return j.params, j.scores }

func (j joined) Params(x, s []float64) {
	for _, p := range j.parts {
		p.Params(x[p.x0:p.x1], s[p.s0:p.s1])
	}
}

func (j joined) Scores(s, x []float64) error {
	for i, p := range j.parts {
		if err := p.Scores(s[p.s0:p.s1], x[p.x0:p.x1]); err != nil {
			return fmt.Errorf("part %d of the transform: %w", i, err)
		}
	}
	return nil
}

func (j joined) Chain(ds, dx, s []float64) {
	for _, p := range j.parts {
		p.Chain(ds[p.s0:p.s1], dx[p.x0:p.x1], s[p.s0:p.s1])
	}
}

// Hold fixes the parameter at each index of values, whatever a start says, and
// lets rest govern the others in order. A held parameter has no score, so give
// rest the room that remains. Of four frequencies, this holds the third:
//
//	Hold(map[int]float64{2: 0.1}, Simplex(3, 0.9))
func Hold(values map[int]float64, rest Transform) Transform {
	params, _ := rest.Dims()
	h := held{rest: rest, values: make([]float64, params+len(values))}
	for i := range h.values {
		v, ok := values[i]
		if h.values[i] = v; !ok {
			h.free = append(h.free, i)
		}
	}
	if len(h.free) != params {
		h.err = fmt.Errorf("held indices %v are not all among the %d parameters", slices.Sorted(maps.Keys(values)), len(h.values))
		h.free = h.free[:params]
	}
	return h
}

type held struct {
	rest   Transform
	values []float64 // of every parameter; those of the free ones are unused
	free   []int
	err    error
}

func (h held) Dims() (params, scores int) {
	_, scores = h.rest.Dims()
	return len(h.values), scores
}

func (h held) Params(x, s []float64) {
	k := len(h.free)
	h.rest.Params(x[:k], s)
	for i, v := range slices.Backward(h.values) {
		if k > 0 && h.free[k-1] == i {
			k--
			v = x[k]
		}
		x[i] = v
	}
}

func (h held) Scores(s, x []float64) error {
	if h.err != nil {
		return h.err
	}
	return h.rest.Scores(s, h.pack(slices.Clone(x)))
}

func (h held) Chain(ds, dx, s []float64) { h.rest.Chain(ds, h.pack(dx), s) }

// pack moves the free elements of x to its front and returns them.
func (h held) pack(x []float64) []float64 {
	for k, i := range h.free {
		x[k] = x[i]
	}
	return x[:len(h.free)]
}
