package em

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/tkf"
)

// MixDomSize is the number of each kind of type in a [tkf.MixDom]. A zero takes
// the number from the model that the start is made from, if that has several,
// and otherwise means 3 domain types, 2 fragment types and 6 site classes.
type MixDomSize struct{ Domains, Fragments, Classes int }

// StartMixDom returns a model from which to start [FitMixDom], made from one
// that was fitted before. That may be TKF92 from [BaumWelch], a mixture fitted
// to the cherries of alignments, whose components become domain types and site
// classes, or a MixDom, which is returned as it is unless size differs.
//
// Types that are alike would stay so under EM, so they are set apart: domain
// types by their indel rates, fragment types by their lengths, and site classes
// by their substitution rates. No random numbers are used.
func StartMixDom(from tkf.Process, size MixDomSize) (*tkf.MixDom, error) {
	src, err := templatesOf(from)
	if err != nil {
		return nil, err
	}
	if m, ok := from.(*tkf.MixDom); ok {
		own := MixDomSize{len(src.rates), len(m.Params().Domains[0].Fragments), len(src.substs)}
		if size = size.or(own); size == own {
			return m, nil
		}
	}
	return src.mixDom(size, from.MeanLength())
}

func (s MixDomSize) or(other MixDomSize) MixDomSize {
	return MixDomSize{cmp.Or(s.Domains, other.Domains), cmp.Or(s.Fragments, other.Fragments), cmp.Or(s.Classes, other.Classes)}
}

