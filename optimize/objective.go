package optimize

import (
	"fmt"
	"math"
	"slices"
)

// point is a vector of scores with the value and gradient there.
type point struct {
	s, grad []float64
	f       float64
}

func newPoint(n int) point {
	return point{s: make([]float64, n), grad: make([]float64, n), f: math.Inf(1)}
}

func (p *point) set(q point) {
	copy(p.s, q.s)
	copy(p.grad, q.grad)
	p.f = q.f
}

func (p *point) usable() bool { return finite(p.f) && finite(maxNorm(p.grad)) }

// objective is a user's function as a search sees it: in scores, with its
// evaluations counted and its lowest point remembered.
type objective struct {
	f         Func
	transform Transform
	start, x  []float64
	best      point
	evals     int
}

// newObjective evaluates f at start, which becomes the best point so far.
func newObjective(f Func, start []float64, opt Options) (*objective, error) {
	t := opt.Transform
	if t == nil {
		t = Free(len(start))
	}
	params, scores := t.Dims()
	if params != len(start) {
		return nil, fmt.Errorf("%w: it has %d parameters and the transform has %d", ErrBadStart, len(start), params)
	}
	p := newPoint(scores)
	if err := t.Scores(p.s, start); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadStart, err)
	}
	o := &objective{
		f: inScores(f, t, opt.NoGradient), transform: t,
		start: slices.Clone(start), x: make([]float64, params), best: newPoint(scores),
	}
	o.evaluate(&p)
	if !finite(p.f) {
		return nil, fmt.Errorf("%w: f is not finite there (%g)", ErrBadStart, p.f)
	}
	if i := slices.IndexFunc(p.grad, func(g float64) bool { return !finite(g) }); i >= 0 {
		return nil, fmt.Errorf("%w: the gradient is not finite there (element %d is %g)", ErrBadStart, i, p.grad[i])
	}
	return o, nil
}

func inScores(f Func, t Transform, noGradient bool) Func {
	if _, identity := t.(free); !identity {
		f = Reparametrize(f, t)
	}
	if noGradient {
		return Differentiate(func(s []float64) float64 { return f(nil, s) })
	}
	return f
}

func (o *objective) evaluate(p *point) {
	o.evals++
	p.f = math.NaN()
	if finite(maxNorm(p.s)) {
		p.f = o.f(p.grad, p.s)
	}
	if p.f <= o.best.f && p.usable() {
		o.best.set(*p)
	}
}

// step describes p for a progress callback.
func (o *objective) step(p point, iteration int) Step {
	o.transform.Params(o.x, p.s)
	return Step{Iteration: iteration, Evaluations: o.evals, X: o.x, F: p.f, GradNorm: maxNorm(p.grad)}
}

func (o *objective) result(p point, status Status, iterations int) Result {
	o.transform.Params(o.x, p.s)
	return Result{
		X: o.x, F: p.f, Start: o.start, Scores: p.s, Grad: p.grad,
		Status: status, Converged: status.converged(), Iterations: iterations, Evaluations: o.evals,
	}
}

func badStart(start []float64) Result {
	return Result{X: slices.Clone(start), F: math.Inf(1), Start: slices.Clone(start), Status: BadStart}
}
