package em

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/optimize"
	"github.com/ramus-phylo/ramus/tkf"
)

// A smoothFit is a model as a function of a shift from its start, for
// quasi-Newton steps. By Fisher's identity one E-step gives the exact gradient.
type smoothFit[M any] struct {
	// information is roughly the curvature along each coordinate.
	information []float64
	// evaluate also returns the gradient of the objective.
	evaluate func(shift []float64) (Result[M], []float64, error)
}

func (f smoothFit[M]) maximize(ctx context.Context, opt Options) (Result[M], error) {
	shift := make([]float64, len(f.information))
	best, _, err := f.evaluate(shift)
	if err != nil || len(shift) == 0 {
		best.Iterations, best.Converged = 1, err == nil
		return best, err
	}
	// The search runs on the gain alone, and on the square roots of the factors
	// in units of their standard errors. In logarithms a rate that overshot
	// toward 0 would lose its gradient, and stay there.
	base, evaluations, roots := best.Objective, 1, make([]float64, len(shift))
	loss := func(grad, z []float64) float64 {
		for i := range shift {
			roots[i] = 1 + z[i]/(2*math.Sqrt(f.information[i]))
			shift[i] = math.Log(roots[i] * roots[i])
		}
		evaluations++
		at, slopes, err := f.evaluate(shift)
		if err != nil { // a trial step may land anywhere
			return math.Inf(1)
		}
		for i := range grad {
			grad[i] = -slopes[i] / (roots[i] * math.Sqrt(f.information[i]))
		}
		if at.Objective > best.Objective {
			if best = at; opt.Progress != nil {
				opt.Progress(Step{evaluations, at.LogLikelihood, at.Objective})
			}
		}
		return base - at.Objective
	}
	search, err := optimize.Minimize(ctx, loss, make([]float64, len(shift)), optimize.Options{
		Method: optimize.BFGS, MaxIter: opt.MaxIter, Tol: math.Sqrt(opt.Tol) / 100,
	})
	// A line search may fail in the rounding of a large sum, with nothing to gain.
	best.Iterations = evaluations
	best.Converged = err == nil && (search.Converged || floats.Dot(search.Grad, search.Grad) < opt.Tol)
	return best, err
}

// smooth shifts the logarithms of what the constraint leaves free. The statistics
// of any nearby model give their scales.
func (l matrixLearner) smooth(start *ctmc.Model, near ctmc.Stats, counts matrixCounts) smoothFit[*ctmc.Model] {
	n, a := start.Size(), start.Alphabet()
	jumps, arrivals := []float64(nil), slices.Clone(near.Start)
	for i := range n {
		for j := range n {
			if arrivals[j] += near.Jumps[i*n+j]; i < j {
				jumps = append(jumps, near.Jumps[i*n+j]+near.Jumps[j*n+i])
			}
		}
	}
	information := l.constraint.freqShifts(a, 1).appendPooled(l.constraint.exchangeShifts(a, 1).appendPooled(nil, jumps), arrivals)
	floats.AddConst(1, information)
	return smoothFit[*ctmc.Model]{information, func(shift []float64) (at Result[*ctmc.Model], grad []float64, err error) {
		moved := []*ctmc.Model{start}
		if err := moveMatrices(moved, l.constraint, shift); err != nil {
			return at, nil, err
		}
		s, logLikelihood, err := counts.expect(moved[0])
		if err != nil {
			return at, nil, err
		}
		at = Result[*ctmc.Model]{Model: moved[0], LogLikelihood: logLikelihood, Objective: logLikelihood + l.LogPrior(moved[0])}
		return at, appendMatrixGradients(nil, moved, l.constraint, []matrixGradient{substGradient(moved[0], s, l.prior)}), nil
	}}
}

// smoothIndels shifts ln μ and the logits of κ = λ/μ and, in TKF92, of r.
func smoothIndels(start tkf.Rates, bins TimeBins, prior IndelPrior, conditional bool) smoothFit[tkf.Rates] {
	rows, residues := bins.ancestors()
	information := slices.Repeat([]float64{1 + rows}, len(appendRatesGradient(nil, start, tkf.Stats{}, prior)))
	return smoothFit[tkf.Rates]{information, func(shift []float64) (at Result[tkf.Rates], grad []float64, err error) {
		r, _ := moveRates(start, shift)
		s, logProb, err := bins.Stats(r)
		if err != nil {
			return at, nil, err
		}
		if grad = appendRatesGradient(nil, r, s, prior); conditional {
			// No row of a cherry is empty, so the lengths have the probability
			// (κ·stop)^rows·(1 − stop)^(residues − rows).
			kappa, notKappa := r.Lambda/r.Mu, (r.Mu-r.Lambda)/r.Mu
			stop := (1 - r.R) * notKappa
			logProb -= rows*math.Log(kappa*stop) + (residues-rows)*math.Log1p(-stop)
			byLogStop := rows - (residues-rows)*stop/(1-stop)
			if grad[1] -= rows*notKappa - kappa*byLogStop; r.R > 0 {
				grad[2] += r.R * byLogStop
			}
		}
		return Result[tkf.Rates]{Model: r, LogLikelihood: logProb, Objective: logProb + prior.LogDensity(r)}, grad, nil
	}}
}
