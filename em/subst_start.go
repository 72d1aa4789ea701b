package em

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/errtext"
	"github.com/ramus-phylo/ramus/seq"
)

// substFamilies has what each model fits by default, by its name in lower case.
// A published or stored matrix fits its rate alone.
var substFamilies = map[string]Constraint{
	"jc69":  {Exchange: EqualExchange, Freqs: FixedFreqs},
	"k80":   {Exchange: KappaExchange, Freqs: FixedFreqs},
	"f81":   {Exchange: EqualExchange},
	"hky85": {Exchange: KappaExchange},
	"gtr":   {},
	"gy94":  {Exchange: CodonExchange, Freqs: F3x4Freqs},
}

// freqOption is the form of the frequencies, and whether they are fitted.
type freqOption struct {
	form   FreqRule // FixedFreqs stands for equal frequencies
	fitted bool
}

var freqOptions = map[string]freqOption{
	"FQ": {FixedFreqs, false},
	"F":  {FreeFreqs, false}, "FO": {FreeFreqs, true},
	"F61": {FreeFreqs, false}, "F61ML": {FreeFreqs, true},
	"F1X4": {F1x4Freqs, false}, "F1X4ML": {F1x4Freqs, true},
	"F3X4": {F3x4Freqs, false}, "F3X4ML": {F3x4Freqs, true},
}

// StartSubst returns a model from which to start EM, with a mean rate of 1, and
// the constraint that its name implies. The name is one that [ctmc.Named] takes,
// in any case, and may end in an option for the frequencies:
//
//	+FQ                equal
//	+F, +F61           counted
//	+FO, +F61ML        fitted
//	+F1X4, +F3X4       for codons, from the counted bases
//	+F1X4ML, +F3X4ML   for codons, from fitted bases
//
// Without one, F81, HKY85 and GTR are +FO, GY94 is +F3X4ML, and the others keep
// their own frequencies. LG, WAG, JTT and a model from a file keep their
// exchangeabilities too, apart from a common factor.
//
// Counts has how often each state of the alphabet occurs in the data. It may be
// nil unless the frequencies are to be counted. A state that never occurs counts
// as 1e-10 of the total.
func StartSubst(name string, a *seq.Alphabet, counts []float64) (*ctmc.Model, Constraint, error) {
	base, suffix := name, ""
	if plus := strings.LastIndexByte(name, '+'); plus >= 0 {
		if _, ok := freqOptions[strings.ToUpper(name[plus+1:])]; ok {
			base, suffix = name[:plus], strings.ToUpper(name[plus:])
		}
	}
	m, err := ctmc.Named(base, a)
	if err != nil {
		if strings.Contains(base, "+") {
			err = fmt.Errorf("%w; the options are +FQ, +F, +FO, +F1X4, +F3X4, +F1X4ML and +F3X4ML", err)
		}
		return nil, Constraint{}, err
	}
	c, ok := substFamilies[strings.ToLower(m.Name())]
	if isFile := strings.ContainsAny(base, "./"); isFile || !ok {
		c = Constraint{Exchange: ScaledExchange, Freqs: FixedFreqs}
	}
	option := freqOption{c.Freqs, c.Freqs != FixedFreqs}
	if suffix != "" {
		option = freqOptions[suffix[1:]]
	} else if !option.fitted {
		return m.Normalized(), c, nil
	}

	c.Freqs = FixedFreqs
	if option.fitted {
		c.Freqs = option.form
	}
	freqs, err := option.start(m, counts)
	if err == nil {
		m, err = m.With(nil, freqs)
	}
	if err != nil {
		return nil, Constraint{}, fmt.Errorf("em: the frequencies of %s: %w", name, errtext.Bare(err))
	}
	family, _, _ := strings.Cut(m.Name(), "+F")
	if suffix == "" {
		family = m.Name()
	}
	return m.WithName(family + suffix).Normalized(), c, nil
}

func (o freqOption) start(m *ctmc.Model, counts []float64) ([]float64, error) {
	weights := make([]float64, m.Size())
	if counts != nil {
		if err := checkSubstCounts("counts of states", counts, m.Size()); err != nil {
			return nil, err
		}
		copy(weights, counts)
	}
	switch {
	case o.form == FixedFreqs:
		weights = slices.Repeat([]float64{1}, m.Size())
	case o.fitted:
		// A pseudocount for each state, since EM cannot leave a frequency of 0.
		floats.AddScaled(weights, float64(m.Size()), m.Freqs())
		floats.AddConst(0.01, weights)
	case floats.Sum(weights) == 0:
		return nil, errors.New("there are no residues to count")
	default:
		// A removed state would make new data impossible, and could cut the only
		// path between two codons.
		floor := minSubstFreq * floats.Sum(weights)
		for i, w := range weights {
			weights[i] = max(w, floor)
		}
	}
	switch o.form {
	case F1x4Freqs:
		return ctmc.F1x4(m.Alphabet(), weights)
	case F3x4Freqs:
		return ctmc.F3x4(m.Alphabet(), weights)
	}
	floats.Scale(1/floats.Sum(weights), weights)
	return weights, nil
}
