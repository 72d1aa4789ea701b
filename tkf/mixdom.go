package tkf

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
)

// Limits on the size of a [MixDom]. For its site classes see [MaxComponents].
const (
	MaxDomainTypes   = 64
	MaxFragmentTypes = 16
)

// MixDomParams are the parameters of a [MixDom]. Each set of probabilities must
// sum to 1, and may hold zeros.
type MixDomParams struct {
	// Lambda and Mu are the rates at which whole domains are inserted and
	// deleted, with 0 < Lambda < Mu.
	Lambda float64 `json:"lambda"`
	Mu     float64 `json:"mu"`

	Domains []Domain      `json:"domains"` // each with as many fragment types
	Classes []*ctmc.Model `json:"classes"` // the site classes, on one alphabet
}

// Domain is a type of domain in a [MixDom].
type Domain struct {
	// Weight is the chance that a new domain is of this type.
	Weight float64 `json:"weight"`
	// Lambda and Mu are the rates at which fragments are inserted and deleted
	// inside the domain, with 0 < Lambda < Mu.
	Lambda float64 `json:"lambda"`
	Mu     float64 `json:"mu"`

	Fragments []Fragment `json:"fragments"`
}

// Fragment is a type of site in the fragments of a [Domain].
type Fragment struct {
	// Weight is the chance that a fragment begins with this type.
	Weight float64 `json:"weight"`
	// Next has, for each type, the chance that the fragment goes on with it.
	// These sum to less than 1, and the rest is the chance that it ends.
	Next []float64 `json:"next"`
	// Classes has the chance that the site is of each site class.
	Classes []float64 `json:"classes"`
}

// Rates returns the rates of whole domains, which are TKF91 links.
func (p MixDomParams) Rates() Rates { return Rates{Lambda: p.Lambda, Mu: p.Mu} }

// Rates returns the rates of the domain's fragments, which are TKF91 links.
func (d Domain) Rates() Rates { return Rates{Lambda: d.Lambda, Mu: d.Mu} }

// End returns the chance that a fragment ends after a site of this type.
func (f Fragment) End() float64 { return 1 - floats.Sum(f.Next) }

// MeanLength returns the mean number of residues in a valid domain, counting
// those domains that are empty.
func (d Domain) MeanLength() float64 { return d.Rates().MeanLength() * floats.Sum(d.Sites()) }

// Sites returns the mean number of sites of each type in one fragment of a
// valid domain. Their sum is a fragment's mean length.
func (d Domain) Sites() []float64 {
	n := len(d.Fragments)
	leaving, first := mat.NewDense(n, n, nil), mat.NewVecDense(n, nil)
	for f, fragment := range d.Fragments {
		first.SetVec(f, fragment.Weight)
		for g, next := range fragment.Next {
			leaving.Set(g, f, -next)
		}
		leaving.Set(f, f, 1-fragment.Next[f])
	}
	// Every fragment can end, so an error here only warns of lost digits.
	sites := make([]float64, n)
	_ = mat.NewVecDense(n, sites).SolveVec(leaving, first)
	return sites
}

func (p MixDomParams) clone() MixDomParams {
	p.Domains, p.Classes = slices.Clone(p.Domains), slices.Clone(p.Classes)
	for d := range p.Domains {
		fragments := slices.Clone(p.Domains[d].Fragments)
		for k, f := range fragments {
			fragments[k] = Fragment{f.Weight, slices.Clone(f.Next), slices.Clone(f.Classes)}
		}
		p.Domains[d].Fragments = fragments
	}
	return p
}

// MixDom is the mixture of domains of Holmes and Large: one links process
// nested in another.
//
// A sequence is a TKF91 process whose links are domains. Each [Domain] has a
// type, and is itself a TKF91 process, perhaps empty, whose links are fragments.
// A fragment is a run of sites whose [Fragment] types form a Markov chain, and
// each site evolves by the substitution model of its class. Types and classes
// are drawn when a site is inserted, and never change. So indel rates, gap
// lengths and substitution patterns can all vary along a sequence, and together.
//
// A MixDom is immutable, and safe to share between goroutines.
type MixDom struct {
	params  MixDomParams
	classes []siteModel
	// mixing has the chance of class c for the e-th combination of domain and
	// fragment type, at [c*types+e].
	mixing           []float64
	fragments, types int // in a domain, and in all
}

// NewMixDom returns the model with a copy of the given parameters.
func NewMixDom(p MixDomParams) (*MixDom, error) {
	p = p.clone()
	if err := p.normalize(); err != nil {
		return nil, err
	}
	m := &MixDom{params: p, fragments: len(p.Domains[0].Fragments)}
	m.types = len(p.Domains) * m.fragments
	for c, subst := range p.Classes {
		m.classes = append(m.classes, newSiteModel(subst))
		for _, d := range p.Domains {
			for _, f := range d.Fragments {
				m.mixing = append(m.mixing, f.Classes[c])
			}
		}
	}
	return m, nil
}

