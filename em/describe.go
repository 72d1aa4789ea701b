package em

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/tkf"
)

func (l *pairLearner) Describe(m *tkf.Model) Description {
	d := Description{Parameters: describeRates(m.Rates(), "", "link")}
	if l.opt.FitSubst != nil {
		d.Distributions = []Distribution{{Name: "frequencies", Rows: [][]float64{m.Subst().Freqs()}}}
	}
	return d
}

func describeRates(r tkf.Rates, suffix, unit string) []Parameter {
	parameters := []Parameter{
		{"lambda" + suffix, r.Lambda, "insertions per " + unit + " per unit time"},
		{"mu" + suffix, r.Mu, "deletions per " + unit + " per unit time"},
	}
	if r.R > 0 {
		parameters = append(parameters, Parameter{"r" + suffix, r.R, fmt.Sprintf("mean fragment length %.2f", 1/(1-r.R))})
	}
	return parameters
}

func (l *mixtureLearner) Describe(m *tkf.Mixture) (d Description) {
	p := splitMixture(m)
	components := Components{Name: componentGroup, Weights: p.weights, Draws: 1}
	for k, suffix := range numberedGroups("", len(p.rates)) {
		weight := Parameter{"weight" + suffix, p.weights[k], fmt.Sprintf("share of the pairs; mean length %.1f", p.rates[k].MeanLength())}
		d.Parameters = append(append(d.Parameters, weight), describeRates(p.rates[k], suffix, "link")...)
		components.Profiles = append(components.Profiles, indelProfile(p.rates[k], substProfile(p.substs[k])))
	}
	d.Mixtures = []Components{components}
	return d
}

// Describe numbers the domain types from 1, and gives the rates of whole domains
// the number 0.
func (l *mixDomLearner) Describe(m *tkf.MixDom) Description {
	p := m.Params()
	parameters := describeRates(p.Rates(), "_0", "domain")
	domains := Components{Name: domainGroup, Draws: p.Rates().MeanLength()}
	first, next, class := Distribution{Name: "first_fragment"}, Distribution{Name: "next_fragment"}, Distribution{Name: "fragment_class"}
	for k, suffix := range numberedGroups("", len(p.Domains)) {
		domain := p.Domains[k]
		sites, weights, classes := domain.Sites(), []float64(nil), make([]float64, len(p.Classes))
		for f, fragment := range domain.Fragments {
			weights = append(weights, fragment.Weight)
			next.Rows = append(next.Rows, append(slices.Clone(fragment.Next), fragment.End()))
			class.Rows = append(class.Rows, fragment.Classes)
			floats.AddScaled(classes, max(sites[f], 0)/floats.Sum(sites), fragment.Classes)
		}
		first.Rows = append(first.Rows, weights)

		// This r gives TKF92 fragments of the same mean length.
		rates := tkf.Rates{Lambda: domain.Lambda, Mu: domain.Mu, R: max(minMargin, 1-1/floats.Sum(sites))}
		weight := Parameter{"weight" + suffix, domain.Weight, fmt.Sprintf("share of the domains; mean length %.1f", domain.MeanLength())}
		parameters = append(append(parameters, weight), describeRates(rates, suffix, "fragment")...)
		domains.Weights, domains.Profiles = append(domains.Weights, domain.Weight), append(domains.Profiles, indelProfile(rates, classes))
	}
	classes := Components{Name: classGroup, Draws: m.MeanLength()}
	_, classes.Weights = m.Shares()
	for _, subst := range p.Classes {
		classes.Profiles = append(classes.Profiles, substProfile(subst))
	}
	return Description{Parameters: parameters, Distributions: []Distribution{first, next, class}, Mixtures: []Components{domains, classes}}
}

// substProfile is the joint distribution of two states a unit of time apart, so
// it shows rates as well as frequencies.
func substProfile(m *ctmc.Model) []float64 {
	joint := m.Transition(nil, 1)
	for ij, p := range joint {
		joint[ij] = m.Freq(ij/m.Size()) * max(p, 0)
	}
	return joint
}

// indelProfile gives equal parts to a link's survival, the lengths of fragments
// and of sequences, and a distribution of residues.
func indelProfile(r tkf.Rates, residues []float64) []float64 {
	const typicalLength = 50
	long := r.MeanLength() / (typicalLength + r.MeanLength())
	profile := append([]float64{math.Exp(-r.Mu), -math.Expm1(-r.Mu), r.R, 1 - r.R, long, 1 - long}, residues...)
	floats.Scale(0.25, profile)
	return profile
}