// ReadStart reads a model file to start training from. It is [tkf.ReadProcess],
// but also takes a [tkf.SiteMixture], as a fit to cherries may give. That becomes
// a MixDom with those classes, made as by [StartMixDom].
func ReadStart(r io.Reader) (tkf.Process, error) {
	read, err := tkf.ReadSimulator(r)
	if err != nil {
		return nil, err
	}
	sites, ok := read.(*tkf.SiteMixture)
	if !ok {
		return read.(tkf.Process), nil
	}
	src := templates{mixtureParams: mixtureParams{weights: []float64{1}, rates: []tkf.Rates{sites.Rates()}}}
	for _, class := range sites.Sites().Classes() {
		const slowest = 1e-3 // EM could not move a rate of 0
		subst, err := class.Model.Scaled(max(class.Rate, slowest))
		if err != nil {
			return nil, err
		}
		src.substs, src.substWeights = append(src.substs, subst), append(src.substWeights, class.Weight)
	}
	m, err := src.mixDom(MixDomSize{}, sites.MeanLength())
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (src templates) mixDom(size MixDomSize, meanLength float64) (*tkf.MixDom, error) {
	size = size.or(MixDomSize{several(len(src.rates), 3), 2, several(len(src.substs), 6)})
	if min(size.Domains, size.Fragments, size.Classes) < 1 ||
		size.Domains > tkf.MaxDomainTypes || size.Fragments > tkf.MaxFragmentTypes || size.Classes > tkf.MaxComponents {
		return nil, fmt.Errorf("em: MixDom cannot have %d domain types, %d fragment types and %d site classes; it has from 1 to %d, %d and %d",
			size.Domains, size.Fragments, size.Classes, tkf.MaxDomainTypes, tkf.MaxFragmentTypes, tkf.MaxComponents)
	}

	var p tkf.MixDomParams
	classes := spreadOut(src.substWeights, size.Classes)
	for _, c := range classes {
		subst, err := src.substs[c.of].Scaled(math.Pow(3, c.place))
		if err != nil {
			return nil, err
		}
		p.Classes = append(p.Classes, subst)
	}
	const domainsInSequence = 6
	meanMu := 0.0
	for d, c := range spreadOut(src.weights, size.Domains) {
		rates := src.rates[c.of]
		meanMu += c.weight * rates.Mu
		domain := tkf.Domain{Weight: c.weight, Mu: rates.Mu * math.Pow(3, c.place)}
		for f := range size.Fragments {
			// The types lean toward the classes in turn, so fast domains get fast sites.
			favorite := place(d*size.Fragments+f, size.Domains*size.Fragments)
			domain.Fragments = append(domain.Fragments, startFragment(f, size.Fragments, max(rates.R, 0.3), classes, favorite))
		}
		links := meanLength / domainsInSequence / floats.Sum(domain.Sites())
		domain.Lambda = tkf.RatesForLength(domain.Mu, 0, max(links, 1)).Lambda
		p.Domains = append(p.Domains, domain)
	}
	p.Mu = meanMu / 2
	p.Lambda = tkf.RatesForLength(p.Mu, 0, domainsInSequence).Lambda
	return tkf.NewMixDom(p)
}

// startFragment returns the f-th of n types, whose fragments go on with about
// the chance r, and which leans toward the classes whose place is favorite.
func startFragment(f, n int, r float64, classes []variant, favorite float64) tkf.Fragment {
	const change = 0.2 // the share of the next sites that draw their type anew
	odds := r / (1 - r) * math.Pow(2, place(f, n))
	goOn := odds / (1 + odds)
	fragment := tkf.Fragment{Weight: 1 / float64(n), Next: slices.Repeat([]float64{goOn * change / float64(n)}, n)}
	fragment.Next[f] += goOn * (1 - change)
	for k, c := range classes {
		fragment.Classes = append(fragment.Classes, c.weight*math.Exp(-2*math.Abs(place(k, len(classes))-favorite)))
	}
	floats.Scale(1/floats.Sum(fragment.Classes), fragment.Classes)
	return fragment
}

// StartMixture returns a mixture from which to start [FitMixture], made from a
// model that was fitted before as in [StartMixDom]. Zero components means as many
// as that has, or 3 if it has one.
func StartMixture(from tkf.Process, components int) (*tkf.Mixture, error) {
	src, err := templatesOf(from)
	if err != nil {
		return nil, err
	}
	m, isMixture := from.(*tkf.Mixture)
	if isMixture && (components == 0 || components == len(src.rates)) {
		return m, nil
	}
	if components = cmp.Or(components, several(len(src.rates), 3)); components < 1 || components > tkf.MaxComponents {
		return nil, fmt.Errorf("em: a mixture cannot have %d components; it has from 1 to %d", components, tkf.MaxComponents)
	}
	var p mixtureParams
	for _, c := range spreadOut(src.weights, components) {
		rates, subst := src.rates[c.of], floats.MaxIdx(src.substWeights)
		if isMixture {
			subst = c.of
		} else {
			rates = tkf.RatesForLength(rates.Mu, rates.R, from.MeanLength())
		}
		p.weights, p.substs = append(p.weights, c.weight), append(p.substs, src.substs[subst])
		p.rates = append(p.rates, slowed(rates, math.Pow(2, -c.place)))
	}
	return p.join()
}

func several(n, otherwise int) int {
	if n > 1 {
		return n
	}
	return otherwise
}

// templates are what a start takes from another model.
type templates struct {
	mixtureParams
	substWeights []float64
}

func templatesOf(from tkf.Process) (t templates, err error) {
	switch m := from.(type) {
	case *tkf.Model:
		t.mixtureParams = mixtureParams{[]float64{1}, []tkf.Rates{m.Rates()}, []*ctmc.Model{m.Subst()}}
		t.substWeights = t.weights
	case *tkf.Mixture:
		t.mixtureParams, t.substWeights = splitMixture(m), m.Weights()
	case *tkf.MixDom:
		p := m.Params()
		t.weights, t.substWeights = m.Shares()
		t.substs = p.Classes
		for _, d := range p.Domains {
			t.rates = append(t.rates, tkf.Rates{Lambda: d.Lambda, Mu: d.Mu, R: max(0, 1-1/floats.Sum(d.Sites()))})
		}
	default:
		return t, fmt.Errorf("em: cannot start from a %T", from)
	}
	return t, nil
}

// A variant is one of the types that are made from a template.
type variant struct {
	of     int
	weight float64
	place  float64 // among those of the same template
}

// place spaces n things evenly from -1 to 1. A single one is at 0.
func place(k, n int) float64 { return float64(2*k+1-n) / float64(max(n-1, 1)) }

// spreadOut makes n variants of templates with the given weights, favoring the
// heaviest. Every variant has some weight, so that EM can use it.
func spreadOut(weights []float64, n int) (variants []variant) {
	order := make([]int, len(weights))
	floats.ArgsortStable(slices.Clone(weights), order)
	slices.Reverse(order)
	copies := make([]int, len(weights))
	for k := range n {
		copies[order[k%len(order)]]++
	}
	total := 0.0
	for of, count := range copies {
		for k := range count {
			v := variant{of, max(weights[of], 1e-3) / float64(count), place(k, count)}
			variants, total = append(variants, v), total+v.weight
		}
	}
	for k := range variants {
		variants[k].weight /= total
	}
	return variants
}
