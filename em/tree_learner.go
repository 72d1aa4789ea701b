package em

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
)

// treeLearner is EM on a tree whose branch lengths are free. The lengths then
// absorb any change of scale, so that each part of the model has an exact
// M-step with a free scale of its own. The parts are updated in turn on the same
// statistics (Meng and Rubin 1993).
type treeLearner struct {
	*family
	expect func(context.Context, *treePoint) (*ctmc.TreeStats, error)
}

// The data, one alignment, are inside expect.
type wholeAlignment struct{}

func (l treeLearner) Expect(ctx context.Context, p *treePoint, _ []wholeAlignment) (*ctmc.TreeStats, float64, error) {
	s, err := l.expect(ctx, p)
	if err != nil {
		return nil, 0, err
	}
	return s, s.LogLikelihood, nil
}

func (l treeLearner) Maximize(_ context.Context, p *treePoint, s *ctmc.TreeStats) (*treePoint, error) {
	x, t := slices.Clone(p.x), p.totals(s)
	for k := range l.profileWeights.len() {
		x[l.profileWeights.from+k] = floats.Sum(t.byMatrix[k].Start)
	}
	next := p
	// Profiles are scaled one by one, which leaves a matrix that they share with
	// no M-step in closed form. The quasi-Newton search fits it.
	if l.fixedMatrices == nil && l.spec.profiles == 0 {
		m, err := MaximizeSubst(p.matrix, t.byMatrix[0], l.constraint(), SubstPrior{})
		if err != nil {
			return nil, err
		}
		copy(l.exchange.of(x), l.exchangeValues(m))
		copy(l.freqs.of(x), l.freqValues(m))
		if next, err = l.point(l.tidy(x)); err != nil {
			return nil, err
		}
		t = next.totals(s)
	}
	if err := l.maximizeRates(x, next, t); err != nil {
		return nil, err
	}
	next, err := l.point(l.tidy(x))
	if err != nil {
		return nil, err
	}
	lengths := l.lengths.of(next.x)
	for v, exposure := range s.Exposures(next.mixture) {
		if exposure > 0 {
			lengths[v] *= s.Substitutions[v] / exposure
		}
	}
	l.clip(next.x)
	return next, nil
}

func (f *family) constraint() Constraint {
	c := Constraint{Exchange: f.spec.exchange, Freqs: FixedFreqs}
	if c.Exchange == FixedExchange {
		c.Exchange = ScaledExchange
	} else if f.spec.ties != nil {
		c.Exchange, c.Groups = GroupedExchange, f.spec.ties
	}
	switch f.spec.freqs {
	case fittedFreqs:
		c.Freqs = FreeFreqs
	case fittedF1x4:
		c.Freqs = F1x4Freqs
	case fittedF3x4:
		c.Freqs = F3x4Freqs
	}
	return c
}

func (f *family) maximizeRates(x []float64, p *treePoint, t classTotals) error {
	n := len(p.rates)
	if f.spec.invariant {
		x[f.invariant.from] = t.sites[n] / floats.Sum(t.sites)
	}
	copy(f.rateWeights.of(x), t.sites)
	for r := range f.rates.len() {
		if x[f.rates.from+r] = p.rates[r]; t.exposure[r] > 0 {
			x[f.rates.from+r] *= t.jumps[r] / t.exposure[r]
		}
	}
	if f.spec.gamma == 0 || !f.free(f.variance.from) || floats.Sum(t.jumps) == 0 {
		return nil
	}
	var failure error
	// The objective at the best common factor on the rates.
	objective := func(logVariance float64) float64 {
		rates, err := f.gammaRates(math.Exp(logVariance))
		if err != nil {
			failure = err
		}
		sum, exposure := 0.0, 0.0
		for r, rate := range rates {
			sum += t.jumps[r] * math.Log(rate/p.rates[r])
			exposure += t.exposure[r] * rate / p.rates[r]
		}
		return sum - floats.Sum(t.jumps)*math.Log(exposure)
	}
	i := f.variance.from
	x[i] = math.Exp(climb(objective, math.Log(x[i]), math.Log(f.lower[i]), math.Log(f.upper[i])))
	return failure
}

// climb maximizes a smooth function of one variable between bounds, by Newton's
// method on differences. The result is never worse than x.
func climb(f func(float64) float64, x, lower, upper float64) float64 {
	const h, settled, maxSteps = 1e-4, 1e-7, 30
	value := f(x)
	for range maxSteps {
		center := min(max(x, lower+h), upper-h)
		left, middle, right := f(center-h), f(center), f(center+h)
		step := math.Copysign(1, right-left)
		if curvature := left - 2*middle + right; curvature < 0 {
			step = min(max(-h*(right-left)/(2*curvature), -1), 1)
		}
		for ; ; step /= 2 {
			to := min(max(x+step, lower), upper)
			if !(math.Abs(to-x) > settled) {
				return x
			}
			if v := f(to); v > value {
				x, value = to, v
				break
			}
		}
	}
	return x
}

func (l treeLearner) Pack(p *treePoint, _ []wholeAlignment) []float64 {
	logs := make([]float64, len(p.x))
	for i, v := range p.x {
		logs[i] = math.Log(v)
	}
	return logs
}

func (l treeLearner) Unpack(logs []float64, _ *treePoint, _ []wholeAlignment) (*treePoint, error) {
	x := make([]float64, len(logs))
	for i, v := range logs {
		x[i] = math.Exp(v)
	}
	return l.point(l.tidy(x))
}
