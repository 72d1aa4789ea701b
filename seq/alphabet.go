package seq

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A Symbol is one position of an encoded sequence. A symbol below the
// alphabet's Size is a state; any other is a set of states, or [Gap].
type Symbol uint16

const (
	// Gap is the absence of a residue, in every alphabet. It is missing data
	// to a substitution model and differs from [Alphabet.Unknown].
	Gap Symbol = math.MaxUint16

	noSymbol = Gap - 1
)

// MaxStates is the size of the largest alphabet.
const MaxStates = 64

// An Alphabet maps letters to the states of a model. It is immutable.
type Alphabet struct {
	name    string
	size    int
	sets    []uint64 // by symbol: the states it allows
	letters []string // by symbol
	unknown Symbol
	symbols [256]Symbol // by letter; unused for codons
	code    *geneticCode
}

var (
	// DNA has the states A, C, G and T, in that order. U is T, the IUPAC codes
	// RYSWKMBDHV are sets of bases, and N, X and ? are unknown.
	DNA = newAlphabet("dna", "ACGT", "NX?",
		"U=T", "R=AG", "Y=CT", "S=CG", "W=AT", "K=GT", "M=AC", "B=CGT", "D=AGT", "H=ACT", "V=ACG")

	// Protein has the states ARNDCQEGHILKMFPSTWYV, in PAML's order. B is N or D,
	// Z is Q or E, J is I or L, and X, U, O, * and ? are unknown.
	Protein = newAlphabet("protein", "ARNDCQEGHILKMFPSTWYV", "XUO*?", "B=ND", "Z=QE", "J=IL")

	// Binary has the states 0 and 1. N and ? are unknown.
	Binary = newAlphabet("binary", "01", "?N")
)

const customPrefix = "custom:"

// NewAlphabet returns an alphabet with one state for each of 2 to 64 distinct
// printable ASCII letters. Case means nothing unless both cases of a letter are
// states. The gaps '-' and '.', the unknown '?' and FASTA's '>' and ';' cannot
// be states.
func NewAlphabet(letters string) (*Alphabet, error) {
	for i, c := range letters {
		if c <= ' ' || c > '~' || strings.ContainsRune("?>;", c) || isGap(byte(c)) {
			return nil, fmt.Errorf("seq: %q cannot be a state of an alphabet", c)
		}
		if strings.IndexRune(letters, c) < i {
			return nil, fmt.Errorf("seq: %q is twice in the alphabet", c)
		}
	}
	if len(letters) < 2 || len(letters) > MaxStates {
		return nil, fmt.Errorf("seq: an alphabet has 2 to %d states, not %d", MaxStates, len(letters))
	}
	return newAlphabet(customPrefix+letters, letters, "?"), nil
}

// newAlphabet takes each code in the form "R=AG".
func newAlphabet(name, states, unknown string, codes ...string) *Alphabet {
	a := &Alphabet{name: name, size: len(states)}
	for c := range a.symbols {
		a.symbols[c] = noSymbol
	}
	a.symbols['-'], a.symbols['.'] = Gap, Gap
	bySet := map[uint64]Symbol{}
	for i := range len(states) {
		a.symbols[states[i]] = a.intern(bySet, 1<<i, states[i:i+1])
	}
	for _, code := range codes {
		var set uint64
		for _, c := range []byte(code[2:]) {
			set |= a.sets[a.symbols[c]]
		}
		a.symbols[code[0]] = a.intern(bySet, set, code[:1])
	}
	a.unknown = a.intern(bySet, a.all(), unknown[:1])
	for _, c := range []byte(unknown) {
		a.symbols[c] = a.unknown
	}
	for upper := 'A'; upper <= 'Z'; upper++ {
		lower := upper - 'A' + 'a'
		if a.symbols[lower] == noSymbol {
			a.symbols[lower] = a.symbols[upper]
		} else if a.symbols[upper] == noSymbol {
			a.symbols[upper] = a.symbols[lower]
		}
	}
	return a
}

// intern returns the symbol of a set of states, adding it if it is new.
func (a *Alphabet) intern(bySet map[uint64]Symbol, set uint64, letters string) Symbol {
	s, ok := bySet[set]
	if !ok {
		s = Symbol(len(a.sets))
		bySet[set] = s
		a.sets = append(a.sets, set)
		a.letters = append(a.letters, letters)
	}
	return s
}

func (a *Alphabet) all() uint64 { return math.MaxUint64 >> (MaxStates - a.size) }

// covering returns the narrowest symbol of DNA or Protein that allows a set of
// states. Their symbols are in order of size.
func (a *Alphabet) covering(states uint64) Symbol {
	return Symbol(slices.IndexFunc(a.sets, func(set uint64) bool { return states&^set == 0 }))
}

