package optimize

import (
	"context"
	"errors"
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/internal/parallel"
)

// Minimize searches for a local minimum of f by a quasi-Newton method, and
// returns the lowest point that it saw. It allocates nothing per iteration.
//
// A search that stops short of a minimum is no error: see [Result.Converged]
// and [Result.Status]. The errors are bad options, [ErrBadStart], and that of
// ctx, which comes with the best point so far.
func Minimize(ctx context.Context, f Func, start []float64, opt Options) (Result, error) {
	opt, err := opt.withDefaults()
	if err != nil {
		return Result{}, err
	}
	obj, err := newObjective(f, start, opt)
	if err != nil {
		return badStart(start), err
	}
	n := len(obj.best.s)
	h, err := newInverseHessian(n, opt)
	if err != nil {
		return Result{}, err
	}
	q := &quasiNewton{
		objective: obj, opt: opt, h: h, fresh: opt.InverseHessian == nil,
		at: newPoint(n), trial: newPoint(n),
		dir: make([]float64, n), s: make([]float64, n), y: make([]float64, n),
		history: history{values: make([]float64, opt.SlopeWindow)},
	}
	q.search = search{LineSearch: opt.LineSearch, same: q.samePoint}
	q.at.set(obj.best)

	status := q.run(ctx)
	res := obj.result(obj.best, status, q.iteration)
	if d, ok := h.(*dense); ok && !q.fresh {
		res.InverseHessian = d.h
	}
	if res.Status == Canceled {
		return res, ctx.Err()
	}
	return res, nil
}

// MultiStart runs [Minimize] from each start, opt.Threads at a time. It returns
// the result with the lowest value, the earliest of equals, and the results of
// all the starts in order. None of them depends on the number of threads.
//
// Each goroutine gets its function from newFunc, so a function may own scratch
// memory. Calls of opt.Progress do not overlap. A start that is bad or was
// never tried has F = +Inf; it is an error only if all are so.
func MultiStart(ctx context.Context, newFunc func() Func, starts [][]float64, opt Options) (best Result, all []Result, err error) {
	if len(starts) == 0 {
		return Result{}, nil, errors.New("optimize: no start")
	}
	all = make([]Result, len(starts))
	for i, start := range starts {
		all[i] = badStart(start)
		all[i].Status = Canceled
	}
	funcs := make([]Func, parallel.Workers(opt.Threads, len(starts)))
	for i := range funcs {
		funcs[i] = newFunc()
	}
	bad := make([]error, len(starts))
	var reporting sync.Mutex
	err = parallel.For(ctx, len(funcs), len(starts), func(worker, i int) error {
		own := opt
		if opt.Progress != nil {
			own.Progress = func(s Step) {
				reporting.Lock()
				defer reporting.Unlock()
				s.Start = i
				opt.Progress(s)
			}
		}
		res, err := Minimize(ctx, funcs[worker], starts[i], own)
		if res.Status != Running {
			all[i] = res
		}
		if res.Status == BadStart {
			bad[i], err = err, nil
		}
		return err
	})
	best = all[0]
	for _, res := range all[1:] {
		if res.F < best.F {
			best = res
		}
	}
	if err == nil && best.Status == BadStart {
		err = bad[0]
	}
	return best, all, err
}

// quasiNewton is the state of BFGS or L-BFGS.
type quasiNewton struct {
	*objective
	opt       Options
	h         inverseHessian
	fresh     bool // h is the identity
	search    search
	at, trial point
	dir, s, y []float64
	history   history
	iteration int
}

func (q *quasiNewton) run(ctx context.Context) Status {
	for {
		var status Status
		switch {
		case maxNorm(q.at.grad) <= q.opt.Tol || len(q.dir) == 0:
			status = Gradient
		case q.iteration == q.opt.MaxIter:
			return MaxIter
		default:
			status = q.iterate(ctx)
		}
		const rounding = 1e-10
		if status.converged() && q.best.f < q.at.f-rounding*max(1, math.Abs(q.at.f)) {
			// A rejected trial lay in a deeper basin. It will be the result,
			// so convergence has to hold there.
			q.at.set(q.best)
			q.reset()
			q.history.count = 0
		} else if status != Running {
			return status
		}
	}
}

