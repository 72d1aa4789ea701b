package optimize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
)

// Adam is the stochastic gradient method of Kingma and Ba (2015), "Adam: a
// method for stochastic optimization". After t gradients g it moves x by
//
//	−Rate · m/(1 − Beta1ᵗ) / (√(v/(1 − Beta2ᵗ)) + Epsilon),
//
// where m and v are running averages of g and g².
//
// The zero value is ready to use. All of its state is exported, so a copy
// restored from a checkpoint carries on exactly, and Rate may be changed
// between updates to follow a schedule.
type Adam struct {
	Rate         float64 // about the largest move of a score per update; 0 means 0.01
	Beta1, Beta2 float64 // memories of m and v, below 1; 0 means 0.9 and 0.999
	Epsilon      float64 // 0 means 1e-8

	Steps        int       // t
	Mean, Square []float64 // m and v
}

// Update moves x one step down the gradient grad. If it returns an error, as it
// does for a gradient that is not finite, it has changed nothing. Only the
// first call allocates.
func (a *Adam) Update(x, grad []float64) error {
	rate, eps := cmp.Or(a.Rate, 0.01), cmp.Or(a.Epsilon, 1e-8)
	b1, b2 := cmp.Or(a.Beta1, 0.9), cmp.Or(a.Beta2, 0.999)
	valid := rate > 0 && finite(rate) && eps > 0 && min(b1, b2) > 0 && max(b1, b2) < 1 && a.Steps >= 0
	switch norm := maxNorm(grad); {
	case !valid:
		return errors.New("optimize: Adam needs a positive Rate and Epsilon, and Beta1 and Beta2 in (0, 1)")
	case len(grad) != len(x):
		return fmt.Errorf("optimize: Adam got a gradient of length %d for %d variables", len(grad), len(x))
	case a.Steps > 0 && (len(a.Mean) != len(x) || len(a.Square) != len(x)):
		return fmt.Errorf("optimize: Adam's state is for %d variables, not %d", len(a.Mean), len(x))
	case !finite(norm * norm):
		return errors.New("optimize: Adam got a gradient whose square is not finite")
	}
	if a.Steps == 0 {
		a.Mean, a.Square = make([]float64, len(x)), make([]float64, len(x))
	}
	a.Steps++
	bias1, bias2 := 1-math.Pow(b1, float64(a.Steps)), 1-math.Pow(b2, float64(a.Steps))
	for i, g := range grad {
		a.Mean[i] = b1*a.Mean[i] + (1-b1)*g
		a.Square[i] = b2*a.Square[i] + (1-b2)*g*g
		x[i] -= rate * a.Mean[i] / bias1 / (math.Sqrt(a.Square[i]/bias2) + eps)
	}
	return nil
}

// Minimize calls f and Update in turn, until the gradient is within opt.Tol or
// opt.MaxIter updates are made. Of the other options it uses Transform,
// NoGradient and Progress. A step to where f is not finite is halved.
//
// As f may draw a new minibatch at each call, its values are not compared: the
// result is the last point, not the lowest.
func (a *Adam) Minimize(ctx context.Context, f Func, start []float64, opt Options) (Result, error) {
	opt, err := opt.withDefaults()
	if err != nil {
		return Result{}, err
	}
	obj, err := newObjective(f, start, opt)
	if err != nil {
		return badStart(start), err
	}
	at, next := newPoint(len(obj.best.s)), newPoint(len(obj.best.s))
	at.set(obj.best)
	for done := 0; ; done++ {
		switch {
		case maxNorm(at.grad) <= opt.Tol:
			return obj.result(at, Gradient, done), nil
		case done == opt.MaxIter:
			return obj.result(at, MaxIter, done), nil
		case ctx.Err() != nil:
			return obj.result(at, Canceled, done), ctx.Err()
		}
		copy(next.s, at.s)
		if err := a.Update(next.s, at.grad); err != nil {
			return obj.result(at, Running, done), err
		}
		size := 1.0
		for obj.evaluate(&next); !next.usable(); obj.evaluate(&next) {
			if size /= 2; size < 0x1p-52 {
				return obj.result(at, NoFiniteStep, done), nil
			}
			for i, s := range at.s {
				next.s[i] = (next.s[i] + s) / 2
			}
		}
		at, next = next, at
		if opt.Progress != nil {
			step := obj.step(at, done+1)
			step.StepSize = size
			opt.Progress(step)
		}
	}
}
