package em

import (
	"fmt"
	"math"

	"github.com/ramus-phylo/ramus/tkf"
)

// IndelPrior is a conjugate prior on [tkf.Rates], given as pseudocounts:
//
//	λ ~ Gamma(1+Births, Exposure)
//	μ ~ Gamma(1+Deaths, Exposure)
//	r ~ Beta(1+Extensions, 1+Fragments)
//
// The zero value is flat, and gives maximum likelihood.
type IndelPrior struct {
	Births, Deaths, Exposure float64
	Extensions, Fragments    float64
}

// WeakIndelPrior returns the prior of Holmes and Large: Gamma(2, 10) on both
// rates and Beta(2, 3) on r. It weighs as much as one insertion and one
// deletion, and keeps the rates finite when the data hold none.
func WeakIndelPrior() IndelPrior {
	return IndelPrior{Births: 1, Deaths: 1, Exposure: 10, Extensions: 1, Fragments: 2}
}

// LogDensity returns the log density of r, up to a constant. TKF91 has no
// parameter r, so that term is left out when r.R is 0.
func (p IndelPrior) LogDensity(r tkf.Rates) float64 {
	sum := p.Births*math.Log(r.Lambda) + p.Deaths*math.Log(r.Mu) - p.Exposure*(r.Lambda+r.Mu)
	if r.R > 0 {
		sum += p.Extensions*math.Log(r.R) + p.Fragments*math.Log1p(-r.R)
	}
	return sum
}

// Estimates stay within these bounds. Without a prior, data that hold no gap
// would drive the rates out of the model's range.
const (
	minIndelRate = 1e-12
	minMargin    = 1e-12 // of λ/μ and r from 0 and 1
)

func boundRates(mu, notKappa, r float64) tkf.Rates {
	mu = max(mu, minIndelRate)
	notKappa = max(minMargin, min(notKappa, 1-minMargin))
	return tkf.Rates{Lambda: (1 - notKappa) * mu, Mu: mu, R: max(minMargin, min(r, 1-minMargin))}
}

// MaximizeIndel returns the rates that maximize the expected joint
// log-likelihood plus log prior, in closed form. TKF91 stays TKF91: r is 0 if
// current.R is. What the statistics say nothing of keeps its current value.
func MaximizeIndel(current tkf.Rates, s tkf.Stats, prior IndelPrior) (tkf.Rates, error) {
	for _, v := range []float64{
		s.Births, s.Deaths, s.LinkTime, s.Time, s.Links, s.Sequences, s.Extensions, s.Fragments,
		prior.Births, prior.Deaths, prior.Exposure, prior.Extensions, prior.Fragments,
	} {
		if !(v >= 0) || math.IsInf(v, 0) {
			return current, fmt.Errorf("em: statistics %+v and prior %+v must be finite and not negative", s, prior)
		}
	}
	s.AddScaled(1, tkf.Stats{
		Births: prior.Births, Deaths: prior.Deaths, LinkTime: prior.Exposure,
		Extensions: prior.Extensions, Fragments: prior.Fragments,
	})

	mu, notKappa, r := current.Mu, (current.Mu-current.Lambda)/current.Mu, current.R
	switch events := s.Births + s.Deaths; {
	case s.Sequences == 0:
	case events > 0 && s.LinkTime > 0:
		notKappa = solveNotKappa(s)
		mu = events / (s.LinkTime + (1-notKappa)*(s.LinkTime+s.Time))
	default: // no time has passed, so only the lengths are informative
		notKappa = s.Sequences / (s.Links + s.Sequences)
	}
	if total := s.Extensions + s.Fragments; total > 0 {
		r = s.Extensions / total
	}
	next := boundRates(mu, notKappa, r)
	if current.R == 0 {
		next.R = 0
	}
	return next, next.Validate()
}

// solveNotKappa returns 1 − λ/μ at the maximum of
//
//	(B+L)·log λ + (D−L−M)·log μ + M·log(μ−λ) − (λ+μ)·S − λ·T,
//
// which is the root of a quadratic. Solving for the complement keeps its
// digits, and each of the two forms avoids cancellation on its own side.
func solveNotKappa(s tkf.Stats) float64 {
	b := s.Deaths - s.Links - s.Sequences
	c, k := s.LinkTime+s.Time, 2*s.LinkTime+s.Time
	n, mc := (s.Births+s.Deaths)*s.LinkTime, s.Sequences*c
	root := math.Hypot(n-mc-b*k, 2*math.Sqrt(n*mc))
	y := n + mc - b*k
	if y >= 0 {
		return 2 * s.Sequences * k / (y + root)
	}
	return (root - y) / (2 * b * c)
}