// ParseAlphabet returns the alphabet whose [Alphabet.Name] is name: "dna",
// "protein", "binary", "codon" (the standard code), "codon2" (NCBI's table 2)
// and so on, or "custom:" followed by the states.
func ParseAlphabet(name string) (*Alphabet, error) {
	if letters, ok := strings.CutPrefix(name, customPrefix); ok {
		return NewAlphabet(letters)
	}
	lower := strings.ToLower(name)
	switch lower {
	case "dna", "rna", "nucleotide":
		return DNA, nil
	case "protein", "aa":
		return Protein, nil
	case "binary":
		return Binary, nil
	case "codon":
		return Codons(1)
	}
	if number, ok := strings.CutPrefix(lower, "codon"); ok {
		if table, err := strconv.Atoi(number); err == nil {
			return Codons(table)
		}
	}
	return nil, fmt.Errorf("seq: unknown alphabet %q: want dna, protein, binary, codon, codonN for NCBI's genetic code N, or custom:LETTERS", name)
}

// GuessAlphabet returns [DNA] if every letter of the families is a nucleotide
// code or X, [Binary] if they hold 0 or 1 and nothing but binary letters, and
// otherwise [Protein]. A short protein can look like DNA, so guess once for all
// the inputs of a job.
//
// Characters that are not letters of the guess are left for Encode to report.
func GuessAlphabet(families ...Family) *Alphabet {
	var seen [256]bool
	for _, f := range families {
		for _, row := range f.Rows {
			for i := range len(row.Letters) {
				seen[row.Letters[i]] = true
			}
		}
	}
	binary := seen['0'] || seen['1']
	for c := range seen {
		if !seen[c] || Protein.symbols[c] == noSymbol {
			continue
		}
		if DNA.symbols[c] == noSymbol {
			return Protein
		}
		binary = binary && Binary.symbols[c] != noSymbol
	}
	if binary {
		return Binary
	}
	return DNA
}

// Name returns the name that [ParseAlphabet] reads.
func (a *Alphabet) Name() string { return a.name }

// String returns the alphabet's name.
func (a *Alphabet) String() string { return a.name }

// Equal reports whether a and b give every letter the same meaning.
func (a *Alphabet) Equal(b *Alphabet) bool {
	return a == b || a != nil && b != nil && a.name == b.name
}

// Size returns the number of states.
func (a *Alphabet) Size() int { return a.size }

// NumSymbols returns the number of states and ambiguity sets. Every valid
// symbol but [Gap] is below it, so it is the length of a table by symbol.
func (a *Alphabet) NumSymbols() int { return len(a.sets) }

// Width returns the number of letters in a symbol: 3 for codons, otherwise 1.
func (a *Alphabet) Width() int { return len(a.letters[0]) }

// Unknown returns the symbol of a residue that may be in any state.
func (a *Alphabet) Unknown() Symbol { return a.unknown }

// Valid reports whether s is a state, an ambiguity set or [Gap].
func (a *Alphabet) Valid(s Symbol) bool { return int(s) < len(a.sets) || s == Gap }

// States returns the states that s allows, with bit i set for state i. [Gap]
// allows all of them, and a symbol that is not valid allows none.
func (a *Alphabet) States(s Symbol) uint64 {
	switch {
	case int(s) < len(a.sets):
		return a.sets[s]
	case s == Gap:
		return a.all()
	}
	return 0
}

// Encode returns the symbols of an aligned row, gaps included. The error for a
// letter outside the alphabet, or for a stop codon, gives its column.
//
// Codons are read from the first column. Three gaps are a [Gap], and a gap
// beside a base is an unknown base.
func (a *Alphabet) Encode(letters string) ([]Symbol, error) {
	return prefixed(a.encode(letters, true))
}

// Residues is like Encode on the letters without their gaps. Columns in errors
// still count the gaps.
func (a *Alphabet) Residues(letters string) ([]Symbol, error) {
	return prefixed(a.encode(letters, false))
}

func prefixed(s []Symbol, err error) ([]Symbol, error) {
	if err != nil {
		return nil, fmt.Errorf("seq: %w", err)
	}
	return s, nil
}

func (a *Alphabet) encode(letters string, gaps bool) ([]Symbol, error) {
	n := len(letters)
	if !gaps {
		n -= strings.Count(letters, "-")
	}
	out := make([]Symbol, 0, n/a.Width())
	if a.code != nil {
		return a.code.encode(out, letters, gaps)
	}
	for i := range len(letters) {
		s := a.symbols[letters[i]]
		if s == noSymbol {
			return nil, a.badLetter(letters, i)
		}
		if gaps || s != Gap {
			out = append(out, s)
		}
	}
	return out, nil
}

func (a *Alphabet) badLetter(letters string, i int) error {
	c, _ := utf8.DecodeRuneInString(letters[i:])
	return fmt.Errorf("column %d: %q is not a letter of the %s alphabet", i+1, c, a.name)
}

// Decode returns the letters of s. A symbol that is not valid becomes '?'.
func (a *Alphabet) Decode(s []Symbol) string {
	var b strings.Builder
	b.Grow(len(s) * a.Width())
	for _, symbol := range s {
		switch {
		case int(symbol) < len(a.letters):
			b.WriteString(a.letters[symbol])
		case symbol == Gap:
			b.WriteString("---"[:a.Width()])
		default:
			b.WriteString("???"[:a.Width()])
		}
	}
	return b.String()
}
