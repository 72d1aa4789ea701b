package seq_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/seq"
)

// allowed lists the states of a symbol, as text.
func allowed(a *seq.Alphabet, s seq.Symbol) []string {
	var states []string
	for i := range a.Size() {
		if a.States(s)>>i&1 == 1 {
			states = append(states, a.Decode([]seq.Symbol{seq.Symbol(i)}))
		}
	}
	return states
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

var iupac = map[string]string{
	"A": "A", "C": "C", "G": "G", "T": "T", "U": "T", "R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC",
	"B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG", "N": "ACGT", "X": "ACGT", "?": "ACGT",
}

func TestAmbiguitySets(t *testing.T) {
	const all = "ARNDCQEGHILKMFPSTWYV"
	for a, sets := range map[*seq.Alphabet]map[string]string{
		seq.DNA:                      iupac,
		seq.Protein:                  {"N": "N", "B": "ND", "Z": "QE", "J": "IL", "X": all, "U": all, "O": all, "*": all, "?": all},
		seq.Binary:                   {"0": "0", "1": "1", "N": "01", "?": "01"},
		must(seq.NewAlphabet("HEc")): {"H": "H", "C": "c", "?": "HEc"},
	} {
		for letter, want := range sets {
			s := must(a.Encode(letter + strings.ToLower(letter) + "-."))
			got := strings.Join(allowed(a, s[0]), "")
			if got != want || !slices.Equal(s, []seq.Symbol{s[0], s[0], seq.Gap, seq.Gap}) || s[0] == seq.Gap {
				t.Errorf("%s: %s is %v and allows %s, want %s", a, letter, s, got, want)
			}
			if (int(s[0]) < a.Size()) != (len(want) == 1) || (s[0] == a.Unknown()) != (len(want) == a.Size()) {
				t.Errorf("%s: %s has the wrong kind of symbol, %d", a, letter, s[0])
			}
		}
	}
}

func TestSymbolsAndNamesRoundTrip(t *testing.T) {
	widest := must(seq.NewAlphabet("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"))
	for _, a := range []*seq.Alphabet{seq.DNA, seq.Protein, seq.Binary, widest, must(seq.Codons(1)), must(seq.Codons(27))} {
		symbols := []seq.Symbol{seq.Gap}
		for s := range a.NumSymbols() {
			symbols = append(symbols, seq.Symbol(s))
		}
		text := a.Decode(symbols)
		if !slices.Equal(must(a.Encode(text)), symbols) || !slices.Equal(must(a.Residues(text)), symbols[1:]) {
			t.Errorf("%s: symbols change on the way through text", a)
		}
		if beyond := seq.Symbol(a.NumSymbols()); a.Valid(beyond) || a.States(beyond) != 0 || len(allowed(a, seq.Gap)) != a.Size() {
			t.Errorf("%s: wrong states for a gap or a symbol out of range", a)
		}
		if !must(seq.ParseAlphabet(a.Name())).Equal(a) {
			t.Errorf("%s does not parse as itself", a)
		}
	}
}

func TestBadAlphabets(t *testing.T) {
	for name, want := range map[string]string{
		"dma": "unknown alphabet", "codon7": "no genetic code 7", "custom:A": "2 to 64",
		"custom:ABA": "twice", "custom:A-": "cannot be a state", "custom:Aé": "cannot be a state",
	} {
		_, err := seq.ParseAlphabet(name)
		wantError(t, err, want)
	}
}

func TestGeneticCodes(t *testing.T) {
	var tables []int
	for line := range strings.Lines(string(readFile(t, "testdata/genetic-codes.txt"))) {
		var table int
		var want string
		if _, err := fmt.Sscan(line, &table, &want); err != nil {
			continue
		}
		tables = append(tables, table)
		a := must(seq.Codons(table))
		var got string
		for i := range 64 {
			codon := string([]byte{"TCAG"[i>>4], "TCAG"[i>>2&3], "TCAG"[i&3]})
			s, err := a.Encode(codon)
			if errors.Is(err, seq.ErrStopCodon) {
				got += "*"
				continue
			}
			got += seq.Protein.Decode([]seq.Symbol{a.Translate(s[0])})
			if bases := a.Bases(s[0]); seq.DNA.Decode(bases[:]) != codon {
				t.Errorf("table %d: %s has bases %v", table, codon, bases)
			}
		}
		if got != want || a.Size() != 64-strings.Count(want, "*") || !slices.IsSorted(allowed(a, seq.Gap)) {
			t.Errorf("table %d has %d states and reads\n%s, want\n%s", table, a.Size(), got, want)
		}
	}
	if !slices.Equal(tables, seq.GeneticCodes()) {
		t.Errorf("tables are %v, want %v", seq.GeneticCodes(), tables)
	}
}

func TestPartlyKnownCodonsByEnumeration(t *testing.T) {
	a := must(seq.Codons(2))
	sense := allowed(a, seq.Gap)
	for x := range iupac {
		for y := range iupac {
			for z := range iupac {
				xs, ys, zs := iupac[x], iupac[y], iupac[z]
				var want uint64
				for i, codon := range sense {
					if strings.Contains(xs, codon[:1]) && strings.Contains(ys, codon[1:2]) && strings.Contains(zs, codon[2:]) {
						want |= 1 << i
					}
				}
				s, err := a.Encode(x + y + z)
				if want == 0 && !errors.Is(err, seq.ErrStopCodon) || want != 0 && (err != nil || a.States(s[0]) != want) {
					t.Fatalf("%s gives %v, %v; want states %b", x+y+z, s, err, want)
				}
			}
		}
	}
}

func TestCodonsWithGaps(t *testing.T) {
	a := must(seq.Codons(1))
	symbols := must(a.Encode("AAR---GC-RAYNNN"))
	for i, s := range symbols {
		symbols[i] = a.Translate(s)
	}
	if got := seq.Protein.Decode(symbols); got != "K-ABX" {
		t.Errorf("translation is %s", got)
	}
	if got := a.Decode(must(a.Residues("A-UG--AAR"))); got != "ATGAAR" {
		t.Errorf("residues are %s", got)
	}
}

func TestEncodingErrorsGiveThePlace(t *testing.T) {
	codons := must(seq.Codons(1))
	for _, c := range []struct {
		alphabet      *seq.Alphabet
		letters, want string
	}{
		{seq.DNA, "A--E", `family "f": sequence "x": column 4: 'E' is not a letter of the dna alphabet`},
		{seq.Protein, "MKé", "column 3: 'é'"},
		{codons, "ATG---taa", "column 7: stop codon taa"},
		{codons, "ATGAC", "column 4: the last codon is incomplete"},
		{codons, "ATGAJC", "column 5: 'J'"},
	} {
		f := seq.Family{Name: "f", Rows: []seq.Sequence{{Name: "x", Letters: c.letters}}}
		_, err := f.Residues(c.alphabet)
		wantError(t, err, c.want)
		_, err = seq.Alignment(f).Encode(c.alphabet)
		wantError(t, err, c.want)
	}
}

func TestGuessAlphabet(t *testing.T) {
	for text, want := range map[string]*seq.Alphabet{
		"": seq.DNA, "acgu-NNNNRYX?": seq.DNA, "ACGT MKVL": seq.Protein, "ACGT*": seq.Protein,
		"01-? 1N": seq.Binary, "ACGT1": seq.DNA, "MKVL0": seq.Protein,
	} {
		var families []seq.Family
		for letters := range strings.FieldsSeq(text) {
			families = append(families, seq.Family{Rows: []seq.Sequence{{Letters: letters}}})
		}
		if got := seq.GuessAlphabet(families...); got != want {
			t.Errorf("%q is guessed as %s, want %s", text, got, want)
		}
	}
}
