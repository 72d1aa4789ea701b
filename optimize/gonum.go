package optimize

import (
	"context"
	"errors"
	"fmt"
	"math"

	gonum "gonum.org/v1/gonum/optimize"
)

// MinimizeProblem is [Minimize] for a gonum Problem. A missing Grad is replaced
// by finite differences, and Hess is not used. If the problem's Status ends the
// search, the result is [Canceled] and the error says why.
func MinimizeProblem(ctx context.Context, p gonum.Problem, start []float64, opt Options) (Result, error) {
	if p.Func == nil {
		return Result{}, errors.New("optimize: the problem has no Func")
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var stopped error
	opt.NoGradient = opt.NoGradient || p.Grad == nil
	res, err := Minimize(ctx, func(grad, x []float64) float64 {
		f := p.Func(x)
		if grad != nil && finite(f) {
			p.Grad(grad, x)
		}
		if p.Status != nil && stopped == nil {
			status, err := p.Status()
			if err == nil && status != gonum.NotTerminated {
				err = errors.New(status.String())
			}
			if stopped = err; err != nil {
				stop()
			}
		}
		return f
	}, start, opt)
	if res.Status == Canceled && stopped != nil {
		err = fmt.Errorf("optimize: stopped by the problem: %w", stopped)
	}
	return res, err
}

// Linesearcher is [LineSearch] for the methods of gonum's optimize package,
// which with it survive NaN:
//
//	method := &gonum.BFGS{Linesearcher: &optimize.Linesearcher{}}
//
// The zero value is ready to use.
type Linesearcher struct {
	LineSearch

	search search
	err    error
}

var _ gonum.Linesearcher = (*Linesearcher)(nil)

const evaluateBoth = gonum.FuncEvaluation | gonum.GradEvaluation

// Init begins a line search from φ(0), φ'(0) and the first step to try.
func (l *Linesearcher) Init(value, derivative, step float64) gonum.Operation {
	l.search.LineSearch, l.err = l.withDefaults()
	l.search.same = sameStep
	l.search.begin(value, derivative, step)
	return evaluateBoth
}

// Iterate takes φ and φ' at the last step and returns what to do next. The
// error of a failed search wraps gonum's ErrLinesearcherFailure.
func (l *Linesearcher) Iterate(value, derivative float64) (gonum.Operation, float64, error) {
	if l.err != nil {
		return gonum.NoOperation, 0, l.err
	}
	s := &l.search
	tried := s.step
	if s.status == Running {
		s.advance(value, derivative)
	}
	switch {
	case s.status.searchFailed():
		return gonum.NoOperation, 0, fmt.Errorf("optimize: %v: %w", s.status, gonum.ErrLinesearcherFailure)
	case s.step == 0:
		return gonum.NoOperation, 0, gonum.ErrNoProgress
	case s.status != Running && s.step == tried:
		return gonum.MajorIteration, s.step, nil
	}
	// Also after a success at an earlier step: gonum accepts only the last.
	return evaluateBoth, s.step, nil
}

// sameStep stands in for comparing the points, which gonum does not show.
func sameStep(a, b float64) bool { return math.Abs(a-b) <= 0x1p-52*max(a, b) }
