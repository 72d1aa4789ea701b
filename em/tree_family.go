package em

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

// The range of a fitted branch length, in substitutions per site.
const (
	MinBranchLength = 1e-8
	MaxBranchLength = 100.0
)

// Bounds on the other estimates. Exchangeabilities and rates are those of a
// model with a mean rate of 1.
const (
	minShare               = 1e-8 // a frequency or a weight
	maxInvariant           = 0.9999
	minRelative            = 1e-6 // an exchangeability or a free rate
	maxRelative            = 1e9
	minRatio, maxRatio     = 1e-4, 999 // κ and ω of a codon model, as in PAML
	startLength, codonRate = 0.1, 3
)

// A span is one kind of parameter's part of the vector.
type span struct{ from, to int }

func (s span) of(x []float64) []float64 { return x[s.from:s.to] }
func (s span) len() int                 { return s.to - s.from }
func (s span) has(i int) bool           { return s.from <= i && i < s.to }

// A family is a [ModelSpec] on one data set. It writes every parameter, branch
// lengths included, as one vector of positive numbers between bounds.
type family struct {
	spec ModelSpec
	data *ctmc.Patterns
	tree *tree.Tree
	// base holds what is fixed of the matrix. An exchangeability or a frequency
	// that is fitted is the product of the factors that list it.
	base                         *ctmc.Model
	exchangeFactors, freqFactors [][]int
	fixedMatrices                *ctmc.Mixture // nil unless base is all there is to fit

	exchange, freqs, profileWeights span
	rates, rateWeights              span
	variance, invariant             span // 1/α and p, if the model has them
	lengths                         span

	start, lower, upper []float64 // a parameter is fixed if its bounds are equal
	names               []string  // of all but the lengths
	counted             []float64 // the observed frequencies
	parameters          int       // degrees of freedom
}

func newFamily(spec ModelSpec, data *ctmc.Patterns, t *tree.Tree, fixLengths bool) (*family, error) {
	f := &family{spec: spec, tree: t, data: data, counted: data.Freqs()}
	if err := f.addFreqs(); err != nil {
		return nil, err
	}
	f.addExchange()
	if err := f.addProfiles(); err != nil {
		return nil, err
	}
	f.addRates()
	f.addLengths(fixLengths)
	return f, nil
}

// add appends parameters. Equal bounds fix them at their values.
func (f *family) add(values []float64, lower, upper float64, name func(i int) string) span {
	s := span{len(f.start), len(f.start) + len(values)}
	for i, v := range values {
		if f.start = append(f.start, v); lower == upper {
			f.lower, f.upper = append(f.lower, v), append(f.upper, v)
		} else {
			f.lower, f.upper = append(f.lower, lower), append(f.upper, upper)
		}
		if name != nil {
			f.names = append(f.names, name(i))
		}
	}
	return s
}

func (f *family) free(i int) bool { return f.lower[i] < f.upper[i] }

func (f *family) name(i int) string {
	if f.lengths.has(i) {
		return "length of the branch above " + f.tree.Describe(i-f.lengths.from)
	}
	return f.names[i]
}

func numbered(format string) func(int) string {
	return func(i int) string { return fmt.Sprintf(format, i+1) }
}

func (f *family) state(i int) string { return f.spec.Alphabet().Decode([]seq.Symbol{seq.Symbol(i)}) }

