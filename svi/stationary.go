package svi

import (
	"fmt"
	"math"

	"github.com/ramus-phylo/ramus/tkf"
)

// Expectation is what one pair brings on average, when its ancestor is drawn
// from the equilibrium of a TKF model (Holmes and Large, B.3). It tells before
// any data are in how many pairs a study needs.
type Expectation struct {
	// Stats are the expected statistics. With κ = λ/μ there are κ/(1−κ) links,
	// and λt/(1−κ) births and as many deaths.
	tkf.Stats

	// LinksVariance is κ/(1−κ)², the variance of the number of links.
	LinksVariance float64
	// OuterVariance is the part of the variance of LinkTime that is due to the
	// ancestor's length. Times λ² or μ², it is that of Births or Deaths.
	OuterVariance float64

	// LeastVariance is 1/Births, the relative variance per pair of a rate if
	// every event were seen. With the paper's guess that half the information is
	// missing, twice that is the v to give to [ItemsNeeded].
	LeastVariance float64
}

// Stationary returns the expectations for a pair at a time t above 0.
func Stationary(r tkf.Rates, t float64) (Expectation, error) {
	if err := r.Validate(); err != nil {
		return Expectation{}, err
	} else if !(t > 0) || math.IsInf(t, 1) {
		return Expectation{}, fmt.Errorf("svi: the time %v must be finite and above 0", t)
	}
	gap := r.Mu - r.Lambda
	links := r.Lambda / gap
	events := r.Mu * links * t
	// Fragments are counted once, whether ancestral or inserted and still alive.
	fragments := links * (1 - math.Expm1(-r.Mu*t))
	memory, variance := -math.Expm1(-gap*t)/gap, links*(1+links)
	return Expectation{
		Stats: tkf.Stats{
			Births: events, Deaths: events, LinkTime: links * t, Time: t,
			Links: links, Sequences: 1, Extensions: fragments * r.R / (1 - r.R), Fragments: fragments,
		},
		LinksVariance: variance, OuterVariance: memory * memory * variance, LeastVariance: 1 / events,
	}, nil
}
