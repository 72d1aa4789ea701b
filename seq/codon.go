package seq

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"sync"
)

// standardCode has the amino acids of AAA, AAC, AAG, AAT, ACA, ..., TTT.
const standardCode = "KNKNTTTTRSRSIIMIQHQHPPPPRRRRLLLLEDEDAAAAGGGGVVVV*Y*YSSSS*CWCLFLF"

// codonAlphabets has each of NCBI's genetic codes, given by the codons in which
// it departs from the standard one.
var codonAlphabets = map[int]func() *Alphabet{
	1:  codeOf("codon", ""),
	2:  codeOf("codon2", "AGA=* AGG=* ATA=M TGA=W"),
	3:  codeOf("codon3", "ATA=M CTA=T CTC=T CTG=T CTT=T TGA=W"),
	4:  codeOf("codon4", "TGA=W"),
	5:  codeOf("codon5", "AGA=S AGG=S ATA=M TGA=W"),
	6:  codeOf("codon6", "TAA=Q TAG=Q"),
	9:  codeOf("codon9", "AAA=N AGA=S AGG=S TGA=W"),
	10: codeOf("codon10", "TGA=C"),
	11: codeOf("codon11", ""),
	12: codeOf("codon12", "CTG=S"),
	13: codeOf("codon13", "AGA=G AGG=G ATA=M TGA=W"),
	14: codeOf("codon14", "AAA=N AGA=S AGG=S TAA=Y TGA=W"),
	15: codeOf("codon15", "TAG=Q"),
	16: codeOf("codon16", "TAG=L"),
	21: codeOf("codon21", "AAA=N AGA=S AGG=S ATA=M TGA=W"),
	22: codeOf("codon22", "TAG=L TCA=*"),
	23: codeOf("codon23", "TTA=*"),
	24: codeOf("codon24", "AGA=S AGG=K TGA=W"),
	25: codeOf("codon25", "TGA=G"),
	26: codeOf("codon26", "CTG=A"),
	27: codeOf("codon27", "TAA=Q TAG=Q TGA=W"),
	28: codeOf("codon28", "TAA=Q TAG=Q TGA=W"),
	29: codeOf("codon29", "TAA=Y TAG=Y"),
	30: codeOf("codon30", "TAA=E TAG=E"),
	31: codeOf("codon31", "TAA=E TAG=E TGA=W"),
	32: codeOf("codon32", "TAG=W"),
	33: codeOf("codon33", "AGA=S AGG=K TAA=Y TGA=W"),
}

// Codons returns the alphabet of sense codons under one of NCBI's genetic codes:
// 1 is the standard code and 2 the vertebrate mitochondrial one. The states are
// AAA, AAC, AAG, AAT, ACA and so on, with the stops left out. A codon that is a
// stop only in some contexts (tables 27, 28 and 31) is a state.
//
// A partly known codon, such as AAR, allows the sense codons that match it.
func Codons(ncbiTable int) (*Alphabet, error) {
	build, ok := codonAlphabets[ncbiTable]
	if !ok {
		return nil, fmt.Errorf("seq: NCBI has no genetic code %d: want one of %v", ncbiTable, GeneticCodes())
	}
	return build(), nil
}

// GeneticCodes returns the table numbers that [Codons] accepts, in order.
func GeneticCodes() []int { return slices.Sorted(maps.Keys(codonAlphabets)) }

type geneticCode struct {
	bases      [][3]Symbol // by state
	aminoAcids []Symbol    // by state

	// symbols is indexed by the three sets of bases, four bits each. A pattern
	// that matches only stops has noSymbol.
	symbols [1 << 12]Symbol
}

func codeOf(name, changes string) func() *Alphabet {
	return sync.OnceValue(func() *Alphabet { return newCodons(name, changes) })
}

func newCodons(name, changes string) *Alphabet {
	code := new(geneticCode)
	a := &Alphabet{name: name, code: code}
	bySet := map[uint64]Symbol{}
	var matching [3][16]uint64 // the states with one of a set of bases at a position
	for i, aminoAcid := range []byte(standardCode) {
		bases := [3]Symbol{Symbol(i >> 4), Symbol(i >> 2 & 3), Symbol(i & 3)}
		letters := DNA.Decode(bases[:])
		if _, change, ok := strings.Cut(changes, letters+"="); ok {
			aminoAcid = change[0]
		}
		if aminoAcid == '*' {
			continue
		}
		state := a.intern(bySet, 1<<a.size, letters)
		a.size++
		code.bases = append(code.bases, bases)
		code.aminoAcids = append(code.aminoAcids, Protein.symbols[aminoAcid])
		for position, base := range bases {
			for set := range 16 {
				matching[position][set] |= uint64(set>>base&1) << state
			}
		}
	}
	const iupac = "-ACMGRSVTWYHKDBN" // by set of bases
	for pattern := range code.symbols {
		x, y, z := pattern>>8, pattern>>4&15, pattern&15
		code.symbols[pattern] = noSymbol
		if set := matching[0][x] & matching[1][y] & matching[2][z]; set != 0 {
			code.symbols[pattern] = a.intern(bySet, set, string([]byte{iupac[x], iupac[y], iupac[z]}))
		}
	}
	a.unknown = bySet[a.all()]
	return a
}

func (g *geneticCode) encode(out []Symbol, letters string, gaps bool) ([]Symbol, error) {
	var codon [3]byte
	var pattern uint64
	start, n, blank := 0, 0, true
	for i := range len(letters) {
		base := DNA.symbols[letters[i]]
		if base == noSymbol {
			return nil, DNA.badLetter(letters, i)
		}
		if base == Gap && !gaps {
			continue
		}
		if n == 0 {
			start, pattern, blank = i, 0, true
		}
		codon[n], pattern, blank = letters[i], pattern<<4|DNA.States(base), blank && base == Gap
		if n = (n + 1) % 3; n > 0 {
			continue
		}
		s := g.symbols[pattern]
		if blank {
			s = Gap
		} else if s == noSymbol {
			return nil, fmt.Errorf("column %d: %w %s (codon %d); remove it, or check the reading frame and the genetic code",
				start+1, ErrStopCodon, string(codon[:]), len(out)+1)
		}
		out = append(out, s)
	}
	if n > 0 {
		return nil, fmt.Errorf("column %d: the last codon is incomplete: %d letters are not a multiple of 3", start+1, 3*len(out)+n)
	}
	return out, nil
}

// IsCodon reports whether a came from [Codons].
func (a *Alphabet) IsCodon() bool { return a.code != nil }

// Bases returns the three [DNA] states of a codon state. For any other symbol,
// or another kind of alphabet, they are unknown.
func (a *Alphabet) Bases(s Symbol) [3]Symbol {
	if a.code == nil || int(s) >= a.size {
		return [3]Symbol{DNA.unknown, DNA.unknown, DNA.unknown}
	}
	return a.code.bases[s]
}

// Translate returns the [Protein] symbol of a codon. A partly known codon gives
// the narrowest symbol that covers it, and a gap stays a gap. Any symbol of
// another kind of alphabet gives the unknown amino acid.
func (a *Alphabet) Translate(s Symbol) Symbol {
	if s == Gap {
		return Gap
	}
	if a.code == nil || !a.Valid(s) {
		return Protein.unknown
	}
	var aminoAcids uint64
	for set := a.sets[s]; set != 0; set &= set - 1 {
		aminoAcids |= 1 << a.code.aminoAcids[bits.TrailingZeros64(set)]
	}
	return Protein.covering(aminoAcids)
}