// addFreqs sets f.base. Shares are only meaningful against their sum, so their
// upper bound is out of reach.
func (f *family) addFreqs() (err error) {
	a, source := f.spec.Alphabet(), f.spec.freqs
	freqs, dimensions := f.counted, a.Size()-1
	switch {
	case source == givenFreqs || f.spec.profiles > 0:
		freqs, dimensions = f.spec.matrix.Freqs(), 0
	case source == countedF1x4 || source == fittedF1x4:
		freqs, err = ctmc.F1x4(a, f.counted)
		dimensions = 3
	case source == countedF3x4 || source == fittedF3x4:
		freqs, err = ctmc.F3x4(a, f.counted)
		dimensions = 9
	}
	if err != nil {
		return err
	}
	if f.base, err = f.spec.matrix.With(nil, freqs); err != nil {
		return err
	}
	f.base = f.base.Normalized()
	f.parameters += dimensions

	name := func(i int) string { return "frequency of " + f.state(i) }
	switch source {
	case fittedFreqs:
		for i := range a.Size() {
			f.freqFactors = append(f.freqFactors, []int{i})
		}
	case fittedF1x4, fittedF3x4:
		f.freqFactors = make([][]int, dimensions/3*4)
		for i := range a.Size() {
			for position, base := range a.Bases(seq.Symbol(i)) {
				factor := (4*position + int(base)) % len(f.freqFactors)
				f.freqFactors[factor] = append(f.freqFactors[factor], i)
			}
		}
		name = func(i int) string {
			if source == fittedF1x4 {
				return fmt.Sprintf("frequency of %c", "ACGT"[i])
			}
			return fmt.Sprintf("frequency of %c at codon position %d", "ACGT"[i%4], i/4+1)
		}
	}
	// EM is slow to lift a frequency from 0, so none starts there.
	start := f.freqValues(f.base)
	floats.AddConst(1e-3/float64(a.Size()), start)
	f.freqs = f.add(start, minShare, maxRelative, name)
	return nil
}

// freqValues returns the factors that give m's frequencies.
func (f *family) freqValues(m *ctmc.Model) []float64 {
	switch f.spec.freqs {
	case fittedFreqs:
		return m.Freqs()
	case fittedF1x4, fittedF3x4:
		bases, _ := m.BaseFreqs()
		return slices.Concat(bases[0][:], bases[1][:], bases[2][:])[:len(f.freqFactors)]
	}
	return nil
}

func (f *family) addExchange() {
	var names []string
	lower, upper := minRelative, maxRelative
	switch f.spec.exchange {
	case FreeExchange:
		pair := 0
		for i := range f.base.Size() {
			for j := i + 1; j < f.base.Size(); j++ {
				group := pair
				if f.spec.ties != nil {
					group = f.spec.ties[pair]
				}
				for len(names) <= group {
					names, f.exchangeFactors = append(names, "exchangeability"), append(f.exchangeFactors, nil)
				}
				names[group] += " " + f.state(i) + "-" + f.state(j)
				f.exchangeFactors[group] = append(f.exchangeFactors[group], pair)
				pair++
			}
		}
		f.parameters += len(names) - 1
	case CodonExchange:
		names, f.exchangeFactors = []string{"kappa", "omega"}, make([][]int, 2)
		for pair, change := range ctmc.Changes(f.spec.Alphabet()) {
			for factor, kind := range []ctmc.Change{ctmc.Transition, ctmc.Nonsynonymous} {
				if change&kind != 0 {
					f.exchangeFactors[factor] = append(f.exchangeFactors[factor], pair)
				}
			}
		}
		lower, upper = minRatio, maxRatio
		f.parameters += 2
	}
	f.exchange = f.add(f.exchangeValues(f.base), lower, upper, func(i int) string { return names[i] })
}

// exchangeValues returns the factors that give m's exchangeabilities.
func (f *family) exchangeValues(m *ctmc.Model) []float64 {
	if f.spec.exchange == CodonExchange {
		kappa, hasKappa := m.Kappa()
		omega, hasOmega := m.Omega()
		if !hasKappa || !hasOmega {
			return []float64{startKappa, startOmega}
		}
		return []float64{kappa, omega}
	}
	var values []float64
	exchange := m.Normalized().Exchange()
	for _, pairs := range f.exchangeFactors {
		values = append(values, exchange[pairs[0]])
	}
	return values
}

func (f *family) addProfiles() error {
	m, err := f.matricesOf(f.base)
	if err != nil {
		return err
	}
	if f.exchange.len()+f.freqs.len() == 0 {
		f.fixedMatrices = m
	}
	if f.spec.profiles == 0 {
		return nil
	}
	var weights []float64
	for _, c := range m.Classes() {
		weights = append(weights, c.Weight)
	}
	f.profileWeights = f.add(weights, minShare, maxRelative, numbered("weight of profile %d"))
	if f.parameters += len(weights) - 1; f.spec.freqs == countedFreqs {
		f.parameters += f.base.Size() - 1
	}
	return nil
}