// normalize checks p, and makes up for rounding in its probabilities.
func (p *MixDomParams) normalize() error {
	switch {
	case len(p.Domains) == 0 || len(p.Domains) > MaxDomainTypes:
		return fmt.Errorf("tkf: MixDom has %d domain types, want 1 to %d", len(p.Domains), MaxDomainTypes)
	case len(p.Classes) == 0 || len(p.Classes) > MaxComponents:
		return fmt.Errorf("tkf: MixDom has %d site classes, want 1 to %d", len(p.Classes), MaxComponents)
	case slices.Contains(p.Classes, nil):
		return errors.New("tkf: a site class has no substitution model")
	}
	for _, c := range p.Classes {
		if first := p.Classes[0].Alphabet(); !c.Alphabet().Equal(first) {
			return fmt.Errorf("tkf: the site classes mix the %s and %s alphabets", first.Name(), c.Alphabet().Name())
		}
	}
	if err := p.Rates().Validate(); err != nil {
		return fmt.Errorf("%w (whole domains)", err)
	}
	var weights []*float64
	for d := range p.Domains {
		if err := p.Domains[d].normalize(len(p.Domains[0].Fragments), len(p.Classes)); err != nil {
			return fmt.Errorf("%w (domain type %d)", err, d+1)
		}
		weights = append(weights, &p.Domains[d].Weight)
	}
	return normalizeWeights("the domain types' weights", weights)
}

func (d *Domain) normalize(fragments, classes int) (err error) {
	if n := len(d.Fragments); n == 0 || n > MaxFragmentTypes || n != fragments {
		return fmt.Errorf("tkf: %d fragment types, want 1 to %d and as many in each domain", n, MaxFragmentTypes)
	}
	if err := d.Rates().Validate(); err != nil {
		return err
	}
	var weights []*float64
	for k := range d.Fragments {
		f := &d.Fragments[k]
		if len(f.Next) != fragments || slices.Min(f.Next) < 0 || !(f.End() > 0) {
			return fmt.Errorf("tkf: fragment type %d goes on with chances %v, want %d that are at least 0 and sum to less than 1",
				k+1, f.Next, fragments)
		}
		if f.Classes, err = distribution(fmt.Sprintf("the class weights of fragment type %d", k+1), f.Classes, classes); err != nil {
			return err
		}
		weights = append(weights, &f.Weight)
	}
	return normalizeWeights("the fragment types' weights", weights)
}

func normalizeWeights(what string, weights []*float64) error {
	values := make([]float64, len(weights))
	for k, w := range weights {
		values[k] = *w
	}
	values, err := distribution(what, values, len(values))
	for k, v := range values {
		*weights[k] = v
	}
	return err
}

// Params returns a copy of the parameters.
func (m *MixDom) Params() MixDomParams { return m.params.clone() }

// Name returns "MixDom".
func (m *MixDom) Name() string { return "MixDom" }

// Alphabet returns the alphabet of the site classes.
func (m *MixDom) Alphabet() *seq.Alphabet { return m.params.Classes[0].Alphabet() }

// MeanLength returns the mean number of residues at equilibrium.
func (m *MixDom) MeanLength() float64 {
	sum := 0.0
	for _, d := range m.params.Domains {
		sum += d.Weight * d.MeanLength()
	}
	return m.params.Rates().MeanLength() * sum
}

// Shares returns the fraction of the residues at equilibrium that lie in each
// domain type, and the fraction that are of each site class. Unlike the weights
// of the domain types, these take their lengths into account.
func (m *MixDom) Shares() (domains, classes []float64) {
	classes = make([]float64, len(m.classes))
	for _, d := range m.params.Domains {
		domains = append(domains, d.Weight*d.MeanLength())
		for f, sites := range d.Sites() {
			floats.AddScaled(classes, d.Weight*d.Rates().MeanLength()*sites, d.Fragments[f].Classes)
		}
	}
	floats.Scale(1/floats.Sum(domains), domains)
	floats.Scale(1/floats.Sum(classes), classes)
	return domains, classes
}

// NewScorer returns [NewMixDomAligner](m).
func (m *MixDom) NewScorer() Scorer { return NewMixDomAligner(m) }

// LogSinglet returns log P(x), the probability of a sequence at equilibrium,
// summed over its domains, fragments and classes.
func (m *MixDom) LogSinglet(x []seq.Symbol) (float64, error) {
	if err := checkResidues(m.Alphabet(), x); err != nil {
		return 0, fmt.Errorf("tkf: %w", err)
	}
	// At time 0 every site is a match, which here emits the ancestor alone.
	a := NewMixDomAligner(m)
	if err := a.layOut(&Pair{X: x}, &a.counts); err != nil {
		return 0, err
	}
	a.problem.Kinds = singletKinds[:]
	logProb := a.dp.Forward(&a.problem)
	if math.IsInf(logProb, -1) {
		return 0, fmt.Errorf("tkf: a residue has frequency 0 in the model, so %w", ErrImpossible)
	}
	return logProb, nil
}