func (q *quasiNewton) reset() {
	q.h.reset()
	q.fresh = true
}

// iterate takes one step and returns the rule that ends the search, if any.
func (q *quasiNewton) iterate(ctx context.Context) Status {
	if !q.lineSearch(ctx, q.direction()) {
		return Canceled
	}
	q.iteration++
	floats.SubTo(q.s, q.trial.s, q.at.s)
	floats.SubTo(q.y, q.trial.grad, q.at.grad)
	q.at, q.trial = q.trial, q.at
	if q.opt.Progress != nil {
		step := q.step(q.at, q.iteration)
		step.StepSize, step.Search = q.search.step, q.search.status
		q.opt.Progress(step)
	}

	if failed := q.search.status.searchFailed(); failed || maxNorm(q.s) == 0 {
		switch {
		case !q.fresh:
			q.reset()
			return Running
		case failed:
			return q.search.status
		}
		return NullStep
	}
	if maxNorm(q.y) == 0 && floats.Norm(q.s, 2) < q.opt.StepTol {
		return SmallStep
	}
	if fall := q.history.record(q.at.f); q.opt.SlopeTol > 0 && q.iteration%q.opt.SlopeEvery == 0 && fall < q.opt.SlopeTol*math.Abs(q.at.f) {
		return Slope
	}
	// Only Wolfe steps promise y·s > 0, which keeps h positive definite.
	if ys := floats.Dot(q.y, q.s); ys > 0 {
		q.h.update(q.s, q.y, ys)
		q.fresh = false
	}
	return Running
}

// direction sets dir to a descent direction and returns the slope along it.
func (q *quasiNewton) direction() float64 {
	if !q.fresh {
		q.h.descend(q.dir, q.at.grad)
		if slope := floats.Dot(q.dir, q.at.grad); finite(slope) && slope < 0 {
			return slope
		}
		q.reset()
	}
	length := 1.0
	if !q.opt.FullFirstStep {
		length = max(1, floats.Norm(q.at.grad, 2))
	}
	for i, g := range q.at.grad {
		q.dir[i] = -g / length
	}
	return floats.Dot(q.dir, q.at.grad)
}

// lineSearch leaves the chosen point in trial. It reports false if ctx ended.
func (q *quasiNewton) lineSearch(ctx context.Context, slope float64) bool {
	var tried float64
	for q.search.begin(q.at.f, slope, 1); q.search.status == Running; {
		if ctx.Err() != nil {
			return false
		}
		tried = q.search.step
		q.try(tried)
		q.search.advance(q.trial.f, floats.Dot(q.trial.grad, q.dir))
	}
	if q.search.step != tried && q.search.step != 0 {
		q.try(q.search.step)
	}
	if q.search.step == 0 || !q.trial.usable() {
		q.trial.set(q.at)
	}
	return true
}

func (q *quasiNewton) try(step float64) {
	floats.AddScaledTo(q.trial.s, q.at.s, step, q.dir)
	q.evaluate(&q.trial)
}

func (q *quasiNewton) samePoint(a, b float64) bool {
	for i, s := range q.at.s {
		if s+a*q.dir[i] != s+b*q.dir[i] {
			return false
		}
	}
	return true
}

// history is a ring of the latest values of f.
type history struct {
	values []float64
	count  int
}

// record adds f and returns the mean fall per iteration over the ring, or +Inf
// until that is full.
func (h *history) record(f float64) float64 {
	n := len(h.values)
	h.values[h.count%n] = f
	if h.count++; h.count < n {
		return math.Inf(1)
	}
	return (h.values[h.count%n] - f) / float64(n-1)
}