// matricesOf returns the classes that m stands for, at their first weights.
func (f *family) matricesOf(m *ctmc.Model) (*ctmc.Mixture, error) {
	switch {
	case f.spec.stored != nil:
		return f.spec.stored.Normalized(), nil
	case f.spec.profiles == 0:
		return m.Mixture(), nil
	}
	profiles, err := ctmc.Profiles(m, f.spec.profiles)
	if err != nil || f.spec.freqs != countedFreqs {
		return profiles, err
	}
	if m, err = m.With(nil, f.counted); err != nil {
		return nil, err
	}
	own := ctmc.Class{Model: m.Normalized(), Rate: 1, Weight: 1 / float64(profiles.Len())}
	return ctmc.NewMixture(append([]ctmc.Class{own}, profiles.Classes()...)...)
}

// addRates leaves the starting values of free parameters to [family.withRates].
func (f *family) addRates() {
	s := f.spec
	add := func(given []float64, n int, lower, upper float64, name func(int) string) span {
		if given != nil {
			return f.add(given, 0, 0, name)
		}
		f.parameters += max(1, n-1)
		return f.add(equalShares(n), lower, upper, name)
	}
	if s.gamma > 0 {
		var given []float64
		if s.givenAlpha != nil {
			given = []float64{1 / s.givenAlpha[0]}
		}
		f.variance = add(given, 1, 1/ctmc.MaxGammaShape, 1/ctmc.MinGammaShape, func(int) string { return "alpha" })
	}
	if s.freeRates > 0 {
		var weights, rates []float64
		for pair := range slices.Chunk(s.givenRates, 2) {
			weights, rates = append(weights, pair[0]), append(rates, pair[1])
		}
		f.rateWeights = add(weights, s.freeRates, minShare, maxRelative, numbered("weight of rate class %d"))
		f.rates = add(rates, s.freeRates, minRelative, maxRelative, numbered("rate of class %d"))
	}
	if s.invariant {
		f.invariant = add(s.givenInvariant, 1, minShare, maxInvariant, func(int) string { return "share of invariant sites" })
	}
}

// addLengths ignores the tree's own lengths unless they are fixed: they may be
// in years, where the likelihood is flat.
func (f *family) addLengths(fixed bool) {
	lengths := make([]float64, len(f.tree.Nodes))
	if fixed {
		for v, n := range f.tree.Nodes {
			lengths[v] = n.Length
		}
		lengths[f.tree.Root] = 0
		f.lengths = f.add(lengths, 0, 0, nil)
		return
	}
	if floats.AddConst(startLength, lengths); f.spec.Alphabet().IsCodon() {
		floats.Scale(codonRate, lengths)
	}
	f.lengths = f.add(lengths, MinBranchLength, MaxBranchLength, nil)
	f.upper[f.lengths.from+f.tree.Root] = MinBranchLength
	// Of the branches that meet at a node with no fork, only the sum matters.
	for v, n := range f.tree.Nodes {
		if v != f.tree.Root {
			f.parameters++
		}
		if len(n.Children) == 1 || v == f.tree.Root && len(n.Children) == 2 {
			f.parameters--
		}
	}
}

// tidy rescales the parameters whose scale means nothing, and clips to bounds.
func (f *family) tidy(x []float64) []float64 {
	f.clip(x)
	width := 4
	if f.spec.freqs == fittedFreqs {
		width = f.freqs.len()
	}
	for shares := range slices.Chunk(f.freqs.of(x), width) {
		normalize(shares)
	}
	normalize(f.profileWeights.of(x))
	normalize(f.rateWeights.of(x))
	floats.Scale(1/floats.Dot(f.rates.of(x), f.rateWeights.of(x)), f.rates.of(x))
	return f.clip(x)
}

func (f *family) clip(x []float64) []float64 {
	for i, v := range x {
		if x[i] = min(max(v, f.lower[i]), f.upper[i]); math.IsNaN(v) {
			x[i] = f.lower[i]
		}
	}
	return x
}
