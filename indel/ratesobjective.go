package indel

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/optimize"
	"github.com/ramus-phylo/ramus/tkf"
)

// The groups of the statistics of families on trees.
const (
	transitionsGroup = "transitions"
	rootsGroup       = "roots"
	parentsGroup     = "parents"
	substGroup       = "substitutions" // absent unless that model is fitted
)

func (g *Gaps) addCounts(to em.Tally, c *counts) {
	for v, t := range g.times {
		if v != g.tree.Root {
			to.SpreadTransitions(transitionsGroup, t, 1, &c.branches[v])
		}
	}
	floats.Add(to.Counts(rootsGroup, 3), []float64{c.root.sequences, c.root.residues, c.root.empty})
	floats.Add(to.Counts(parentsGroup, 3), []float64{c.parents.sequences, c.parents.residues, c.parents.empty})
}

// A rateObjective is the expected log probability of histories plus the log prior.
// The closed form for pairs does not maximize it, since that takes every parent
// for a fresh draw from the equilibrium.
type rateObjective struct {
	transitions em.TimeBins
	lengths     lengthTotals // of the roots, less those of the parents
	roots       float64
	prior       em.IndelPrior
}

func newRateObjective(s em.Tally, prior em.IndelPrior) rateObjective {
	o := rateObjective{transitions: s.TimeBins(transitionsGroup), prior: prior}
	if roots, parents := s.Total(rootsGroup), s.Total(parentsGroup); roots != nil && parents != nil {
		o.lengths = lengthTotals{roots[0] - parents[0], roots[1] - parents[1], roots[2] - parents[2]}
		o.roots = roots[0]
	}
	return o
}

// The search runs over log μ, logit κ and, unless it is 0, logit r.
func ratesAt(x []float64) tkf.Rates {
	r := tkf.Rates{Mu: math.Exp(x[0])}
	if r.Lambda = r.Mu / (1 + math.Exp(-x[1])); len(x) > 2 {
		r.R = 1 / (1 + math.Exp(-x[2]))
	}
	return r
}

func scoresOf(r tkf.Rates) []float64 {
	x := []float64{math.Log(r.Mu), math.Log(r.Lambda / (r.Mu - r.Lambda))}
	if r.R > 0 {
		x = append(x, math.Log(r.R/(1-r.R)))
	}
	return x
}

// farOut bounds the search, since without a prior the maximum may lie at infinity.
const farOut = 28

// at returns the objective at x, or NaN far out, and fills in its gradient.
func (o rateObjective) at(grad, x []float64) float64 {
	r := ratesAt(x)
	stats, logProb, err := o.transitions.Stats(r)
	if err != nil || floats.Norm(x, math.Inf(1)) > farOut {
		return math.NaN()
	}
	dLambda, dMu, dR := r.Gradient(stats)
	dLambda += o.prior.Births/r.Lambda - o.prior.Exposure
	dMu += o.prior.Deaths/r.Mu - o.prior.Exposure

	kappa, notKappa, notR := r.Lambda/r.Mu, (r.Mu-r.Lambda)/r.Mu, 1-r.R
	filled := o.lengths.sequences - o.lengths.empty
	perGoOn := (o.lengths.residues - filled) / (1 - notR*notKappa)
	grad[0] = r.Lambda*dLambda + r.Mu*dMu
	grad[1] = notKappa*(r.Lambda*dLambda+filled+kappa*notR*perGoOn) - kappa*o.lengths.sequences
	if len(x) > 2 {
		grad[2] = r.R*notR*(dR+notKappa*perGoOn) + notR*o.prior.Extensions - r.R*(filled+o.prior.Fragments)
	}
	return logProb + newLengthWeights(r).logProb(o.lengths) + o.prior.LogDensity(r)
}

// maximize returns rates no worse than start. TKF91 stays TKF91.
func (o rateObjective) maximize(ctx context.Context, start tkf.Rates) (tkf.Rates, error) {
	stats, _, err := o.transitions.Stats(start)
	if err != nil {
		return start, err
	}
	// The events inform μ and r, and the roots' lengths κ.
	x, events := scoresOf(start), 1+stats.Births+stats.Deaths
	for i := range x {
		x[i] = max(0.1-farOut, min(x[i], farOut-0.1)) // rounding can carry the last result past the bound
	}
	fit, err := optimize.Minimize(ctx, func(grad, x []float64) float64 {
		f := o.at(grad, x)
		floats.Scale(-1/events, grad)
		return -f / events
	}, x, optimize.Options{
		InverseHessian: []float64{1, events / (1 + o.roots), 1}[:len(x)], Tol: 1e-5 * min(1, (1+o.roots)/events), MaxIter: 100,
	})
	if err != nil {
		return start, err
	}
	return ratesAt(fit.X), nil
}
