package geneflow

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/optimize"
)

// Fit estimates the parameters of a model by maximum likelihood, from several
// starting points, and tests for gene flow. Time and memory are linear in the
// number of loci, and the result does not depend on the number of threads.
//
// If ctx ends first, Fit returns its best estimates so far with ctx's error.
// Tests and intervals that it did not finish are left out.
func Fit(ctx context.Context, loci []Locus, opt Options) (Result, error) {
	opt, err := opt.withDefaults()
	if err == nil {
		err = checkLoci(loci, opt.Model)
	}
	if err != nil {
		return Result{}, fmt.Errorf("geneflow: %w", err)
	}
	opt.Hold = opt.completeHold()
	f := &fitter{Options: opt, data: newDataset(loci, opt.Model == Integrated, opt.Threads), means: meanLengths(loci)}
	f.res = Result{Model: opt.Model, Estimates: map[Quantity]Estimate{}, Topologies: countTopologies(loci)}
	f.res.Test.AsymmetryP = asymmetryP(f.res.Topologies[AC], f.res.Topologies[BC])
	if f.meanSister() > 0.1 {
		f.warnf("The branches of A and B average %.2g. Lengths must be in substitutions per site, and the model allows for no error in them.", f.meanSister())
	}
	if opt.Model == Aphid {
		err = f.fitAphid(ctx)
	} else {
		err = f.fitIntegrated(ctx)
	}
	if errors.Is(err, optimize.ErrBadStart) && len(opt.Hold) > 0 {
		return Result{}, fmt.Errorf("geneflow: the loci are as good as impossible under the held values (times and theta are in substitutions per site): %w", err)
	} else if err != nil && !errors.Is(err, ctx.Err()) {
		return Result{}, fmt.Errorf("geneflow: %w", err)
	}
	for q, value := range opt.Hold {
		f.res.Estimates[q] = Estimate{Value: value, Held: true}
	}
	f.res.Converged = f.res.Converged && err == nil
	return f.res, err
}

func checkLoci(loci []Locus, model Model) error {
	if len(loci) == 0 {
		return errors.New("there are no loci")
	}
	onSisters := 0.0
	for i := range loci {
		l := &loci[i]
		err := l.check()
		n := l.counts()
		if err == nil && model == Aphid && l.Depth == 0 && floats.Sum(n[:]) > 0 {
			err = errors.New("it has substitutions but no Depth, from which aphid takes its rate")
		}
		if err != nil {
			return fmt.Errorf("locus %d (%q): %w", i+1, l.Name, err)
		}
		onSisters += n[0] + n[1]
	}
	if onSisters == 0 {
		return errors.New("no locus has a substitution on the branch of A or B (length times sites rounds to 0), so no time can be estimated")
	}
	return nil
}

// fitter is a call of Fit in progress.
type fitter struct {
	Options
	data  *dataset
	means [4]float64 // of the lengths
	res   Result
}

func (f *fitter) meanSister() float64 { return (f.means[0] + f.means[1]) / 2 }

func (f *fitter) warnf(format string, args ...any) {
	f.res.Warnings = append(f.res.Warnings, fmt.Sprintf(format, args...))
}

// problem is a log-likelihood with the constraints on its parameters.
type problem struct {
	logLikelihood optimize.Func
	transform     optimize.Transform
}

// objective is −lnL per locus, whose curvature is of order 1 in the scores.
func (f *fitter) objective(p problem) optimize.Func {
	return func(grad, x []float64) float64 {
		logLikelihood := p.logLikelihood(grad, x)
		floats.Scale(-1/f.loci(), grad)
		return -logLikelihood / f.loci()
	}
}

func (f *fitter) loci() float64 { return float64(len(f.data.observations)) }

// logLikelihood is the inverse of the scaling in objective.
func (f *fitter) logLikelihood(objective float64) float64 { return -objective * f.loci() }

// perLocus scales a tolerance on the gradient of lnL. Below the floor, a step
// would gain less than the rounding error of the objective.
func (f *fitter) perLocus(tol float64) float64 { return max(tol/f.loci(), 2e-7) }

func (f *fitter) searchOptions(stage string, p problem) optimize.Options {
	return optimize.Options{
		Transform: p.transform, MaxIter: f.MaxIter, Tol: f.perLocus(f.Tol),
		Threads: 1, // it is the loci that run in parallel
		Progress: func(s optimize.Step) {
			if f.res.Iterations++; f.Progress != nil {
				f.Progress(Step{Stage: stage, Iteration: f.res.Iterations, LogLikelihood: f.logLikelihood(s.F)})
			}
		},
	}
}

