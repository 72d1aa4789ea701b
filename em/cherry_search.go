package em

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/optimize"
	"github.com/ramus-phylo/ramus/tkf"
)

// A smoothFit is a model as a function of a vector, for quasi-Newton steps. By
// Fisher's identity one E-step gives the exact gradient.
type smoothFit[M any] struct {
	start []float64
	// information is roughly the curvature along each coordinate.
	information []float64
	// evaluate sets grad to the gradient of the objective.
	evaluate func(grad, x []float64) (Result[M], error)
}

func (f smoothFit[M]) maximize(ctx context.Context, opt Options) (Result[M], error) {
	x := make([]float64, len(f.start))
	best, err := f.evaluate(x, f.start)
	if err != nil {
		return best, err
	}
	// The search runs in units of standard errors, from 0, and on the gain alone.
	base, evaluations := best.Objective, 1
	loss := func(grad, z []float64) float64 {
		for i := range x {
			x[i] = f.start[i] + z[i]/math.Sqrt(f.information[i])
		}
		evaluations++
		at, err := f.evaluate(grad, x)
		if err != nil { // a trial step may land anywhere
			return math.Inf(1)
		}
		for i := range grad {
			grad[i] /= -math.Sqrt(f.information[i])
		}
		if at.Objective > best.Objective {
			if best = at; opt.Progress != nil {
				opt.Progress(Step{evaluations, at.LogLikelihood, at.Objective})
			}
		}
		return base - at.Objective
	}
	search, err := optimize.Minimize(ctx, loss, make([]float64, len(x)), optimize.Options{
		Method: optimize.BFGS, MaxIter: opt.MaxIter, Tol: math.Sqrt(opt.Tol) / 100,
	})
	// A line search may fail in the rounding of a large sum, with nothing to gain.
	best.Iterations = evaluations
	best.Converged = err == nil && (search.Converged || floats.Dot(search.Grad, search.Grad) < opt.Tol)
	return best, err
}

var errNotSmooth = errors.New("em: quasi-Newton steps need free exchangeabilities, and free or fixed frequencies; use EM")

func (c Constraint) isSmooth() bool { return c.Exchange == FreeExchange && c.Freqs <= FixedFreqs }

// search maximizes over the logarithms of the exchangeabilities and frequencies.
// The statistics of any nearby model give their scales.
func (l matrixLearner) search(ctx context.Context, start *ctmc.Model, near ctmc.Stats, counts matrixCounts, opt Options) (Result[*ctmc.Model], error) {
	if !l.constraint.isSmooth() {
		return Result[*ctmc.Model]{}, errNotSmooth
	}
	n := start.Size()
	f := smoothFit[*ctmc.Model]{start: appendMatrix(nil, start)}
	arrivals := make([]float64, n)
	for i := range n {
		for j := range n {
			if arrivals[j] += near.Jumps[i*n+j]; i < j {
				f.information = append(f.information, 1+near.Jumps[i*n+j]+near.Jumps[j*n+i])
			}
		}
	}
	for i := range n {
		f.information = append(f.information, 1+near.Start[i]+arrivals[i])
	}
	f.evaluate = func(grad, x []float64) (at Result[*ctmc.Model], err error) {
		if at.Model, _, err = cutMatrix(x, start); err != nil {
			return at, err
		}
		s, logLikelihood, err := counts.expect(at.Model)
		if err != nil {
			return at, err
		}
		if l.prior.Freqs != nil {
			floats.Add(s.Start, l.prior.Freqs)
		}
		g := s.Gradient(at.Model)
		floats.AddScaledTo(grad[:len(g.LogExchange)], g.LogExchange, -l.prior.Dwell, at.Model.Exchange())
		if l.prior.Jumps != nil {
			floats.Add(grad[:len(g.LogExchange)], l.prior.Jumps)
		}
		if l.constraint.Freqs == FixedFreqs {
			clear(g.LogitFreqs)
		}
		copy(grad[len(g.LogExchange):], g.LogitFreqs)
		at.LogLikelihood, at.Objective = logLikelihood, logLikelihood+l.prior.logDensity(at.Model)
		return at, nil
	}
	return f.maximize(ctx, opt)
}

// searchIndels maximizes over ln μ and the logits of κ = λ/μ and r.
func searchIndels(ctx context.Context, start tkf.Rates, bins TimeBins, opt MaraschinoOptions) (Result[tkf.Rates], error) {
	prior := opt.indelPrior()
	rows, residues := bins.ancestors()
	f := smoothFit[tkf.Rates]{start: appendRates(nil, start), information: []float64{1 + rows, 1 + rows, 1 + rows}}
	f.evaluate = func(grad, x []float64) (at Result[tkf.Rates], err error) {
		r, _ := cutRates(x, start)
		s, logProb, err := bins.Stats(r)
		if err != nil {
			return at, err
		}
		s.AddScaled(1, tkf.Stats{
			Births: prior.Births, Deaths: prior.Deaths, LinkTime: prior.Exposure,
			Extensions: prior.Extensions, Fragments: prior.Fragments,
		})
		dLambda, dMu, dR := r.Gradient(s)
		notKappa := (r.Mu - r.Lambda) / r.Mu
		grad[0], grad[1], grad[2] = r.Lambda*dLambda+r.Mu*dMu, r.Lambda*notKappa*dLambda, r.R*(1-r.R)*dR
		if opt.Conditional {
			// No row of a cherry is empty, so the lengths have the probability
			// (κ·stop)^rows·(1 − stop)^(residues − rows).
			kappa, stop := 1-notKappa, (1-r.R)*notKappa
			logProb -= rows*math.Log(kappa*stop) + (residues-rows)*math.Log1p(-stop)
			byLogStop := rows - (residues-rows)*stop/(1-stop)
			grad[1] -= rows*notKappa - kappa*byLogStop
			grad[2] += r.R * byLogStop
		}
		return Result[tkf.Rates]{Model: r, LogLikelihood: logProb, Objective: logProb + prior.LogDensity(r)}, nil
	}
	return f.maximize(ctx, Options{MaxIter: opt.MaxIter, Tol: opt.Tol})
}
