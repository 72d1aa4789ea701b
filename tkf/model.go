package tkf

import (
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
)

// MaxLength is the most residues that a sequence of a [Pair] may have. Time
// grows with the product of the two lengths.
const MaxLength = 50_000

// ErrImpossible reports a pair that has probability zero, such as two
// different sequences at time 0.
var ErrImpossible = errors.New("the sequences have probability zero")

// Model is TKF91 or TKF92 with a substitution model. It is immutable, and safe
// to share between goroutines.
type Model struct {
	rates Rates
	siteModel
}

// siteModel is a substitution model with its frequencies at hand.
type siteModel struct {
	subst           *ctmc.Model
	freqs, logFreqs []float64
}

func newSiteModel(subst *ctmc.Model) siteModel {
	m := siteModel{subst: subst, freqs: subst.Freqs()}
	for _, f := range m.freqs {
		m.logFreqs = append(m.logFreqs, math.Log(f))
	}
	return m
}

// New returns the model with the given substitution process and rates.
func New(subst *ctmc.Model, rates Rates) (*Model, error) {
	if subst == nil {
		return nil, errors.New("tkf: no substitution model")
	}
	if err := rates.Validate(); err != nil {
		return nil, err
	}
	return &Model{rates, newSiteModel(subst)}, nil
}

// Rates returns the insertion and deletion rates.
func (m *Model) Rates() Rates { return m.rates }

// Subst returns the substitution model.
func (m *Model) Subst() *ctmc.Model { return m.subst }

// Alphabet returns the alphabet of the substitution model.
func (m *Model) Alphabet() *seq.Alphabet { return m.subst.Alphabet() }

// Name returns "TKF91" if r is 0, and otherwise "TKF92".
func (m *Model) Name() string { return m.rates.name() }

func (r Rates) name() string {
	if r.R == 0 {
		return "TKF91"
	}
	return "TKF92"
}

// MeanLength returns the mean number of residues at equilibrium.
func (m *Model) MeanLength() float64 { return m.rates.MeanLength() }

// NewScorer returns [NewAligner](m).
func (m *Model) NewScorer() Scorer { return NewAligner(m) }

// LogSinglet returns log P(x), the probability of a sequence at equilibrium.
// Subtracted from [Aligner.LogJoint] it gives log P(y|x).
func (m *Model) LogSinglet(x []seq.Symbol) (float64, error) {
	letters, err := m.logLetters(x)
	if err != nil {
		return 0, fmt.Errorf("tkf: %w", err)
	}
	return letters + m.rates.LogLength(len(x)), nil
}

// logLetters checks x and returns Σ log π over its residues.
func (m *Model) logLetters(x []seq.Symbol) (float64, error) {
	if err := checkResidues(m.Alphabet(), x); err != nil {
		return 0, err
	}
	sum := 0.0
	for i, s := range x {
		if int(s) < len(m.freqs) {
			sum += m.logFreqs[s]
		} else {
			sum += math.Log(m.mass(m.Alphabet().States(s)))
		}
		if sum < -math.MaxFloat64 {
			return 0, fmt.Errorf("residue %d, %s, has frequency 0 in the model, so %w", i+1, m.Alphabet().Decode(x[i:i+1]), ErrImpossible)
		}
	}
	return sum, nil
}

func checkResidues(a *seq.Alphabet, x []seq.Symbol) error {
	states := a.Size()
	for i, s := range x {
		switch {
		case int(s) < states:
		case s == seq.Gap:
			return fmt.Errorf("residue %d is a gap", i+1)
		case !a.Valid(s):
			return fmt.Errorf("residue %d is not of the %s alphabet", i+1, a.Name())
		}
	}
	return nil
}

// mass returns the total frequency of a set of states.
func (m *siteModel) mass(set uint64) float64 {
	sum := 0.0
	for ; set != 0; set &= set - 1 {
		sum += m.freqs[bits.TrailingZeros64(set)]
	}
	return sum
}

// Pair is an ancestor and its descendant. The models are reversible, so any
// two relatives will do, in either order.
type Pair struct {
	X, Y []seq.Symbol // without gaps; see [seq.Alphabet.Residues]
	Time float64      // from X to Y

	Family, XName, YName string // optional, for messages and reports
}

// Validate returns an error, naming the pair, if a sequence is longer than
// [MaxLength].
func (p *Pair) Validate() error {
	if max(len(p.X), len(p.Y)) > MaxLength {
		return p.wrap(fmt.Errorf("lengths %d and %d are past the limit of %d residues", len(p.X), len(p.Y), MaxLength))
	}
	return nil
}

func (p *Pair) validateWithTime() error {
	if !(p.Time >= 0) {
		return p.wrap(fmt.Errorf("time %g must not be negative", p.Time))
	}
	return p.Validate()
}

// wrap puts the pair's names, if it has any, in front of err.
func (p *Pair) wrap(err error) error {
	if p.XName != "" || p.YName != "" {
		err = fmt.Errorf("pair %q and %q: %w", p.XName, p.YName, err)
	}
	if p.Family != "" {
		err = fmt.Errorf("family %q: %w", p.Family, err)
	}
	return fmt.Errorf("tkf: %w", err)
}