// search returns the best optimum from the starts, and the lnL of each.
func (f *fitter) search(ctx context.Context, stage string, p problem, starts ...[]float64) (optimize.Result, []float64, error) {
	best, all, err := optimize.MultiStart(ctx, func() optimize.Func { return f.objective(p) }, starts, f.searchOptions(stage, p))
	var reached []float64
	for _, r := range all {
		if !math.IsInf(r.F, 0) {
			reached = append(reached, f.logLikelihood(r.F))
		}
	}
	return best, reached, err
}

// profile gives q its interval, unless it is held.
func (f *fitter) profile(ctx context.Context, q Quantity, value optimize.Func, p problem, fit optimize.Result, starts [][]float64) (optimize.Range, error) {
	if _, held := f.Hold[q]; held {
		return optimize.Range{}, nil
	}
	opt := optimize.ProfileOptions{Options: f.searchOptions("interval of "+string(q), p), Rise: 1.92 / f.loci(), Starts: starts}
	opt.Tol = f.perLocus(10 * f.Tol) // an end needs lnL to two decimals only
	opt.Min, opt.Max = f.bounds(q)
	r, err := optimize.Profile(ctx, f.objective(p), value, fit, opt)
	if err != nil {
		return r, err
	}
	if gain := f.logLikelihood(r.Lowest - fit.F); gain > 0.5 {
		f.warnf("The interval of %s passed a point whose log-likelihood is %.2f higher, so the estimates are a local optimum.", q, gain)
	}
	if !r.Converged {
		f.warnf("An end of the interval of %s could not be located, so none is given.", q)
		return optimize.Range{}, nil
	}
	f.setInterval(q, r.Low.Value, r.High.Value)
	return r, nil
}

func (f *fitter) setInterval(q Quantity, a, b float64) {
	e := f.res.Estimates[q]
	e.Low, e.High, e.HasInterval = min(a, b, e.Value), max(a, b, e.Value), true
	f.res.Estimates[q] = e
}

// bounds returns the range that the held quantities leave to q.
func (f *fitter) bounds(q Quantity) (lo, hi float64) {
	tau2, tau2Held := f.Hold[Tau2]
	switch {
	case q == PAB || q == PAC || q == PBC:
		return 0, f.flowRoom()
	case q.isShare():
		return 0, 1
	case q == Tau2:
		return f.Hold[Tau1], math.Inf(1)
	case q == Tau1 && tau2Held:
		return 0, tau2
	}
	return 0, math.Inf(1)
}

// speciesIndex places the parameters of the species tree in both models' vectors.
var speciesIndex = map[Quantity]int{Tau1: iTau1, Tau2: iTau2, Theta: iTheta}

// speciesTransform constrains τ1, τ2 and θ. If all are free, the scores are
// ln τ1, ln(τ2 − τ1) and ln θ.
func speciesTransform(hold map[Quantity]float64) optimize.Transform {
	held := heldValues(hold, Tau1, Tau2)
	upper, ok := hold[Tau2]
	if !ok {
		upper = math.Inf(1)
	}
	theta := heldValues(hold, Theta)
	return optimize.Join(
		optimize.Hold(held, optimize.Ordered(2-len(held), hold[Tau1], upper)),
		optimize.Hold(theta, optimize.Positive(1-len(theta))),
	)
}

// heldValues returns the values of those quantities that are held, by their
// place in the list.
func heldValues(hold map[Quantity]float64, quantities ...Quantity) map[int]float64 {
	values := map[int]float64{}
	for i, q := range quantities {
		if v, held := hold[q]; held {
			values[i] = v
		}
	}
	return values
}

// placeSpecies puts the held ones of τ1, τ2 and θ into a start, and moves the
// free times to keep τ2 at least 1.1·τ1.
func placeSpecies(x []float64, hold map[Quantity]float64) {
	for i, v := range heldValues(hold, Tau1, Tau2, Theta) {
		x[i] = v
	}
	_, tau1Held := hold[Tau1]
	if _, tau2Held := hold[Tau2]; !tau2Held {
		x[iTau2] = max(x[iTau2], 1.1*x[iTau1])
	} else if !tau1Held {
		x[iTau1] = min(x[iTau1], x[iTau2]/1.1)
	}
}

// placeFlows makes the free probabilities of a start at least floor, and scales
// them down if they come near the room that they have.
func placeFlows(x []float64, free []int, floor, room float64) {
	sum := 0.0
	for _, i := range free {
		x[i] = max(x[i], floor)
		sum += x[i]
	}
	for _, i := range free {
		x[i] *= min(1, 0.95*room/sum)
	}
}
