package em

import (
	"context"
	"math"
)

// The limit on a SQUAREM step starts at firstReach and moves by reachFactor.
const (
	firstReach  = 4
	reachFactor = 4
)

// jump extrapolates along the two EM steps that began at from, steadies the
// outcome with one more step, and keeps it if it beats the best model.
func (f *fitter[M, D, S]) jump(ctx context.Context, from iterate[M, S]) error {
	x, length := extrapolate(from.x, f.best.x, f.best.nextX, f.reach)
	to, err := f.try(ctx, x)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// A jump may land anywhere, so a failure there is only a refusal.
	if err != nil || to.objective < f.best.objective {
		f.reach = max(firstReach, min(f.reach, length)/reachFactor)
		return f.restore(f.best.nextX)
	}
	if length == f.reach {
		f.reach *= reachFactor
	}
	f.accept(to)
	return nil
}

func (f *fitter[M, D, S]) try(ctx context.Context, x []float64) (iterate[M, S], error) {
	m, err := f.accelerator.Unpack(x, f.best.model, f.data)
	if err != nil {
		return iterate[M, S]{}, err
	}
	landing, err := f.step(ctx, m)
	if err != nil {
		return landing, err
	}
	return f.step(ctx, landing.next)
}

// extrapolate returns x0 + 2a·r + a²·v and the step length a = |r|/|v|, kept
// within [1, reach], where r and v are the first and second differences of
// three successive iterates. At a = 1 that is x2.
func extrapolate(x0, x1, x2 []float64, reach float64) (x []float64, a float64) {
	differences := func(i int) (r, v float64) {
		r, v = x1[i]-x0[i], x2[i]-2*x1[i]+x0[i]
		if math.IsNaN(v) || math.IsInf(v, 0) { // the logarithm of a zero
			return 0, 0
		}
		return r, v
	}
	var rr, vv float64
	for i := range x0 {
		r, v := differences(i)
		rr += r * r
		vv += v * v
	}
	a = reach
	if vv > 0 {
		a = max(1, min(math.Sqrt(rr/vv), reach))
	}
	x = make([]float64, len(x0))
	for i := range x {
		r, v := differences(i)
		x[i] = x2[i] + 2*(a-1)*r + (a*a-1)*v
	}
	return x, a
}
