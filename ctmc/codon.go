package ctmc

import (
	"errors"
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/seq"
)

// Change says how two nucleotide or codon states differ. The zero value is a
// transversion that, in a codon, keeps the amino acid.
type Change uint8

// The flags of a Change.
const (
	Transition    Change = 1 << iota // the one base that differs is A↔G or C↔T
	Nonsynonymous                    // the codons are for different amino acids
	Multiple                         // the codons differ in more than one base
)

// Changes classifies each pair of states, in the order of [Model.Exchange]. It
// returns nil unless the alphabet is DNA or codons.
func Changes(a *seq.Alphabet) []Change {
	if !a.IsCodon() && !a.Equal(seq.DNA) {
		return nil
	}
	n := seq.Symbol(a.Size())
	bases, aminoAcids := make([][3]seq.Symbol, n), make([]seq.Symbol, n)
	for i := range n {
		bases[i][0] = i
		if a.IsCodon() {
			bases[i], aminoAcids[i] = a.Bases(i), a.Translate(i)
		}
	}
	changes := make([]Change, 0, numPairs(a.Size()))
	for i := range n {
		for j := i + 1; j < n; j++ {
			change := baseChange(bases[i], bases[j])
			if aminoAcids[i] != aminoAcids[j] {
				change |= Nonsynonymous
			}
			changes = append(changes, change)
		}
	}
	return changes
}

func baseChange(from, to [3]seq.Symbol) Change {
	var change Change
	differs := false
	for position, base := range from {
		if base == to[position] {
			continue
		}
		if differs {
			return Multiple
		}
		differs = true
		if base%2 == to[position]%2 { // purines and pyrimidines alternate in ACGT
			change = Transition
		}
	}
	return change
}

// Kappa returns κ, the mean exchangeability of transitions over that of
// transversions, among synonymous changes if the states are codons. It recovers
// the parameter of [K80], [HKY85] and [GY94]. It reports false for other
// alphabets and if transversions are impossible.
func (m *Model) Kappa() (float64, bool) { return m.exchangeRatio(Transition) }

// Omega returns ω, the mean exchangeability of nonsynonymous transversions over
// that of synonymous ones. It recovers the parameter of [GY94]. It reports false
// unless the states are codons and synonymous transversions are possible.
func (m *Model) Omega() (float64, bool) { return m.exchangeRatio(Nonsynonymous) }

func (m *Model) exchangeRatio(kind Change) (float64, bool) {
	var sum, count [2 * Multiple]float64
	for pair, change := range Changes(m.alphabet) {
		sum[change] += m.exchange[pair]
		count[change]++
	}
	if sum[0] == 0 || count[kind] == 0 {
		return 0, false
	}
	return sum[kind] / count[kind] / (sum[0] / count[0]), true
}

// CodonFreqs returns frequencies proportional to the product of the weights of a
// codon's bases, bases[position][base], with the bases in the order ACGT.
func CodonFreqs(a *seq.Alphabet, bases [3][4]float64) ([]float64, error) {
	if err := needCodons("a product of base frequencies", a); err != nil {
		return nil, err
	}
	for _, weights := range bases {
		if err := checkValues("base frequencies", weights[:], 4); err != nil {
			return nil, err
		}
	}
	freqs := make([]float64, a.Size())
	for i := range freqs {
		b := a.Bases(seq.Symbol(i))
		freqs[i] = bases[0][b[0]] * bases[1][b[1]] * bases[2][b[2]]
	}
	sum := floats.Sum(freqs)
	if sum == 0 {
		return nil, errors.New("ctmc: the base frequencies allow no sense codon")
	}
	floats.Scale(1/sum, freqs)
	return freqs, nil
}

// F3x4 returns the codon frequencies implied by the base composition at each of
// the three positions, given the number of times that each codon was seen.
func F3x4(a *seq.Alphabet, counts []float64) ([]float64, error) {
	bases, err := countBases("F3x4", a, counts)
	if err != nil {
		return nil, err
	}
	return CodonFreqs(a, bases)
}

// F1x4 is like [F3x4] with one base composition for all three positions.
func F1x4(a *seq.Alphabet, counts []float64) ([]float64, error) {
	bases, err := countBases("F1x4", a, counts)
	if err != nil {
		return nil, err
	}
	pooled := bases[0]
	floats.Add(pooled[:], bases[1][:])
	floats.Add(pooled[:], bases[2][:])
	return CodonFreqs(a, [3][4]float64{pooled, pooled, pooled})
}

func countBases(what string, a *seq.Alphabet, counts []float64) (bases [3][4]float64, err error) {
	if err := needCodons(what, a); err != nil {
		return bases, err
	}
	if err := checkValues("codon counts", counts, a.Size()); err != nil {
		return bases, err
	}
	for i, count := range counts {
		for position, base := range a.Bases(seq.Symbol(i)) {
			bases[position][base] += count
		}
	}
	return bases, nil
}

// BaseFreqs inverts [CodonFreqs]: it returns the frequencies of A, C, G and T at
// each position whose product gives the model's codon frequencies. They differ
// from the composition of the codons because stops are left out. For
// frequencies of another form it returns those of the nearest product, in the
// sense of maximum likelihood. It reports false unless the states are codons.
func (m *Model) BaseFreqs() (bases [3][4]float64, ok bool) {
	want, err := countBases("", m.alphabet, m.freqs)
	if err != nil {
		return bases, false
	}
	// Iterative proportional fitting gains a digit or more in each round.
	const rounds = 30
	bases = want
	for step := range 3 * rounds {
		position := step % 3
		// The weights stay valid, and allow every codon of the model.
		freqs, _ := CodonFreqs(m.alphabet, bases)
		got, _ := countBases("", m.alphabet, freqs)
		weights := bases[position][:]
		for base, share := range got[position] {
			if share > 0 {
				weights[base] *= want[position][base] / share
			}
		}
		floats.Scale(1/floats.Sum(weights), weights)
	}
	return bases, true
}

func needCodons(what string, a *seq.Alphabet) error {
	if a == nil || !a.IsCodon() {
		return fmt.Errorf("ctmc: %s needs a codon alphabet, not %v", what, a)
	}
	return nil
}
