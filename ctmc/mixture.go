package ctmc

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/seq"
)

// MaxClasses is the largest number of classes in a [Mixture].
const MaxClasses = 4096

// A Class is one way in which a site may evolve: under Model, with time running
// Rate times as fast. A Rate of 0 makes invariant sites.
type Class struct {
	Model  *Model
	Rate   float64
	Weight float64 // the prior probability that a site is in the class
}

// A Mixture is a model in which each site belongs, over the whole tree, to one
// of several classes. Rate classes share a [Model] and differ in rate; the
// classes of a profile mixture differ in their frequencies. It is immutable.
type Mixture struct {
	classes []Class

	// What WithRates was given, if it made the mixture.
	matrices *Mixture
	rates    []rateJSON
}

// NewMixture returns the mixture of the classes, with the weights scaled to sum
// to 1 and the rates as given. The models must share an alphabet.
func NewMixture(classes ...Class) (*Mixture, error) {
	if len(classes) == 0 || len(classes) > MaxClasses {
		return nil, fmt.Errorf("ctmc: a mixture of %d classes; it can have 1 to %d", len(classes), MaxClasses)
	}
	total := 0.0
	for k, c := range classes {
		switch {
		case c.Model == nil:
			return nil, fmt.Errorf("ctmc: class %d has no model", k+1)
		case !c.Model.Alphabet().Equal(classes[0].Model.Alphabet()):
			return nil, fmt.Errorf("ctmc: class %d is for %s, but class 1 for %s", k+1, c.Model.Alphabet(), classes[0].Model.Alphabet())
		case !(c.Rate >= 0 && c.Weight >= 0) || math.IsInf(c.Rate+c.Weight, 0):
			return nil, fmt.Errorf("ctmc: class %d has rate %g and weight %g; both must be finite and not negative", k+1, c.Rate, c.Weight)
		}
		total += c.Weight
	}
	if total == 0 || math.IsInf(total, 0) {
		return nil, errors.New("ctmc: the weights of the classes must have a positive, finite sum")
	}
	m := &Mixture{classes: slices.Clone(classes)}
	if math.Abs(total-1) > 1e-13 { // so that a stored mixture reads back exactly
		for k := range m.classes {
			m.classes[k].Weight /= total
		}
	}
	return m, nil
}

// Mixture returns the mixture whose only class is m.
func (m *Model) Mixture() *Mixture {
	return &Mixture{classes: []Class{{Model: m, Rate: 1, Weight: 1}}}
}

// WithRates splits each class of m into one class for each rate, which
// multiplies its own. Class k·len(rates)+r of the result comes from class k and
// rate r. Nil weights mean equal ones, as suits [GammaRates].
func (m *Mixture) WithRates(rates, weights []float64) (*Mixture, error) {
	if weights != nil && len(weights) != len(rates) {
		return nil, fmt.Errorf("ctmc: %d weights for %d rates", len(weights), len(rates))
	}
	if len(rates)*m.Len() > MaxClasses {
		return nil, fmt.Errorf("ctmc: a mixture of %d classes; it can have 1 to %d", len(rates)*m.Len(), MaxClasses)
	}
	stored := make([]rateJSON, len(rates))
	for r, rate := range rates {
		if stored[r] = (rateJSON{Weight: 1 / float64(len(rates)), Rate: rate}); weights != nil {
			stored[r].Weight = weights[r]
		}
	}
	var classes []Class
	for _, c := range m.classes {
		for _, r := range stored {
			classes = append(classes, Class{Model: c.Model, Rate: c.Rate * r.Rate, Weight: c.Weight * r.Weight})
		}
	}
	split, err := NewMixture(classes...)
	if err != nil {
		return nil, err
	}
	split.matrices, split.rates = m, stored
	return split, nil
}

// Matrices returns the mixture that [Mixture.WithRates] made m from, or m itself
// if it was made in another way.
func (m *Mixture) Matrices() *Mixture { return cmp.Or(m.matrices, m) }

// Normalized returns the mixture with every matrix scaled by the one factor that
// makes the mean rate 1. A mixture in which nothing can change is returned as
// it is.
func (m *Mixture) Normalized() *Mixture {
	factor := 1 / m.MeanRate()
	if !inRange(factor) || math.Abs(factor-1) < 1e-14 {
		return m
	}
	scaled := map[*Model]*Model{}
	var rescale func(m *Mixture) *Mixture
	rescale = func(m *Mixture) *Mixture {
		if m == nil {
			return nil
		}
		classes := m.Classes()
		for k, c := range classes {
			if scaled[c.Model] == nil {
				exchange := c.Model.Exchange()
				floats.Scale(factor, exchange)
				scaled[c.Model] = build(c.Model.name, c.Model.alphabet, exchange, c.Model.freqs)
			}
			classes[k].Model = scaled[c.Model]
		}
		return &Mixture{classes: classes, matrices: rescale(m.matrices), rates: m.rates}
	}
	return rescale(m)
}

// Len returns the number of classes.
func (m *Mixture) Len() int { return len(m.classes) }

// Class returns class k.
func (m *Mixture) Class(k int) Class { return m.classes[k] }

// Classes returns a copy of the classes.
func (m *Mixture) Classes() []Class { return slices.Clone(m.classes) }

// Alphabet returns the alphabet of the classes.
func (m *Mixture) Alphabet() *seq.Alphabet { return m.classes[0].Model.Alphabet() }

// MeanRate returns the expected number of substitutions per site and unit time.
func (m *Mixture) MeanRate() float64 {
	sum := 0.0
	for _, c := range m.classes {
		sum += c.Weight * c.Rate * c.Model.MeanRate()
	}
	return sum
}
