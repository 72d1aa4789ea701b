package tkf

import (
	"errors"
	"math/rand/v2"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

// SiteMixture is TKF91 or TKF92 in which each residue draws a class of a
// [ctmc.Mixture] when it is inserted, and keeps it. The classes may differ in
// rate, in matrix or in both, and share the indel rates.
//
// It can be simulated and stored. For pairs to be scored under site classes, use
// a [MixDom]. It is immutable, and safe to share between goroutines.
type SiteMixture struct {
	rates  Rates
	sites  *ctmc.Mixture
	params MixDomParams
}

// NewSiteMixture returns the model with the given site classes and indel rates.
func NewSiteMixture(sites *ctmc.Mixture, rates Rates) (*SiteMixture, error) {
	if sites == nil || sites.Len() == 0 {
		return nil, errors.New("tkf: no substitution model")
	}
	if err := rates.Validate(); err != nil {
		return nil, err
	}
	var substs []*ctmc.Model
	var weights []float64
	for _, c := range sites.Classes() {
		subst, err := c.Model.Scaled(c.Rate)
		if err != nil {
			return nil, err
		}
		substs, weights = append(substs, subst), append(weights, c.Weight)
	}
	return &SiteMixture{rates, sites, singleDomain(rates, substs, weights)}, nil
}

// Rates returns the insertion and deletion rates.
func (m *SiteMixture) Rates() Rates { return m.rates }

// Alphabet returns the alphabet of the classes.
func (m *SiteMixture) Alphabet() *seq.Alphabet { return m.sites.Alphabet() }

// Name returns "TKF92 with site classes", or the same for TKF91 if r is 0.
func (m *SiteMixture) Name() string { return m.rates.name() + " with site classes" }

// MeanLength returns the mean number of residues at equilibrium.
func (m *SiteMixture) MeanLength() float64 { return m.rates.MeanLength() }

// SimulatePair is [Model.SimulatePair] with site classes.
func (m *SiteMixture) SimulatePair(rng *rand.Rand, t float64) (Pair, Path, error) {
	return simulatePair(m.params, m.MeanLength(), rng, t)
}

// SimulateTree is [Model.SimulateTree] with site classes.
func (m *SiteMixture) SimulateTree(rng *rand.Rand, t *tree.Tree) (History, error) {
	return simulateTree(m.params, m.MeanLength(), rng, t)
}

// Sites returns the site classes.
func (m *SiteMixture) Sites() *ctmc.Mixture { return m.sites }

// Sites returns the substitution model as a single class.
func (m *Model) Sites() *ctmc.Mixture { return m.subst.Mixture() }

// Sites returns the components' substitution models. A component's share of the
// residues grows with its weight and with its mean length.
func (m *Mixture) Sites() *ctmc.Mixture {
	classes := make([]ctmc.Class, len(m.components))
	for k, c := range m.components {
		classes[k] = ctmc.Class{Model: c.subst, Rate: 1, Weight: m.weights[k] * c.MeanLength()}
	}
	return mixtureOf(classes)
}

// Sites returns the site classes, weighted as by [MixDom.Shares].
func (m *MixDom) Sites() *ctmc.Mixture {
	_, shares := m.Shares()
	classes := make([]ctmc.Class, len(shares))
	for k, subst := range m.params.Classes {
		classes[k] = ctmc.Class{Model: subst, Rate: 1, Weight: shares[k]}
	}
	return mixtureOf(classes)
}

// mixtureOf takes the classes of a valid model. Their weights fail only if its
// mean length underflows, and then there are no residues to share out.
func mixtureOf(classes []ctmc.Class) *ctmc.Mixture {
	m, err := ctmc.NewMixture(classes...)
	if err != nil {
		return classes[0].Model.Mixture()
	}
	return m
}
