package ctmc

import (
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/ramus-phylo/ramus/seq"
)

// Patterns holds the distinct columns of an alignment and how often each
// occurs, which is all that a substitution model sees of it. A gap is missing
// data. Patterns is immutable.
type Patterns struct {
	alphabet *seq.Alphabet
	headers  []seq.Sequence // without letters
	rows     [][]seq.Symbol // by row, then pattern
	counts   []float64      // by pattern
	ofSite   []int          // the pattern of each site
}

// NewPatterns reads an alignment in the given alphabet. A site is one column,
// or three for codons. Every column is used: call [seq.Alignment.MatchColumns]
// first to leave out insertions.
func NewPatterns(a seq.Alignment, alphabet *seq.Alphabet) (*Patterns, error) {
	if alphabet == nil {
		return nil, errors.New("ctmc: no alphabet")
	}
	rows, err := a.Encode(alphabet)
	if err != nil {
		return nil, err
	}
	p, err := PatternsOf(alphabet, a.Names(), rows)
	if err != nil {
		return nil, err
	}
	for r, row := range a.Rows {
		p.headers[r].Description = row.Description
	}
	return p, nil
}

// PatternsOf is like [NewPatterns] for rows that are already encoded.
func PatternsOf(alphabet *seq.Alphabet, names []string, rows [][]seq.Symbol) (*Patterns, error) {
	if err := checkRows(alphabet, names, rows); err != nil {
		return nil, err
	}
	known := func(s seq.Symbol) seq.Symbol {
		if s == seq.Gap {
			return alphabet.Unknown()
		}
		return s
	}
	p := &Patterns{alphabet: alphabet, ofSite: make([]int, len(rows[0]))}
	var (
		firstSites []int
		seen       = map[string]int{}
		column     = make([]byte, 2*len(rows))
	)
	for site := range p.ofSite {
		for r, row := range rows {
			s := known(row[site])
			column[2*r], column[2*r+1] = byte(s), byte(s>>8)
		}
		pattern, ok := seen[string(column)]
		if !ok {
			pattern = len(firstSites)
			seen[string(column)] = pattern
			firstSites, p.counts = append(firstSites, site), append(p.counts, 0)
		}
		p.ofSite[site] = pattern
		p.counts[pattern]++
	}
	for r, row := range rows {
		p.headers = append(p.headers, seq.Sequence{Name: names[r]})
		distinct := make([]seq.Symbol, len(firstSites))
		for pattern, site := range firstSites {
			distinct[pattern] = known(row[site])
		}
		p.rows = append(p.rows, distinct)
	}
	return p, nil
}

func checkRows(alphabet *seq.Alphabet, names []string, rows [][]seq.Symbol) error {
	switch {
	case alphabet == nil:
		return errors.New("ctmc: no alphabet")
	case len(names) != len(rows):
		return fmt.Errorf("ctmc: %d names for %d rows", len(names), len(rows))
	case len(rows) == 0 || len(rows[0]) == 0:
		return errors.New("ctmc: the alignment has no sites")
	}
	for r, row := range rows {
		if len(row) != len(rows[0]) {
			return fmt.Errorf("ctmc: row %q has %d sites, but %q has %d", names[r], len(row), names[0], len(rows[0]))
		}
		for site, s := range row {
			if !alphabet.Valid(s) {
				return fmt.Errorf("ctmc: row %q, site %d: symbol %d is not in the %s alphabet", names[r], site+1, s, alphabet.Name())
			}
		}
	}
	return nil
}

// Alphabet returns the alphabet that the rows were read in.
func (p *Patterns) Alphabet() *seq.Alphabet { return p.alphabet }

// Len returns the number of distinct columns.
func (p *Patterns) Len() int { return len(p.counts) }

// Sites returns the number of columns, repeats included.
func (p *Patterns) Sites() int { return len(p.ofSite) }

// sharedStates returns, for each pattern, the states that every row allows.
func (p *Patterns) sharedStates() []uint64 {
	shared := make([]uint64, p.Len())
	for i := range shared {
		shared[i] = math.MaxUint64
	}
	for _, row := range p.rows {
		for i, s := range row {
			shared[i] &= p.alphabet.States(s)
		}
	}
	return shared
}

// ConstantSites returns how many sites could have one state in every row.
func (p *Patterns) ConstantSites() int {
	n := 0.0
	for i, set := range p.sharedStates() {
		if set != 0 {
			n += p.counts[i]
		}
	}
	return int(n)
}

// Freqs returns the observed frequency of each state, which is 0 for a state
// that does not occur. Gaps and unknowns are not counted, and an ambiguity code
// is shared among its states in proportion to their frequencies.
func (p *Patterns) Freqs() []float64 {
	a := p.alphabet
	counts := make([]float64, a.NumSymbols())
	for _, row := range p.rows {
		for i, s := range row {
			counts[s] += p.counts[i]
		}
	}
	counts[a.Unknown()] = 0
	freqs, next := make([]float64, a.Size()), make([]float64, a.Size())
	for i := range freqs {
		freqs[i] = 1 / float64(a.Size())
	}
	const maxRounds, settled = 200, 1e-13
	for range maxRounds {
		clear(next)
		total := 0.0
		for s, n := range counts {
			if n > 0 {
				spread(next, freqs, a.States(seq.Symbol(s)), n)
				total += n
			}
		}
		if total == 0 {
			break
		}
		moved := 0.0
		for i := range freqs {
			moved += math.Abs(next[i]/total - freqs[i])
			freqs[i] = next[i] / total
		}
		if moved < settled {
			break
		}
	}
	// A state that only ambiguity codes allow fades without reaching zero.
	for i, f := range freqs {
		if f < 100*settled {
			freqs[i] = 0
		}
	}
	return freqs
}

// massOf sums freqs over a set of states.
func massOf(freqs []float64, set uint64) float64 {
	sum := 0.0
	for ; set != 0; set &= set - 1 {
		sum += freqs[bits.TrailingZeros64(set)]
	}
	return sum
}

// spread adds amount to dst, shared over a set of states in proportion to freqs.
func spread(dst, freqs []float64, set uint64, amount float64) {
	mass := massOf(freqs, set)
	for ; set != 0 && mass > 0; set &= set - 1 {
		i := bits.TrailingZeros64(set)
		dst[i] += amount * freqs[i] / mass
	}
}
